import json
import operator
import random
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookpost_core.model.filtering.filters import FilterableEvent, checked
from hookpost_core.model.refusals import Invalid


def matches(pattern, data):
    """Return whether the data matches a filter with `pattern` under `data`. Both are JSON text."""
    stored = checked(f'{{"data":{pattern}}}'.encode())
    return FilterableEvent("order.paid", data.encode()).matches(stored)


def refusal_message(pattern):
    """Return the message with which the filter is refused."""
    with pytest.raises(Invalid) as refusal:
        checked(pattern if isinstance(pattern, bytes) else pattern.encode())
    assert refusal.value.field == "filter"
    return refusal.value.cure


@pytest.mark.parametrize(
    ("conditions", "matching", "others"),
    [
        ('"EUR","SEK"', ['"SEK"', r'"\u0045UR"', '[1,[["EUR"]]]'], ['"eur"', "[]", '{"EUR":1}']),
        ("42", ["42.00", "4.2e1", "420E-1"], ['"42"', "42.000000000000000000001", "-42"]),
        ("0", ["-0", "0.0e99"], ["false", "null", '""', "1e-999"]),
        ("true", ["true", "[1,true]"], ["1", '"true"', '"True"', "false"]),
        ("null", ["null", "[null]"], ['"null"', "false", "{}", "[]"]),
        ('""', ['""'], ["null", '" "']),
        ('{"prefix":"4"}', ['"4"', '"42"'], ["42", '"24"', '""']),
        ('{"prefix":""}', ['""', '"a"'], ["1", "null"]),
        ('{"suffix":".pdf"}', ['"a.pdf"'], ['"a.PDF"', '"fdp."']),
        ('{"prefix":{"equals-ignore-case":"Ör"}}', ['"öRE"'], ['"ore"']),
        ('{"suffix":{"equals-ignore-case":"σ"}}', ['"ΟΔΟΣ"'], ['"ΣΟ"']),
        ('{"equals-ignore-case":"Straße"}', ['"STRASSE"', '"straße"'], ['"straßen"']),
        ('{"anything-but":"a"}', ['"b"', "1", "null", '["a","b"]'], ['"a"', '["a"]', "[]", "{}"]),
        ('{"anything-but":[1,2]}', ["3", '"1"', "true"], ["1.0", "[2,1]"]),
        ('{"anything-but":{"prefix":["a","b"]}}', ['"ca"', "1"], ['"ac"', '"b"']),
        ('{"anything-but":{"suffix":"a"}}', ['"ab"'], ['"ba"']),
        ('{"anything-but":{"equals-ignore-case":["a","B"]}}', ['"ab"'], ['"A"', '"b"']),
        ('{"numeric":[">",1,"<=",5]}', ["5", "1.01"], ["1", '"3"', "[0,6]", "true"]),
        ('{"numeric":["<",-1.2]}', ["-1.23", "-10"], ["-1.2", "-1.19", "0"]),
        ('{"exists":true}', ["null", "false", "[[0]]"], ["[]", "{}", '{"a":1}', '[{"a":1}]']),
        ('{"exists":false}', ["[]", '{"a":1}'], ["null", "[1]"]),
        ('7,{"prefix":"a"},{"exists":false}', ["7", '"ab"', "[]"], ["8"]),
        (r'{"suffix":"\ud83d"}', [r'"cut \ud83d"'], [r'"\ud83d\ude00"']),
        ("1e999999999999999999999", ["10e999999999999999999998"], ["1e999999999999999999998"]),
    ],
)
def test_a_list_of_conditions_matches_these_values_and_no_others(conditions, matching, others):
    values = matching + others
    assert [v for v in values if matches(f'{{"v":[{conditions}]}}', f'{{"v":{v}}}')] == matching
    assert [v for v in values if matches(f"[{conditions}]", v)] == matching


LINES = '{"lines":[{"sku":"mug","n":1,"gift":true},[{"sku":"pan","n":2}]],"paid":true}'
ABSENT = '[{"exists":false}]'


