"""Finding what is written in another product's way, and would silently match nothing here.

`{"s": {"$in": ["a"]}}` is a valid pattern, for a key called `$in`. Data can have such a key, so a
filter lists under `$literal` the keys and texts that it means as they are written.

Only a new filter is searched for mistakes. A stored one is matched as it always was.
"""

import json
import re
from collections.abc import Iterator
from numbers import Number
from typing import Any, NamedTuple

from hookpost_core.model.filtering.filter_patterns import (
    COMPARISONS,
    LITERAL,
    OPERATORS,
    invalid,
    shown,
)

_NUMERIC = 'Write [{{"numeric": ["{}", 10]}}].'.format
_NO_WILDCARDS = 'There are no wildcards. Use [{"prefix": "a"}] or [{"suffix": "a"}].'
_ANY_ITEM = "Write a path like lines.sku, which matches if any item of the list does."
_PLAIN_PATH = "Join keys with single dots and nothing else, like customer.name."

# Our spelling of the operators of MongoDB, Outpost, Convoy and others. Their names are given in
# lower case, and without $, - and _.
_SPELLINGS = {
    name: spelling
    for names, spelling in {
        "in eq equal equals is exact oneof anyof any enum includes = ==": (
            'Give the field a list of its values, like ["a", "b"].'
        ),
        "not nin notin ne neq noteq notequal notequals isnot nor anythingbut != <>": (
            'Give the field a list like [{"anything-but": ["a", "b"]}].'
        ),
        "gt greaterthan >": _NUMERIC(">"),
        "gte ge >=": _NUMERIC(">="),
        "lt lessthan <": _NUMERIC("<"),
        "lte le <=": _NUMERIC("<="),
        "numeric between": 'Write [{"numeric": [">=", 10, "<=", 20]}].',
        "prefix startswith beginswith": 'Write [{"prefix": "a"}].',
        "suffix endswith": 'Write [{"suffix": "a"}].',
        "equalsignorecase iexact": 'Write [{"equals-ignore-case": "a"}].',
        "exists exist isnull": 'Write [{"exists": true}].',
        "wildcard glob regex regexp matches like ilike contains icontains": _NO_WILDCARDS,
        "and": "Write the fields side by side in one object, where all of them must match.",
        "or": 'Write "$or", with a list of objects.',
        "elemmatch some": _ANY_ITEM,
    }.items()
    for name in names.split()
}
# At the start of a list of values, these are likely to be meant as its operator.
_OPERATOR_WORDS = (*COMPARISONS, "!=", "prefix", "suffix", "anything-but")
_OTHER_OPERATOR = f"Give the field a list of values, or of {', '.join(OPERATORS)}."
# An operator that is joined to its field, as in `total >` or Django's `status__in`.
_JOINED_OPERATOR = re.compile(r"(?<=.__)[a-z]+$|[<>]=?$|[!=]?=$")
_LOGICAL = re.compile("not|_?(NOT|AND|OR)|_(not|and|or)")
_POSITION = re.compile(r"^(-?[0-9]+|[#$])$|[][*]|/[0-9]+(/|$)")
_NO_PLAIN_KEY = re.compile(r"^$|^[\s/]|[\s\\]$|->|[{}]")
_COMPARISON_IN_TEXT = re.compile(r"[<>]=?(?=\s*-?[0-9.][-0-9.:TZ]*$)|!=(?=.)")
_REGULAR_EXPRESSION = re.compile(r"/\^.+/[a-z]?|/.+\$/[a-z]?")
_NOT_IN_A_TYPE = re.compile(r"[^A-Za-z0-9_.:/-]")


class Mistake(NamedTuple):
    place: str
    fault: str  # continues a sentence that starts with the place
    cure: str
    literal: str | None = None  # the key or text, if data could really have it
    is_operator: bool = False


def refuse(pattern: Any) -> None:
    """Raises for the first mistake. Whatever is no pattern at all is left to `filter_patterns`."""
    if not isinstance(pattern, dict):
        return
    meant = pattern.get(LITERAL, [])
    if not isinstance(meant, list) or not all(isinstance(text, str) for text in meant):
        raise invalid(LITERAL, 'must list texts, like ["$ref", "2024"].')
    for mistake in find(pattern):
        said = f"{mistake.fault} {mistake.cure}"
        if mistake.literal is None:
            raise invalid(mistake.place, said)
        if mistake.literal not in meant:
            entry = f'"{LITERAL}": {json.dumps([*meant, mistake.literal])}'
            way_out = f"If the data has exactly that, put {entry} at the top of the filter."
            raise invalid(mistake.place, f"{said} {way_out}")


def literals(pattern: dict[str, Any]) -> list[str]:
    """What `$literal` must list for the pattern to be accepted as it is written."""
    found = (mistake.literal for mistake in find(pattern))
    return [literal for literal in dict.fromkeys(found) if literal is not None]


