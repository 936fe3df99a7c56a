"""Svix keeps a schema for each version of an event type, with its examples inside."""

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType

from hookpost_core.model.json_text import raw_json


class _WithExamples(Struct):
    examples: list[Raw] = []


def latest(schemas: dict[str, Raw] | None) -> tuple[Raw | UnsetType, Raw | UnsetType]:
    """The schema of the highest version, and its first example."""
    if not schemas:
        return UNSET, UNSET
    schema = schemas[max(schemas, key=lambda version: (len(version), version))]
    try:
        examples = raw_json.decode(schema, _WithExamples).examples
    except (msgspec.DecodeError, RecursionError):
        examples = []
    return schema, examples[0] if examples else UNSET
