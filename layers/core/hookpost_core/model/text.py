"""Checking and normalizing the short texts that people type, such as names and email addresses."""

import re

from hookpost_core.model.refusals import Invalid

_EMAIL = re.compile(r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+(\.[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+)*@(.+)")
_DNS_LABEL = re.compile(r"[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?")  # one part of a host name
# The control characters, except for tab, line feed and carriage return.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def optional(field: str, text: str | None, limit: int) -> str | None:
    """Check an optional text field, and return it without surrounding space, or None if blank."""
    text = (text or "").strip()
    if len(text) > limit:
        raise Invalid(field, f"is longer than the limit of {limit:,} characters.")
    if _CONTROL_CHARACTER.search(text):
        raise Invalid(field, "holds a control character. Remove it.")
    return text or None


def printable(text: str) -> str:
    """Return the text with U+FFFD for each control character, except tabs and line breaks."""
    return _CONTROL_CHARACTER.sub("\N{REPLACEMENT CHARACTER}", text)


def host_name(text: str) -> str | None:
    """Return a host name in the lower-case ASCII form that DNS uses, or None if it is not valid."""
    if not text.isascii():
        import idna  # noqa: PLC0415 - its tables would slow every cold start

        try:
            text = idna.encode(text, uts46=True).decode()
        except UnicodeError:
            return None
    name = text.lower()
    labels = name.removesuffix(".").split(".")
    return name if len(name) <= 253 and all(map(_DNS_LABEL.fullmatch, labels)) else None


def email(text: str | None) -> str | None:
    """Check an optional email address, and return it with its domain as DNS spells it."""
    address = optional("email", text, 254)
    if address is None:
        return None
    match = _EMAIL.fullmatch(address)
    domain = host_name(match[2]) if match else None
    if domain is None or "." not in domain or domain.endswith("."):
        raise Invalid("email", "must be one plain address, like ops@example.com.")
    return f"{address.partition('@')[0]}@{domain}"