def with_literals(stored: str) -> str:
    """A stored filter with the same meaning, and with the `$literal` that a new one would need."""
    pattern = json.loads(stored)
    if LITERAL in pattern or not (needed := literals(pattern)):
        return stored
    return f'{stored[:-1]},"{LITERAL}":{json.dumps(needed)}}}'


def find(pattern: dict[str, Any]) -> Iterator[Mistake]:
    """Every mistake, including those that `$literal` excuses."""
    return _in_object({key: value for key, value in pattern.items() if key != LITERAL}, (), "")


def _in_object(pattern: dict[str, Any], parent: tuple[str, ...], outer: str) -> Iterator[Mistake]:
    # A word like `prefix` is a field's name if it is directly under data, or beside another field.
    only_operators = parent not in ((), ("data",)) and all(map(_spelling, pattern))
    for key, value in pattern.items():
        place = f"{outer}.{shown(key)}" if outer else shown(key)
        if key == "$or":
            for number, alternative in enumerate(value if isinstance(value, list) else ()):
                if isinstance(alternative, dict):
                    yield from _in_object(alternative, parent, f"{place}[{number}]")
            continue
        path = (*parent, *key.split("."))
        if path[0] not in ("type", "data"):
            yield from _at_the_top(key, place)
            continue
        if only_operators or _LOGICAL.fullmatch(key):
            found = [_operator(key, _spelling(key), outer)]
        else:
            found = [mistake for step in key.split(".") for mistake in _in_key(step, place)]
        yield from (one._replace(literal=None) if path[0] == "type" else one for one in found)
        if isinstance(value, dict):
            yield from _in_object(value, path, place)
        elif isinstance(value, list):
            yield from (_in_types if path == ("type",) else _in_values)(value, place)


def _at_the_top(key: str, place: str) -> Iterator[Mistake]:
    if key.startswith("$."):
        yield Mistake(place, "is a JSONPath.", "Leave out the $. and write a path like data.total.")
    elif key.startswith("$") and (spelling := _spelling(key)):
        yield Mistake(place, "has an operator that filters do not have.", spelling)


def _in_key(key: str, place: str) -> Iterator[Mistake]:
    """`key` is one step of a path."""
    if key == "$":
        yield Mistake(place, "has $ as a key.", f"{_PLAIN_PATH} {_ANY_ITEM}", key)
    elif _POSITION.search(key):
        yield Mistake(place, "names a position or a wildcard, which a path cannot.", _ANY_ITEM, key)
    elif key.startswith("$"):
        yield _operator(key, _spelling(key) or _OTHER_OPERATOR, place)
    elif (joined := _JOINED_OPERATOR.search(key)) and _spelling(joined[0]):
        yield _operator(key, _spelling(joined[0]), place)
    elif _NO_PLAIN_KEY.search(key):
        yield Mistake(place, f"has the unlikely key {json.dumps(key)}.", _PLAIN_PATH, key)


def _operator(key: str, spelling: str, place: str) -> Mistake:
    fault = f"has an operator outside a list: {shown(key)} would be taken for a field's name."
    return Mistake(place, fault, spelling, key, is_operator=True)


def _spelling(name: str) -> str:
    """How that operator is written here. Empty if it is not known as an operator."""
    return _SPELLINGS.get(re.sub(r"[$_ -]", "", name.lower()), "")


def _in_values(conditions: list[Any], place: str) -> Iterator[Mistake]:
    match conditions:
        case ["numeric", str(sign), *_] if sign in COMPARISONS:
            yield Mistake(place, "would look for the text numeric.", _NUMERIC(sign), "numeric")
        case [str(word), *rest] if word in _OPERATOR_WORDS and any(
            each not in _OPERATOR_WORDS for each in rest
        ):
            yield Mistake(place, f"would look for the text {word}.", _spelling(word), word)
    for text in _texts(conditions):
        if "*" in text:
            yield Mistake(place, f"would look for the * in {shown(text)}.", _NO_WILDCARDS, text)
        elif comparison := _COMPARISON_IN_TEXT.match(text):
            yield Mistake(
                place, f"would look for the text {shown(text)}.", _spelling(comparison[0]), text
            )
        elif _REGULAR_EXPRESSION.fullmatch(text):
            yield Mistake(place, f"would look for the text {shown(text)}.", _NO_WILDCARDS, text)


def _in_types(conditions: list[Any], place: str) -> Iterator[Mistake]:
    for text in _texts(conditions):
        if _NOT_IN_A_TYPE.search(text) or (not text and text in conditions):
            fault = f"has {shown(text)}, which no type can be. Types have A-Z a-z 0-9 _ . : / -."
            cure = 'List whole types. For invoice.*, write [{"prefix": "invoice."}].'
            yield Mistake(place, fault, cure)
    for condition in conditions:
        match condition:
            case None | Number() | {"numeric": _} | {"exists": False}:
                fault = "can never match: an event's type is always a text."
                yield Mistake(place, fault, "For a field of the data, write data.type.")


def _texts(value: Any) -> Iterator[str]:
    """The exact texts of a list of conditions, and those that it gives to our operators."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        yield from _texts([value.get(name) for name in OPERATORS if name != "numeric"])
