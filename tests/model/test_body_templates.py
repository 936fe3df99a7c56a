import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookpost_core.model.event import events
from hookpost_core.model.event.events import Event
from hookpost_core.model.json_text import raw_json
from hookpost_core.model.refusals import Invalid
from hookpost_core.model.templating import body_templates

DATA = r'{"n":1.10,"big":1e999,"s":"{{ id }}\"\\","half":"\ud83d","l":[{"größe":true}],"0":null}'


def rendered(template, data=DATA, envelope=True):
    event = Event(id="evt_1", tenant="acme", type="a.b", created_at=0, envelope=envelope)
    stored = body_templates.checked(template.encode())
    return body_templates.render(stored, event, events.body(event, data.encode())).decode()


@pytest.mark.parametrize("envelope", [True, False])
@pytest.mark.parametrize(
    ("template", "body"),
    [
        ('"{{data}}"', DATA),
        ('[2.50, "{{ data.n }}", "{{ data.n }} €"]', '[2.50,1.10,"1.10 €"]'),
        ('"{{ id }}{{ type }} {{ timestamp }}"', '"evt_1a.b 1970-01-01T00:00:00.000Z"'),
        ('["{{ data.l.1 }}", "<{{ data.l.-1 }}{{ data.0 }}{{ data.s.0 }}>"]', '[null,"<>"]'),
        (r'{"a": "{{ data.l.0.gr\u00f6\u00dfe }}"}', '{"a":true}'),
        ('"-{{ data.s }}{{ data.half }}{{ data.l }}"', r'"-{{ id }}\"\\\ud83d[{\"größe\":true}]"'),
        ('"{{ data.__class__ }}"', "null"),
    ],
)
def test_placeholders_are_filled_in(template, body, envelope):
    assert rendered(template, envelope=envelope) == body


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ('"{{ secret }}"', "Use id"),
        ('"{{ data.n | upper }}"', "Use id"),
        ('{"{{ type }}": 1}', "in a name"),
        pytest.param(json.dumps("x" * 16_383), "16,384", id="large"),
        pytest.param("[" * 101 + "]" * 101, "nested", id="deep"),
    ],
)
def test_an_invalid_template_is_refused(template, words):
    with pytest.raises(Invalid, match=words):
        body_templates.checked(template.encode())


TEXTS = st.lists(st.sampled_from(['"', "\\", "{{ id }}", "{", "}", "\n", "\0", "é", "\ud83d"])).map(
    "".join
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXTS,
    lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner),
    max_leaves=5,
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(VALUES, TEXTS)
def test_any_data_comes_out_as_it_went_in(value, text):
    template = r'["{{ data.0 }}", "\\{{ data.1 }}\"", " {{ data }}"]'
    whole, within, as_text = json.loads(rendered(template, json.dumps([value, text])))
    assert (whole, within, json.loads(as_text)) == (value, f'\\{text}"', [value, text])


def test_escapes_that_json_does_not_need_are_resolved_so_that_a_text_can_be_read():
    data = r'{"\ud83d": 1, "a\u0062": [ "\u00e9\/\ud83d\ude00\u0022\u000a\\u0041" ]}'
    body = rendered('["{{ data.ab.0 }}", "-{{ data.ab }}"]', data)
    assert body == r'["é/😀\"\n\\u0041","-[\"é/😀\\\"\\n\\\\u0041\"]"]'


@pytest.mark.parametrize("template", ['"{{ data }}"', '"{{ data.rows.99999 }} of {{ data.rows }}"'])
def test_rendering_takes_no_object_for_each_value_of_the_data(template):
    data = json.dumps({"rows": [1] * 100_000, "more": [{"a": "b"}] * 10_000})
    # Fill the caches first, so that their memory is not measured.
    rendered(template, '{"rows": []}')
    tracemalloc.start()
    try:
        rendered(template, data)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10 * len(data)


def test_escapes_are_resolved_a_string_at_a_time_and_only_in_what_is_used(monkeypatch):
    resolved, quoted = [], raw_json.quoted
    monkeypatch.setattr(raw_json, "quoted", lambda text: resolved.append(text) or quoted(text))
    data = json.dumps({"used": "é" * 100, "unused": "ü"})
    assert (rendered('"{{ data.used }}"', data), resolved) == (f'"{"é" * 100}"', ["é" * 100])


@pytest.mark.parametrize("length", [0, 1, 8192, 8193, 20_000])
def test_any_item_of_a_long_list_can_be_picked(length):
    items = [[n, "a,]"] if n % 3 else n for n in range(length)]
    positions = [0, 1, 8191, 8192, 8193, 16_384, 19_999, 20_000, 999_999_999]
    template = json.dumps([f"{{{{ data.{position} }}}}" for position in positions])
    picked = json.loads(rendered(template, json.dumps(items, indent=1)))
    assert picked == [items[position] if position < length else None for position in positions]
