"""An entry of the history in the words of the endpoint form, so that the difference can be seen."""

from collections.abc import Callable
from itertools import takewhile
from operator import eq
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from dashboard_pages.endpoint_form import filter_rows
from hookpost_core.model import times
from hookpost_core.model.history.changes import Action, Change, Difference
from hookpost_core.model.request.headers import MASK
from hookpost_core.runtime.settings import settings

# A long value is shown by the part that differs, with this many characters on each side.
CONTEXT = 40
LONGEST = 300
# A page has up to 25 entries, and Lambda's reply stops at 6 MB.
LONGEST_UNFOLDED = 5000

TITLES = {
    Action.CREATED: "Added the endpoint",
    Action.UPDATED: "Changed the endpoint",
    Action.DISABLED: "Disabled the endpoint",
    Action.ENABLED: "Enabled the endpoint",
    Action.DELETED: "Deleted the endpoint",
    Action.SECRET_READ: "Read the secret",
    Action.SECRET_ROTATED: "Rotated the secret",
    Action.RECOVERY_STARTED: "Started a recovery",
    Action.RECOVERY_STOPPED: "Stopped a recovery",
    Action.DATA_ERASED: "Erased an event's data",
    Action.REPLY_ERASED: "Erased the reply to an attempt",
}
_INCLUDES = {
    "exhausted": "exhausted deliveries",
    "missed": "missed events",
    "all": "all events",
    "pending": "pending deliveries",
    "resendFailed": "deliveries whose resend failed",
}


class Line(NamedTuple):
    label: str
    old: str | None
    new: str
    unfolded: tuple[str, str] | None = None  # more of both, if the line leaves out their middles


class _Field(NamedTuple):
    label: str
    words: Callable[[Any], str] = str  # for a value that is set
    unset: str = "none"


def _policy(policy: str | dict[str, Any]) -> str:
    if isinstance(policy, str):
        return policy
    attempts, delays = policy["maxAttempts"], ", ".join(map(times.duration, policy["delays"]))
    retries = (
        "one attempt, with"
        if attempts == 1
        else f"{attempts} attempts, with delays of {delays} and"
    )
    retry_after = ", respecting Retry-After" if policy.get("respectRetryAfter") else ""
    return f"{retries} a timeout of {policy['timeoutSeconds']} s{retry_after}"


def _signature(scheme: str | dict[str, str]) -> str:
    if isinstance(scheme, str):
        return f"{scheme.capitalize()}'s scheme"
    signed = "the body" if scheme["signs"] == "body" else "the time and the body"
    prefix = f", after “{scheme['prefix']}”" if "prefix" in scheme else ""
    time = f", with the time in {scheme['timestampHeader']}" if "timestampHeader" in scheme else ""
    place = f"as {scheme['encoding']} in the header {scheme['header']}"
    return f"an HMAC of {signed}, {place}{prefix}{time}"


def _client(client: dict[str, Any]) -> str:
    named = {name: client[name] for name in ("scope", "audience") if name in client}
    options = (f", {name} {text}" for name, text in (named | client.get("params", {})).items())
    return f"{client['clientId']} at {client['tokenUrl']}{''.join(options)}"


def _pairs(pairs: dict[str, str]) -> str:
    return ", ".join(f"{name}: {text}" for name, text in pairs.items())


def _reason(reason: str) -> str:
    reasons = {"failing": "it kept failing", "operator": f"locked by {settings().brand}"}
    return reasons.get(reason, "asked for from this account")


def _time(text: str) -> str:
    return times.readable(times.parse("time", text))


# By the API's names: the fields of an endpoint, and then what an action was asked to do.
_SETTINGS = {
    "url": _Field("URL"),
    "description": _Field("Description"),
    "externalId": _Field("External id"),
    "eventTypes": _Field("Event types", ", ".join, "all"),
    "channels": _Field("Channels", ", ".join, "any"),
    "filter": _Field("Filter", filter_rows.in_words),
    "email": _Field("Email for warnings"),
    "headers": _Field("Headers", ", ".join),
    "rateLimit": _Field("Rate limit", "{} a second".format),
    "ordered": _Field("Deliver in order", lambda _: "on", "off"),
    "retryPolicy": _Field("Retry policy", _policy, "default"),
    "signing": _Field("Signature", lambda _: "public key", "shared secret"),
    "publicKey": _Field("Public key"),
    "extraSignature": _Field("Extra signature", _signature),
    "oauth2": _Field("OAuth 2", _client),
    "bodyTemplate": _Field("Body template"),
    "metadata": _Field("Metadata", _pairs),
}
_DETAILS = {
    "disabledReason": _Field("Reason", _reason),
    "disabledNote": _Field("Note"),
    "held": _Field("Held deliveries", lambda held: "sent" if held == "send" else "dropped"),
    "recover": _Field("Exhausted deliveries", lambda on: "recovered" if on else "not recovered"),
    "overlapSeconds": _Field("The old one stops signing after", times.duration),
    "include": _Field("Sends", lambda include: _INCLUDES.get(include, include)),
    "type": _Field("Type"),
    "since": _Field("From", _time),
    "until": _Field("To", _time),
    "eventId": _Field("Event"),
    "attempt": _Field("Attempt"),
}
# These are shown as they are stored, because decoding would change their numbers.
_JSON_TEXTS = ("filter", "bodyTemplate")


