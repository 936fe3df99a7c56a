"""Tests of refusing filters that use another product's syntax, and would silently not match."""

import json

import pytest

from hookpost_core.model.filtering import filter_requirements
from hookpost_core.model.filtering.filters import FilterableEvent, checked
from tests.model.test_filters import refusal_message


def matches(pattern, data):
    stored = checked(json.dumps(pattern).encode())
    return FilterableEvent("invoice.paid", json.dumps(data).encode()).matches(stored)


@pytest.mark.parametrize(
    ("data", "advice"),
    [
        ({"s": {"$in": ["a", "b"]}}, '["a", "b"]'),
        ({"s.$in": ["a"]}, '["a", "b"]'),
        ({"s": {"in": ["a"]}}, '["a", "b"]'),
        ({"s__in": ["a"]}, '["a", "b"]'),
        ({"s": {"$nin": ["a"]}}, "anything-but"),
        ({"s": {"not": ["a"]}}, "anything-but"),
        ({"s": {"NOT_IN": ["a"]}}, "anything-but"),
        ({"not": {"s": ["a"]}, "n": [1]}, "anything-but"),
        ({"n": {"$gt": 5}}, '[{"numeric": [">", 10]}]'),
        ({"n": {"gte": [1], "<": [5]}}, '[{"numeric": [">=", 10]}]'),
        ({"n >": [5]}, "numeric"),
        ({"n": [">", 5]}, "numeric"),
        ({"n": [">=5"]}, '[{"numeric": [">=", 10]}]'),
        ({"n": [">", "5"]}, "numeric"),
        ({"n": ["numeric", ">", 5]}, "numeric"),
        ({"n": [">= 2024-01-01"]}, "numeric"),
        ({"n": {"gte": [1], "le": [5]}}, "numeric"),
        ({"n": {"greaterThan": [1]}}, "numeric"),
        ({"s": ["!=", 5]}, "anything-but"),
        ({"s": ["!=a"]}, "anything-but"),
        ({"s": ["prefix", "a"]}, '[{"prefix": "a"}]'),
        ({"s": ["/^a/"]}, "prefix"),
        ({"s": {"is_not": ["a"]}}, "anything-but"),
        ({"s": {"equal": ["a"]}}, '["a", "b"]'),
        ({"s": {"matches": ["a"]}}, "prefix"),
        ({"NOT": {"s": ["a"]}}, "anything-but"),
        ({"_and": {"s": ["a"]}}, "side by side"),
        ({"s__icontains": ["a"]}, "prefix"),
        ({"s__isnull": [True]}, "exists"),
        ({"lines": {"some": {"sku": ["a"]}}}, "lines.sku"),
        ({"lines/0": ["a"]}, "lines.sku"),
        ({"s": {"prefix": ["a"]}}, '[{"prefix": "a"}]'),
        ({"s": {"$endsWith": ["a"]}}, '[{"suffix": "a"}]'),
        ({"s": {"exists": [True]}}, '[{"exists": true}]'),
        ({"s": {"wildcard": ["a*"]}}, "prefix"),
        ({"s": {"$regex": "^a"}}, "prefix"),
        ({"s": ["mug-*"]}, "prefix"),
        ({"s": [{"prefix": "mug-*"}]}, "prefix"),
        ({"s": [{"anything-but": ["a", "*-test"]}]}, "prefix"),
        ({"$and": [{"a": [1]}, {"b": [2]}]}, "side by side"),
        ({"lines": {"$elemMatch": {"sku": ["a"]}}}, "lines.sku"),
        ({"s": {"$size": [1]}}, "prefix, suffix"),
        *(
            ({path: ["mug"]}, "lines.sku")
            for path in (
                *("lines.0.sku", "lines.-1.sku", "lines[0].sku", "lines[*].sku", "lines[].sku"),
                *("lines.*.sku", "lines.$.sku", "lines.#.sku", "lines/0/sku", "**.sku"),
            )
        ),
        ({"lines": {"0": {"sku": ["mug"]}}}, "lines.sku"),
        ({"$or": [{"a": [1]}, {"lines.0": [1]}]}, "at data.$or[1].lines.0 "),
        *(
            ({path: [1]}, "customer.name")
            for path in ("a..b", "a.", ".a", "", "a. b", "/a/b", "a->b", "a\\.b", "{{ a }}", "$.a")
        ),
    ],
    ids=json.dumps,
)
def test_another_products_syntax_is_refused_with_advice_and_a_hint_at_literal(data, advice):
    message = refusal_message(json.dumps({"data": data}))
    assert advice in message and '"$literal": [' in message


