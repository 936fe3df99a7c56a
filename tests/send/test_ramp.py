"""Tests the ramp-up, which spreads out the retries to a receiver that has just come back."""

from collections import Counter

import pytest

from hookpost_core.model.delivery import token_bucket
from hookpost_core.runtime import concurrency
from tests.world.stack import MINUTE, SECOND

POLICY = {"delays": [600], "maxAttempts": 5}


@pytest.fixture(autouse=True)
def a_fiftieth_of_the_size(monkeypatch):
    # Use one thread. The test's clock would add up the sleeps of threads that sleep at once.
    monkeypatch.setattr(concurrency, "MAX_WORKERS", 1)
    monkeypatch.setattr(token_bucket, "RAMP_FROM", 1)
    monkeypatch.setattr(token_bucket, "RAMP_TO", 5)
    monkeypatch.setattr(token_bucket, "RAMP_LENGTH", 20 * SECOND)


def back_after_an_outage(world, waiting):
    """Return an endpoint that has just succeeded again, with `waiting` retries about to be due."""
    endpoint = world.endpoint(503, retryPolicy=POLICY)
    world.publish_many(waiting)
    world.run(10 * MINUTE - SECOND)
    endpoint.receiver.answer = 200
    world.publish()
    world.run()
    endpoint.requests.clear()
    return endpoint


def test_its_retries_come_slowly_at_first_then_faster_and_never_early(world):
    endpoint = back_after_an_outage(world, 90)
    began = world.clock.now()
    world.run(5 * SECOND)
    new = world.publish()
    world.run()
    assert endpoint.receiver.events()[-1] == new["id"]  # a new event does not wait
    world.run(MINUTE)

    retries = [r.at - began for r in endpoint.requests if r.headers["x-hookpost-attempt"] == "2"]
    in_5_seconds = list(Counter(at // (5 * SECOND) for at in sorted(retries)).values())
    assert (len(retries), min(retries) >= SECOND - 100) == (90, True)
    assert in_5_seconds[0] <= 8 < in_5_seconds[1] < in_5_seconds[2] < in_5_seconds[4] <= 5 * 6
    assert {d["attemptCount"] for d in endpoint.deliveries(limit=250)} == {1, 2}


def test_a_few_retries_keep_their_time(world, monkeypatch):
    monkeypatch.setattr(token_bucket, "RAMP_FROM", 50)
    monkeypatch.setattr(token_bucket, "RAMP_TO", 250)
    endpoint = back_after_an_outage(world, 20)
    world.run(3 * SECOND)  # the retries are due in one second
    assert len(endpoint.requests) == 20
