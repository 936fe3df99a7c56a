"""An index of an event's data, with which a filter needs no loop over the elements of an array.

Every object that is not empty has a number, called its position, and so has every scalar in an
array. A scalar that is directly a member of an object shares the position of that object. An
object's position comes right after the positions of everything that it holds. For example:

    {"lines": [{"sku": "mug", "tags": ["a", "b"]}, {"sku": "pan"}]}

Here the two tags have the positions 0 and 1, the first line and "mug" have 2, the second line and
"pan" have 3, and the outer object has 4.

A set of positions is kept as a mask, which is an integer with those bits set. The two lines are
0b1100. A field's values are sorted once, so testing a condition is a binary search that gives a
mask, and combining conditions is integer arithmetic. Each part of the index is built when a filter
first needs it.
"""

import json
from bisect import bisect_left, bisect_right
from collections import defaultdict
from functools import cached_property
from itertools import accumulate, compress
from operator import itemgetter, xor
from typing import Any

from hookpost_core.model.filtering.filter_patterns import (
    AnythingBut,
    Between,
    Condition,
    OneOf,
    StartsWith,
    View,
)

# A value's mask is kept for reuse only if the value occurs at least this often. Keeping a mask
# trades memory for time: it can take 50 KB, and setting a hundred bits takes about as long as
# combining two masks.
_MIN_OCCURRENCES_FOR_MASK = 100
# Roughly the most masks that `_SortedValues` keeps to speed up searches for a range of values. This
# also trades memory for time.
_MAX_CHECKPOINTS = 400

_position_of = itemgetter(0)


class Scope:
    """The array elements within each of which a group of fields must match together.

    `elements` is the mask of their positions. No element lies inside another. For fields that are
    not within any array, the event itself serves as the element.
    """

    def __init__(self, elements: int) -> None:
        self.elements = elements
        # The mask of all the positions that lie before or between the elements.
        self._gaps = ((1 << elements.bit_length()) - 1) ^ elements

    def elements_holding(self, mask: int) -> int:
        """Return the mask of the elements that hold any of the positions in `mask`.

        Each of those positions must be that of an element, or lie within an element.
        """
        # A position belongs to the next element at or above it. The gap below an element is a run
        # of ones, so adding any bit of that run carries into the element's own bit. With the
        # elements 0b1100 the gaps are 0b0011, and position 0 gives 0b0001 + 0b0011 = 0b0100.
        return mask and (((mask & self._gaps) + self._gaps) | mask) & self.elements


class WholeEvent(Scope):
    """The outermost scope, whose only element is the event and holds every position."""

    def __init__(self) -> None:
        super().__init__(1)

    def elements_holding(self, mask: int) -> int:
        return 1 if mask else 0


