"""Decoding JSON bodies and query strings into typed input.

Input that does not fit raises a refusal that names the field. A `shape` is the msgspec struct that
the input is decoded into.
"""

import codecs
import re
from collections.abc import Sequence
from typing import TypeVar

import msgspec
from msgspec import inspect

from hookpost_core.model.event import events
from hookpost_core.model.json_text import raw_json
from hookpost_core.model.refusals import Invalid, Malformed, TooLarge

T = TypeVar("T")

# How our refusals describe each type that msgspec names in its errors.
_TYPE_DESCRIPTIONS = {
    "str": "a string",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "an object",
}

# These two structs check the length of a batch cheaply. msgspec builds a whole list before it
# checks the length, and a list of tiny items takes 30 times the body's size in memory. If it
# decodes the list into a struct with one field for each allowed item, it stops at the first item
# too many.
_FixedLengthEventList = msgspec.defstruct(
    "_FixedLengthEventList",
    [(f"event{n}", msgspec.Raw, msgspec.Raw()) for n in range(events.MAX_BATCH_EVENTS)],
    array_like=True,
    forbid_unknown_fields=True,
)
_BoundedBatch = msgspec.defstruct("_BoundedBatch", [("events", _FixedLengthEventList)])


def body(raw: bytes | msgspec.Raw, shape: type[T], name: str = "body") -> T:
    """Decode JSON into `shape`, or raise a refusal. An empty body counts as `{}`.

    `name` is what a refusal calls the whole value, when no single field is at fault.
    """
    text = bytes(raw).removeprefix(codecs.BOM_UTF8).strip() or b"{}"
    try:
        try:
            return _decode(text, shape, name)
        except RecursionError:
            # The JSON is nested too deeply for the parser, so empty its deepest lists and objects.
            # What remains is still over our limit on depth. The event that holds it is therefore
            # refused later, and the other events in its batch are not.
            return _decode(raw_json.emptied_below(text, 2 * events.MAX_DEPTH), shape, name)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        cause = str(error).removeprefix("JSON is malformed: ")
        raise Malformed(f"The body is not JSON in UTF-8: {cause}.") from None


def _decode(text: bytes, shape: type[T], name: str) -> T:
    try:
        if "events" in getattr(shape, "__struct_fields__", ()):
            _refuse_long_batch(text)
        return raw_json.decode(text, shape)
    except msgspec.ValidationError as error:
        message = str(error)
    # msgspec stops at the first wrong field. If the text after that field is not even valid JSON,
    # this call raises, so that the syntax error is reported instead.
    raw_json.decode(text, msgspec.Raw)
    raise _refusal_from_msgspec_error(message, shape, name)


def _refuse_long_batch(text: bytes) -> None:
    """Raise `TooLarge` if the body's `events` list holds more events than a batch may."""
    try:
        raw_json.decode(text, _BoundedBatch)
    except msgspec.ValidationError as error:
        # Any other validation error is reported when the body is decoded into its real shape.
        if "at most length" in str(error):
            cure = f"holds more than the limit of {events.MAX_BATCH_EVENTS}. Split the batch."
            raise TooLarge(f"events {cure}", "events") from None


def query(pairs: Sequence[tuple[str, str]], shape: type[T]) -> T:
    """Decode the parameters of a query string into `shape`, or raise a refusal."""
    given: dict[str, str] = {}
    for name, value in pairs:
        # A blank parameter counts as left out. The exception is `idempotencyKey`, because a search
        # for a blank key must find no events, not all of them.
        if not value and name != "idempotencyKey":
            continue
        # The "+" of a time zone turns into a space when a URL is typed by hand.
        corrected = (
            re.sub(r"(:\d\d(\.\d+)?) (\d\d:\d\d)$", r"\1+\3", value)
            if name in ("since", "until")
            else value
        )
        if given.setdefault(name, corrected) != corrected:
            raise Invalid(name[:60], "is given twice. Give it once.")
    try:
        return msgspec.convert(given, shape, strict=False)
    except msgspec.ValidationError as error:
        raise _refusal_from_msgspec_error(str(error), shape, "query") from None


def _refusal_from_msgspec_error(message: str, shape: type, name: str) -> Invalid:
    """Translate the text of a msgspec validation error into a refusal that names the field.

    Such a text looks like "Expected `int`, got `str` - at `$.rateLimit`".
    """
    problem, separator, location = message.rpartition(" - at `")
    if not separator:
        problem, location = message, ""
    path = re.sub(r"^(key` in `)?\$\.?|\[\.\.\.\]|`$", "", location)

    if match := re.fullmatch(
        r"Object (contains unknown|missing required) field `(.*)`", problem, re.DOTALL
    ):
        field = f"{path}.{match[2][:60]}".lstrip(".")
        if match[1] == "missing required":
            return Invalid(field, "is required.", code="required")
        known = "" if path else ", ".join(f.encode_name for f in msgspec.structs.fields(shape))
        cure = f"Use {known}." if known else "Remove it."
        return Invalid(field, f"is not a known field. {cure}", code="unknown_field")
    if match := re.fullmatch(r"Expected `(.*)`, got `.*`", problem):
        kinds = " or ".join(_TYPE_DESCRIPTIONS.get(kind, kind) for kind in match[1].split(" | "))
        requirement = "must have values that are each" if location.endswith("[...]`") else "must be"
        return Invalid(path or name, f"{requirement} {kinds}.")
    if match := re.fullmatch(r"Expected `int` ([<>])= (\d+)", problem):
        return Invalid(path, f"must be at {'most' if match[1] == '<' else 'least'} {match[2]}.")
    if problem.startswith("Invalid enum value"):
        return Invalid(path, f"must be one of {', '.join(_allowed_values(shape, path))}.")
    return Invalid(path or name, f"is not valid: {problem[:200].replace('`', '')}.")


def _allowed_values(shape: object, path: str) -> list[str]:
    """Return the values that the enum or literal at this dotted path within `shape` allows."""

    def search(kind: inspect.Type, names: list[str]) -> list[str]:
        if isinstance(kind, inspect.UnionType):
            return [choice for member in kind.types for choice in search(member, names)]
        if isinstance(kind, inspect.StructType) and names:
            fields = (field for field in kind.fields if field.encode_name == names[0])
            return [choice for field in fields for choice in search(field.type, names[1:])]
        if isinstance(kind, inspect.EnumType) and not names:
            return [member.value for member in kind.cls]
        return (
            list(map(str, kind.values))
            if isinstance(kind, inspect.LiteralType) and not names
            else []
        )

    return search(inspect.type_info(shape), path.split("."))
