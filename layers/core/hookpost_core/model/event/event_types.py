"""Event types: what the operator says that it publishes. Publishing does not consult them."""

from typing import Annotated

from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from hookpost_core.model import text
from hookpost_core.model.event import events
from hookpost_core.model.json_text import raw_json
from hookpost_core.model.refusals import Invalid, Malformed, TooLarge
from hookpost_core.model.structs import Input, Value

# Together these fit DynamoDB's 400 KB item, even if they do not compress.
MAX_SCHEMA_BYTES = 256 * 1024
MAX_EXAMPLE_BYTES = 128 * 1024
MAX_DESCRIPTION_LENGTH = 2000


class EventTypeFields(Input, frozen=True):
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
    """A type without its large parts, which is enough to pick it from a list."""

    name: str
    description: str | None = None
    deprecated: bool = False
    schema_bytes: int = 0
    example_bytes: int = 0

    @property
    def size(self) -> int:
        """The bytes that the whole type holds."""
        texts = self.name + (self.description or "")
        return len(texts.encode()) + self.schema_bytes + self.example_bytes


class EventType(Struct, frozen=True, kw_only=True):
    name: str
    description: str | None = None
    deprecated: bool = False
    schema: bytes | None = None
    example: bytes | None = None  # b"null" is an example, and None is none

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
    """Dots alone cannot be the end of a URL: clients take them for a step up."""
    return bool(events.TYPE.fullmatch(name) and name.strip("."))


def checked(name: str, fields: EventTypeFields) -> EventType:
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
    if given == b"null":
        return None
    if not given.startswith(b"{") and given not in (b"true", b"false"):
        raise Invalid("schema", "must be a JSON Schema: an object, true or false.")
    _require_readable("schema", given)  # before it is parsed again to take its spaces out
    return _within_limits("schema", raw_json.respaced(given, -1), MAX_SCHEMA_BYTES)


def _within_limits(field: str, value: bytes, limit: int) -> bytes:
    if len(value) > limit:
        raise TooLarge(f"{field} is {len(value):,} bytes, over the limit of {limit:,}.", field)
    _require_readable(field, value)
    return value


def _require_readable(field: str, value: bytes) -> None:
    try:
        value.decode()
    except UnicodeDecodeError:
        raise Malformed(f"{field} is not UTF-8, which JSON must be.", field) from None
    if raw_json.deeper_than(value, events.MAX_DEPTH):
        raise Invalid(field, f"is nested deeper than the limit of {events.MAX_DEPTH} levels.")
