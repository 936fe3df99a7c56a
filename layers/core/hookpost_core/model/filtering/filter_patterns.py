"""Reading an EventBridge event pattern, and refusing one that cannot mean what it seems to."""

import json
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

from msgspec import Struct

from hookpost_core.model.filtering.filter_numbers import ABOVE_ALL, BELOW_ALL, sort_key
from hookpost_core.model.refusals import Invalid

MAX_CONDITIONS = 20
MAX_PATH = 100

EXAMPLE = '{"data": {"currency": ["EUR"]}}'
# A top-level list that only `filter_mistakes` reads. It has no part in matching.
LITERAL = "$literal"
_IGNORE_CASE = "equals-ignore-case"
OPERATORS = ("prefix", "suffix", _IGNORE_CASE, "anything-but", "numeric", "exists")
COMPARISONS = ("=", "<", "<=", ">", ">=")

Path = tuple[str, ...]


class View(Enum):
    """Which values of a field a condition looks at, and in what form."""

    CONSTANT = auto()
    NUMBER = auto()
    TEXT = auto()
    BACKWARDS = auto()
    CASELESS = auto()
    CASELESS_BACKWARDS = auto()

    def keys(self, values: list[Any]) -> list[Any]:
        """The form in which these values, which are all of this view's type, are compared."""
        if self is View.CONSTANT:
            return list(map(repr, values))
        if self is View.NUMBER:
            known = {literal: sort_key(literal) for literal in set(values)}
            return list(map(known.__getitem__, values))
        if self in (View.CASELESS, View.CASELESS_BACKWARDS):
            values = list(map(str.casefold, values))
        if self in (View.BACKWARDS, View.CASELESS_BACKWARDS):
            return [text[::-1] for text in values]
        return values

    def select(self, values: list[Any]) -> list[bool]:
        if self is View.CONSTANT:
            return [value is None or type(value) is bool for value in values]
        wanted = bytes if self is View.NUMBER else str
        return [type(value) is wanted for value in values]


class OneOf(Struct, frozen=True):
    view: View
    keys: tuple[Any, ...]


class StartsWith(Struct, frozen=True):
    view: View
    key: str


class Between(Struct, frozen=True):
    """From `low` up to but not including `high`."""

    low: bytes
    high: bytes


class AnythingBut(Struct, frozen=True):
    conditions: tuple["Condition", ...]


Condition = OneOf | StartsWith | Between | AnythingBut


class Leaf(Struct, frozen=True, eq=False):
    """A field with its list: a value meets one of the conditions, or the field may be absent."""

    path: Path
    conditions: tuple[Condition, ...]
    or_absent: bool


class Or(Struct, frozen=True):
    alternatives: tuple[tuple["Term", ...], ...]


Term = Leaf | Or


def read(text: str) -> tuple[Term, ...]:
    """The terms, all of which must hold."""
    # Numbers stay bytes, which keeps their digits and tells them from texts.
    pattern = json.loads(
        text, parse_int=str.encode, parse_float=str.encode, object_pairs_hook=_without_repeats
    )
    if isinstance(pattern, dict):
        pattern.pop(LITERAL, None)
    if not isinstance(pattern, dict) or not pattern:
        raise Invalid("filter", f"must be an object with a field, like {EXAMPLE}, or null.")
    terms = tuple(_Reader().terms(pattern, (), ""))
    _named_once(terms)
    return terms


def _named_once(terms: tuple[Term, ...]) -> set[Path]:
    """The terms' fields. Two lists for one field could mean both, either or only the last."""
    named: set[Path] = set()
    for term in terms:
        if isinstance(term, Leaf):
            paths = {term.path}
        else:
            paths = set().union(*map(_named_once, term.alternatives))
        if twice := named & paths:
            raise invalid(
                ".".join(map(shown, min(twice))),
                "has two lists that would both apply. Keep one, or one in each alternative of $or.",
            )
        named |= paths
    return named


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise Invalid("filter", f"has the key {shown(key)} twice in one object. Keep one.")
        members[key] = value
    return members


