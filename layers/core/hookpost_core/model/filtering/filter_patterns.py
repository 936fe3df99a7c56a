"""Parsing a filter, which is an EventBridge event pattern, and refusing one that is not valid.

A filter is parsed into terms, all of which must hold. A term is either a `Leaf`, which is one field
with its list of conditions, or an `Or`. Nested objects and dotted keys both become paths, so
`{"data": {"total": [5]}}` and `{"data.total": [5]}` give the same leaf.

Every operator is reduced to a lookup in a sorted list of values: `OneOf`, `StartsWith`, `Between`,
or `AnythingBut` for the opposite of these. A `View` converts the values first. For example, a
suffix is looked up as a prefix of the reversed strings.

Throughout the module, `place` is a location in the filter as an error message names it, such as
`data.$or[1].total`.
"""

import json
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

from msgspec import Struct

from hookpost_core.model.filtering.filter_numbers import ABOVE_ALL, BELOW_ALL, sort_key
from hookpost_core.model.refusals import Invalid

MAX_CONDITIONS = 20
MAX_PATH = 100  # in keys below `data`

EXAMPLE = '{"data": {"currency": ["EUR"]}}'
# A filter may have a top-level member with this name. It lists the field names and strings that are
# meant exactly as written, although they look like mistakes. Only the module `filter_mistakes`
# reads the list, which has no part in matching.
LITERAL = "$literal"
_IGNORE_CASE = "equals-ignore-case"
OPERATORS = ("prefix", "suffix", _IGNORE_CASE, "anything-but", "numeric", "exists")
COMPARISONS = ("=", "<", "<=", ">", ">=")

Path = tuple[str, ...]


class View(Enum):
    """Which of a field's values a condition applies to, and the form in which it compares them.

    A value in that form is called a key, in the sense of a sort key.
    """

    CONSTANT = auto()  # true, false and null
    NUMBER = auto()
    TEXT = auto()
    BACKWARDS = auto()  # strings reversed, so that a suffix becomes a prefix
    CASELESS = auto()  # strings after case folding
    CASELESS_BACKWARDS = auto()

    def keys(self, values: list[Any]) -> list[Any]:
        """Convert values that this view applies to into the form in which they are compared."""
        if self is View.CONSTANT:
            return list(map(repr, values))
        if self is View.NUMBER:
            key_by_literal = {literal: sort_key(literal) for literal in set(values)}
            return list(map(key_by_literal.__getitem__, values))
        if self in (View.CASELESS, View.CASELESS_BACKWARDS):
            values = list(map(str.casefold, values))
        if self in (View.BACKWARDS, View.CASELESS_BACKWARDS):
            return [text[::-1] for text in values]
        return values

    def applies_to(self, values: list[Any]) -> list[bool]:
        """Return, for each value, whether this view applies to it. A number is given as bytes."""
        if self is View.CONSTANT:
            return [value is None or type(value) is bool for value in values]
        wanted = bytes if self is View.NUMBER else str
        return [type(value) is wanted for value in values]


class OneOf(Struct, frozen=True):
    """A condition that a value meets if, converted by the view, it equals one of the keys."""

    view: View
    keys: tuple[Any, ...]


class StartsWith(Struct, frozen=True):
    """A condition that a string meets if, converted by the view, it starts with the key."""

    view: View
    key: str


class Between(Struct, frozen=True):
    """A condition that a number meets from `low` up to but not including `high`.

    The bounds are compared with the number's `sort_key`.
    """

    low: bytes
    high: bytes


class AnythingBut(Struct, frozen=True):
    """A condition that a value meets if it meets none of these conditions.

    With no conditions every value meets it, which is how `{"exists": true}` is expressed.
    """

    conditions: tuple["Condition", ...]


Condition = OneOf | StartsWith | Between | AnythingBut


class Leaf(Struct, frozen=True, eq=False):
    """One field of a filter. It holds if any value of the field meets any of the conditions."""

    path: Path
    conditions: tuple[Condition, ...]
    or_absent: bool  # it also holds if the field has no value: `{"exists": false}`


class Or(Struct, frozen=True):
    """An `$or`. It holds if all the terms of any one alternative hold."""

    alternatives: tuple[tuple["Term", ...], ...]


Term = Leaf | Or


def read(text: str) -> tuple[Term, ...]:
    """Parse a filter into its terms, all of which must hold. Raise `Invalid` if it is not valid."""
    # Numbers are kept as the bytes of their literals. That preserves every digit, and their type
    # still tells them from strings.
    pattern = json.loads(
        text,
        parse_int=str.encode,
        parse_float=str.encode,
        object_pairs_hook=_object_with_unique_keys,
    )
    if isinstance(pattern, dict):
        pattern.pop(LITERAL, None)
    if not isinstance(pattern, dict) or not pattern:
        raise Invalid("filter", f"must be an object with a field, like {EXAMPLE}, or null.")
    terms = tuple(_Reader().terms(pattern, (), ""))
    _require_one_list_per_field(terms)
    return terms


