"""Turning JSON and query strings into typed input, or into a refusal that names the field."""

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

_KINDS = {
    "str": "a string",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "an object",
}

# msgspec builds a whole list before it looks at the length, which for tiny items takes 30 times
# the body's size. It stops at once where the list is read into a fixed row of slots.
_Slots = msgspec.defstruct(
    "_Slots",
    [(f"event{n}", msgspec.Raw, msgspec.Raw()) for n in range(events.MAX_BATCH_EVENTS)],
    array_like=True,
    forbid_unknown_fields=True,
)
_BoundedBatch = msgspec.defstruct("_BoundedBatch", [("events", _Slots)])


def body(raw: bytes | msgspec.Raw, shape: type[T], name: str = "body") -> T:
    text = bytes(raw).removeprefix(codecs.BOM_UTF8).strip() or b"{}"
    try:
        try:
            return _typed(text, shape, name)
        except RecursionError:
            # Cut the nesting down to what the parser can take. That is still over our limit, so the
            # event which holds it is refused, and the others in its batch are not.
            return _typed(raw_json.emptied_below(text, 2 * events.MAX_DEPTH), shape, name)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        cause = str(error).removeprefix("JSON is malformed: ")
        raise Malformed(f"The body is not JSON in UTF-8: {cause}.") from None


def _typed(text: bytes, shape: type[T], name: str) -> T:
    try:
        if "events" in getattr(shape, "__struct_fields__", ()):
            _refuse_long_batch(text)
        return raw_json.decode(text, shape)
    except msgspec.ValidationError as error:
        message = str(error)
    # If the body is not JSON further on, that is the error to report.
    raw_json.decode(text, msgspec.Raw)
    raise _invalid(message, shape, name)


def _refuse_long_batch(text: bytes) -> None:
    try:
        raw_json.decode(text, _BoundedBatch)
    except msgspec.ValidationError as error:
        if "at most length" in str(error):  # any other fault shows when the real shape is read
            cure = f"holds more than the limit of {events.MAX_BATCH_EVENTS}. Split the batch."
            raise TooLarge(f"events {cure}", "events") from None


def query(pairs: Sequence[tuple[str, str]], shape: type[T]) -> T:
    given: dict[str, str] = {}
    for name, value in pairs:
        if not value and name != "idempotencyKey":  # a blank key must find nothing, not everything
            continue
        # The "+" of a time zone turns into a space when a URL is typed by hand.
        meant = (
            re.sub(r"(:\d\d(\.\d+)?) (\d\d:\d\d)$", r"\1+\3", value)
            if name in ("since", "until")
            else value
        )
        if given.setdefault(name, meant) != meant:
            raise Invalid(name[:60], "is given twice. Give it once.")
    try:
        return msgspec.convert(given, shape, strict=False)
    except msgspec.ValidationError as error:
        raise _invalid(str(error), shape, "query") from None


def _invalid(message: str, shape: type, name: str) -> Invalid:
    problem, found, place = message.rpartition(" - at `")
    if not found:
        problem, place = message, ""
    path = re.sub(r"^(key` in `)?\$\.?|\[\.\.\.\]|`$", "", place)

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
        kinds = " or ".join(_KINDS.get(kind, kind) for kind in match[1].split(" | "))
        each = "must have values that are each" if place.endswith("[...]`") else "must be"
        return Invalid(path or name, f"{each} {kinds}.")
    if match := re.fullmatch(r"Expected `int` ([<>])= (\d+)", problem):
        return Invalid(path, f"must be at {'most' if match[1] == '<' else 'least'} {match[2]}.")
    if problem.startswith("Invalid enum value"):
        return Invalid(path, f"must be one of {', '.join(_choices(shape, path))}.")
    return Invalid(path or name, f"is not valid: {problem[:200].replace('`', '')}.")


def _choices(shape: object, path: str) -> list[str]:
    """The values that the enum or literal at that path takes."""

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