class _Reader:
    def __init__(self) -> None:
        self._conditions = 0

    def terms(self, pattern: dict[str, Any], parent: Path, outer: str) -> Iterator[Term]:
        if not pattern:
            raise invalid(outer, "is an empty object. Name a field in it, or remove it.")
        for key, value in pattern.items():
            place = f"{outer}.{shown(key)}" if outer else shown(key)
            if key == "$or":
                yield self._or(value, parent, place)
                continue
            if parent and _is_bare_operator(key, value):
                raise invalid(outer, f'has an operator outside a list. Write [{{"{key}": …}}].')
            path = (*parent, *key.split("."))
            _check_path(path, place)
            if isinstance(value, dict):
                yield from self.terms(value, path, place)
            elif isinstance(value, list):
                yield self._leaf(value, path, place)
            else:
                raise invalid(
                    place, 'has a value that is not in a list. Put it in one, like ["EUR"].'
                )

    def _or(self, patterns: Any, parent: Path, place: str) -> Or:
        if not _is_list_of(patterns, dict) or len(patterns) < 2:
            raise invalid(place, 'must list two or more objects, like [{"a": [1]}, {"b": [2]}].')
        return Or(
            tuple(
                tuple(self.terms(pattern, parent, f"{place}[{number}]"))
                for number, pattern in enumerate(patterns)
            )
        )

    def _leaf(self, items: list[Any], path: Path, place: str) -> Leaf:
        if not items:
            raise invalid(
                place, "is an empty list, which nothing matches. Add a value, or remove it."
            )
        if list in map(type, items):
            raise invalid(place, "has a list inside its list. Put the values in the outer one.")
        exact = [item for item in items if not isinstance(item, dict)]
        self._count(bool(exact), place)
        conditions: list[Condition] = list(_exact(exact))
        or_absent = False
        for number, item in enumerate(items):
            if not isinstance(item, dict):
                continue
            if item.get("exists") is False and len(item) == 1:
                or_absent = True
                self._count(1, place)
            else:
                conditions.append(condition := _operator(item, f"{place}[{number}]"))
                excluded = condition.conditions if isinstance(condition, AnythingBut) else ()
                self._count(len(excluded) or 1, place)
        return Leaf(path, tuple(conditions), or_absent)

    def _count(self, conditions: int, place: str) -> None:
        self._conditions += conditions
        if self._conditions > MAX_CONDITIONS:
            raise invalid(
                place,
                f"passes the limit of {MAX_CONDITIONS} conditions. "
                "Remove some, or use a list of exact values, which counts as one.",
            )


def _check_path(path: Path, place: str) -> None:
    if path[0] not in ("type", "data"):
        raise invalid(
            place,
            "can never match: a filter sees only type and data. "
            f"Put the event's own fields under data, like {EXAMPLE}.",
        )
    if path[0] == "type" and len(path) > 1:
        raise invalid(
            place, 'can never match: type is a text. Give it a list, like ["invoice.paid"].'
        )
    if len(path) - 1 > MAX_PATH:
        raise invalid(
            place, f"is more than {MAX_PATH} keys below data. Use a field nearer the top."
        )


def _is_bare_operator(key: str, value: Any) -> bool:
    """A field may be called `prefix` or `numeric`, so the value has to tell."""
    if not isinstance(value, list | dict):
        return key in OPERATORS
    if key == "numeric":
        return isinstance(value, list) and len(value) > 1 and value[0] in COMPARISONS
    return key in ("anything-but", _IGNORE_CASE)


def _exact(values: list[Any]) -> Iterator[OneOf]:
    for view in (View.TEXT, View.NUMBER, View.CONSTANT):
        if chosen := [v for v, fits in zip(values, view.select(values), strict=True) if fits]:
            yield OneOf(view, tuple(set(view.keys(chosen))))


