"""Tests importing OpenAPI documents in the shapes that companies and their tools write them in."""

import json

import pytest

from hookpost import Client

pytestmark = pytest.mark.usefixtures("served")

DATA = {"n": 1}
DATA_SCHEMA = {"type": "object"}
TIME = "2027-01-01T00:00:00Z"


@pytest.fixture
def load(hookpost):
    def run(content, *options):
        text = content if isinstance(content, str) else json.dumps(content)
        return hookpost("event-types", "import", "-", *options, stdin=text.encode())

    return run


@pytest.fixture
def catalog(world):
    return lambda: {t.name: world.get(f"/v1/event-types/{t.name}") for t in Client().event_types()}


def openapi(bodies, **schemas):
    webhooks = {
        key: {"post": {"requestBody": {"content": {"application/json": body}}}}
        for key, body in bodies.items()
    }
    return {"openapi": "3.1.0", "webhooks": webhooks, "components": {"schemas": schemas}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def flat(**properties):
    return {"schema": {"properties": properties}}


def envelope(type_schema, data=DATA_SCHEMA):
    return flat(type=type_schema, created_at={}, data=data)


def shown(event_type, data=DATA):
    return {"type": event_type, "created_at": TIME, "data": data}


@pytest.mark.parametrize("options", [(), ("--whole-body",)])
@pytest.mark.parametrize("key", ["x_paid", "New payment"])
@pytest.mark.parametrize(
    "body",
    [
        envelope({"const": "x.paid"}),
        envelope({"enum": ["x.paid", None]}),
        envelope({"allOf": [ref("Paid")]}),
        envelope({"example": "x.paid"}),
        {"schema": {"allOf": [ref("Event"), {"properties": {"type": ref("Paid")}}]}},
        {"schema": ref("Event") | {"properties": {"type": ref("Paid")}}},
        {"example": shown("x.paid")},
        envelope({"const": "x.paid"}) | {"example": shown("x.stale")},
        flat(type={"const": "event"}, eventType={"const": "x.paid"}, data={}),
        flat(webhook_type={"enum": ["x.paid"]}, amount={}),
        flat(webhook_type={"const": "x.paid"}, object_type={"const": "x_paid"}),
    ],
)
def test_a_type_is_named_by_its_body_and_the_user_is_told(load, catalog, body, key, options):
    event = envelope({"enum": ["x.paid", "x.failed"]})["schema"]
    ran = load(openapi({key: body}, Paid={"enum": ["x.paid"]}, Event=event), *options)
    assert (ran.code, list(catalog())) == (0, ["x.paid"])
    assert f"{key}: x.paid: The name is taken from the body's" in ran.err


def test_a_key_that_spells_the_type_in_another_way_gives_way_to_it(load, catalog):
    load(openapi({"/OrderPaidEvent": {"example": {"event": "ORDER_PAID", "amount": 5}}}))
    assert list(catalog()) == ["ORDER_PAID"]


def test_the_key_or_the_example_picks_from_a_list_that_webhooks_share(load, catalog):
    body = envelope({"enum": ["x.paid", "x.failed", "x.sent", "x.lost"]})
    bodies = {"x.paid": body, "xFailed": body, "out": body | {"example": shown("x.sent")}}
    ran = load(openapi(bodies | {"other": body}))
    assert list(catalog()) == ["other", "x.failed", "x.paid", "x.sent"]
    assert "other: The key is kept" in ran.err


@pytest.mark.parametrize(
    "schema",
    [
        envelope({"enum": ["x.paid", "x.failed"]}),
        envelope({"oneOf": [{"const": "x.paid"}, {"const": "x.failed"}]}),
        {"schema": {"oneOf": [envelope({"const": t})["schema"] for t in ("x.paid", "x.failed")]}},
        {},
    ],
)
def test_a_webhook_of_several_types_gives_each_with_its_own_example(load, catalog, schema):
    examples = {"a": {"value": shown("x.paid", 1)}, "b": {"value": shown("x.failed", 2)}}
    load(openapi({"payments": schema | {"examples": examples}}))
    assert {name: t["example"] for name, t in catalog().items()} == {"x.paid": 1, "x.failed": 2}


def test_an_example_that_was_copied_to_other_webhooks_renames_only_its_own(load, catalog):
    body = {"example": shown("x.paid")}
    ran = load(openapi({"x_failed": body, "x_paid": body}))
    assert (ran.code, list(catalog())) == (0, ["x.paid", "x_failed"])
    assert "x_failed: The key is kept" in ran.err


@pytest.mark.parametrize(
    ("key", "body", "value"),
    [
        ("x_paid", envelope({"const": "X Paid"}), "X Paid"),
        ("x_paid", flat(type={"const": "card"}, last4={}), "card"),
        ("x.paid", {"example": shown("x.stale")}, "x.stale"),
        ("x_paid", {"example": {"type": "report.pdf", "size": 1}}, "report.pdf"),
    ],
)
def test_a_doubtful_name_is_reported_and_the_key_is_kept(load, catalog, key, body, value):
    ran = load(openapi({key: body}))
    assert (ran.code, list(catalog())) == (0, [key])
    assert f"{key}: The key is kept" in ran.err and value in ran.err


@pytest.mark.parametrize(
    "body",
    [
        flat(type={"const": "card"}, last4={}),
        flat(type={"enum": ["card", "bank"]}),
        flat(event_type={"const": "payment"}),
        flat(type={"const": 5}),
        {"example": {"type": {"name": "a.b"}}},
    ],
)
def test_a_field_of_the_data_names_no_type(load, catalog, body):
    ran = load(openapi({"card_added": body, "card_removed": body}))
    assert (ran.code, ran.err, list(catalog())) == (0, "", ["card_added", "card_removed"])


@pytest.mark.parametrize("value", ["event", "com.acme.event"])
def test_a_type_that_many_webhooks_share_leaves_their_keys(load, catalog, value):
    ran = load(openapi(dict.fromkeys(["x_failed", "x_paid", "x_sent"], envelope({"const": value}))))
    assert (ran.code, list(catalog())) == (0, ["x_failed", "x_paid", "x_sent"])


@pytest.mark.parametrize(
    "example",
    [
        shown("x.paid"),
        shown("x.paid") | {"id": "e", "object": "event", "livemode": False, "api_version": "1"},
        shown("x.paid") | {"specversion": "1.0", "source": "/x", "datacontenttype": "text/json"},
        {"eventType": "x.paid", "eventId": "e", "occurredAt": TIME, "data": DATA},
        {"event": "x.paid", "payload": DATA},
    ],
)
def test_another_senders_envelope_is_taken_off(load, catalog, example):
    properties = {name: DATA_SCHEMA if value is DATA else {} for name, value in example.items()}
    document = openapi({"x.paid": flat(**properties) | {"example": example}})
    assert "--whole-body" in load(document).err
    assert (catalog()["x.paid"]["example"], catalog()["x.paid"]["schema"]) == (DATA, DATA_SCHEMA)
    load(document, "--whole-body")
    assert catalog()["x.paid"]["example"] == example


@pytest.mark.parametrize(
    "example",
    [
        shown("bar_chart") | {"id": "w1"},
        {"type": "image/png", "data": "aGk="},
        {"type": "report.pdf", "data": "aGk="},
        shown("x.paid") | {"amount": 5},
    ],
)
def test_data_with_fields_named_type_and_data_stays_whole(load, catalog, example):
    ran = load(openapi({"x.paid": {"example": example}}))
    assert catalog()["x.paid"]["example"] == example
    assert "x.paid: The whole body is taken" in ran.err


def test_an_entry_in_both_sections_is_one_type(load):
    document = openapi({"x_paid": {"example": shown("x.paid")}})
    ran = load(document | {"x-webhooks": document["webhooks"]})
    assert (ran.code, ran.out) == (0, "Added 1 event type and changed 0. Unchanged: 0.\n")
    assert ran.err.count("The name is taken") == 1 and "body of 1 webhook is" in ran.err


def test_a_record_that_is_repeated_in_another_layout_is_one_type(load):
    first = '{"name": "a", "example": {"n": 1.0, "m": 2}}\n'
    ran = load(first + '{"example":{"m":2,"n":1.0},"name":"a","deprecated":false}', "--json")
    assert (ran.code, [t["outcome"] for t in ran.json["eventTypes"]]) == (0, ["added", "repeated"])
    ran = load(first + first.replace("1.0", "1.00"))
    assert ran.code == 1
    assert "line 2: a: name is given twice in the file, with another example" in ran.err


def test_two_keys_of_one_type_are_refused_only_if_they_differ(load, catalog):
    body = envelope({"const": "x.paid"})
    assert load(openapi({"legacy": body, "x_paid": body})).code == 0
    ran = load(openapi({"legacy": envelope({"const": "x.paid"}, {}), "x_paid": body}))
    assert ran.code == 1
    assert "legacy: x.paid: name is given twice in the file, with another schema" in ran.err
    assert {name: t["schema"] for name, t in catalog().items()} == {"x.paid": DATA_SCHEMA}


def yaml_with(example):
    """Return a document whose example has one field, `v`. Further lines are indented under it."""
    head = "webhooks:\n x:\n  post:\n   requestBody:\n    content:\n     application/json:\n"
    return head + "      example:\n       v:" + example.replace("\n", "\n        ") + "\n"


@pytest.mark.parametrize(
    ("written", "value"),
    [
        (" |\n\tcode\ntext", "\tcode\ntext\n"),
        (" |\n\n  text", "\ntext\n"),
        (" a\xa0\tb", "a\xa0\tb"),
        (" >-\n\t\ntext", "\t\ntext"),
        (" |-\na\u2028b\x85c", "a\u2028b\x85c"),
        (' "it\x92s"', "it\x92s"),
        (r' "\ud83d\ude00"', "😀"),
        (" [&a 1, &a 2, *a, &b.c 3, *b.c]", [1, 2, 2, 3, 3]),
        (" 'a'\n\t\n\t# A comment.", "a"),
        ("\ta\tb\t# A comment.", "a\tb"),
        (" a\t\n\tb\n\t\nc", "a b\nc"),
        (" |-\t\na\tb\t", "a\tb\t"),
        (' "a\\\tb\tc"', "a\tb\tc"),
        (" [\n\ta,\n\thttp://b/?c=d\n]", ["a", "http://b/?c=d"]),
    ],
)
def test_yaml_of_other_tools_is_read(load, catalog, written, value):
    assert load(yaml_with(written)).err == ""
    assert catalog()["x"]["example"] == {"v": value}


def test_yaml_may_escape_an_emoji_and_end_with_a_separator(load, catalog):
    load('%YAML 1.1\n---\nwebhooks: {x: {post: {url: a?b, summary: "\\ud83d\\ude00"}}}\n---\n')
    assert catalog()["x"]["description"] == "😀"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("webhooks:\n\tx: {}", "line 2: This is neither JSON nor YAML"),
        ("webhooks:\n  - a\n\t\t\t- b", "line 3: This is neither JSON nor YAML"),
        ("a: 1\nwebhooks: *gone", "line 2: "),
        ("a: 1\n---\nwebhooks: {}", "line 2: "),
        ('a: 1\nwebhooks: "\\UFFFFFFFF"', "line 2: "),
        ("a: 1\nwebhooks: {<<: 1}", "line 2: << must be given a mapping"),
        ("a: 1\nwebhooks: {[a]: 1}", "line 2: A key must be text"),
        ("a: 1\nwebhooks: !!int 0x1F", "line 2: 0x1F is not a number"),
        ("%YAML 2.0\n---\nwebhooks: {}", "line 1: "),
        ("webhooks:\n" + "- " * 5000, "nested too deeply"),
        (
            "a0: &a0 [1]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(9)),
            "limit of 5,000,000 values",
        ),
    ],
    ids=lambda text: text[:24],
)
def test_faulty_yaml_ends_with_one_line(load, text, words):
    ran = load(text)
    assert (ran.code, ran.err.count("\n"), words in ran.err) == (1, 1, True), ran.err


