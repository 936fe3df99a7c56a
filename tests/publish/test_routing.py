import random

import pytest

from hookpost_core.model.filtering import filters

ENDPOINTS = "/v1/tenants/acme/endpoints"
LARGE_EUR = {"data": {"currency": ["EUR"], "total": [{"numeric": [">", 1000]}]}}


def reached(event):
    return {delivery["endpointId"] for delivery in event["deliveries"]}


def test_type_channels_and_filter_must_all_match(world):
    everything = world.endpoint()
    picky = world.endpoint(eventTypes=["*.paid"], channels=["x", "y"], filter=LARGE_EUR)
    wanted = {"data": {"currency": "EUR", "total": 1000.01}, "channels": ["z", "y"]}
    assert reached(world.publish(**wanted)) == {everything.id, picky.id}
    for change in (
        {"type": "invoice.voided"},
        {"channels": ["z"]},
        {"channels": []},
        {"data": {"currency": "EUR", "total": 1000}},
        {"data": "text"},
    ):
        assert reached(world.publish(**wanted | change)) == {everything.id}, change
    world.run()
    assert (len(everything.requests), len(picky.requests)) == (6, 1)


def test_routing_is_decided_when_an_event_is_published(world):
    endpoint = world.endpoint(filter=LARGE_EUR, channels=["x"])
    assert not world.publish(1, idempotencyKey="k")["deliveries"]
    shown = endpoint.patch(filter=None, channels=None)
    assert (shown["filter"], shown["channels"]) == (None, [])
    assert not world.publish(1, idempotencyKey="k")["deliveries"]
    taken = world.publish(2)
    endpoint.patch(filter=LARGE_EUR)
    world.run()
    assert endpoint.receiver.events() == [taken["id"]]


def test_filtered_data_arrives_byte_for_byte_and_without_its_tags(world):
    endpoint = world.endpoint(filter={"data": {"n": [42]}})
    data = b'{"n" : 42.00, "big": 1e400}'
    world.post("/v1/events", b'{"tenant":"acme","type":"a","tags":["vip"],"data":%s}' % data)
    world.run()
    (request,) = endpoint.requests
    assert data in request.body
    assert "vip" not in f"{request.body}{request.headers}"


def test_data_is_parsed_once_for_many_filters_and_not_at_all_for_none(world, monkeypatch):
    parsed = []
    real = filters.FilterableEvent.__init__
    monkeypatch.setattr(filters.FilterableEvent, "__init__", lambda *a: parsed.append(real(*a)))
    world.endpoint()
    for number in range(3):
        world.endpoint(eventTypes=["filtered"], filter={"data": {"n": [number]}})
    world.publish({"n": 1}, type="other")
    assert not parsed
    assert len(world.publish({"n": 1}, type="filtered")["deliveries"]) == 2
    world.run()
    assert len(parsed) == 1


def test_channels_are_part_of_what_a_key_stands_for_and_tags_are_not(world):
    event = {"tenant": "acme", "type": "a", "data": 1, "idempotencyKey": "k"}
    first = world.post("/v1/events", event | {"channels": ["x", "y"], "tags": ["one"]})
    again = world.post("/v1/events", event | {"channels": ["y", "x"], "tags": ["two"]})
    assert again["id"] == first["id"]
    assert world.get(f"/v1/events/{first['id']}")["tags"] == ["one"]
    for other in ([], ["x"]):
        assert world.request("POST", "/v1/events", event | {"channels": other}).status == 409


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"channels": [str(n) for n in range(11)]}, "limit of 10"),
        ({"channels": ["a b"]}, "no space or comma"),
        ({"channels": [" "]}, "empty name"),
        ({"filter": {"data": {"currency": "EUR"}}}, "list"),
        ({"filter": {"data": {"ip": [{"cidr": "10.0.0.0/8"}]}}}, "cidr"),
        ({"metadata": {"a": "é" * 2048}}, "4,096 bytes"),
    ],
)
def test_a_bad_field_is_refused_with_its_cause(world, fields, cause):
    answer = world.request("POST", ENDPOINTS, {"url": world.receiver().url, **fields})
    assert answer.status == 422
    assert cause in answer.json["detail"]
    assert not world.get(ENDPOINTS)["items"]


def test_metadata_is_the_operators_to_set(world):
    endpoint = world.endpoint(metadata={"plan": "gold"})
    key = world.post("/v1/keys", {"scope": "tenant", "tenant": "acme"})["key"]
    for metadata in ({"plan": "free"}, None):
        assert world.request("PATCH", endpoint.path, {"metadata": metadata}, key=key).status == 403
    new = {"url": world.receiver().url, "metadata": {"plan": "gold"}}
    assert world.request("POST", ENDPOINTS, new, key=key).status == 403
    kept = world.call("PATCH", endpoint.path, {"description": "Mine"}, key=key)
    assert kept["metadata"] == {"plan": "gold"}
    assert world.call("PUT", "/v1/tenants/acme", {"metadata": {"a": "b"}})["metadata"] == {"a": "b"}


def test_an_endpoint_that_starts_disabled_holds_events_until_its_tenant_enables_it(world):
    endpoint = world.endpoint(disabled=True)
    world.publish()
    world.settle()
    assert (endpoint.statuses(), world.mail) == (["held"], [])
    key = world.post("/v1/keys", {"scope": "tenant", "tenant": "acme"})["key"]
    endpoint.post("/enable", key=key)
    world.settle()
    assert endpoint.statuses() == ["succeeded"]


def test_a_test_can_send_a_types_example_and_always_says_that_it_is_one(world):
    endpoint = world.endpoint(eventTypes=["other"], filter=LARGE_EUR)
    world.call("PUT", "/v1/event-types/bare", {})
    large = b'{"total" : 1.10, "id": "%s"}' % random.Random(1).randbytes(20_000).hex().encode()
    world.call("PUT", "/v1/event-types/invoice.paid", b'{"example": %s}' % large)
    for type in ("bare", "unknown"):
        assert world.request("POST", endpoint.path + "/test", {"type": type}).status == 422
    endpoint.post("/test", {"type": "invoice.paid"})
    world.run()
    endpoint.post("/test")
    endpoint.patch(eventTypes=[], filter=None)
    world.run()
    world.publish()
    world.run()
    assert [(r.json["type"], r.headers.get("x-hookpost-test")) for r in endpoint.requests] == [
        ("invoice.paid", "true"),
        ("hookpost.test", "true"),
        ("invoice.paid", None),
    ]
    assert large in endpoint.requests[0].body
