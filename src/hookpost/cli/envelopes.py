"""Telling an envelope around an event's data from data that has fields of the same names."""

import re
from collections.abc import Collection

from hookpost.cli.files import plain

# These are spelled as `plain` gives them. Data often has a field of the second group too.
EVENT_TYPE_FIELDS = ("eventtype", "eventname", "webhooktype", "webhookevent", "notificationtype")
TYPE_FIELDS = (*EVENT_TYPE_FIELDS, "type", "event", "topic")

_DATA_FIELDS = ("data", "payload")
_OWN_FIELDS = {"id", "type", "timestamp", "data"}
# A field is about the event, and not a part of its data, if its name ends with one of these.
_METADATA_WORDS = {
    *("id", "uuid", "at", "time", "timestamp", "date", "created", "version", "object"),
    *("environment", "live", "livemode", "mode", "sandbox", "test", "attempt", "attempts"),
    *("account", "tenant", "request", "context", "webhooks", "meta", "metadata", "links"),
    *("specversion", "source", "subject", "datacontenttype", "dataschema"),  # CloudEvents
}


def words(name: str) -> list[str]:
    """The words of `createdAt`, `created_at` or `CREATED-AT`, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", name)]


def data_field(fields: Collection[str]) -> str | None:
    return next((name for name in _DATA_FIELDS if name in fields), None)


def is_own(fields: Collection[str]) -> bool:
    """Whether these are the fields of the envelope that Hookpost sends."""
    return {*fields, "id"} == _OWN_FIELDS


def foreign_fields(fields: Collection[str]) -> list[str]:
    """The fields that an envelope would not have, and that unwrapping must not throw away."""
    return [name for name in fields if name != data_field(fields) and not _is_metadata(name)]


def _is_metadata(name: str) -> bool:
    parts = words(name) or [name]
    return plain(name) in TYPE_FIELDS or parts[0] == "event" or parts[-1] in _METADATA_WORDS