def _require_one_list_per_field(terms: tuple[Term, ...]) -> set[Path]:
    """Refuse terms that give one field two lists of conditions, and return their fields' paths.

    The author of such a filter could mean that both lists must match, that either may, or that only
    the last counts. Different alternatives of one `$or` may name the same field.
    """
    named: set[Path] = set()
    for term in terms:
        if isinstance(term, Leaf):
            paths = {term.path}
        else:
            paths = set().union(*map(_require_one_list_per_field, term.alternatives))
        if twice := named & paths:
            raise invalid_at(
                ".".join(map(quotable, min(twice))),
                "has two lists that would both apply. Keep one, or one in each alternative of $or.",
            )
        named |= paths
    return named


def _object_with_unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise Invalid("filter", f"has the key {quotable(key)} twice in one object. Keep one.")
        members[key] = value
    return members


class _Reader:
    """Reads the terms of one filter, and counts its conditions against `MAX_CONDITIONS`."""

    def __init__(self) -> None:
        self._condition_count = 0

    def terms(self, pattern: dict[str, Any], parent: Path, parent_place: str) -> Iterator[Term]:
        """Yield the terms of one object of the filter, which applies to the path `parent`."""
        if not pattern:
            raise invalid_at(parent_place, "is an empty object. Name a field in it, or remove it.")
        for key, value in pattern.items():
            place = f"{parent_place}.{quotable(key)}" if parent_place else quotable(key)
            if key == "$or":
                yield self._or(value, parent, place)
                continue
            if parent and _is_operator_outside_list(key, value):
                raise invalid_at(
                    parent_place, f'has an operator outside a list. Write [{{"{key}": …}}].'
                )
            path = (*parent, *key.split("."))
            _check_path(path, place)
            if isinstance(value, dict):
                yield from self.terms(value, path, place)
            elif isinstance(value, list):
                yield self._leaf(value, path, place)
            else:
                raise invalid_at(
                    place, 'has a value that is not in a list. Put it in one, like ["EUR"].'
                )

    def _or(self, patterns: Any, parent: Path, place: str) -> Or:
        if not _is_list_of(patterns, dict) or len(patterns) < 2:
            raise invalid_at(place, 'must list two or more objects, like [{"a": [1]}, {"b": [2]}].')
        return Or(
            tuple(
                tuple(self.terms(pattern, parent, f"{place}[{number}]"))
                for number, pattern in enumerate(patterns)
            )
        )

    def _leaf(self, items: list[Any], path: Path, place: str) -> Leaf:
        if not items:
            raise invalid_at(
                place, "is an empty list, which nothing matches. Add a value, or remove it."
            )
        if list in map(type, items):
            raise invalid_at(place, "has a list inside its list. Put the values in the outer one.")
        exact = [item for item in items if not isinstance(item, dict)]
        # All the exact values of a list together count as one condition.
        self._count_conditions(bool(exact), place)
        conditions: list[Condition] = list(_exact_conditions(exact))
        or_absent = False
        for number, item in enumerate(items):
            if not isinstance(item, dict):
                continue
            if item.get("exists") is False and len(item) == 1:
                or_absent = True
                self._count_conditions(1, place)
            else:
                conditions.append(condition := _operator(item, f"{place}[{number}]"))
                excluded = condition.conditions if isinstance(condition, AnythingBut) else ()
                self._count_conditions(len(excluded) or 1, place)
        return Leaf(path, tuple(conditions), or_absent)

    def _count_conditions(self, conditions: int, place: str) -> None:
        self._condition_count += conditions
        if self._condition_count > MAX_CONDITIONS:
            raise invalid_at(
                place,
                f"passes the limit of {MAX_CONDITIONS} conditions. "
                "Remove some, or use a list of exact values, which counts as one.",
            )


def _check_path(path: Path, place: str) -> None:
    if path[0] not in ("type", "data"):
        raise invalid_at(
            place,
            "can never match: a filter sees only type and data. "
            f"Put the event's own fields under data, like {EXAMPLE}.",
        )
    if path[0] == "type" and len(path) > 1:
        raise invalid_at(
            place, 'can never match: type is a text. Give it a list, like ["invoice.paid"].'
        )
    if len(path) - 1 > MAX_PATH:
        raise invalid_at(
            place, f"is more than {MAX_PATH} keys below data. Use a field nearer the top."
        )


def _is_operator_outside_list(key: str, value: Any) -> bool:
    """Return whether a member is an operator that lacks the list around it, like `"prefix": "a"`.

    The data may have a field called `prefix` or `numeric`, so the key alone does not decide. The
    value must also look like an operand rather than a list of conditions.
    """
    if not isinstance(value, list | dict):
        return key in OPERATORS
    if key == "numeric":
        return isinstance(value, list) and len(value) > 1 and value[0] in COMPARISONS
    return key in ("anything-but", _IGNORE_CASE)


