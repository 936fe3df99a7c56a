"""Fields that a publisher's tooling adds to an event, such as Datadog's `_datadog`.

Only a name that looks like a tool's is ignored. Any other unknown field may be one of ours under
another name, such as `eventId`. Dropping that would go unnoticed, while a reject can be sent again.
"""

import codecs
import re
from collections.abc import Sequence
from difflib import get_close_matches

import msgspec

from hookpost_core.model.event import intake_messages

# Tools keep clear of an application's names with one of these prefixes.
_PREFIX = re.compile(r"[_$@]+|x[-_]", re.IGNORECASE)
_TRACING = re.compile(
    r"trac(e|ing)|baggage|correlation|telemetry|datadog|sentry|newrelic|instana|^(otel|span|b3$|sw8)",
    re.IGNORECASE,
)
# Serializers write the name of a class into these, so they are not misspellings of `type`.
_CLASS_NAMES = ("$type", "@type", "__type")
# These may be meant as the idempotency key.
_KEY_LIKE = re.compile("event.?id|dedup|idempot")
# One wrong letter in four is a misspelling. "datadog" is just too far from "data" to be one.
_LEAST_SIMILARITY = 0.75


def removed(event: bytes, own_names: Sequence[str]) -> bytes:
    """The event without its added fields. The values of the others keep their bytes."""
    fields = intake_messages.fields_of(event.removeprefix(codecs.BOM_UTF8))
    kept = {name: value for name, value in fields.items() if not _is_added(name, own_names)}
    return event if len(kept) == len(fields) else msgspec.json.encode(kept)


def _is_added(name: str, own_names: Sequence[str]) -> bool:
    if name in _CLASS_NAMES:
        return True
    if prefix := _PREFIX.match(name):
        rest, lowered = name[prefix.end() :].lower(), [own.lower() for own in own_names]
        similar = rest != "date" and get_close_matches(rest, lowered, cutoff=_LEAST_SIMILARITY)
        return not similar and not _KEY_LIKE.search(rest)
    return bool(_TRACING.search(name))
