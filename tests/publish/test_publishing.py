import json
import random
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from hookpost_core import __version__
from hookpost_core.publish import batch_runs
from tests.world.stack import instant

AWKWARD = (
    '{\n  "b": 1,\n  "a": 1.10,\n  "big": 12345678901234567890123,\n  "n": "Жанна 🎉 \\u00e9"\n}'
)


def raw_event(data, **more):
    head = json.dumps({"tenant": "acme", "type": "invoice.paid", **more})[:-1].encode()
    return head + b', "data": ' + (data if isinstance(data, bytes) else data.encode()) + b"}"


def noise(size, seed=1):
    """Return a JSON string of `size` bytes, whose random hex digits compress badly."""
    return f'"{random.Random(seed).randbytes(size).hex()[: size - 2]}"'


def test_the_request_is_as_documented(world):
    endpoint = world.endpoint()
    answer = world.request("POST", "/v1/events", raw_event('{"total":1}'))
    world.run()

    event, (request,) = answer.json, endpoint.requests
    (delivery,) = event["deliveries"]
    assert (answer.status, delivery["endpointId"], uuid.UUID(delivery["id"]).version) == (
        202,
        endpoint.id,
        7,
    )
    envelope = f'{{"id":"{event["id"]}","type":"invoice.paid","timestamp":"{event["timestamp"]}",'
    assert request.body.decode() == envelope + '"data":{"total":1}}'
    assert request.headers == {
        "host": f"127.0.0.1:{endpoint.receiver.port}",
        "accept": "*/*",
        "content-type": "application/json",
        "content-length": str(len(request.body)),
        "user-agent": f"Hookpost/{__version__}",
        "webhook-id": event["id"],
        "webhook-timestamp": str(request.at // 1000),
        "webhook-signature": request.headers["webhook-signature"],
        "x-hookpost-delivery": delivery["id"],
        "x-hookpost-event": "invoice.paid",
        "x-hookpost-attempt": "1",
    }
    (attempt,) = endpoint.delivery()["attempts"]
    assert attempt["requestHeaders"] == request.headers
    assert (attempt["statusCode"], attempt["trigger"], instant(attempt["startedAt"])) == (
        200,
        "scheduled",
        request.at,
    )


@pytest.mark.parametrize(
    "data",
    [
        AWKWARD,
        "null",
        '["cut \\ud83d", "\\\\ud83d \\uD83C\\uDF89 \\udf89"]',
        "1e999",
        "[" * 100 + "]" * 100,
        '["' + "[" * 200 + '"]',
        noise(1_048_576),
    ],
    ids=[
        "awkward",
        "null",
        "half an emoji",
        "huge number",
        "100 deep",
        "brackets in a string",
        "1 MiB",
    ],
)
@pytest.mark.parametrize("batch", [False, True])
def test_data_arrives_and_reads_back_byte_for_byte(world, data, batch):
    endpoint = world.endpoint()
    if batch:
        event = world.post("/v1/events/batch", b'{"events":[' + raw_event(data) + b"]}")["results"][
            0
        ]["event"]
    else:
        event = world.post("/v1/events", raw_event(data))
    world.run()

    assert endpoint.requests[0].body.endswith(b'"data":' + data.encode() + b"}")
    assert endpoint.delivery()["body"].encode() == endpoint.requests[0].body
    assert f'"data":{data},' in world.request("GET", f"/v1/tenants/acme/events/{event['id']}").text
    assert len(world.objects()) == (len(data) > 100_000)


@pytest.mark.parametrize(
    ("prefix", "content_type"),
    [(b"\xef\xbb\xbf", "application/json"), (b"", "application/x-www-form-urlencoded")],
)
def test_a_byte_order_mark_or_curls_default_content_type_changes_nothing(
    world, prefix, content_type
):
    endpoint = world.endpoint()
    world.post(
        "/v1/events", prefix + raw_event(AWKWARD) + b"\r\n", headers={"content-type": content_type}
    )
    world.run()
    assert AWKWARD.encode() in endpoint.requests[0].body


def test_without_the_envelope_data_is_the_body_of_events_published_from_then_on(world):
    endpoint = world.endpoint()
    world.publish(1)
    world.configure(Envelope="false")
    world.post("/v1/events", raw_event(AWKWARD))
    world.run()
    bodies = sorted(request.body for request in endpoint.requests)
    assert bodies[0] == AWKWARD.encode()
    assert bodies[1].startswith(b'{"id":"evt_')


def test_the_brand_names_the_headers_and_the_user_agent(world):
    world.configure(Brand="Acme Corp")
    endpoint = world.endpoint()
    world.publish()
    world.run()
    headers = endpoint.requests[0].headers
    assert headers["user-agent"] == f"Acme-Corp/{__version__}"
    assert {"x-acme-corp-delivery", "x-acme-corp-event", "x-acme-corp-attempt"} <= set(headers)
    assert "hookpost" not in str(headers).lower()


@pytest.mark.parametrize(
    ("type", "gets"),
    [
        ("invoice.paid", "abc"),
        ("invoice.line.added", "ac"),
        ("invoice", "a"),
        ("invoices.paid", "a"),
    ],
)
def test_an_event_goes_to_its_tenants_matching_endpoints(world, type, gets):
    patterns = {"a": [], "b": ["invoice.paid"], "c": ["invoice.*", "order.paid"]}
    ids = {name: world.endpoint(eventTypes=types).id for name, types in patterns.items()}
    world.endpoint(tenant="other")
    assert [d["endpointId"] for d in world.publish(type=type)["deliveries"]] == [
        ids[name] for name in gets
    ]


def test_an_event_that_matches_nothing_is_kept(world):
    event = world.publish({"a": 1}, tenant="new@shop.example")
    assert world.get(f"/v1/tenants/new%40shop.example/events/{event['id']}")["deliveries"] == []


@pytest.mark.parametrize("data", ['{"a":1}', noise(50_000)], ids=["small", "large"])
def test_a_repeated_key_answers_the_same_and_sends_nothing_twice(world, data):
    endpoint = world.endpoint()
    first = world.request("POST", "/v1/events", raw_event(data, idempotencyKey="k"))
    late = world.endpoint()
    before_sending = world.request(
        "POST", "/v1/events", raw_event(data), headers={"Idempotency-Key": "k"}
    )
    world.run()
    after_sending = world.request("POST", "/v1/events", raw_event(data, idempotencyKey="k"))
    world.run()

    assert (first.status, before_sending.status, after_sending.status) == (202, 200, 200)
    assert first.json == before_sending.json == after_sending.json
    assert (len(endpoint.requests), len(late.requests), len(world.objects())) == (
        1,
        0,
        len(data) > 100,
    )
    assert len(world.get("/v1/tenants/acme/events")["items"]) == 1


@pytest.mark.parametrize(
    "other", [{"data": '{"a":2}'}, {"data": noise(50_000)}, {"data": "1", "type": "b"}]
)
def test_a_key_with_other_content_is_a_conflict_and_stores_nothing(world, other):
    world.post("/v1/events", raw_event("1", idempotencyKey="k"))
    before = world.items()
    answer = world.request("POST", "/v1/events", raw_event(**other, idempotencyKey="k"))
    assert (answer.status, answer.json["field"]) == (409, "idempotencyKey")
    assert (world.items(), world.objects()) == (before, [])


def test_keys_are_per_tenant(world):
    assert (
        world.publish(1, "a", idempotencyKey="k")["id"]
        != world.publish(2, "b", idempotencyKey="k")["id"]
    )


def test_publishes_with_one_key_at_once_cause_one_post(world):
    endpoint = world.endpoint()
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(
                lambda _: world.request("POST", "/v1/events", raw_event("1", idempotencyKey="k")),
                range(8),
            )
        )
    world.run()
    assert sorted(answer.status for answer in answers) == [200] * 7 + [202]
    assert len({answer.text for answer in answers}) == len(endpoint.requests) == 1