@pytest.mark.parametrize(
    ("pattern", "data", "expected"),
    [
        ('{"a":[1],"b":[2]}', '{"a":1,"b":2}', True),
        ('{"a":[1],"b":[2]}', '{"a":1,"b":3}', False),
        ('{"$or":[{"a":[1],"b":[1]},{"a":[2]}]}', '{"a":2}', True),
        ('{"a":[null]}', "{}", False),
        ('{"a":[{"anything-but":1}]}', "{}", False),
        ('{"a":[1]}', '{"a":1,"a":2}', False),
        ('{"a":[2]}', '{"a":1,"a":2}', True),
        ('{"prefix":["Dr"]}', '{"prefix":"Dr"}', True),
        (f'{{"a":{{"b":{ABSENT},"c":{ABSENT}}}}}', "5", True),
        ('{"a.b":[1]}', '{"a":{"b":1}}', True),
        ('{"a":{"b":[1],"c":[2]}}', '{"a.b":1,"a":{"c":2}}', True),
        ('{"a.b":[{"anything-but":1}]}', '{"a.b":1,"a":{"b":2}}', True),
        ('{"a":{"b":[1],"c":[2]}}', '[{"a.b":1},{"a.c":2}]', False),
        ('{"lines":{"sku":["pan"],"n":[2]}}', LINES, True),
        ('{"lines":{"sku":["pan"],"n":[1]}}', LINES, False),
        ('{"lines.sku":["pan"],"lines.n":[1]}', LINES, False),
        ('{"lines":{"sku":["pan"],"$or":[{"n":[1]},{"gift":[true]}]}}', LINES, False),
        ('{"lines.sku":["pan"],"$or":[{"lines.n":[1]},{"paid":[false]}]}', LINES, False),
        ('{"lines.sku":["pan"],"$or":[{"lines.n":[1]},{"paid":[true]}]}', LINES, True),
        ('{"lines.sku":["pan"],"$or":[{"lines.n":[2]},{"paid":[false]}]}', LINES, True),
        (f'{{"lines":{{"gift":{ABSENT}}}}}', LINES, False),
        (f'{{"lines":{{"gift":{ABSENT},"x":{ABSENT}}}}}', LINES, False),
        (f'{{"lines":{{"gift":{ABSENT},"sku":["pan"]}}}}', LINES, True),
        (f'{{"lines":{{"gift":{ABSENT},"sku":["mug"]}}}}', LINES, False),
        ('{"a.x":[1],"b.x":[2]}', '{"a":[{"x":1},{"x":0}],"b":[{"x":0},{"x":2}]}', True),
    ],
)
def test_fields_combine_within_one_element_of_an_array(pattern, data, expected):
    assert matches(pattern, data) is expected


