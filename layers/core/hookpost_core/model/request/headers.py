"""An endpoint's custom headers: which ones may be set, and how a change is merged into them.

Their values are often credentials, so the API shows `MASK` in their place. A caller who sends the
mask back keeps the saved value.
"""

import re
from collections.abc import Iterable, Mapping

from hookpost_core.model.refusals import Invalid

MASK = "********"
MAX_COUNT = 20
MAX_BYTES = 8 * 1024

_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,256}")
_VALUE = re.compile(r"[\x20-\x7e\t]*")
# Matches what is left of the mask after someone has edited it. An edit in one place leaves at least
# four stars in a row. Two or three stars count only if they stand alone as a word, so that values
# like "*/*" and "/a/**" are allowed.
_PART_OF_MASK = re.compile(r"\*{4}|(?<![^\s:])\*{2,}(?![^\s:])")
# The headers that the sender sets itself, or that control the connection.
_RESERVED = {
    *("webhook-id", "webhook-timestamp", "webhook-signature"),
    *("host", "content-length", "content-encoding", "transfer-encoding"),
    *("connection", "keep-alive", "proxy-connection", "te", "trailer", "upgrade", "expect"),
}


def brand_slug(brand: str) -> str:
    """Return the brand as it is written in header names: "Acme Corp" gives "acme-corp"."""
    return "-".join(re.findall("[a-z0-9]+", brand.lower()))


def branded(brand: str, name: str) -> str:
    """Return the name of one of Hookpost's own headers, such as "x-acme-corp-delivery"."""
    return f"x-{brand_slug(brand)}-{name}"


def checked_name(field: str, name: str, brand: str) -> str:
    name = name.strip()
    if not _NAME.fullmatch(name):
        raise Invalid(field, f"has the name {name[:60]!r}. Use letters, digits and hyphens.")
    branded_names = {branded(brand, word) for word in ("delivery", "event", "attempt", "test")}
    if name.lower() in _RESERVED | branded_names:
        raise Invalid(field, f"cannot set {name}, which the sender sets itself.")
    return name


def checked_value(field: str, value: str) -> str:
    if not _VALUE.fullmatch(value):
        raise Invalid(field, "must be printable ASCII on one line.")
    return value


def holds_mask(value: str) -> bool:
    """Return whether the value seems to hold the mask, even if edited or pasted in part."""
    return bool(_PART_OF_MASK.search(value))


def refuse_mask(field: str, value: str) -> None:
    if holds_mask(value):
        raise Invalid(
            field,
            "holds stars that look like the mask. "
            f"Send the whole real value, or {MASK} alone to keep the saved one.",
        )


def replacing(saved: Iterable[str], given: Mapping[str, str | None]) -> dict[str, str | None]:
    """Return the changes for `merged` that make `given` the complete set of headers.

    They set the given headers, and remove every other saved header.
    """
    kept = {name.strip().lower() for name in given}
    return {**{name: None for name in saved if name.lower() not in kept}, **given}


def merged(
    saved: Mapping[str, str], changes: Mapping[str, str | None], brand: str
) -> dict[str, str]:
    """Check changes to the saved headers, and return the headers that result.

    A value of None removes a header, and the mask keeps its saved value.
    """
    headers = {name.lower(): (name, value) for name, value in saved.items()}
    changed: set[str] = set()
    for given, value in changes.items():
        name = checked_name("headers", given, brand)
        if value is None:
            if name.lower() not in changed:
                headers.pop(name.lower(), None)
            continue
        if name.lower() in changed:
            raise Invalid("headers", f"has {name} twice. Names do not differ by case.")
        changed.add(name.lower())
        field = f"headers.{name}"
        if value.strip() != MASK:
            refuse_mask(field, value)
            headers[name.lower()] = (name, checked_value(field, value.strip()))
        elif name.lower() not in headers:
            raise Invalid(field, "is the mask, but has no saved value. Send the value.")
    if len(headers) > MAX_COUNT:
        raise Invalid("headers", f"holds more than the limit of {MAX_COUNT} headers.")
    if sum(len(name) + len(value) for name, value in headers.values()) > MAX_BYTES:
        raise Invalid("headers", f"is larger than the limit of {MAX_BYTES:,} bytes in all.")
    return dict(headers.values())
