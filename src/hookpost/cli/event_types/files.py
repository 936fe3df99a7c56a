"""Reading event types from JSON Lines, a JSON list or an OpenAPI document."""

from contextlib import suppress

from msgspec import Raw

from hookpost.cli.input_files import json_documents, records, yaml_documents
from hookpost.cli.input_files.records import Lines, RefusedLine
from hookpost.cli.openapi import webhooks
from hookpost.cli.openapi.webhooks import Entry
from hookpost.cli.output import Failure
from hookpost_core.model.event.event_types import EventTypeFields
from hookpost_core.model.refusals import Refusal
from hookpost_core.web import decoding

_OPENAPI_KEYS = {"openapi", "swagger", *webhooks.SECTIONS}


def entries(lines: Lines, *, whole_body: bool) -> list[Entry]:
    """Detect the file's format, and return an entry for each event type in it.

    With `whole_body`, an OpenAPI request body is taken as the event's data even if it is an
    envelope around the data.
    """
    numbered = list(lines)
    try:
        document = _parse_document(numbered)
        if isinstance(document, dict) and _OPENAPI_KEYS & document.keys():
            records.require_utf_8(numbered)
            return list(webhooks.entries(document, whole_body=whole_body))
    except RecursionError:
        raise Failure("The document is nested too deeply.") from None
    if document is not None and not _starts_like_json(numbered):
        raise Failure("This is not JSON Lines, a JSON list or an OpenAPI document with webhooks.")
    return [_entry(record) for record in records.json_records(iter(numbered))]


def _starts_like_json(numbered: list[tuple[int, str]]) -> bool:
    return records.peek(iter(numbered))[0].startswith(("{", "["))


def _parse_document(numbered: list[tuple[int, str]]) -> object:
    """Parse the whole file as one JSON or YAML document.

    Return None for several lines of JSON Lines, and for malformed JSON. The caller then reads the
    file with `json_records`, which names the line of any error.
    """
    text = "".join(line for _, line in numbered)
    if not _starts_like_json(numbered):
        records.require_utf_8(numbered)
        return yaml_documents.from_yaml(text)
    with suppress(ValueError):
        return json_documents.from_json(text)
    return None


def _entry(record: tuple[int, Raw] | RefusedLine) -> Entry:
    if isinstance(record, RefusedLine):
        return Entry(f"line {record.line}", notes=[record.detail])
    line, raw = record
    try:
        return Entry(f"line {line}", decoding.body(raw, EventTypeFields, "An event type"))
    except Refusal as refusal:
        return Entry(f"line {line}", notes=[refusal.detail])