def _exact_conditions(values: list[Any]) -> Iterator[OneOf]:
    """Yield the conditions that match exactly these values, one for each type among them."""
    for view in (View.TEXT, View.NUMBER, View.CONSTANT):
        if of_this_type := [
            v for v, fits in zip(values, view.applies_to(values), strict=True) if fits
        ]:
            yield OneOf(view, tuple(set(view.keys(of_this_type))))


def _operator(item: dict[str, Any], place: str) -> Condition:
    """Parse an operator's object, such as `{"prefix": "a"}`, into its condition."""
    if len(item) != 1:
        raise invalid_at(
            place, 'must hold one operator. Give each its own object, like {"prefix": "a"}.'
        )
    [(name, operand)] = item.items()
    if name in ("prefix", "suffix"):
        return _prefix_or_suffix(name, operand, place)
    if name == _IGNORE_CASE:
        if not isinstance(operand, str):
            raise invalid_at(place, f'must give {name} one text, like {{"{name}": "eur"}}.')
        return _equals_ignoring_case([operand])
    if name == "anything-but":
        return AnythingBut(_excluded_conditions(operand, place))
    if name == "numeric":
        return _numeric(operand, place)
    if name == "exists":
        if operand is not True:
            raise invalid_at(place, "must give exists true or false, without quotes.")
        return AnythingBut(())
    raise invalid_at(
        place, f"has the unsupported operator {quotable(name)}. Use {', '.join(OPERATORS)}."
    )


def _equals_ignoring_case(texts: list[str]) -> OneOf:
    return OneOf(View.CASELESS, tuple(set(View.CASELESS.keys(texts))))


def _prefix_or_suffix(name: str, operand: Any, place: str) -> StartsWith:
    view = View.TEXT if name == "prefix" else View.BACKWARDS
    if isinstance(operand, dict) and list(operand) == [_IGNORE_CASE]:
        view = View.CASELESS if name == "prefix" else View.CASELESS_BACKWARDS
        operand = operand[_IGNORE_CASE]
    if not isinstance(operand, str):
        raise invalid_at(place, f'must give {name} one text, or {{"{_IGNORE_CASE}": "text"}}.')
    return StartsWith(view, view.keys([operand])[0])


def _excluded_conditions(operand: Any, place: str) -> tuple[Condition, ...]:
    """Parse the operand of `anything-but` into the conditions that a value must not meet."""
    if not isinstance(operand, dict):
        values = operand if isinstance(operand, list) else [operand]
        if _is_list_of(values, str) or _is_list_of(values, bytes):
            return tuple(_exact_conditions(values))
    elif len(operand) == 1:
        [(name, inner)] = operand.items()
        texts = inner if isinstance(inner, list) else [inner]
        if name == _IGNORE_CASE and _is_list_of(texts, str):
            return (_equals_ignoring_case(texts),)
        if name in ("prefix", "suffix") and _is_list_of(texts, str):
            return tuple(_prefix_or_suffix(name, text, place) for text in texts)
    raise invalid_at(
        place,
        "must give anything-but a text, a number, a list of only texts or only numbers, "
        f"or one of prefix, suffix and {_IGNORE_CASE} with a text or a list of texts.",
    )


def _numeric(operand: Any, place: str) -> Between:
    """Parse the operand of `numeric`, like `[">", 10]` or `[">", 10, "<=", 20]`, into a range."""
    match operand:
        case [sign, bytes(number)] if sign in COMPARISONS:
            return _range_of_comparison(sign, number)
        case [">" | ">=" as above, bytes(low), "<" | "<=" as below, bytes(high)]:
            between = Between(
                _range_of_comparison(above, low).low, _range_of_comparison(below, high).high
            )
            if between.low >= between.high:
                raise invalid_at(
                    place, "has a range with no number in it. Put the lower bound first."
                )
            return between
    raise invalid_at(
        place,
        f"must give numeric one of {' '.join(COMPARISONS)} and a number without quotes, "
        'like [">", 10], or a lower and then an upper bound, like [">", 10, "<=", 20].',
    )


def _range_of_comparison(sign: str, number: bytes) -> Between:
    """Return the range of the numbers that satisfy one comparison, such as `> 10`."""
    key = sort_key(number)
    # No key sorts between a key and that key with a zero byte added.
    just_above = key + b"\0"
    return Between(
        {"=": key, ">=": key, ">": just_above}.get(sign, BELOW_ALL),
        {"=": just_above, "<=": just_above, "<": key}.get(sign, ABOVE_ALL),
    )


def _is_list_of(value: Any, kind: type) -> bool:
    """Return whether the value is a list of one or more items, all of this type."""
    return isinstance(value, list) and set(map(type, value)) == {kind}


def quotable(key: str) -> str:
    """Return a key or a string in a form that an error message can quote.

    One that is empty or not printable is written as JSON. It may hold half of a surrogate pair,
    which a response could not encode.
    """
    return key if key and key.isprintable() else json.dumps(key)


def invalid_at(place: str, cure: str) -> Invalid:
    """Return the error for a place in the filter.

    `cure` continues the sentence "filter at <place> ...", with what is wrong and how to mend it.
    """
    return Invalid("filter", f"at {place} {cure}")
