"""Recognising an envelope by the names of a request body's fields.

An envelope wraps an event's data in metadata, as in `{"id": …, "type": …, "data": …}`. An import
keeps only the data, because Hookpost adds its own envelope. But plain data can have fields named
`type` and `data` too, and must then be kept whole.
"""

import re
from collections.abc import Collection

from hookpost.cli.input_files.records import normalized_name

# The fields that may hold an event's type, spelled as `normalized_name` returns them. The explicit
# names can hardly mean anything else. `type`, `event` and `topic` are common in plain data too.
EXPLICIT_TYPE_FIELDS = ("eventtype", "eventname", "webhooktype", "webhookevent", "notificationtype")
TYPE_FIELDS = (*EXPLICIT_TYPE_FIELDS, "type", "event", "topic")

_DATA_FIELDS = ("data", "payload")
_HOOKPOST_FIELDS = {"id", "type", "timestamp", "data"}
# A field is metadata about the event, and not part of its data, if its name ends with one of these
# words.
_METADATA_LAST_WORDS = {
    *("id", "uuid", "at", "on", "time", "timestamp", "ts", "date", "datetime", "created"),
    *("version", "apiversion", "eventid", "sequence", "object", "attempt", "attempts"),
    *("environment", "live", "livemode", "mode", "sandbox", "test"),
    *("account", "tenant", "request", "context", "webhooks", "meta", "metadata", "links"),
    *("specversion", "source", "subject", "datacontenttype", "dataschema"),  # CloudEvents
}
# A field is also metadata if its name starts with one of these words.
_METADATA_FIRST_WORDS = {
    "event",
    "webhook",
    "created",
    "occurred",
    "timestamp",
    "retry",
    "idempotency",
}


def words(name: str) -> list[str]:
    """Split a name like `createdAt`, `created_at` or `CREATED-AT` into lower-case words."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", name)]


def data_field(fields: Collection[str]) -> str | None:
    """Return the field that an envelope would keep its data in: `data`, or else `payload`."""
    return next((n for wanted in _DATA_FIELDS for n in fields if n.lower() == wanted), None)


def is_hookpost_envelope(fields: Collection[str]) -> bool:
    """Return whether these are the fields of the envelope that Hookpost sends, `id` optional."""
    return {*fields, "id"} == _HOOKPOST_FIELDS


def non_envelope_fields(fields: Collection[str]) -> list[str]:
    """Return the fields that are neither metadata nor the data field.

    A body with such a field must not be unwrapped, because the field would be lost.
    """
    data = data_field(fields)
    return [name for name in fields if name != data and not _is_metadata(name)]


def doubtful_fields(fields: Collection[str]) -> list[str]:
    """Return the fields that count as metadata, but may be data.

    These have names of several words, in which the first or the last word is not typical of
    metadata. Examples are `order_id` and `created_by`.
    """
    first = {
        *_METADATA_FIRST_WORDS,
        *_METADATA_LAST_WORDS,
        "api",
        "pending",
        "instance",
        "organization",
        "app",
    }
    last = {*_METADATA_LAST_WORDS, "type", "name", "ms", "count", "key", "attributes"}
    compound_names = {name: parts for name in fields if len(parts := words(name)) > 1}
    return [
        name
        for name, parts in compound_names.items()
        if parts[0] not in first or parts[-1] not in last
    ]


def _is_metadata(name: str) -> bool:
    parts = words(name) or [name]
    return (
        normalized_name(name) in TYPE_FIELDS
        or parts[0] in _METADATA_FIRST_WORDS
        or parts[-1] in _METADATA_LAST_WORDS
    )
