"""Tests of malformed placeholders, and of the modifiers that follow a `|` in a well-formed one."""

import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookpost_core.model.json_text import raw_json
from hookpost_core.model.refusals import Invalid
from hookpost_core.model.templating import body_templates
from tests.model.test_body_templates import rendered


def filled(text, value):
    """Render a template of one string, for an event whose `data.n` is `value`."""
    return json.loads(rendered(json.dumps(text), json.dumps({"n": value, "other": [7]})))


def refusal_message(template):
    """Return the message with which the template is refused."""
    with pytest.raises(Invalid) as refusal:
        body_templates.checked(json.dumps(template).encode())
    return refusal.value.cure


@pytest.mark.parametrize(
    ("text", "expected_words"),
    [
        ("{{{ data.n }}}", "two braces on each side"),
        ("{{{ data.n }}", "two braces on each side"),
        ("{{ data.n }}}", "two braces on each side"),
        ("{{ data.n }", "not closed"),
        ("{{ data.n", "not closed"),
        ("{{ id }} {{ data.n } }", "not closed"),
        ('{{ data.n | default: "{}" }}', "cannot hold a brace"),
        ("{ data.n }}", "{{ data.n }}"),
        ("data.n }}", "two braces on each side"),
        ("{ { data.n } }", "{{ data.n }}"),
        ("{data.n}", "{{ data.n }}"),
        ("{ data.n | escape }", "{{ data.n }}"),
        ('{"a": "${data.n}"}', "{{ data.n }}"),
        ("#{data.n}", "{{ data.n }}"),
        ("${event.data.n}", "{{ data.n }}"),
        ("Event ${id}", "{{ id }}"),
        ("Order { id }", "{{ id }}"),
        ("Event {type}", "{{ type }}"),
        ("{% if data.n %}a{% endif %}", "no conditions or loops"),
        ("{%if data.n%}", "no conditions or loops"),
        ("<%= data.n %>", "no conditions or loops"),
    ],
)
def test_a_malformed_placeholder_is_refused_with_the_cure(text, expected_words):
    assert expected_words in refusal_message({"text": text})
    assert refusal_message({text: 1})


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ('{"a":{"b":{{ data.n }}}}', '{"a":{"b":5}}'),
        ('{"a":"{{ data.n }}","b":{"c":{}}}', '{"a":"5","b":{"c":{}}}'),
        ("{ {{ data.n }} }", "{ 5 }"),
        ("${{ data.n }}", "$5"),
        ("mutation { add(n: {{ data.n }}) { id }}", "mutation { add(n: 5) { id }}"),
        ("${HOME} {name} {%22a%22} 5% :-}", "${HOME} {name} {%22a%22} 5% :-}"),
    ],
)
def test_ordinary_braces_stay_possible(text, result):
    assert filled(text, 5) == result


