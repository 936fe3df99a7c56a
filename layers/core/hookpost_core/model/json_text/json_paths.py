"""Picking values out of a large JSON text by their paths, without parsing the rest into objects.

The text is followed one level at a time. At each level, msgspec decodes into a struct that is made
for the purpose, and whose fields are `Raw`: views of the text that are not parsed further. msgspec
skips whatever the struct has no field for, and allocates nothing for it.
"""

import re
from collections.abc import Collection
from functools import cache
from itertools import accumulate, takewhile

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import asdict, astuple

from hookpost_core.model.json_text import raw_json

Path = tuple[str, ...]  # names of an object's members, and indexes into arrays

# An array is read in chunks of this many items.
_CHUNK_LENGTH = 8192
_INDEX = re.compile(r"0|[1-9][0-9]{0,8}")


def values_at(text: bytes, paths: Collection[Path]) -> dict[Path, Raw]:
    """Return the value at each of these paths that exists, and at the paths that lead to them.

    Pass a value to `raw_json.restored` to get its JSON. All the values are views of one copy of the
    text, so many large values take no more memory than one.
    """
    values: dict[Path, Raw] = {}
    # Each entry is a value still to be visited: its path, its text, and the wanted paths that lead
    # to it or through it.
    to_visit: list[tuple[Path, Raw, Collection[Path]]] = [((), raw_json.compacted(text), paths)]
    while to_visit:
        current_path, value, wanted = to_visit.pop()
        values[current_path] = value
        paths_by_next_step: dict[str, list[Path]] = {}
        for path in (path for path in wanted if len(path) > len(current_path)):
            paths_by_next_step.setdefault(path[len(current_path)], []).append(path)
        if paths_by_next_step:
            to_visit += (
                ((*current_path, step), part, paths_by_next_step[step])
                for step, part in _children(value, paths_by_next_step).items()
            )
    return values


def _children(value: Raw, steps: Collection[str]) -> dict[str, Raw]:
    """Return the members or items of a value that these steps name. A scalar has none."""
    opening = bytes(memoryview(value)[:1])
    if opening == b"{":
        return _object_members(value, steps)
    return _array_items(value, steps) if opening == b"[" else {}


def _object_members(value: Raw, steps: Collection[str]) -> dict[str, Raw]:
    """Return the members of an object that have these names.

    Decoding into a struct skips all other members, whereas a dict would get an entry for each.
    """
    # A member's name need not be a Python identifier, so the struct's fields are numbered.
    names = {f"field{number}": step for number, step in enumerate(steps)}
    shape = msgspec.defstruct("Fields", [(field, Raw, Raw()) for field in names], rename=names)
    fields = asdict(msgspec.json.decode(value, type=shape))
    return {names[field]: part for field, part in fields.items() if len(part)}


def _array_items(value: Raw, steps: Collection[str]) -> dict[str, Raw]:
    """Return the items of an array that have these indexes.

    An array may have half a million items, and a `Raw` for each would take too much memory. So it
    is read one chunk at a time, up to the highest index that is wanted.
    """
    text, wanted = memoryview(value), [int(step) for step in steps if _INDEX.fullmatch(step)]
    items: dict[str, Raw] = {}
    # The index of the chunk's first item, and that item's offset in the text.
    first_index, start = 0, 1
    while start < len(text) and first_index <= max(wanted, default=-1):
        # The rest of the array is copied behind a new "[" to be decoded. Only the lengths of the
        # items are used, so that no result keeps that copy alive.
        chunk = astuple(msgspec.json.decode(b"[" + text[start:], type=_chunk_type()))
        lengths = list(takewhile(bool, map(len, chunk)))
        # The text has no spaces between items, so each starts one comma after the one before.
        starts = list(accumulate((length + 1 for length in lengths), initial=start))
        for n in (
            index - first_index for index in wanted if 0 <= index - first_index < len(lengths)
        ):
            items[str(first_index + n)] = Raw(text[starts[n] : starts[n] + lengths[n]])
        first_index, start = first_index + _CHUNK_LENGTH, starts[-1] if lengths else len(text)
    return items


@cache
def _chunk_type() -> type[Struct]:
    """Return a struct type that decodes the first chunk of an array's items and skips the rest.

    If the array is shorter than a chunk, the remaining fields are empty.
    """
    fields = [(f"item{number}", Raw, Raw()) for number in range(_CHUNK_LENGTH)]
    return msgspec.defstruct("Row", fields, array_like=True)