class Field:
    """Everything that an event has at one path, such as the `sku` of every item in `data.lines`.

    Arrays are looked through, so a field can have many scalar values and many objects. Conditions
    test the scalars, and longer paths lead on through the objects.
    """

    def __init__(self, occurrences: list[Any]) -> None:
        """Sort what was found at the path into scalars and objects.

        `occurrences` is a flat list with three items for each place where the field occurs:

        1. The position of the nearest array element around it, or of the event if there is none.
        2. The position of the object that has the field as a member.
        3. The value: a scalar, an `_Array`, or an object as the tuple that `_Numbering` makes.
        """
        # These two lists run in parallel: each scalar's position, and the scalar.
        self._positions: list[int] = []
        self._values: list[Any] = []
        # These two lists also run in parallel: the position of the nearest array element that is or
        # holds each object, and the object as its own position and its members.
        self._elements: list[int] = []
        self._objects: list[tuple[int, dict[str, Any]]] = []
        self._children: dict[str, Field] = {}
        self._sorted_by_view: dict[View, _SortedValues] = {}
        items = iter(occurrences)
        for element, owner, value in zip(items, items, items, strict=True):
            kind = type(value)
            if kind is tuple:
                if value:
                    self._elements.append(element)
                    self._objects.append(value)
            elif kind is _Array:
                self._positions += range(value.start, value.start + len(value.scalars))
                self._values += value.scalars
                self._elements += map(_position_of, value.objects)
                self._objects += value.objects
            else:
                self._positions.append(owner)
                self._values.append(value)

    @classmethod
    def of_text(cls, text: str) -> "Field":
        """Return a field that has this one string as its value."""
        return cls([0, 0, text])

    @classmethod
    def of_json(cls, text: bytes) -> "Field":
        """Parse an event's data, and return the field that stands for all of it."""
        numbering = _Numbering()
        # `json` is used because msgspec refuses half of a surrogate pair. Numbers are kept as the
        # bytes of their literals, as they are in a parsed filter.
        value = json.loads(
            text.decode(errors="replace"),
            parse_int=str.encode,
            parse_float=str.encode,
            object_hook=numbering.numbered,
        )
        # Only objects give out positions, and the data may be an array or a scalar. So the data is
        # wrapped in an object that stands for the event.
        position, event = numbering.numbered({"data": value})
        return cls([position, position, event["data"]])

    def child(self, key: str) -> "Field":
        if key not in self._children:
            occurrences = self._members.pop(key, None)
            self._children[key] = Field(occurrences) if occurrences else _EMPTY_FIELD
        return self._children[key]

    def at(self, path: tuple[str, ...]) -> "Field":
        """Return the field at a path below this one. It is empty if the data has nothing there."""
        field = self
        for key in path:
            if (field := field.child(key)) is _EMPTY_FIELD:
                break
        return field

    @cached_property
    def scope(self) -> Scope:
        """The array elements that are, or most closely hold, this field's objects."""
        return Scope(_mask(self._elements))

    @cached_property
    def all_values(self) -> int:
        """The mask of all the field's scalar values."""
        return _mask(self._positions)

    def values_meeting(self, conditions: tuple[Condition, ...]) -> int:
        """Return the mask of the values that meet any of the conditions."""
        mask = 0
        for condition in conditions if self._values else ():
            match condition:
                case OneOf(view, keys):
                    mask |= self._sorted_values(view).one_of(keys)
                case StartsWith(view, key):
                    mask |= self._sorted_values(view).starting_with(key)
                case Between(low, high):
                    mask |= self._sorted_values(View.NUMBER).between(low, high)
                case AnythingBut(excluded):
                    mask |= self.all_values ^ self.values_meeting(excluded)
        return mask

    @cached_property
    def _members(self) -> dict[str, list[Any]]:
        """The members of this field's objects by key, each as the list that `Field` is made from.

        A key with dots stands for nested objects, so `{"a.b": 1}` is read as `{"a": {"b": 1}}`.
        """
        occurrences: defaultdict[str, list[Any]] = defaultdict(list)
        for element, (position, members) in zip(self._elements, self._objects, strict=True):
            for key, value in members.items():
                if "." in key:
                    first, _, rest = key.partition(".")
                    occurrences[first] += element, position, (position, {rest: value})
                else:
                    occurrences[key] += element, position, value
        # The objects are no longer needed. If every level kept its list of them, each garbage
        # collection would walk all those lists again.
        self._objects.clear()
        return occurrences

    def _sorted_values(self, view: View) -> "_SortedValues":
        """Return the values that this view applies to, converted by the view and sorted."""
        if view not in self._sorted_by_view:
            applies = view.applies_to(self._values)
            self._sorted_by_view[view] = _SortedValues(
                view.keys(list(compress(self._values, applies))),
                list(compress(self._positions, applies)),
            )
        return self._sorted_by_view[view]


_EMPTY_FIELD = Field([])


class _Array:
    """The contents of an array, with nested arrays flattened and repeated scalars removed.

    The scalars have consecutive positions from `start`. The objects already have their positions.
    """

    __slots__ = ("objects", "scalars", "start")

    def __init__(self, items: list[Any], start: int) -> None:
        self.start = start
        self.objects: list[tuple[int, dict[str, Any]]] = []
        scalars = set()
        # The loop also visits the items that it appends, which flattens nested arrays.
        for item in items:
            kind = type(item)
            if kind is list:
                items += item
            elif kind is not tuple:
                scalars.add(item)
            elif item:
                self.objects.append(item)
        self.scalars = tuple(scalars)


