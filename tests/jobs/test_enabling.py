"""Tests which deliveries are sent when an endpoint is enabled, and which are left alone."""

import pytest
from msgspec.structs import replace

from hookpost_core.jobs import pacing
from hookpost_core.store import endpoint_store
from tests.world.stack import DAY, HOUR, MINUTE, SECOND

TWICE = {"delays": [60], "maxAttempts": 2}


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(pacing, "DEFAULT_RATE", 2)


def outage(world, endpoint):
    """Publish to a failing receiver until the endpoint is disabled, and then once more.

    Return the ids of all those events.
    """
    endpoint.receiver.answer, ids = 503, []
    while endpoint.get()["status"] == "enabled":
        ids.append(world.publish()["id"])
        world.run(DAY)
        world.monitor()
    return [*ids, world.publish()["id"]]


@pytest.fixture
def down(world):
    """Return an endpoint that was disabled for failing, and whose receiver works again.

    With it come the ids of the outage's events, and those of three events that were exhausted
    before the outage.
    """
    endpoint = world.endpoint(500, retryPolicy=TWICE)
    earlier = world.publish_many(3)
    world.run(HOUR)
    endpoint.receiver.answer = 200
    world.publish()
    world.run(HOUR)
    ids = outage(world, endpoint)
    endpoint.receiver.answer = 200
    endpoint.requests.clear()
    return endpoint, ids, earlier


@pytest.mark.parametrize("before", ["nothing", "a test", "a new URL", "the operator's lock"])
def test_a_plain_enable_sends_all_that_the_outage_missed(world, down, before):
    endpoint, ids, _ = down
    if before == "a test":
        ids.append(endpoint.post("/test")["eventId"])
    elif before == "a new URL":
        endpoint.patch(url=endpoint.receiver.url + "2")
    elif before == "the operator's lock":
        endpoint.post("/disable")
    world.run()
    endpoint.post("/enable")
    world.settle()
    assert sorted(endpoint.receiver.events()) == sorted(ids)


def test_the_caller_can_say_no_or_ask_for_more(world, down):
    endpoint, ids, earlier = down
    endpoint.post("/enable", {"recover": False})
    world.settle()
    assert endpoint.receiver.events() == ids[-1:]
    endpoint.post("/disable")
    endpoint.post("/enable")
    world.settle()
    assert endpoint.receiver.events() == ids[-1:]
    endpoint.post("/enable", {"recover": True})
    world.settle()
    assert sorted(endpoint.receiver.events()) == sorted(ids + earlier)


def test_dropping_what_is_held_recovers_nothing(world, down):
    endpoint, _, _ = down
    endpoint.post("/enable", {"held": "cancel"})
    world.settle()
    assert endpoint.requests == []


def test_an_outage_that_was_enabled_too_soon_is_recovered_with_the_next(world, down):
    endpoint, ids, _ = down
    endpoint.receiver.answer = 503
    endpoint.post("/enable")
    world.run(HOUR)
    ids += outage(world, endpoint)
    endpoint.receiver.answer = 200
    endpoint.post("/enable")
    world.settle()
    assert sorted(endpoint.receiver.events(200)) == sorted(ids)


@pytest.mark.parametrize(("policy", "posts", "in_all"), [("steady", 2, 8), (TWICE, 1, 2)])
def test_disabling_and_enabling_over_and_over_does_not_use_up_the_retries(
    world, policy, posts, in_all
):
    endpoint = world.endpoint(500, retryPolicy=policy)
    world.publish()
    world.run()
    for _ in range(7):
        for action in ("/disable", "/enable"):
            endpoint.post(action)
            world.run(SECOND)
    assert (endpoint.statuses(), len(endpoint.requests)) == (["pending"], posts)
    world.run(DAY)
    assert (endpoint.statuses(), len(endpoint.requests)) == (["exhausted"], in_all)


def test_a_retry_that_keeps_its_time_is_woken_though_its_attempt_ended_held(world):
    def disabled_meanwhile(*_):
        endpoint.post("/disable")
        world.run()
        return 500

    endpoint = world.endpoint(world.receiver().first(disabled_meanwhile), retryPolicy=TWICE)
    world.publish()
    world.run()
    endpoint.post("/enable")
    world.run(MINUTE + 2 * SECOND)
    assert endpoint.statuses() == ["succeeded"]


def test_an_outage_is_still_owed_after_a_disable_cut_its_recovery_short(world, down):
    endpoint, ids, _ = down
    for action in ("/enable", "/disable", "/enable"):
        endpoint.post(action)
    world.settle()
    assert sorted(endpoint.receiver.events()) == sorted(ids)


def test_an_outage_that_was_declined_does_not_come_back_with_a_later_one(world, down):
    endpoint, _, _ = down
    endpoint.receiver.answer = 503
    endpoint.post("/enable")
    world.run(HOUR)
    outage(world, endpoint)
    endpoint.post("/enable", {"held": "cancel"})
    world.run(DAY)
    ids = outage(world, endpoint)
    endpoint.receiver.answer = 200
    endpoint.post("/enable")
    world.settle()
    assert sorted(endpoint.receiver.events(200)) == sorted(ids)


@pytest.mark.parametrize("ended_by", ["a test", "a new URL"])
def test_an_outage_that_format_1_noted_outlasts_the_end_of_its_streak(world, down, ended_by):
    endpoint, ids, _ = down
    stored = endpoint_store.get("acme", endpoint.id)
    past = replace(stored.past_streaks, outage_since=None)
    endpoint_store.records.compare_and_swap(stored, replace(stored, past_streaks=past))
    if ended_by == "a test":
        ids.append(endpoint.post("/test")["eventId"])
    else:
        endpoint.patch(url=endpoint.receiver.url + "2")
    world.run()
    endpoint.post("/enable")
    world.settle()
    assert sorted(endpoint.receiver.events()) == sorted(ids)
