"""Removing the fields that a publisher's tooling adds to an event, such as Datadog's `_datadog`.

A field is removed only if its name looks like a tool's. Any other unknown field stays, and gets the
message rejected, because it may be one of our fields under a wrong name, such as `eventId` for
`idempotencyKey`. Dropping such a field would go unnoticed, while a rejected message can be sent
again.
"""

import codecs
import re
from collections.abc import Sequence
from difflib import get_close_matches

import msgspec

from hookpost_core.model.event import intake_messages

# Tools start their field names with one of these prefixes, to avoid the application's names.
_TOOL_PREFIX = re.compile(r"[_$@]+|x[-_]", re.IGNORECASE)
# A name without such a prefix counts as a tool's only if it looks like tracing data.
_TRACING_NAME = re.compile(
    r"trac(e|ing)|baggage|correlation|telemetry|datadog|sentry|newrelic|instana|^(otel|span|b3$|sw8)",
    re.IGNORECASE,
)
# Serializers write the name of a class into these fields. They are not misspellings of `type`.
_CLASS_NAME_FIELDS = ("$type", "@type", "__type")
# A field with such a name may be meant as the idempotency key, so it is kept despite a prefix.
_LIKE_IDEMPOTENCY_KEY = re.compile("event.?id|dedup|idempot")
# A name that is at least this similar to one of our fields counts as a misspelling of it. That
# allows one wrong letter in four. "datadog" scores 0.73 against "data", so `_datadog` is still
# removed.
_MISSPELLING_SIMILARITY = 0.75


def removed(event: bytes, known_names: Sequence[str]) -> bytes:
    """Return the event's JSON without the fields that tooling has added.

    `known_names` are the fields that an event may have. The values that remain keep their exact
    bytes.
    """
    fields = intake_messages.fields_of(event.removeprefix(codecs.BOM_UTF8))
    kept = {
        name: value for name, value in fields.items() if not _is_added_by_tool(name, known_names)
    }
    return event if len(kept) == len(fields) else msgspec.json.encode(kept)


def _is_added_by_tool(name: str, known_names: Sequence[str]) -> bool:
    if name in _CLASS_NAME_FIELDS:
        return True
    if prefix := _TOOL_PREFIX.match(name):
        unprefixed, lowered = name[prefix.end() :].lower(), [known.lower() for known in known_names]
        # "date", as in `x-date`, is one letter away from "data", but is not a misspelling of it.
        similar = unprefixed != "date" and get_close_matches(
            unprefixed, lowered, cutoff=_MISSPELLING_SIMILARITY
        )
        return not similar and not _LIKE_IDEMPOTENCY_KEY.search(unprefixed)
    return bool(_TRACING_NAME.search(name))