class _Numbering:
    """Gives out positions while one JSON text is being parsed."""

    def __init__(self) -> None:
        self._next = 0

    def numbered(self, members: dict[str, Any]) -> tuple[Any, ...]:
        """Give positions to the scalars in an object's arrays, and then to the object itself.

        Return the object's position and its members, or an empty tuple if it has no members. The
        parser calls this as each object closes, so inner objects get the lower positions.
        """
        if not members:
            return ()
        position = self._next
        for key, value in members.items():
            if type(value) is list:
                members[key] = array = _Array(value, position)
                position += len(array.scalars)
        self._next = position + 1
        return position, members


class _SortedValues:
    """A field's values in sorted order, with their positions. Each search returns a mask.

    A key is a value in the form in which it is compared, such as a string in lower case.
    """

    def __init__(self, keys: list[Any], positions: list[int]) -> None:
        order = sorted(range(len(keys)), key=keys.__getitem__)
        self._keys = list(map(keys.__getitem__, order))
        self._positions = list(map(positions.__getitem__, order))
        # The number of sorted values from one of the `_checkpoints` to the next.
        self._step = max(
            2 * _MIN_OCCURRENCES_FOR_MASK, max(positions, default=0) // _MAX_CHECKPOINTS
        )
        # The results of `_equal_to`, which the filters of other endpoints may need again.
        self._equal_by_key: dict[Any, int | list[int]] = {}

    def one_of(self, keys: tuple[Any, ...]) -> int:
        mask = 0
        rare_positions: list[int] = []
        for key in keys:
            if (equal := self._equal_by_key.get(key)) is None:
                equal = self._equal_by_key[key] = self._equal_to(key)
            if isinstance(equal, int):
                mask |= equal
            else:
                rare_positions += equal
        return mask | _mask(rare_positions)

    def starting_with(self, key: str) -> int:
        start = bisect_left(self._keys, key)
        return self._mask_of_range(
            start, bisect_right(self._keys, key, key=lambda text: text[: len(key)])
        )

    def between(self, low: bytes, high: bytes) -> int:
        """Return the mask of the values from `low` up to but not including `high`."""
        return self._mask_of_range(bisect_left(self._keys, low), bisect_left(self._keys, high))

    def _equal_to(self, key: Any) -> int | list[int]:
        """Find the values that equal the key: as a mask if there are many, or else as positions."""
        start = bisect_left(self._keys, key)
        positions = self._positions[start : bisect_right(self._keys, key, start)]
        return _mask(positions) if len(positions) >= _MIN_OCCURRENCES_FOR_MASK else positions

    def _mask_of_range(self, start: int, stop: int) -> int:
        """Return the mask of the sorted values from index `start` up to but not including `stop`.

        Setting a bit for each value of a long range would be slow. The XOR of two checkpoints gives
        all the values between them at once, which leaves only the two edges to be set bit by bit.
        """
        step, positions = self._step, self._positions
        if stop - start <= step:
            return _mask(positions[start:stop])
        first, last = -(-start // step), stop // step
        edges = positions[start : first * step] + positions[last * step : stop]
        return self._checkpoints[first] ^ self._checkpoints[last] | _mask(edges)

    @cached_property
    def _checkpoints(self) -> list[int]:
        """The masks of the first 0, `step`, 2 × `step`, … of the sorted values."""
        step, positions = self._step, self._positions
        blocks = (_mask(positions[n : n + step]) for n in range(0, len(positions), step))
        return list(accumulate(blocks, xor, initial=0))


def _mask(positions: list[int]) -> int:
    """Return the integer in which the bits at these positions are set."""
    if len(positions) < 2:
        return 1 << positions[0] if positions else 0
    bits = bytearray(max(positions) // 8 + 1)
    for position in positions:
        bits[position >> 3] |= 1 << (position & 7)
    return int.from_bytes(bits, "little")
