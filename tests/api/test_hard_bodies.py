"""Tests request bodies that strain a parser: very deep ones, and ones with very many parts."""

import tracemalloc
from contextlib import suppress

import pytest

from hookpost_core.model.refusals import Refusal
from hookpost_core.web import decoding
from hookpost_core.web.publish_routes import NewEvent, NewEvents

SIZE = 200_000
LONE = rb'"\ud83d"'


def event(data):
    return b'{"tenant":"acme","type":"a","data":%b}' % data


def batch(*events):
    return b'{"events":[%b]}' % b",".join(events)


def nested(depth, opener=b"[", closer=b"]"):
    return opener * depth + b"1" + closer * depth


def many(part):
    return part * (SIZE // len(part))


@pytest.mark.parametrize(
    "data",
    [nested(101), nested(5000), nested(500_000), nested(5000, rb'{"]\"\\":[0,', b',"}"]}')],
    ids=["101", "5,000", "500,000", "with brackets in strings"],
)
def test_an_event_that_is_too_deep_is_refused_alone(world, data):
    endpoint = world.endpoint()
    good = [nested(100), rb'["\\", "\"%b", %b]' % (b"[" * 300, LONE)]
    answer = world.post("/v1/events/batch", batch(event(good[0]), event(data), event(good[1])))
    world.run()

    assert [result["status"] for result in answer["results"]] == [202, 422, 202]
    assert "100 levels" in answer["results"][1]["error"]["detail"]
    assert {r.body.partition(b'"data":')[2][:-1] for r in endpoint.requests} == set(good)


def test_depth_in_any_field_and_bytes_that_are_not_utf_8_spoil_their_own_event_alone(world):
    events = [nested(5000), b'{"tenant":%b}' % nested(5000), event(b'"\xff"'), event(LONE)]
    results = world.post("/v1/events/batch", batch(*events))["results"]
    assert [result["status"] for result in results] == [422, 422, 400, 202]


def test_a_deep_batch_that_is_cut_short_is_not_json(world):
    assert world.request("POST", "/v1/events/batch", batch(event(b"[" * 5000))).status == 400


def test_a_batch_of_countless_items_is_told_the_limit(world):
    answer = world.request("POST", "/v1/events/batch", batch(many(b"1,") + b"1"))
    assert (answer.status, answer.json["field"]) == (413, "events")
    assert "limit of 100" in answer.json["detail"]


HARD_DATA = {
    "escapes": b'["%b",%b]' % (many(rb"\n"), LONE),
    "lone surrogates": b'"%b"' % many(rb"\ud83d"),
    "pairs": b'["%b",%b]' % (many(rb"\ud83d\ude00"), LONE),
    "strings": b"[%b%b]" % (many(b'"",'), LONE),
    "keys": b'{%b"b":%b}' % (many(b'"a":1,'), LONE),
    "depth": b"[%b,%b]" % (nested(SIZE // 2), LONE),
    "depth and breadth": b"[%b%b,%b]" % (many(b"[],"), nested(20_000), LONE),
}
HARD_BODIES = {
    **{f"an event of {name}": (event(data), NewEvent) for name, data in HARD_DATA.items()},
    **{f"a batch of {name}": (batch(event(data)), NewEvents) for name, data in HARD_DATA.items()},
    "tiny events": (batch(many(b"1,") + b"1"), NewEvents),
    "tiny events after a lone surrogate": (batch(LONE, many(b"1,") + b"1"), NewEvents),
    "tiny events, then none": (b'{"events":[%b1],"events":[]}' % many(b"1,"), NewEvents),
    "unknown keys": (b'{%b"events":[]}' % many(b'"a":1,'), NewEvents),
}


@pytest.mark.parametrize(("body", "shape"), HARD_BODIES.values(), ids=HARD_BODIES)
def test_reading_a_body_takes_a_small_multiple_of_its_size(body, shape):
    tracemalloc.start()
    try:
        with suppress(Refusal):
            decoding.body(body, shape)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 6 * len(body)