@pytest.mark.parametrize(
    ("key", "body"),
    [
        ("post.created", flat(event={"const": "created"})),
        ("postCreated", flat(event={"const": "created"})),
        ("post.comment", {"example": {"type": "comment", "text": "a"}}),
        ("x.paid", flat(type={"const": "x.paid"}, eventType={"const": "XPaid"})),
        ("booking_created", flat(event_type={"enum": ["one_on_one", "round_robin"]}, who={})),
        ("order_created", flat(topic={"const": "shop.orders"}, total={})),
        ("ticket_sold", {"example": {"event_name": "SummerFest", "event_id": 1, "data": DATA}}),
        ("order.refunded", envelope({"enum": ["order.created", "order.paid"]})),
        ("transfer.bank_to_card", {"example": shown("transfer.card_to_bank")}),
    ],
)
def test_a_right_key_is_not_replaced_by_what_only_looks_like_a_type(load, catalog, key, body):
    assert (load(openapi({key: body})).code, list(catalog())) == (0, [key])


@pytest.mark.parametrize(
    ("key", "field", "name"),
    [
        ("refundEvent", "event", "refund"),
        ("onPing", "event", "ping"),
        ("x_paid", "kind", "x.paid"),
        ("newOrder", "topic", "orders/create"),
        ("new", "type", "a:b"),
    ],
)
def test_a_type_in_another_field_or_spelling_is_found(load, catalog, key, field, name):
    load(openapi({key: flat(**{field: {"const": name}}, data=DATA_SCHEMA)}))
    assert {found: t["schema"] for found, t in catalog().items()} == {name: DATA_SCHEMA}