def test_a_batch_answers_for_each_event_what_a_single_publish_would(world):
    endpoint = world.endpoint()
    good = {"tenant": "acme", "type": "a", "data": 1, "idempotencyKey": "k"}
    events = [
        good,
        good | {"type": "no spaces"},
        good,
        good | {"data": 2},
        7,
        good | {"tenant": "b"},
    ]
    results = world.post("/v1/events/batch", {"events": events})["results"]
    world.run()

    assert [result["status"] for result in results] == [202, 422, 200, 409, 422, 202]
    assert results[0]["event"] == results[2]["event"]
    assert results[1]["error"]["field"] == "type"
    assert len(endpoint.requests) == 1


def test_a_batch_with_a_key_in_its_header_can_be_repeated(world):
    batch = {"events": [{"tenant": "acme", "type": "a", "data": 1}] * 2}
    answers = [
        world.post("/v1/events/batch", batch, headers={"idempotency-key": "b"}) for _ in range(2)
    ]
    assert [r["status"] for answer in answers for r in answer["results"]] == [202, 202, 200, 200]


def test_a_batch_that_runs_out_of_time_answers_503_for_what_it_has_not_reached(world, monkeypatch):
    endpoint = world.endpoint()
    monkeypatch.setattr(batch_runs, "MOST_CONCURRENT_WRITES", 4)
    slow = lambda call, send: (world.clock.sleep(2000 * (call.operation == "PutItem")), send())[1]  # noqa: E731
    world.aws.interceptor = slow
    results = world.post(
        "/v1/events/batch", {"events": [{"tenant": "acme", "type": "a", "data": 1}] * 10}
    )["results"]
    world.aws.interceptor = None
    world.run()

    statuses = [result["status"] for result in results]
    assert statuses == sorted(statuses)
    assert set(statuses) == {202, 503}
    assert sorted(endpoint.receiver.events()) == sorted(
        r["event"]["id"] for r in results if "event" in r
    )


@pytest.mark.parametrize(
    ("pattern", "gets"),
    [
        ("*", "a a.b a.x.b ab b.a"),
        ("*.b", "a.b a.x.b"),
        ("a*b", "a.b a.x.b ab"),
        ("a.*.b", "a.x.b"),
    ],
)
def test_a_star_stands_for_any_run_of_characters(world, pattern, gets):
    world.endpoint(eventTypes=[pattern])
    types = ("a", "a.b", "a.x.b", "ab", "b.a")
    assert [type for type in types if world.publish(type=type)["deliveries"]] == gets.split()
