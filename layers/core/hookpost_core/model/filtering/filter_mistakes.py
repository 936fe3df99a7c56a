"""Finding the parts of a filter that use another product's syntax, and would silently not match.

For example, `{"s": {"$in": ["a"]}}` is a valid pattern, but it looks for a key called `$in`. It is
refused, with advice on what to write instead. Data can really have such a key, so a filter may
list, under `$literal`, the keys and strings that it means exactly as they are written.

Only a new or changed filter is searched for mistakes. A stored filter keeps matching as it is.

Throughout the module, `place` is a location in the filter as an error message names it.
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
    invalid_at,
    quotable,
)

_numeric_advice = 'Write [{{"numeric": ["{}", 10]}}].'.format
_WILDCARD_ADVICE = 'There are no wildcards. Use [{"prefix": "a"}] or [{"suffix": "a"}].'
_ARRAY_ADVICE = "Write a path like lines.sku, which matches if any item of the list does."
_PATH_ADVICE = "Join keys with single dots and nothing else, like customer.name."

# For each operator of MongoDB, Outpost, Convoy and others, the advice on how to write it here. The
# operators' names are given in lower case, and without $, - and _.
_ADVICE_BY_OPERATOR = {
    name: advice
    for names, advice in {
        "in eq equal equals is exact oneof anyof any enum includes = ==": (
            'Give the field a list of its values, like ["a", "b"].'
        ),
        "not nin notin ne neq noteq notequal notequals isnot nor anythingbut != <>": (
            'Give the field a list like [{"anything-but": ["a", "b"]}].'
        ),
        "gt greaterthan >": _numeric_advice(">"),
        "gte ge >=": _numeric_advice(">="),
        "lt lessthan <": _numeric_advice("<"),
        "lte le <=": _numeric_advice("<="),
        "numeric between": 'Write [{"numeric": [">=", 10, "<=", 20]}].',
        "prefix startswith beginswith": 'Write [{"prefix": "a"}].',
        "suffix endswith": 'Write [{"suffix": "a"}].',
        "equalsignorecase iexact": 'Write [{"equals-ignore-case": "a"}].',
        "exists exist isnull": 'Write [{"exists": true}].',
        "wildcard glob regex regexp matches like ilike contains icontains": _WILDCARD_ADVICE,
        "and": "Write the fields side by side in one object, where all of them must match.",
        "or": 'Write "$or", with a list of objects.',
        "elemmatch some": _ARRAY_ADVICE,
    }.items()
    for name in names.split()
}
# If a list of values starts with one of these words, as in `[">", 5]`, the word is probably meant
# as an operator.
_OPERATOR_WORDS = (*COMPARISONS, "!=", "prefix", "suffix", "anything-but")
_UNKNOWN_OPERATOR_ADVICE = f"Give the field a list of values, or of {', '.join(OPERATORS)}."

# The regular expressions here are left uncompiled. Every function imports this module, but few
# invocations need them, and compiling them on import would slow each cold start.

# An operator that is joined to its field, as in `total >` or Django's `status__in`.
_JOINED_OPERATOR = r"(?<=.__)[a-z]+$|[<>]=?$|[!=]?=$"
# Keys that are taken for logical operators wherever they stand, such as `not`, `AND` and `_or`.
_LOGICAL_OPERATOR = "not|_?(NOT|AND|OR)|_(not|and|or)"
# A key that picks items of an array, such as `0`, `#`, `lines[0]`, `*` or `lines/0`.
_ARRAY_POSITION = r"^(-?[0-9]+|[#$])$|[][*]|/[0-9]+(/|$)"
# A key that is empty, has space around it, or has another syntax for paths: `/a`, `a->b`,
# `{{ a }}`, or a backslash before a dot.
_UNLIKELY_KEY = r"^$|^[\s/]|[\s\\]$|->|[{}]"
# The start of a string value that is meant as a comparison, such as ">=5" or "!=paid".
_COMPARISON_IN_TEXT = r"[<>]=?(?=\s*-?[0-9.][-0-9.:TZ]*$)|!=(?=.)"
# A string value that is meant as a regular expression, such as "/^a/".
_REGULAR_EXPRESSION = r"/\^.+/[a-z]?|/.+\$/[a-z]?"
_NOT_IN_A_TYPE = r"[^A-Za-z0-9_.:/-]"


class Mistake(NamedTuple):
    """A part of a filter that probably does not mean what its author intended."""

    place: str
    fault: str  # what is wrong, as the rest of a sentence that starts with the place
    cure: str  # what to write instead
    # The key or string that `$literal` must list to allow this. None if no event could match it.
    literal: str | None = None
    is_operator: bool = False  # whether it is an operator that would be read as a field's name


def refuse_mistakes(pattern: Any) -> None:
    """Raise `Invalid` for the first mistake in a parsed filter that `$literal` does not allow.

    JSON that is not a pattern at all passes here, and the module `filter_patterns` refuses it.
    """
    if not isinstance(pattern, dict):
        return
    listed_literals = pattern.get(LITERAL, [])
    if not isinstance(listed_literals, list) or not all(
        isinstance(text, str) for text in listed_literals
    ):
        raise invalid_at(LITERAL, 'must list texts, like ["$ref", "2024"].')
    for mistake in find(pattern):
        explanation = f"{mistake.fault} {mistake.cure}"
        if mistake.literal is None:
            raise invalid_at(mistake.place, explanation)
        if mistake.literal not in listed_literals:
            entry = f'"{LITERAL}": {json.dumps([*listed_literals, mistake.literal])}'
            literal_advice = f"If the data has exactly that, put {entry} at the top of the filter."
            raise invalid_at(mistake.place, f"{explanation} {literal_advice}")


def literals(pattern: dict[str, Any]) -> list[str]:
    """Return what `$literal` must list for the pattern to be accepted as it is written."""
    needed = (mistake.literal for mistake in find(pattern))
    return [literal for literal in dict.fromkeys(needed) if literal is not None]


def with_literals(stored: str) -> str:
    """Return a stored filter with the `$literal` added that it needs to be accepted as a new one.

    What the filter matches does not change.
    """
    pattern = json.loads(stored)
    if LITERAL in pattern or not (needed := literals(pattern)):
        return stored
    return f'{stored[:-1]},"{LITERAL}":{json.dumps(needed)}}}'


def find(pattern: dict[str, Any]) -> Iterator[Mistake]:
    """Yield every mistake in a parsed filter, including those that its `$literal` allows."""
    return _mistakes_in_object(
        {key: value for key, value in pattern.items() if key != LITERAL}, (), ""
    )


def _mistakes_in_object(
    pattern: dict[str, Any], parent: tuple[str, ...], parent_place: str
) -> Iterator[Mistake]:
    """Yield the mistakes in one object of a filter, which applies to the path `parent`."""
    # A word like `prefix` is taken for an operator only if every key of its object is such a word.
    # Directly under `data`, or beside an ordinary key, it is taken for a field's name.
    only_operators = parent not in ((), ("data",)) and all(map(_advice_for, pattern))
    for key, value in pattern.items():
        place = f"{parent_place}.{quotable(key)}" if parent_place else quotable(key)
        if key == "$or":
            for number, alternative in enumerate(value if isinstance(value, list) else ()):
                if isinstance(alternative, dict):
                    yield from _mistakes_in_object(alternative, parent, f"{place}[{number}]")
            continue
        path = (*parent, *key.split("."))
        if path[0] not in ("type", "data"):
            yield from _mistakes_in_top_level_key(key, place)
            continue
        if only_operators or re.fullmatch(_LOGICAL_OPERATOR, key):
            mistakes = [_operator_mistake(key, _advice_for(key), parent_place)]
        else:
            mistakes = [
                mistake for step in key.split(".") for mistake in _mistakes_in_key(step, place)
            ]
        # An event's type has no keys, so `$literal` cannot allow a mistake in a key under `type`.
        yield from (
            in_key._replace(literal=None) if path[0] == "type" else in_key for in_key in mistakes
        )
        if isinstance(value, dict):
            yield from _mistakes_in_object(value, path, place)
        elif isinstance(value, list):
            yield from (_mistakes_in_types if path == ("type",) else _mistakes_in_values)(
                value, place
            )


def _mistakes_in_top_level_key(key: str, place: str) -> Iterator[Mistake]:
    """Yield the mistake, if any, in a top-level key that is neither `type` nor `data`."""
    if key.startswith("$."):
        yield Mistake(place, "is a JSONPath.", "Leave out the $. and write a path like data.total.")
    elif key.startswith("$") and (advice := _advice_for(key)):
        yield Mistake(place, "has an operator that filters do not have.", advice)


def _mistakes_in_key(key: str, place: str) -> Iterator[Mistake]:
    """Yield the mistake, if any, in one step of a path. A dotted key has several steps."""
    if key == "$":
        yield Mistake(place, "has $ as a key.", f"{_PATH_ADVICE} {_ARRAY_ADVICE}", key)
    elif re.search(_ARRAY_POSITION, key):
        yield Mistake(
            place, "names a position or a wildcard, which a path cannot.", _ARRAY_ADVICE, key
        )
    elif key.startswith("$"):
        yield _operator_mistake(key, _advice_for(key) or _UNKNOWN_OPERATOR_ADVICE, place)
    elif (joined := re.search(_JOINED_OPERATOR, key)) and _advice_for(joined[0]):
        yield _operator_mistake(key, _advice_for(joined[0]), place)
    elif re.search(_UNLIKELY_KEY, key):
        yield Mistake(place, f"has the unlikely key {json.dumps(key)}.", _PATH_ADVICE, key)


def _operator_mistake(key: str, advice: str, place: str) -> Mistake:
    fault = f"has an operator outside a list: {quotable(key)} would be taken for a field's name."
    return Mistake(place, fault, advice, key, is_operator=True)


def _advice_for(name: str) -> str:
    """Return the advice on how to write this operator here, or "" if it is no known operator."""
    return _ADVICE_BY_OPERATOR.get(re.sub(r"[$_ -]", "", name.lower()), "")


def _mistakes_in_values(conditions: list[Any], place: str) -> Iterator[Mistake]:
    """Yield the mistakes in the list of conditions for a field of the data."""
    match conditions:
        case ["numeric", str(sign), *_] if sign in COMPARISONS:
            yield Mistake(
                place, "would look for the text numeric.", _numeric_advice(sign), "numeric"
            )
        case [str(word), *rest] if word in _OPERATOR_WORDS and any(
            condition not in _OPERATOR_WORDS for condition in rest
        ):
            yield Mistake(place, f"would look for the text {word}.", _advice_for(word), word)
    for text in _strings_in(conditions):
        if "*" in text:
            yield Mistake(
                place, f"would look for the * in {quotable(text)}.", _WILDCARD_ADVICE, text
            )
        elif comparison := re.match(_COMPARISON_IN_TEXT, text):
            yield Mistake(
                place,
                f"would look for the text {quotable(text)}.",
                _advice_for(comparison[0]),
                text,
            )
        elif re.fullmatch(_REGULAR_EXPRESSION, text):
            yield Mistake(
                place, f"would look for the text {quotable(text)}.", _WILDCARD_ADVICE, text
            )


def _mistakes_in_types(conditions: list[Any], place: str) -> Iterator[Mistake]:
    """Yield a mistake for each condition on the event's type that names what no type can be."""
    for text in _strings_in(conditions):
        if re.search(_NOT_IN_A_TYPE, text) or (not text and text in conditions):
            fault = f"has {quotable(text)}, which no type can be. Types have A-Z a-z 0-9 _ . : / -."
            cure = 'List whole types. For invoice.*, write [{"prefix": "invoice."}].'
            yield Mistake(place, fault, cure)
    for condition in conditions:
        match condition:
            case None | Number() | {"numeric": _} | {"exists": False}:
                fault = "can never match: an event's type is always a text."
                yield Mistake(place, fault, "For a field of the data, write data.type.")


def _strings_in(value: Any) -> Iterator[str]:
    """Yield the strings in a list of conditions: its exact values, and its operators' operands."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings_in(item)
    elif isinstance(value, dict):
        yield from _strings_in([value.get(name) for name in OPERATORS if name != "numeric"])