def lines(change: Change) -> list[Line]:
    if change.action in (Action.CREATED, Action.DELETED):
        url = change.changes.get("url")
        return (
            [Line("URL", None, _decoded("url", url.new) or _decoded("url", url.old))] if url else []
        )
    settings_lines = [
        _setting(name, difference, change.new_secrets)
        for name, difference in change.changes.items()
        if name in _SETTINGS
    ]
    # A note is the operator's own reason. The stored one may say that the tenant asked for it.
    replaced = "disabledReason" if "disabledNote" in change.changes else None
    details = ((name, change.changes.get(name)) for name in _DETAILS if name != replaced)
    return settings_lines + [
        Line(_DETAILS[name].label, None, _DETAILS[name].words(asked))
        for name, difference in details
        if difference and (asked := _decoded(name, difference.new)) is not None
    ]


def label(name: str) -> str:
    return _SETTINGS[name].label


def value(name: str, json: Raw) -> str:
    """A setting's value in words."""
    decoded = _decoded(name, json)
    return _SETTINGS[name].words(decoded) if decoded else _SETTINGS[name].unset


def _decoded(name: str, json: Raw) -> Any:
    as_text = name in _JSON_TEXTS and bytes(json) != b"null"
    return bytes(json).decode() if as_text else msgspec.json.decode(json)


def _setting(name: str, difference: Difference, new_secrets: tuple[str, ...]) -> Line:
    before, after = _decoded(name, difference.old), _decoded(name, difference.new)
    if name == "headers" or (name in ("eventTypes", "channels") and before and after):
        replaced = [one for one in before or () if f"{name}.{one}" in new_secrets]
        words = _added_and_removed(list(before or ()), list(after or ()), replaced)
        unseen = "a value was replaced" if name == "headers" else "put in another order"
        return Line(label(name), None, words or unseen)
    old, new = value(name, difference.old), value(name, difference.new)
    if old == new and name in ("url", "oauth2"):
        return Line(label(name), None, "a hidden value was replaced")
    if name in new_secrets and MASK.encode() in bytes(difference.old):
        new += ", and a hidden value was replaced"
    if max(len(old), len(new)) <= LONGEST:
        return Line(label(name), old, new)
    old, new = _differing_parts(old, new)
    if max(len(old), len(new)) <= LONGEST:
        return Line(label(name), old, new)
    unfolded = _ends(old, LONGEST_UNFOLDED), _ends(new, LONGEST_UNFOLDED)
    return Line(label(name), _ends(old, LONGEST), _ends(new, LONGEST), unfolded)


def _added_and_removed(before: list[str], after: list[str], replaced: list[str]) -> str:
    groups = {
        "added": [name for name in after if name not in before],
        "removed": [name for name in before if name not in after],
        "replaced the value of": replaced,
    }
    return "; ".join(f"{verb} {', '.join(names)}" for verb, names in groups.items() if names)


def _differing_parts(old: str, new: str) -> tuple[str, str]:
    """Each from a little before the first difference to a little after the last."""
    same_start = _same_length(old, new)
    same_end = _same_length(old[same_start:][::-1], new[same_start:][::-1])
    start, end = max(same_start - CONTEXT, 0), max(same_end - CONTEXT, 0)

    def part(text: str) -> str:
        return f"{'…' if start else ''}{text[start : len(text) - end]}{'…' if end else ''}"

    return part(old), part(new)


def _ends(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2]}…{text[-length // 2 :]}"


def _same_length(one: str, other: str) -> int:
    """How many characters are the same at their starts."""
    return sum(takewhile(bool, map(eq, one, other)))
