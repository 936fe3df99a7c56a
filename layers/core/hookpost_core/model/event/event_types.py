"""The catalogue of event types, in which the publisher describes its events to the tenants.

Publishing does not consult the catalogue: an event's type need not be in it, and an event's data is
not checked against its schema.
"""

from typing import Annotated

from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from hookpost_core.model import text
from hookpost_core.model.event import events
from hookpost_core.model.json_text import raw_json
from hookpost_core.model.refusals import Invalid, Malformed, TooLarge
from hookpost_core.model.structs import Input, Value

# A type is stored as one DynamoDB item. These three limits together fit into its 400 KB, even if
# the contents do not compress.
MAX_SCHEMA_BYTES = 256 * 1024
MAX_EXAMPLE_BYTES = 128 * 1024
MAX_DESCRIPTION_LENGTH = 2000


class EventTypeFields(Input, frozen=True):
    """The description of an event type. Published events are not checked against it."""

    name: Annotated[str | None, Meta(description="If given, the same as in the path.")] = None
    description: str | None = None
    schema: Annotated[Raw, Meta(description="A JSON Schema of an event's `data`.")] | UnsetType = (
        UNSET
    )
    example: (
        Annotated[Raw, Meta(description="An event's `data`, kept byte for byte.")] | UnsetType
    ) = UNSET
    deprecated: bool | None = None


class Summary(Value, frozen=True, kw_only=True):
    """An event type without its schema and example, which is enough to pick it from a list."""

    name: str
    description: str | None = None
    deprecated: bool = False
    schema_bytes: int = 0
    example_bytes: int = 0

    @property
    def size(self) -> int:
        """The size in bytes of the whole event type, including its schema and example."""
        texts = self.name + (self.description or "")
        return len(texts.encode()) + self.schema_bytes + self.example_bytes


class EventType(Struct, frozen=True, kw_only=True):
    """An entry of the catalogue. Its schema and its example are JSON text."""

    name: str
    description: str | None = None
    deprecated: bool = False
    schema: bytes | None = None
    example: bytes | None = None  # None means no example, whereas b"null" is the example `null`

    @property
    def summary(self) -> Summary:
        return Summary(
            name=self.name,
            description=self.description,
            deprecated=self.deprecated,
            schema_bytes=len(self.schema or b""),
            example_bytes=len(self.example or b""),
        )


def is_name(name: str) -> bool:
    """Return whether this is a valid name for a type in the catalogue.

    The name ends a URL, so it cannot be dots alone: HTTP clients resolve "." and ".." in a path.
    """
    return bool(events.TYPE.fullmatch(name) and name.strip("."))


def checked(name: str, fields: EventTypeFields) -> EventType:
    """Check the fields that a caller has given, and return the event type to store."""
    if not is_name(name):
        raise Invalid(
            "name",
            "must be 1 to 128 of A-Z a-z 0-9 _ . : / -, like invoice.paid, and not dots alone.",
        )
    if fields.name not in (None, name):
        raise Invalid("name", "differs from the name in the path. Leave it out.")
    return EventType(
        name=name,
        description=text.optional("description", fields.description, MAX_DESCRIPTION_LENGTH),
        deprecated=bool(fields.deprecated),
        schema=None if fields.schema is UNSET else _schema(bytes(fields.schema)),
        example=(
            None
            if fields.example is UNSET
            else _within_limits("example", bytes(fields.example), MAX_EXAMPLE_BYTES)
        ),
    )


def _schema(given: bytes) -> bytes | None:
    """Check a schema, and return it without spaces, or None if it is null."""
    if given == b"null":
        return None
    if not given.startswith(b"{") and given not in (b"true", b"false"):
        raise Invalid("schema", "must be a JSON Schema: an object, true or false.")
    # This check must come first, because taking the spaces out parses the schema.
    _require_readable("schema", given)
    return _within_limits("schema", raw_json.respaced(given, -1), MAX_SCHEMA_BYTES)


def _within_limits(field: str, value: bytes, limit: int) -> bytes:
    if len(value) > limit:
        raise TooLarge(f"{field} is {len(value):,} bytes, over the limit of {limit:,}.", field)
    _require_readable(field, value)
    return value


def _require_readable(field: str, value: bytes) -> None:
    """Refuse JSON that is not UTF-8, or that is nested too deeply."""
    try:
        value.decode()
    except UnicodeDecodeError:
        raise Malformed(f"{field} is not UTF-8, which JSON must be.", field) from None
    if raw_json.deeper_than(value, events.MAX_DEPTH):
        raise Invalid(field, f"is nested deeper than the limit of {events.MAX_DEPTH} levels.")
