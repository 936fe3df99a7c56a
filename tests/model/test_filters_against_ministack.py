"""Comparing Hookpost's filters with the EventBridge of ministack, an emulator of AWS.

Both are given the same random filters and data, and must agree on what matches. The cases in which
they are known to differ are left out, and are listed in `DIFFERENCES`.
"""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ministack.services import eventbridge

from hookpost_core.model.filtering.filters import FilterableEvent, checked
from hookpost_core.model.refusals import Invalid

TEXTS = ["", "a", "A", "ab", "aB", "ba", "1", "é", "É"]
NUMBERS = [-1.5, 0, 1, 1.0, 2, 10]
SCALARS = [*TEXTS, *NUMBERS, True, False, None]
ABSENT = {"exists": False}

# Each entry has a pattern, the data, and Hookpost's answer. Ministack gives the opposite answer.
DIFFERENCES = {
    # EventBridge's documentation says that `"exists": false` matches an event that has no such
    # field, and this event has the field in one element.
    "absence_in_an_array_of_objects": ({"a": {"b": [ABSENT]}}, {"a": [{"b": 1}, {"c": 1}]}, False),
    # The remaining differences cannot arise from the keys, strings and numbers that are generated.
    # EventBridge's documentation says that keys are joined with dots, in the pattern and the event.
    "dotted_keys_in_data": ({"a": {"b": [1]}}, {"a.b": 1}, True),
    # Hookpost compares numbers exactly.
    "more_digits_than_a_float": ({"a": [{"numeric": [">", 2**53]}]}, {"a": 2**53 + 1}, True),
    # EventBridge's documentation says only "regardless of case". Hookpost uses Unicode case
    # folding.
    "case_that_changes_length": ({"a": [{"equals-ignore-case": "ss"}]}, {"a": "ß"}, True),
}


def hookpost_matches(pattern, data):
    stored = checked(json.dumps({"data": pattern}).encode())
    return FilterableEvent("a", json.dumps(data).encode()).matches(stored)


def ministack_matches(pattern, data):
    event = {"Source": "shop", "DetailType": "a", "Detail": json.dumps(data)}
    return eventbridge._matches_pattern(json.dumps({"detail": pattern}), event)


def random_condition(rng):
    text, number = rng.choice(TEXTS[1:]), rng.choice(NUMBERS)
    affix, texts = rng.choice(["prefix", "suffix"]), rng.sample(TEXTS[1:], 2)
    nested = {rng.choice([affix, "equals-ignore-case"]): rng.choice([text, texts])}
    return rng.choice(
        [
            rng.choice(SCALARS),
            {affix: rng.choice([text, {"equals-ignore-case": text}])},
            {"equals-ignore-case": text},
            {"anything-but": rng.choice([text, number, texts, rng.sample(NUMBERS, 2)])},
            {"anything-but": nested},
            {"numeric": [rng.choice(["<", "<=", "=", ">=", ">"]), number]},
            {"numeric": [rng.choice([">", ">="]), number, rng.choice(["<", "<="]), number + 1]},
            {"exists": rng.random() < 0.5},
        ]
    )


def random_pattern(rng, depth):
    pattern = {}
    for key in rng.sample(["a", "b", "x", "y", "$or"] if depth else "ab", rng.randint(1, 2)):
        if key == "$or":
            pattern[key] = [random_pattern(rng, depth - 1) for _ in range(2)]
        elif key in "xy":
            pattern[key] = random_pattern(rng, depth - 1)
        else:
            pattern[key] = [random_condition(rng) for _ in range(rng.randint(1, 3))]
    return pattern


def random_object(rng, depth):
    def value(key):
        roll = rng.random()
        if roll < 0.35:
            return [value(key) for _ in range(rng.randint(0, 3))]
        if depth and roll < (0.9 if key in "xy" else 0.4):
            return random_object(rng, depth - 1)
        return rng.choice(SCALARS)

    return {key: value(key) for key in ("abxy" if depth else "ab") if rng.random() < 0.85}


def leaves(pattern, path=()):
    """Yield the path and the list of conditions of every field in the pattern."""
    for key, value in pattern.items():
        if key == "$or":
            for alternative in value:
                yield from leaves(alternative, path)
        elif isinstance(value, dict):
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value


def absence_in_an_array_of_objects(pattern, data):
    """Return whether the pattern tests for an absent field inside an array of the data."""

    def crosses_array(value, path):
        if isinstance(value, dict) and path:
            return crosses_array(value.get(path[0]), path[1:])
        return isinstance(value, list) and bool(path)

    return any(ABSENT in listed and crosses_array(data, path) for path, listed in leaves(pattern))


def field_both_in_and_beside_an_or(pattern):
    """Return whether the pattern gives a field one list inside an `$or` and another beside it.

    Ministack drops one of the two lists, whereas Hookpost refuses the filter.
    """
    beside = {key: value for key, value in pattern.items() if key != "$or"}
    inside = pattern.get("$or", [])
    if dict(leaves(beside)).keys() & dict(leaves({"$or": inside})).keys():
        return True
    nested = [value for value in beside.values() if isinstance(value, dict)]
    return any(map(field_both_in_and_beside_an_or, nested + inside))


@settings(derandomize=True, max_examples=100, database=None, deadline=None)
@given(st.randoms(use_true_random=True))
def test_ministack_gives_the_same_answers(rng):
    answers = set()
    for _ in range(30):
        pattern = random_pattern(rng, 2)
        if field_both_in_and_beside_an_or(pattern):
            continue
        for data in [random_object(rng, 2) for _ in range(3)]:
            if absence_in_an_array_of_objects(pattern, data):
                continue
            try:
                answer = hookpost_matches(pattern, data)
            except Invalid as refusal:
                if "20 conditions" not in refusal.cure:
                    raise
                break
            assert answer == ministack_matches(pattern, data), (pattern, data)
            answers.add(answer)
    assert answers == {True, False}


@pytest.mark.parametrize("name", DIFFERENCES)
def test_each_known_difference_still_exists(name):
    pattern, data, expected = DIFFERENCES[name]
    assert (hookpost_matches(pattern, data), ministack_matches(pattern, data)) == (
        expected,
        not expected,
    )