@pytest.mark.parametrize(
    ("pattern", "expected_words"),
    [
        ("{", "must be JSON"),
        (b'{"type":["\xff"]}', "UTF-8"),
        ('{"data":[NaN]}', "must be JSON"),
        ("{}", "must be an object with a field"),
        ("[1]", "must be an object with a field"),
        ("[" * 5000, "nested deeper"),
        ('{"total":[1]}', "at total can never match"),
        ('{"$or":[{"type":["a"]},{"id":[1]}]}', "at $or[1].id can never match"),
        (r'{"\ud83d":[1]}', r'at "\ud83d" can never match'),
        ('{"type":{"a":[1]}}', "type is a text"),
        ('{"type":["a"],"type":["b"]}', "type twice"),
        ('{"data.a":[1],"data":{"a":[2]}}', "at data.a has two lists"),
        ('{"type":["a"],"$or":[{"type":["b"]},{"data":[1]}]}', "at type has two lists"),
        ('{"data":{"a":"EUR"}}', "at data.a has a value that is not in a list"),
        ('{"data":{"a":{"numeric":[">",1]}}}', "at data.a has an operator outside a list"),
        ('{"type":{"prefix":"a"}}', "at type has an operator outside a list"),
        ('{"data":{}}', "at data is an empty object"),
        ('{"data":[]}', "at data is an empty list"),
        ('{"data":[[1]]}', "list inside its list"),
        ('{"data":[1,{"wildcard":"a*"}]}', "at data[1] has the unsupported operator wildcard"),
        ('{"data":[{"prefix":"a","suffix":"b"}]}', "one operator"),
        ('{"data":[{"prefix":1}]}', "give prefix one text"),
        ('{"data":[{"equals-ignore-case":["a"]}]}', "one text"),
        ('{"data":[{"exists":1}]}', "true or false"),
        ('{"data":[{"anything-but":[1,"a"]}]}', "only texts or only numbers"),
        ('{"data":[{"anything-but":null}]}', "give anything-but"),
        ('{"data":[{"anything-but":{"wildcard":"*"}}]}', "give anything-but"),
        ('{"data":[{"numeric":[">","1"]}]}', "without quotes"),
        ('{"data":[{"numeric":[">",2,"<=",2]}]}', "no number in it"),
        ('{"$or":[{"type":["a"]}]}', "two or more objects"),
        ('{"data' + ".a" * 101 + '":[1]}', "more than 100 keys"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_refusal_names_the_place_and_the_cure(pattern, expected_words):
    assert expected_words in refusal_message(pattern)


def test_a_filter_is_stored_compact_with_its_digits():
    assert checked(b'{ "data": [ 1.50, 1E+400, "a b" ] }') == '{"data":[1.50,1E+400,"a b"]}'


def test_the_size_limit_counts_compact_bytes():
    assert len(checked(('{ "type": [ "%s" ] }' % ("a" * 4083)).encode())) == 4096
    assert "4,097 bytes" in refusal_message('{"type":["%s"]}' % ("é" * 2042))


def test_exact_values_count_as_one_condition_and_each_operator_as_one():
    full = [*range(100), "a", None, {"anything-but": [1, 2]}, *[{"prefix": "a"}] * 18]
    assert matches(json.dumps(full), "7")
    assert "20 conditions" in refusal_message(json.dumps({"data": full, "type": ["a"]}))
    assert "20 conditions" in refusal_message(
        json.dumps({"data": [{"anything-but": {"prefix": ["a"] * 21}}]})
    )


def test_alternatives_that_multiply_too_far_are_refused():
    either = {"$or": [{"x.a": [1]}, {"y.a": [1]}]}
    pattern = {"data": {"$or": [{"x.b": [1]}, {"y.b": [1]}]}}
    for depth in range(1, 7):
        pattern[f"data.k{depth}"] = either
    assert checked(json.dumps(pattern).encode())
    overlapping_ors = {"$or": [{"data.x.a": [1]}, {"data.y.a": [1]}, {"type": ["a"]}]}
    overlapping_ors |= {"data": {"$or": [{"x.b": [1]}, {"y.b": [1]}, {"x.c": [1]}]}}
    overlapping_ors |= {f"data.{key}.k{n}": [1] for key in "xy" for n in range(7)}
    assert "multiply out" in refusal_message(json.dumps(overlapping_ors))


def test_data_is_parsed_once_and_only_when_a_filter_needs_it(monkeypatch):
    parsed, loads = [], json.loads
    monkeypatch.setattr(
        json, "loads", lambda text, **how: parsed.append(text) or loads(text, **how)
    )
    subject = FilterableEvent("order.paid", b'{"a":1}')
    assert subject.matches(checked(b'{"type":[{"prefix":"order."}]}'))
    assert not subject.matches(checked(b'{"data":{"a":[1]},"type":["other"]}'))
    assert subject.matches(checked(b'{"$or":[{"data":{"a":[2]}},{"type":["order.paid"]}]}'))
    assert '{"a":1}' not in parsed
    assert subject.matches(checked(b'{"data":{"a":[1]}}'))
    assert not subject.matches(checked(b'{"data":{"b":[1]}}'))
    assert parsed.count('{"a":1}') == 1


def test_numbers_of_a_million_digits_compare_exactly():
    nines = "9" * 1_000_000
    assert matches('[{"numeric":[">",1e999999,"<",1e1000000]}]', nines)
    assert matches("[1e1000000]", "1" + "0" * 1_000_000)
    assert matches(f'[{{"numeric":[">",1e{nines[:4000]}]}}]', f"1e{nines}")
    assert matches(f'[{{"numeric":[">",0,"<",1e-{nines[:4000]}]}}]', f"1e-{nines}")
    assert matches("[10]", f"1e{'0' * 1_000_000}1")


def test_the_deepest_data_can_be_reached():
    assert matches('{"a":' * 100 + "[1]" + "}" * 100, '{"a":' * 100 + "1" + "}" * 100)
    assert matches("[1]", "[" * 100 + "1" + "]" * 100)


NUMBER = st.from_regex(
    r"-?(0|[129][019]{0,2})(\.[019]{1,3})?([eE][+-]?[019]{1,2})?", fullmatch=True
)
SIGNS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, ">=": operator.ge, ">": operator.gt}


@settings(derandomize=True, max_examples=100, database=None, deadline=None)
@given(NUMBER, NUMBER)
def test_numbers_compare_as_fractions_do(value, bound):
    for sign, compare in SIGNS.items():
        expected = compare(Fraction(value), Fraction(bound))
        assert matches(f'[{{"numeric":["{sign}",{bound}]}}]', value) is expected


def test_each_element_of_a_long_array_is_judged_by_its_own_values():
    rng = random.Random(1)
    lines = [{"id": n, "n": [rng.randrange(12), rng.randrange(900)]} for n in range(2000)]
    subject = FilterableEvent("a", json.dumps(lines).encode())
    for line in rng.sample(lines, 300):
        low = rng.randrange(12)
        high = low + rng.choice([1, 3, 500])
        listed = rng.sample(range(14), 7) + rng.sample(range(900), 400)
        for conditions, expected in [
            ([{"numeric": [">=", low, "<", high]}], any(low <= n < high for n in line["n"])),
            (listed, any(n in listed for n in line["n"])),
            ([{"anything-but": listed}], any(n not in listed for n in line["n"])),
        ]:
            pattern = {"data": {"id": [line["id"]], "n": conditions}}
            assert subject.matches(checked(json.dumps(pattern).encode())) is expected
