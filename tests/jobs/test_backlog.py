from collections import Counter
from dataclasses import replace

import pytest

from hookpost_core.jobs import holding, pacing, releasing, stack_recovery
from tests.world.faults import Fault, Injection
from tests.world.stack import DAY, HOUR, MINUTE, SECOND, finished

ONCE = {"delays": [], "maxAttempts": 1}


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(holding, "PAGE", 4)
    monkeypatch.setattr(releasing, "PAGE", 4)
    monkeypatch.setattr(stack_recovery, "TENANTS_A_TURN", 2)
    monkeypatch.setattr(pacing, "DEFAULT_RATE", 5)


def held(world, number, **fields):
    endpoint = world.endpoint(**fields)
    endpoint.post("/disable")
    ids = world.publish_many(number)
    world.run(SECOND)
    return endpoint, ids


def exhausted(world, number, tenant="acme"):
    endpoint = world.endpoint(500, tenant, retryPolicy=ONCE)
    ids = world.publish_many(number, tenant)
    world.run()
    endpoint.receiver.answer = 200
    endpoint.requests.clear()
    return endpoint, ids


def by_second(endpoint):
    """Return a set of event ids for each second in which events arrived, earliest first."""
    seconds = {}
    for request in endpoint.requests:
        second = round((request.at - endpoint.requests[0].at) / SECOND)
        seconds.setdefault(second, set()).add(request.json["id"])
    return list(seconds.values())


def test_disabling_holds_waiting_and_new_deliveries(world):
    endpoint = world.endpoint(500)
    world.publish_many(9)
    world.run()
    assert endpoint.post("/disable")["job"] == {"kind": "hold", "state": "running", "done": 0}
    world.publish()
    world.run()
    assert {(d["status"], d["nextAttemptAt"]) for d in endpoint.deliveries()} == {("held", None)}
    assert endpoint.get()["job"] == {"kind": "hold", "state": "done", "done": 9}
    world.settle()
    assert len(endpoint.requests) == 9


def test_a_held_delivery_goes_on_with_the_attempts_that_it_has_left(world):
    endpoint = world.endpoint(500, retryPolicy={"delays": [3600], "maxAttempts": 3})
    world.publish()
    world.run()
    endpoint.post("/disable")
    world.run(MINUTE)
    endpoint.post("/enable")
    world.run(MINUTE)
    assert len(endpoint.requests) == 2
    world.settle()
    assert (len(endpoint.requests), endpoint.statuses()) == (3, ["exhausted"])


@pytest.mark.parametrize(("limit", "rate"), [(None, 5), (3, 3)])
def test_enabling_sends_what_is_held_oldest_first_and_paced(world, limit, rate):
    endpoint, ids = held(world, 14, rateLimit=limit)
    endpoint.post("/enable")
    world.run(MINUTE)
    assert by_second(endpoint) == [set(ids[start : start + rate]) for start in range(0, 14, rate)]
    assert endpoint.get()["job"] == finished("release", 14)


@pytest.mark.parametrize("limit", [None, 3])
def test_new_events_overtake_a_backlog(world, limit):
    endpoint, _ = held(world, 30, rateLimit=limit)
    endpoint.post("/enable")
    world.run(SECOND + 100)
    new = world.publish()
    world.run(2 * SECOND + 100)
    assert new["id"] in endpoint.receiver.events()
    assert endpoint.get()["job"]["state"] == "running"


def test_a_backlog_does_not_pile_up_while_the_senders_are_behind(world):
    endpoint, _ = held(world, 20)
    world.configure(Paused="true")
    endpoint.post("/enable")
    world.run(20 * SECOND)
    assert Counter(endpoint.statuses()) == {"pending": 5, "held": 15}
    world.configure(Paused="false")
    world.settle()
    assert endpoint.statuses() == ["succeeded"] * 20