def branch(name):
    return {"properties": {"type": {"const": name}, "data": {"example": {"of": name}}}}


@pytest.mark.parametrize("one_webhook", [False, True])
def test_each_type_takes_the_data_of_its_own_branch(load, catalog, one_webhook):
    event = {"properties": {"id": {}}, "oneOf": [ref("a.x"), ref("b.x")]}
    schemas = {name: {"allOf": [ref("Event"), branch(name)]} for name in ("a.x", "b.x")}
    bodies = {name: {"schema": ref(name)} for name in (["Event"] if one_webhook else schemas)}
    load(openapi(bodies, Event=event, **schemas))
    assert {name: (t["schema"], t["example"]) for name, t in catalog().items()} == {
        name: ({"example": {"of": name}}, {"of": name}) for name in schemas
    }


def test_branches_name_the_types_where_the_base_allows_any(load, catalog):
    schema = envelope({"type": "string"})["schema"] | {"oneOf": [branch("a.x"), branch("b.x")]}
    load(openapi({"all": {"schema": schema}, "new": flat(eventType={"const": "C_X"}, total={})}))
    examples = {name: t.get("example") for name, t in catalog().items()}
    assert examples == {"a.x": {"of": "a.x"}, "b.x": {"of": "b.x"}, "C_X": None}


