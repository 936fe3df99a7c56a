"""Picking values out of a large JSON text by their paths, without building the rest of it."""

import re
from collections.abc import Collection
from functools import cache
from itertools import accumulate, takewhile

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import asdict, astuple

from hookpost_core.model.json_text import raw_json

Path = tuple[str, ...]  # names of fields, and positions in lists

_ROW_LENGTH = 8192
_INDEX = re.compile(r"0|[1-9][0-9]{0,8}")


def values_at(text: bytes, paths: Collection[Path]) -> dict[Path, Raw]:
    """The value at each of these paths that exists. Pass one to `raw_json.restored` to read it.

    Each is a view of one copy of the text, so many large ones take no more memory than one.
    """
    found: dict[Path, Raw] = {}
    left: list[tuple[Path, Raw, Collection[Path]]] = [((), raw_json.compacted(text), paths)]
    while left:
        here, value, wanted = left.pop()
        found[here] = value
        onward: dict[str, list[Path]] = {}
        for path in (path for path in wanted if len(path) > len(here)):
            onward.setdefault(path[len(here)], []).append(path)
        if onward:
            left += (((*here, s), part, onward[s]) for s, part in _parts(value, onward).items())
    return found


def _parts(value: Raw, steps: Collection[str]) -> dict[str, Raw]:
    opening = bytes(memoryview(value)[:1])
    if opening == b"{":
        return _fields(value, steps)
    return _items(value, steps) if opening == b"[" else {}


def _fields(value: Raw, steps: Collection[str]) -> dict[str, Raw]:
    """A struct skips the fields that it does not name, where a dict would build them all."""
    names = {f"field{number}": step for number, step in enumerate(steps)}
    shape = msgspec.defstruct("Fields", [(field, Raw, Raw()) for field in names], rename=names)
    fields = asdict(msgspec.json.decode(value, type=shape))
    return {names[field]: part for field, part in fields.items() if len(part)}


def _items(value: Raw, steps: Collection[str]) -> dict[str, Raw]:
    """A list may have half a million items, so it is read one row of them at a time."""
    text, wanted = memoryview(value), [int(step) for step in steps if _INDEX.fullmatch(step)]
    found: dict[str, Raw] = {}
    first, start = 0, 1
    while start < len(text) and first <= max(wanted, default=-1):
        row = astuple(msgspec.json.decode(b"[" + text[start:], type=_row()))
        lengths = list(takewhile(bool, map(len, row)))
        starts = list(accumulate((length + 1 for length in lengths), initial=start))
        for n in (index - first for index in wanted if 0 <= index - first < len(lengths)):
            found[str(first + n)] = Raw(text[starts[n] : starts[n] + lengths[n]])
        first, start = first + _ROW_LENGTH, starts[-1] if lengths else len(text)
    return found


@cache
def _row() -> type[Struct]:
    """It takes the first items of a list, and skips the rest."""
    slots = [(f"item{number}", Raw, Raw()) for number in range(_ROW_LENGTH)]
    return msgspec.defstruct("Row", slots, array_like=True)