def test_an_event_published_at_the_very_moment_of_enabling_is_sent(world):
    endpoint, _ = held(world, 0)

    def enable_meanwhile(call, send):
        # By its first write, the publish has already read the endpoint as disabled.
        if call.operation == "PutItem":
            world.aws.interceptor = None
            endpoint.post("/enable")
            world.run(25 * SECOND)
        return send()

    world.aws.interceptor = enable_meanwhile
    world.publish()
    assert (endpoint.statuses(), endpoint.get()["job"]["state"]) == (["held"], "done")
    world.settle()
    assert endpoint.statuses() == ["succeeded"]


def test_disabling_again_stops_the_release(world):
    endpoint, ids = held(world, 12)
    endpoint.post("/enable")
    world.run()
    endpoint.post("/disable")
    world.settle()
    assert endpoint.statuses() == ["succeeded"] * 5 + ["held"] * 7
    endpoint.post("/enable")
    world.settle()
    assert sorted(endpoint.receiver.events()) == sorted(ids)


def test_dropping_the_backlog_cancels_what_was_open_and_spares_what_is_new(world):
    endpoint = world.endpoint(world.receiver().first(500))
    world.publish()
    world.run()
    endpoint.post("/disable")
    world.publish_many(9)
    # No job has run since the disabling, so the first delivery is still pending and not held.
    endpoint.post("/enable", {"held": "cancel"})
    world.publish()
    world.settle()
    assert endpoint.statuses() == ["cancelled"] * 10 + ["succeeded"]
    assert endpoint.get()["job"] == {"kind": "cancel", "state": "done", "done": 10}


def test_the_rest_of_a_release_can_be_dropped(world):
    endpoint, _ = held(world, 12)
    endpoint.post("/enable")
    world.run()
    endpoint.post("/enable", {"held": "cancel"})
    world.settle()
    assert endpoint.statuses() == ["succeeded"] * 5 + ["cancelled"] * 7


def test_deleting_cancels_open_deliveries_and_keeps_no_secret(world):
    endpoint, _ = held(world, 9, headers={"key": "hush-hush"})
    world.call("DELETE", endpoint.path)
    assert world.publish()["deliveries"] == []
    world.settle()
    assert len(endpoint.deliveries(status="cancelled")) == 9
    assert endpoint.get("/job") == {"kind": "cancel", "state": "done", "done": 9}
    assert [w for w in (endpoint.secret, "hush-hush", "endpoint#") if w in str(world.items())] == []


@pytest.mark.faults
@pytest.mark.parametrize("call", ["PutItem deliveries", "PutItem tenant/tombstone"])
def test_a_deletion_goes_on_after_a_crash(world, call):
    endpoint, _ = held(world, 9)
    world.call("DELETE", endpoint.path)
    with Injection(world, f"BacklogFunction {call}", 0, Fault.KILLED_AFTER) as injection:
        world.settle()
    assert injection.struck
    assert (endpoint.statuses(), endpoint.get("/job")["state"]) == (["cancelled"] * 9, "done")


def test_repeated_job_wakeups_do_not_speed_a_job_up(world):
    endpoint, _ = held(world, 15)
    endpoint.post("/enable")
    world.messages += [replace(world.queued()[0], id=f"copy{n}") for n in range(3)]
    world.settle()
    assert ([len(second) for second in by_second(endpoint)], endpoint.get()["job"]["done"]) == (
        [5] * 3,
        15,
    )


def test_a_recovery_resends_each_exhausted_delivery_of_its_span_once(world):
    endpoint, _ = exhausted(world, 2)
    endpoint.receiver.answer = 500
    inside = [world.publish() for _ in range(7)]
    world.publish()
    world.run()
    endpoint.requests.clear()
    endpoint.receiver.first(500).answer = 200

    endpoint.post("/recover", {"since": inside[0]["timestamp"], "until": inside[-1]["timestamp"]})
    world.settle()

    ids = [event["id"] for event in inside]
    assert by_second(endpoint) == [set(ids[:5]), set(ids[5:])]
    assert Counter(endpoint.statuses()) == {"succeeded": 6, "exhausted": 4}
    assert endpoint.get()["job"] == finished("recover", 6, 1)


