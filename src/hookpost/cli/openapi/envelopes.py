"""Telling an envelope around an event's data from data that has fields of the same names."""

import re
from collections.abc import Collection

from hookpost.cli.input_files.records import plain

# These are spelled as `plain` gives them. Data often has a field of the second group too.
EVENT_TYPE_FIELDS = ("eventtype", "eventname", "webhooktype", "webhookevent", "notificationtype")
TYPE_FIELDS = (*EVENT_TYPE_FIELDS, "type", "event", "topic")

_DATA_FIELDS = ("data", "payload")
_OWN_FIELDS = {"id", "type", "timestamp", "data"}
# A field is about the event, and not a part of its data, if its name ends with one of these words.
_LAST_WORDS = {
    *("id", "uuid", "at", "on", "time", "timestamp", "ts", "date", "datetime", "created"),
    *("version", "apiversion", "eventid", "sequence", "object", "attempt", "attempts"),
    *("environment", "live", "livemode", "mode", "sandbox", "test"),
    *("account", "tenant", "request", "context", "webhooks", "meta", "metadata", "links"),
    *("specversion", "source", "subject", "datacontenttype", "dataschema"),  # CloudEvents
}
# So is a field whose name starts with one of these.
_FIRST_WORDS = {"event", "webhook", "created", "occurred", "timestamp", "retry", "idempotency"}


def words(name: str) -> list[str]:
    """The words of `createdAt`, `created_at` or `CREATED-AT`, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", name)]


def data_field(fields: Collection[str]) -> str | None:
    return next((n for wanted in _DATA_FIELDS for n in fields if n.lower() == wanted), None)


def is_own(fields: Collection[str]) -> bool:
    """Whether these are the fields of the envelope that Hookpost sends."""
    return {*fields, "id"} == _OWN_FIELDS


def foreign_fields(fields: Collection[str]) -> list[str]:
    """The fields that an envelope would not have, and that unwrapping must not throw away."""
    data = data_field(fields)
    return [name for name in fields if name != data and not _is_metadata(name)]


def doubtful_fields(fields: Collection[str]) -> list[str]:
    """The fields that count as an envelope's by one of their words alone, like `order_id` or
    `created_by`. They may be data all the same."""
    first = {*_FIRST_WORDS, *_LAST_WORDS, "api", "pending", "instance", "organization", "app"}
    last = {*_LAST_WORDS, "type", "name", "ms", "count", "key", "attributes"}
    several = {name: parts for name in fields if len(parts := words(name)) > 1}
    return [
        name for name, parts in several.items() if parts[0] not in first or parts[-1] not in last
    ]


def _is_metadata(name: str) -> bool:
    parts = words(name) or [name]
    return plain(name) in TYPE_FIELDS or parts[0] in _FIRST_WORDS or parts[-1] in _LAST_WORDS