@pytest.mark.parametrize(
    ("chain", "value", "result"),
    [
        ("truncate: 2000", "é" * 2001, "é" * 1997 + "..."),
        ("truncate: 2000", "😀" * 2000, "😀" * 2000),
        ("truncate", "a" * 51, "a" * 47 + "..."),
        ("truncate:4,''", 'a"\n\ud83d\\', 'a"\n\ud83d'),
        ('truncate: 5, ", |"', "abcdef", "ab, |"),
        ("truncate: 2", "abc", "..."),
        ("truncate: 9", 42, "42"),
        ("truncate: 9", {"é": "ü and more"}, '{"é":"...'),
        ("truncate: 9 | escape", None, None),
        *(('default: "none"', blank, "none") for blank in (None, False, "", [], {})),
        *(("default: 'none'", kept, kept) for kept in (0, " ", "null", [None], True)),
        ("default: 'it\"s \\'", None, 'it"s \\'),
        ("default: -1.5", None, -1.5),
        ("default: true, allow_false: true", False, False),
        ("default: true, allow_false: false", False, True),
        ("default: data.missing | default: data.other", "", [7]),
        ("default", None, ""),
        ("escape", '<!channel> &amp; "it\'s"', '&lt;!channel&gt; &amp;amp; "it\'s"'),
        ("escape", ["<"], '["&lt;"]'),
        ("escape", "{{ id | escape }}", "{{ id | escape }}"),
        ("truncate: 5 | escape", "<<<<<<", "&lt;&lt;..."),
        ("escape | truncate: 5", "<<", "&l..."),
        ("default: '<none>' | escape", None, "&lt;none&gt;"),
        ("truncate: 0, '' | default: 1", "a", 1),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_modifiers_work_as_liquids_filters_do(chain, value, result):
    assert filled(f"{{{{ data.n | {chain} }}}}", value) == result


def test_within_text_a_modified_value_is_written_as_any_other():
    text = "{{data.x|escape}}/{{data.x|default:1.50}}/{{data.n|default:0}}/{{type|truncate:2,''}}"
    assert filled(text, ['"']) == '/1.50/["\\""]/a.'


@pytest.mark.parametrize(
    "chain",
    [
        *("upcase", "", "escape |", "| escape", "Escape", "escape: 1", "escape escape"),
        *("truncate 5", "truncate(5)", "truncate:", "truncate: -1", "truncate: 1.5"),
        *("truncate: data.n", "truncate: 5, 5", "truncate: 5, 'a', 'b'", "truncate: " + "9" * 5000),
        *("default: none", "default: 'a", "default: 'a' 'b'", "default: 01", "default: “a”"),
    ],
    ids=lambda chain: chain[:30],
)
def test_anything_else_after_a_bar_is_refused(chain):
    assert 'truncate: 2000, default: "none" or escape' in refusal_message(
        f"{{{{ data.n | {chain} }}}}"
    )


def test_a_chain_has_a_limit():
    assert filled("{{ data.n" + " | escape" * 5 + " }}", "a") == "a"
    assert "limit of 5" in refusal_message("{{ data.n" + " | escape" * 6 + " }}")


# One modifier: None for `escape`, or the length and the ending for `truncate`.
MODIFIERS = st.none() | st.tuples(st.integers(0, 30), st.sampled_from(["", "&", "......"]))


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text('a&<😀"', max_size=40), st.booleans(), st.lists(MODIFIERS, min_size=1, max_size=5))
def test_reading_only_the_start_of_a_value_changes_no_result(text, in_a_list, steps):
    value = [text] if in_a_list else text
    expected, chain = json.dumps(value, ensure_ascii=False) if in_a_list else text, ""
    for step in steps:
        if step is None:
            chain += "| escape"
            expected = expected.replace("&", "&amp;").replace("<", "&lt;")
        else:
            length, ending = step
            chain += f"| truncate: {length}, '{ending}'"
            if len(expected) > length:
                expected = expected[: max(length - len(ending), 0)] + ending
    assert filled(f"{{{{ data.n {chain} }}}}", value) == expected


def test_many_short_cuts_of_large_values_copy_none_of_them(monkeypatch):
    data = "[" * 60 + json.dumps("&" * 500_000) + "]" * 60
    chain = "|escape|truncate:999999|truncate:9"
    template = json.dumps([f"{{{{data{'.0' * depth}{chain}}}}}" for depth in range(61)] * 2)
    copied, restored = [], raw_json.restored
    monkeypatch.setattr(raw_json, "restored", lambda raw: copied.append(len(raw)) or restored(raw))
    # Fill the caches first, so that their memory is not measured.
    rendered(template, "[1]")
    tracemalloc.start()
    try:
        assert json.loads(rendered(template, data))[-1] == "&amp;&..."
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (peak < 10 * len(data), sum(copied) < 2 * len(data)) == (True, True)


def test_escaping_cannot_pass_the_limit_of_the_body():
    with pytest.raises(body_templates.BodyTooLarge):
        filled("{{ data.n | escape | escape }}", "&" * 500_000)


@pytest.mark.parametrize(
    "inside",
    ["data.n truncate: 9", "data.n escape", "data.n default: 1", "data.n | default: data.m escape"],
)
def test_a_modifier_without_its_bar_is_refused(inside):
    assert "Put a | before" in refusal_message(f"{{{{ {inside} }}}}")


def test_a_short_graphql_query_is_text_and_a_lookup_in_brackets_gets_a_path():
    assert filled("query { id } {{ data.n }}", 1) == "query { id } 1"
    assert "data.lines.0.id" in refusal_message('{data["n"]}')


@pytest.mark.parametrize("key", ["Yes or No", "Is default"])
def test_a_key_with_spaces_is_no_modifier(key):
    assert json.loads(rendered(json.dumps(f"{{{{ data.{key} }}}}"), json.dumps({key: 1}))) == 1