def test_a_second_recovery_takes_over_what_the_first_had_left(world):
    endpoint, ids = exhausted(world, 12)
    endpoint.post("/recover")
    world.run()
    endpoint.post("/recover", {"since": "2200-01-01T00:00:00Z"})
    world.settle()
    assert sorted(endpoint.receiver.events()) == sorted(ids)


def test_a_recovery_stops_and_says_so_when_its_attempts_keep_failing(world):
    endpoint, _ = exhausted(world, 30)
    endpoint.receiver.answer = 500
    endpoint.post("/disable")
    endpoint.post("/enable", {"recover": True})
    world.run(HOUR)
    assert endpoint.get()["job"] == {
        "kind": "recover",
        "total": 30,
        "delivered": 0,
        "waiting": 20,
        "state": "stopped",
        "done": 10,
        "failed": 10,
    }
    assert len(endpoint.requests) == 10


def test_one_call_recovers_every_endpoint_that_no_person_has_disabled(world):
    *others, (switched_off, _) = [exhausted(world, 2, tenant) for tenant in "abcde"]
    switched_off.post("/disable")
    healthy = world.endpoint(tenant="f")
    world.post("/v1/recover")
    world.settle()

    assert [endpoint.statuses() for endpoint, _ in others] == [["succeeded"] * 2] * 4
    assert (switched_off.requests, healthy.get()["job"]) == ([], None)
    assert world.get("/v1/recover") == {"kind": "recover", "state": "done", "done": 4}


def test_expired_deliveries_do_not_stop_a_recovery(world):
    world.configure(RetentionDays="14")
    endpoint, _ = exhausted(world, 15)
    world.run(15 * DAY)
    endpoint.receiver.first(500)
    live = world.publish()
    world.run()
    endpoint.post("/recover")
    world.settle()
    assert (endpoint.receiver.events(200), endpoint.get()["job"]["state"]) == ([live["id"]], "done")


def test_a_turn_that_was_overtaken_by_a_drop_does_not_hold_what_is_new(world):
    endpoint = world.endpoint()
    endpoint.post("/disable")

    def drop_and_publish_meanwhile(call, send):
        # By this query, the job that holds deliveries has already read the endpoint as disabled.
        if call.operation == "Query":
            world.aws.interceptor = None
            endpoint.post("/enable", {"held": "cancel"})
            world.publish()
        return send()

    world.aws.interceptor = drop_and_publish_meanwhile
    world.settle()
    assert endpoint.statuses() == ["succeeded"]


def test_disabling_does_not_read_an_endpoints_whole_history(world):
    policy = {"delays": [86_400], "maxAttempts": 2}
    endpoint = world.endpoint(world.receiver().first(500), retryPolicy=policy)
    world.publish()
    world.run()
    world.publish_many(20)
    world.run(HOUR)
    endpoint.post("/disable")
    turns = []
    world.aws.observers.append(lambda call: call.operation == "Query" and turns.append(call))
    world.run()
    world.aws.observers.pop()
    assert (len(turns), endpoint.get()["job"]["state"]) == (2, "done")
    assert endpoint.statuses() == ["held"] + ["succeeded"] * 20


def test_the_next_recovery_gets_past_deliveries_that_the_receiver_always_refuses(world):
    endpoint, ids = exhausted(world, 20)
    endpoint.receiver.answer = lambda _, request: 400 if request.json["data"] < 12 else 200
    states = []
    for _ in range(2):
        endpoint.post("/recover")
        world.settle()
        states.append(endpoint.get()["job"]["state"])
    assert (states, sorted(endpoint.receiver.events(200))) == (
        ["stopped", "done"],
        sorted(ids[12:]),
    )
