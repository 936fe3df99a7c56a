"""Converting values to the JSON documents that the table holds, and back.

In a document, the fields of a `Part` stand beside the fields of the value that owns the part.
Fields can therefore be regrouped in the code with no change to the stored format.
"""

from functools import cache
from typing import Any, TypeVar, get_args

import msgspec

from hookpost_core.model.structs import Part, Value

V = TypeVar("V", bound=Value)
Document = dict[str, Any]


def of(value: Value) -> Document:
    return _flattened(msgspec.to_builtins(value), type(value))


def read(document: Document, kind: type[V]) -> V:
    """Build a value from its document. Fields that this release does not know are ignored."""
    return msgspec.convert(_grouped(document, kind), kind)


def to_text(document: Document) -> str:
    return msgspec.json.encode(document).decode()


def from_text(text: str) -> Document:
    return msgspec.json.decode(text, type=Document)


def _flattened(grouped: Document, kind: type[Value]) -> Document:
    flat: Document = {}
    for name, content in grouped.items():
        inner = _fields_with_parts(kind).get(name)
        if inner is None or content is None:
            flat[name] = content
        elif issubclass(inner, Part):
            flat |= _flattened(content, inner)
        else:
            flat[name] = _flattened(content, inner)
    return flat


def _grouped(flat: Document, kind: type[Value]) -> Document:
    grouped = dict(flat)
    for name, inner in _fields_with_parts(kind).items():
        if issubclass(inner, Part):
            # The part is given the whole document, and takes the fields that it declares.
            grouped[name] = _grouped(flat, inner)
        elif isinstance(flat.get(name), dict):
            grouped[name] = _grouped(flat[name], inner)
    return grouped


@cache
def _fields_with_parts(kind: type[Value]) -> dict[str, type[Value]]:
    """Return, by stored name, the type of each field that is a part or holds a value with parts.

    A job is such a value. Values inside a tuple or a dict are not looked at, and cannot have parts.
    """
    return {
        field.encode_name: inner
        for field in msgspec.structs.fields(kind)
        for inner in (field.type, *get_args(field.type))
        if isinstance(inner, type) and issubclass(inner, Value)
        if issubclass(inner, Part) or _fields_with_parts(inner)
    }
