"""Tests publishing a batch again, in whole or in part, after it was cut short."""

import json
import random
from contextlib import contextmanager

import pytest

from hookpost_core.publish import batch_runs
from tests.world import faults
from tests.world.faults import Fault, Injection
from tests.world.stack import SECOND

BATCH = "/v1/events/batch"
HEADER = {"idempotency-key": "nightly"}


@pytest.fixture(autouse=True)
def small_waves(monkeypatch):
    monkeypatch.setattr(batch_runs, "MOST_CONCURRENT_WRITES", 4)


@contextmanager
def slow_writes(world):
    def slow(call, send):
        world.clock.sleep(2000 * (call.operation == "PutItem"))
        return send()

    world.aws.interceptor = slow
    yield
    world.aws.interceptor = None


def events(number, **more):
    return [{"tenant": "acme", "type": "a", "data": 1, **more} for _ in range(number)]


def publish(world, events, headers=None):
    return world.post(BATCH, {"events": events}, headers=headers)["results"]


def test_a_header_stands_for_one_whole_batch(world):
    world.endpoint()
    publish(world, events(3), HEADER)
    before = world.items()
    for other in (events(2), events(4), events(3, tenant="other"), events(3, idempotencyKey="k")):
        answer = world.request("POST", BATCH, {"events": other}, headers=HEADER)
        assert (answer.status, "Idempotency-Key" in answer.json["detail"]) == (409, True)
    assert world.items() == before

    respaced = json.dumps({"events": events(3)}, indent=2, sort_keys=True).encode()
    assert {r["status"] for r in world.post(BATCH, respaced, headers=HEADER)["results"]} == {200}


@pytest.mark.faults
@pytest.mark.parametrize("headers", [HEADER, None])
def test_each_503_names_the_key_under_which_its_event_arrives_once(world, headers):
    endpoints, batch = [world.endpoint(), world.endpoint()], events(8)
    with slow_writes(world):
        late = publish(world, batch, headers)
    with Injection(world, "BatchFunction PutItem deliveries", 1, Fault.FAILS_BEFORE):
        half_stored = publish(world, batch[:1])

    failed = [result for result in late + half_stored if result["status"] == 503]
    assert len(failed) > 2
    assert all(r["idempotencyKey"] in r["error"]["detail"] for r in failed)
    again = publish(world, [batch[0] | {"idempotencyKey": r["idempotencyKey"]} for r in failed])
    world.settle()

    assert [result["status"] for result in again] == [202] * (len(failed) - 1) + [200]
    for endpoint in endpoints:
        assert len(endpoint.requests) == len(set(endpoint.receiver.events())) == 9


@pytest.mark.parametrize("in_header", [True, False])
def test_repeating_a_whole_batch_gets_further_each_time(world, in_header):
    endpoints = [world.endpoint() for _ in range(3)]
    batch = [
        event if in_header else event | {"idempotencyKey": str(n)}
        for n, event in enumerate(events(12))
    ]
    left = [len(batch)]
    while left[-1]:
        with slow_writes(world):
            results = publish(world, batch, HEADER if in_header else None)
        left.append(sum(result["status"] == 503 for result in results))
        assert left[-1] < left[-2]
    world.run()

    assert len(left) > 3
    ids = sorted(result["event"]["id"] for result in results)
    assert [sorted(endpoint.receiver.events()) for endpoint in endpoints] == [ids] * 3


@pytest.mark.faults
def test_a_tenant_that_cannot_be_read_spoils_its_own_events_alone(world):
    def throttled(call, send):
        if "tenant#busy" in str(call.params):
            return 400, {}, json.dumps({"__type": "ThrottlingException"})
        return send()

    world.aws.interceptor = throttled
    results = publish(world, events(1, tenant="busy", idempotencyKey="k") + events(2))
    assert [result["status"] for result in results] == [503, 202, 202]


def test_a_repeat_compares_large_data_with_the_buckets(world):
    large = events(1, data=random.Random(1).randbytes(20_000).hex(), idempotencyKey="k")
    changed = [large[0] | {"data": large[0]["data"][::-1]}]
    statuses = [publish(world, batch)[0]["status"] for batch in (large, large, changed)]
    assert (statuses, len(world.objects())) == ([202, 200, 409], 1)


def test_lining_up_keeps_to_the_time_budget_and_a_repeat_goes_on_in_order(world, monkeypatch):
    monkeypatch.setattr(batch_runs, "MOST_ORDERED_PER_SECTION", 4)
    monkeypatch.setattr(batch_runs, "MOST_CONCURRENT_WRITES", 100)
    endpoints = [world.endpoint(ordered=True) for _ in range(2)]
    batch = [event | {"data": n, "idempotencyKey": str(n)} for n, event in enumerate(events(12))]

    def slow_lines(call, send):
        world.clock.sleep(SECOND * (faults.describe(call) == "BatchFunction PutItem line"))
        return send()

    left = [len(batch)]
    while left[-1]:
        world.aws.interceptor, began = slow_lines, world.clock.now()
        left.append(sum(result["status"] == 503 for result in publish(world, batch)))
        assert (left[-1] < left[-2], world.clock.now() - began < 25 * SECOND) == (True, True)
    world.aws.interceptor = None
    world.run(SECOND)
    assert len(left) > 2
    assert [[r.json["data"] for r in e.requests] for e in endpoints] == [list(range(12))] * 2
