from concurrent.futures import ThreadPoolExecutor

import pytest

from hookpost_core.runtime import concurrency
from tests.world.stack import HOUR, MINUTE, SECOND


def assert_within(endpoint, rate):
    """Assert that no period had more requests than `rate` allows, plus one second's burst."""
    times = sorted(request.at for request in endpoint.requests)
    for first, start in enumerate(times):
        for last in range(first, len(times)):
            assert last - first + 1 <= rate * ((times[last] - start + 5) / SECOND + 1)


@pytest.mark.parametrize(("rate", "number"), [(1, 12), (4, 60)])
def test_a_backlog_drains_at_the_rate_and_each_delivery_waits_once(world, rate, number):
    endpoint = world.endpoint(rateLimit=rate)
    wakeups = []
    world.aws.observers.append(lambda call: wakeups.extend(call.params.get("Entries", ())))
    world.publish_many(number)
    world.run((number // rate + 1) * SECOND)
    world.aws.observers.pop()

    assert_within(endpoint, rate)
    assert [(d["status"], d["attemptCount"]) for d in endpoint.deliveries()] == [
        ("succeeded", 1)
    ] * number
    assert len(wakeups) == 2 * number - rate


def test_the_limit_holds_across_concurrent_senders(world):
    endpoint = world.endpoint(rateLimit=3)
    world.publish_many(16)
    messages, world.messages, began = world.queued(), [], world.clock.now()
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda message: world.deliver([message]), messages))
    # A sender that loses a race for the rate limit's record sleeps before it tries again. That
    # moves the test's clock, so more than the first three requests may be allowed.
    assert 3 <= len(endpoint.requests) <= 3 * (1 + (world.clock.now() - began) / SECOND)
    assert len(world.queued()) == 16 - len(endpoint.requests) > 0
    world.run(MINUTE)
    assert len(endpoint.requests) == 16


def test_the_limit_holds_when_all_slots_come_due_at_once(world, monkeypatch):
    # Use one thread. The test's clock would add up the sleeps of threads that sleep at once.
    monkeypatch.setattr(concurrency, "MAX_WORKERS", 1)
    endpoint = world.endpoint(rateLimit=2)
    world.publish_many(20)
    world.run()
    world.clock.sleep(HOUR)  # no sender runs for an hour, so every reserved time passes
    world.run(MINUTE)
    assert_within(endpoint, 2)
    assert len(endpoint.requests) == 20


@pytest.fixture
def queue(world):
    """Return an endpoint whose rate limit keeps half a minute's worth of deliveries waiting."""
    endpoint = world.endpoint(rateLimit=1)
    world.publish_many(30)
    world.run()
    return endpoint


@pytest.mark.parametrize("limit", [100, None])
def test_a_raised_limit_applies_to_what_waits(world, queue, limit):
    queue.patch(rateLimit=limit)
    world.publish()
    world.run(3 * SECOND)
    assert queue.statuses() == ["succeeded"] * 31
    world.settle()
    assert len(queue.requests) == 31


def test_the_slots_of_a_dropped_backlog_are_free_again(world, queue):
    queue.post("/disable")
    queue.post("/enable", {"held": "cancel"})
    new = world.publish()
    world.run(3 * SECOND)
    assert new["id"] in queue.receiver.events()


def test_a_resend_and_a_test_event_skip_the_queue_but_keep_to_the_limit(world, queue, monkeypatch):
    monkeypatch.setattr(concurrency, "MAX_WORKERS", 1)
    last = queue.resend()
    world.run(2 * SECOND)
    assert last["eventId"] in queue.receiver.events()
    world.run(10 * SECOND)
    test = queue.post("/test")
    world.run(3 * SECOND)
    assert test["eventId"] in queue.receiver.events()
    assert_within(queue, 1)


def test_a_raised_limit_applies_after_a_change_of_url_too(world, queue):
    queue.patch(url=queue.receiver.url + "2")
    world.run(3 * SECOND)
    queue.patch(rateLimit=100)
    world.run(3 * SECOND)
    assert queue.statuses() == ["succeeded"] * 30
