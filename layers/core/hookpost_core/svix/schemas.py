"""Reading the `schemas` of a Svix event type.

Svix keeps a JSON schema for each version of an event type, with examples inside the schema. We keep
one schema and one example.
"""

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType

from hookpost_core.model.json_text import raw_json


class _WithExamples(Struct):
    examples: list[Raw] = []


def latest(schemas: dict[str, Raw] | None) -> tuple[Raw | UnsetType, Raw | UnsetType]:
    """Return the schema of the highest version and its first example, with UNSET for none."""
    if not schemas:
        return UNSET, UNSET
    # Versions are numbers in strings. Comparing lengths first puts "10" above "9".
    schema = schemas[max(schemas, key=lambda version: (len(version), version))]
    try:
        examples = raw_json.decode(schema, _WithExamples).examples
    except (msgspec.DecodeError, RecursionError):
        examples = []
    return schema, examples[0] if examples else UNSET
