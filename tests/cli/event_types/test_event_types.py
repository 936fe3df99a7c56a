import json

import pytest
from msgspec import UNSET

from hookpost import ApiError, Client
from hookpost_core.model.event.event_types import MAX_EXAMPLE_BYTES
from hookpost_core.store import event_type_store

pytestmark = pytest.mark.usefixtures("served")

LINES = b"""{"name": "orders/create", "description": "New", "example": {"total": 1.10}}
{"name": "ping", "example": null, "deprecated": true}
{"name": "bare", "schema": {"type": "object"}}
"""


@pytest.fixture
def load(hookpost):
    def run(content, *options):
        raw = json.dumps(content).encode() if isinstance(content, dict | list) else content
        return hookpost("event-types", "import", "-", *options, stdin=raw)

    return run


def openapi(body, version="3.1.0", **components):
    post = {"summary": "Paid", "requestBody": {"content": {"application/json": body}}}
    return {"openapi": version, "webhooks": {"paid": {"post": post}}, "components": components}


def ref(name, kind="schemas"):
    return {"$ref": f"#/components/{kind}/{name}"}


def stored(world):
    return world.get("/v1/event-types/paid")


def test_the_client_tells_no_example_from_null():
    client = Client()
    assert client.put_event_type("a/b").example is UNSET
    assert bytes(client.put_event_type("a/b", example=None).example) == b"null"
    client.put_event_type("a/b", example=rb'[ "\ud83d" ]')
    assert [bytes(found.example) for found in client.event_types()] == [rb'[ "\ud83d" ]']
    with pytest.raises(ApiError, match="example is not JSON"):
        client.put_event_type("a/b", example=float("nan"))


def test_types_are_imported_listed_shown_and_deleted(world, hookpost, load):
    assert load(LINES, "--dry-run").out.startswith("Would add 3 event types")
    assert world.items() == []
    assert load(LINES).out == "Added 3 event types and changed 0. Unchanged: 0.\n"
    assert event_type_store.get("orders/create").example == b'{"total": 1.10}'
    assert load(hookpost("event-types", "--json").out.encode(), "--json").json["unchanged"] == 3
    assert load(LINES.replace(b"New", b"Made"), "--json").json["changed"] == 1

    assert '"total": 1.10' in hookpost("event-types", "show", "orders/create").out
    hookpost("event-types", "delete", "orders/create")
    rows = hookpost("event-types").out.splitlines()[1:]
    assert [row.split() for row in rows] == [["bare", "-", "-"], ["ping", "yes", "-"]]


def test_a_bad_record_is_named_and_the_others_come_in(load):
    ran = load(LINES + b'{"name": "a b"}\n{"name": "ping"}\n{}\n{"name": "c", "sample": 1}\n{\n')
    assert (ran.code, ran.out[:8]) == (1, "Added 3 ")
    assert [line[:6] for line in ran.err.splitlines()[:-1]] == [f"line {n}" for n in range(4, 9)]


def test_a_part_over_the_limit_is_named_and_left_out(world, load):
    ran = load([{"name": "paid", "schema": {}, "example": "x" * MAX_EXAMPLE_BYTES}])
    assert (ran.code, "paid: The example is 131,074 bytes" in ran.err) == (0, True)
    assert (stored(world)["schema"], "example" in stored(world)) == ({}, False)


def test_a_schema_with_cycles_stands_alone_and_its_data_is_left_as_it_is(world, load):
    order = {"properties": {"default": ref("Line")}, "default": ref("Nothing")}
    line = {"type": "object", "nullable": True, "properties": {"next": ref("Line")}}
    body = {"schema": ref("Order"), "examples": {"one": ref("One", "examples")}}
    examples = {"One": {"summary": "One", "value": ref("Nothing")}}
    load(openapi(body, "3.0.3", schemas={"Order": order, "Line": line, "X": {}}, examples=examples))
    local = {"$ref": "#/$defs/Line"}
    assert stored(world)["example"] == ref("Nothing")
    assert stored(world)["schema"] == {
        "properties": {"default": local},
        "default": ref("Nothing"),
        "$defs": {"Line": {"type": ["object", "null"], "properties": {"next": local}}},
    }


@pytest.mark.parametrize("schema", [ref("Gone"), ref("Loop"), {"items": {"$ref": "other.yaml"}}])
def test_a_broken_reference_costs_only_the_schema(world, load, schema):
    ran = load(openapi({"schema": schema, "example": 1}, schemas={"Loop": ref("Loop")}))
    assert ran.err.startswith("paid: The schema is left out")
    assert (stored(world)["example"], "schema" in stored(world)) == (1, False)


@pytest.mark.parametrize("spell", [dict, json.dumps])
def test_an_envelope_is_taken_off_so_that_it_is_not_sent_twice(world, load, spell):
    example = {"type": "paid", "timestamp": "2027-01-01T00:00:00Z", "data": {"n": 1}}
    schema = {"allOf": [ref("Envelope"), {"properties": {"data": {"type": "object"}}}]}
    envelope = {"properties": {"type": {}, "timestamp": {}}}
    body = {"schema": schema, "example": spell(example)}
    document = openapi(body, schemas={"Envelope": envelope})
    assert "--whole-body" in load(document).err
    assert (stored(world)["example"], stored(world)["schema"]) == ({"n": 1}, {"type": "object"})
    load(document, "--whole-body")
    assert stored(world)["example"] == example


def test_yaml_changes_no_value_of_an_example(load):
    load(b"""
x-base: &base {on: 2024-01-05, country: SE}
x-webhooks:
  paid:
    post:
      requestBody:
        content:
          application/json:
            example:
              <<: *base
              country: no
              200: [01234, 12:30, 1_000, +4912, !!str 5, "true", .inf, 2024-01-05T10:00:00Z]
              n: [123456789012345678901234567890, 1.10, 1e400, .5, true, ~]
""")
    assert event_type_store.get("paid").example == (
        b'{"on":"2024-01-05","country":"no",'
        b'"200":["01234","12:30","1_000","+4912","5","true",".inf","2024-01-05T10:00:00Z"],'
        b'"n":[123456789012345678901234567890,1.10,1e400,0.5,true,null]}'
    )


def test_a_webhook_is_deprecated_however_yaml_spells_it(world, load):
    load(b"webhooks: {paid: {post: {deprecated: Yes}}}")
    assert stored(world)["deprecated"] is True


def test_a_json_document_keeps_digits_and_halves_of_surrogate_pairs(load):
    load(json.dumps(openapi({"example": ["\ud83d", 7]})).replace("7]", "1.10]").encode())
    assert event_type_store.get("paid").example == rb'["\ud83d",1.10]'


def test_a_file_that_cannot_be_read_ends_with_one_line(world, load):
    for content, words in [
        (b"", "holds no event types"),
        (b"openapi: 3.1.0\npaths: {}", "holds no event types"),
        (b"name,description\na,b", "not JSON Lines"),
        (b"webhooks:\n  a: {}\n  a: {}", "line 3: a is given twice"),
        (b"webhooks:\n  a: [", "neither JSON nor YAML"),
        (b"webhooks: &a [*a]", "alias"),
        (b"webhooks: !include a.yaml", "!include"),
        ("webhooks: {}".encode("utf-16"), "UTF-8"),
    ]:
        ran = load(content)
        assert (ran.code, ran.err.count("\n"), words in ran.err) == (1, 1, True), ran.err
    assert world.items() == []