@pytest.mark.parametrize(
    ("pattern", "expected_words"),
    [
        ({"$.data.x": [1]}, "Leave out"),
        ({"$and": [{"type": ["a"]}, {"data": [1]}]}, "side by side"),
        ({"type": {"$in": ["a"]}}, '["a", "b"]'),
        ({"type": ["invoice.*"]}, '[{"prefix": "invoice."}]'),
        ({"type": ["invoice.*"], "$literal": ["invoice.*"]}, "no type can"),
        ({"type": ["a, b"]}, "no type can"),
        ({"type": [""]}, "no type can"),
        ({"type": [{"prefix": "^invoice"}]}, "no type can"),
        ({"type": [{"anything-but": {"suffix": ["*.test"]}}]}, "no type can"),
        ({"type": [5]}, "always a text"),
        ({"type": [{"numeric": [">", 1]}]}, "always a text"),
        ({"type": [{"exists": False}]}, "always a text"),
        ({"$literal": ["a"]}, "an object with a field"),
        ({"data": [1], "$literal": "a"}, "must list texts"),
        ({"data": [1], "$literal": [{}]}, "must list texts"),
    ],
    ids=json.dumps,
)
def test_what_no_event_can_match_is_refused(pattern, expected_words):
    assert expected_words in refusal_message(json.dumps(pattern))


@pytest.mark.parametrize("key", ["$ref", "$id", "$in", "$literal", "2024", "in", "a[0]", "", "*"])
def test_a_key_that_looks_like_a_mistake_works_once_literal_lists_it(key):
    pattern = {"data": {"a": {key: [1]}}}
    assert f'"$literal": {json.dumps([key])}' in refusal_message(json.dumps(pattern))
    pattern["$literal"] = [key]
    assert (matches(pattern, {"a": {key: 1}}), matches(pattern, {"a": {key: 2}})) == (True, False)


def test_literal_covers_only_what_it_lists_and_is_no_requirement():
    pattern = {"$literal": ["****42"], "data": {"card": ["****42"]}}
    assert matches(pattern, {"card": "****42"})
    assert '["****42", "0"]' in refusal_message(json.dumps(pattern | {"data.0": [1]}))
    unmet = filter_requirements.unmet(
        checked(json.dumps(pattern).encode()), FilterableEvent("a", b"1")
    )
    assert [one.path for one in unmet] == [("data", "card")]


@pytest.mark.parametrize(
    ("pattern", "data"),
    [
        ({"in": [1]}, {"in": 1}),
        ({"name.prefix": ["Dr"]}, {"name": {"prefix": "Dr"}}),
        ({"name": {"prefix": ["Dr"], "last": ["No"]}}, {"name": {"prefix": "Dr", "last": "No"}}),
        ({"a/b": [1], "3d": [1], "first name": [1]}, {"a/b": 1, "3d": 1, "first name": 1}),
        ({"op": [">", "<"]}, {"op": "<"}),
    ],
)
def test_what_is_plainly_a_field_or_a_value_needs_no_literal(pattern, data):
    assert matches({"data": pattern}, data)


@pytest.mark.parametrize("values", [["numeric", "text"], ["exists", "created"]])
def test_a_list_of_words_that_starts_with_an_operators_name_is_a_list_of_words(values):
    assert matches({"data": {"kind": values}}, {"kind": values[1]})