def _operator(item: dict[str, Any], place: str) -> Condition:
    if len(item) != 1:
        raise invalid(
            place, 'must hold one operator. Give each its own object, like {"prefix": "a"}.'
        )
    [(name, operand)] = item.items()
    if name in ("prefix", "suffix"):
        return _affix(name, operand, place)
    if name == _IGNORE_CASE:
        if not isinstance(operand, str):
            raise invalid(place, f'must give {name} one text, like {{"{name}": "eur"}}.')
        return _caseless([operand])
    if name == "anything-but":
        return AnythingBut(_excluded(operand, place))
    if name == "numeric":
        return _numeric(operand, place)
    if name == "exists":
        if operand is not True:
            raise invalid(place, "must give exists true or false, without quotes.")
        return AnythingBut(())
    raise invalid(place, f"has the unsupported operator {shown(name)}. Use {', '.join(OPERATORS)}.")


def _caseless(texts: list[str]) -> OneOf:
    return OneOf(View.CASELESS, tuple(set(View.CASELESS.keys(texts))))


def _affix(name: str, operand: Any, place: str) -> StartsWith:
    view = View.TEXT if name == "prefix" else View.BACKWARDS
    if isinstance(operand, dict) and list(operand) == [_IGNORE_CASE]:
        view = View.CASELESS if name == "prefix" else View.CASELESS_BACKWARDS
        operand = operand[_IGNORE_CASE]
    if not isinstance(operand, str):
        raise invalid(place, f'must give {name} one text, or {{"{_IGNORE_CASE}": "text"}}.')
    return StartsWith(view, view.keys([operand])[0])


def _excluded(operand: Any, place: str) -> tuple[Condition, ...]:
    if not isinstance(operand, dict):
        values = operand if isinstance(operand, list) else [operand]
        if _is_list_of(values, str) or _is_list_of(values, bytes):
            return tuple(_exact(values))
    elif len(operand) == 1:
        [(name, inner)] = operand.items()
        texts = inner if isinstance(inner, list) else [inner]
        if name == _IGNORE_CASE and _is_list_of(texts, str):
            return (_caseless(texts),)
        if name in ("prefix", "suffix") and _is_list_of(texts, str):
            return tuple(_affix(name, text, place) for text in texts)
    raise invalid(
        place,
        "must give anything-but a text, a number, a list of only texts or only numbers, "
        f"or one of prefix, suffix and {_IGNORE_CASE} with a text or a list of texts.",
    )


def _numeric(operand: Any, place: str) -> Between:
    match operand:
        case [sign, bytes(number)] if sign in COMPARISONS:
            return _compared(sign, number)
        case [">" | ">=" as above, bytes(low), "<" | "<=" as below, bytes(high)]:
            between = Between(_compared(above, low).low, _compared(below, high).high)
            if between.low >= between.high:
                raise invalid(place, "has a range with no number in it. Put the lower bound first.")
            return between
    raise invalid(
        place,
        f"must give numeric one of {' '.join(COMPARISONS)} and a number without quotes, "
        'like [">", 10], or a lower and then an upper bound, like [">", 10, "<=", 20].',
    )


def _compared(sign: str, number: bytes) -> Between:
    key = sort_key(number)
    just_above = key + b"\0"
    return Between(
        {"=": key, ">=": key, ">": just_above}.get(sign, BELOW_ALL),
        {"=": just_above, "<=": just_above, "<": key}.get(sign, ABOVE_ALL),
    )


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and set(map(type, value)) == {kind}


def shown(key: str) -> str:
    """Escaped if it holds, say, half a surrogate pair, which no reply could encode."""
    return key if key and key.isprintable() else json.dumps(key)


def invalid(place: str, cure: str) -> Invalid:
    return Invalid("filter", f"at {place} {cure}")
