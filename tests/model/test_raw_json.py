import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Raw

from hookpost_core.model.json_text import raw_json

TEXT = st.lists(st.sampled_from([*'[]{}"\\a', "ud83d", "\ud83d", "\ude00"]), max_size=6).map(
    "".join
)
VALUES = st.recursive(
    TEXT, lambda v: st.lists(v, max_size=3) | st.dictionaries(TEXT, v, max_size=3)
)


def emptied(value, depth):
    """Do to a parsed value what `raw_json.emptied_below` should do to its JSON."""
    if isinstance(value, list):
        return [emptied(item, depth - 1) for item in value if depth]
    if isinstance(value, dict):
        return {name: emptied(item, depth - 1) for name, item in value.items() if depth}
    return value


def depth_of(value):
    if isinstance(value, str):
        return 0
    return 1 + max(map(depth_of, value.values() if isinstance(value, dict) else value), default=0)


@settings(derandomize=True, max_examples=200, database=None, deadline=None)
@given(VALUES, st.integers(0, 3))
def test_escapes_and_brackets_in_strings_are_read_as_a_json_parser_reads_them(value, depth):
    text = json.dumps(value).encode()
    assert [bytes(raw) for raw in raw_json.decode(b"[%b]" % text, list[Raw])] == [text]
    assert raw_json.deeper_than(text, depth) == (depth_of(value) > depth)
    assert raw_json.emptied_below(text, depth) == json.dumps(emptied(value, depth)).encode()


@pytest.mark.parametrize("item", [b'""', b'"["', b"[]", b'{"a":1}', rb'["\"\\"]'])
def test_the_depth_check_takes_a_small_multiple_of_the_size(item):
    text = b"[%b%b]" % (b"[]," * 101, b",".join([item] * 30_000))
    tracemalloc.start()
    try:
        assert not raw_json.deeper_than(text, 100)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 5 * len(text)