def test_a_schema_that_many_paths_reach_is_read_once(load, catalog):
    chain = {f"L{n}": {"anyOf": [ref(f"L{n + 1}"), ref(f"L{n + 1}")]} for n in range(40)}
    load(openapi({"x_paid": envelope(ref("L0"))}, **chain, L40={"const": "x.paid"}))
    assert list(catalog()) == ["x.paid"]


@pytest.mark.parametrize(
    "field", ["createdOn", "ts", "timestamp_ms", "datetime", "eventid", "sequence", "retry_count"]
)
def test_an_envelope_may_spell_its_own_fields_in_many_ways(load, catalog, field):
    ran = load(openapi({"x.paid": {"example": {"Type": "x.paid", field: 1, "Data": DATA}}}))
    assert (catalog()["x.paid"]["example"], "left out" in ran.err) == (DATA, False)


def test_what_may_be_data_is_never_left_out_or_left_wrapped_without_a_word(load, catalog):
    bodies = {
        "x.paid": shown("x.paid") | {"order_id": 1, "due_date": TIME, "created_by": "a"},
        "x.mailed": {"type": "x.mailed", "subject": "Hi", "data": "aGk="},
        "x.sent": {"id": "e", "created_at": TIME, "data": DATA},
    }
    ran = load(openapi({key: {"example": body} for key, body in bodies.items()}))
    assert {name: t["example"] for name, t in catalog().items()} == bodies | {"x.paid": DATA}
    assert "x.paid: Its order_id, due_date, created_by stood beside its data" in ran.err
    assert ran.err.count("The whole body is taken") == 2
