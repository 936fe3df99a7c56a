import random
from datetime import UTC, datetime

import pytest

from hookpost_core.jobs import pacing, recovering
from hookpost_core.store import endpoint_store, event_scans
from tests.jobs.test_backlog import ONCE, by_second, exhausted
from tests.world import faults
from tests.world.stack import HOUR, MINUTE, SECOND


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(recovering, "ROWS", 6)
    monkeypatch.setattr(pacing, "DEFAULT_RATE", 5)


def results(endpoint):
    job = endpoint.get("/job")
    return job["state"], job.get("total"), job["delivered"], job["failed"], job["waiting"]


def test_a_new_endpoint_gets_what_it_missed_oldest_first_paced_and_once(world):
    ids = world.publish_many(14)
    endpoint = world.endpoint()
    endpoint.post("/recover", {"include": "missed"})
    world.settle()
    assert by_second(endpoint) == [set(ids[:5]), set(ids[5:10]), set(ids[10:])]
    assert results(endpoint) == ("done", 14, 14, 0, 0)
    assert world.get(f"/v1/events/{ids[0]}")["deliveries"][0]["status"] == "succeeded"

    endpoint.post("/recover", {"include": "missed"})
    world.settle()
    assert (len(endpoint.requests), results(endpoint)) == (14, ("done", 0, 0, 0, 0))


@pytest.mark.parametrize(
    ("asked", "sent"),
    [
        ({}, ["exhausted"]),
        ({"include": "missed"}, ["missed"]),
        ({"include": "all"}, ["exhausted", "missed", "succeeded"]),
        ({"include": "all", "type": "*.s*"}, ["succeeded"]),
        ({"type": "a.succeeded"}, []),
    ],
)
def test_include_and_type_choose_and_tests_and_erased_events_never_go(world, asked, sent):
    world.publish(type="a.missed")
    erased = [world.publish(type="a.missed")]
    world.endpoint().post("/test")
    endpoint = world.endpoint(500, retryPolicy=ONCE)
    world.publish(type="a.exhausted")
    erased.append(world.publish(type="a.exhausted"))
    endpoint.post("/test")
    world.run()
    endpoint.receiver.answer = 200
    world.publish(type="a.succeeded")
    world.run()
    for event in erased:
        world.call("DELETE", f"/v1/tenants/acme/events/{event['id']}/data")
    endpoint.requests.clear()

    endpoint.post("/recover", asked)
    world.settle()
    assert sorted(r.json["type"].removeprefix("a.") for r in endpoint.requests) == sent
    assert results(endpoint) == ("done", len(sent), len(sent), 0, 0)


def test_missed_means_that_the_endpoint_matches_it_now_and_in_the_span(world, monkeypatch):
    monkeypatch.setattr(event_scans, "MOST_BYTES", 2)
    world.publish(8, channels=["x"])
    world.clock.sleep(MINUTE)
    since = datetime.fromtimestamp(world.clock.now() // SECOND, UTC).isoformat()
    for number in range(10):
        world.publish(number, channels=["x"])
    world.publish(8, channels=["y"])
    world.publish(8, channels=["x"], type="other")
    endpoint = world.endpoint(
        eventTypes=["invoice.*"], channels=["x"], filter={"data": [1, 2, 3, 8]}
    )
    endpoint.post("/recover", {"include": "missed", "since": since})
    world.settle()
    assert sorted(r.json["data"] for r in endpoint.requests) == [1, 2, 3, 8]
    assert results(endpoint) == ("done", 4, 4, 0, 0)


def test_progress_counts_results_and_not_what_was_queued(world, monkeypatch):
    monkeypatch.setattr(recovering, "ROWS", 8)
    endpoint = world.endpoint(retryPolicy=ONCE)
    world.publish_many(12)
    world.run()
    endpoint.receiver.answer = lambda _, request: 500 if request.json["data"] % 4 == 0 else 200
    endpoint.requests.clear()
    endpoint.post("/recover", {"include": "all"})
    seen = []
    for _ in range(10):
        world.run(SECOND // 2)
        seen.append(results(endpoint))
        assert seen[-1][2] <= len(endpoint.receiver.events(200))
    assert any(state == "running" and total == 12 and waiting for state, total, *_, waiting in seen)
    world.settle()
    assert results(endpoint) == ("done", 12, 9, 3, 0)
    assert endpoint.statuses() == ["succeeded"] * 12


def test_asking_again_half_way_sends_nothing_twice(world):
    endpoint = world.endpoint()
    ids = world.publish_many(14)
    world.run()
    endpoint.requests.clear()
    endpoint.post("/recover", {"include": "all"})
    world.run(SECOND + 500)
    assert 0 < len(endpoint.requests) < 14
    endpoint.post("/recover", {"include": "all"})
    world.settle()
    assert sorted(endpoint.receiver.events()) == sorted(ids)
    assert results(endpoint) == ("done", 14, 14, 0, 0)


def test_a_release_reports_its_results_too(world):
    endpoint = world.endpoint(world.receiver().first(500, 500), disabled=True, retryPolicy=ONCE)
    world.publish_many(8)
    world.run()
    endpoint.post("/enable")
    world.settle()
    assert results(endpoint) == ("done", 8, 6, 2, 0)


def test_asking_again_hides_no_failure(world):
    world.publish_many(8)
    endpoint = world.endpoint(world.receiver().first(500, 500))
    for _ in range(2):
        endpoint.post("/recover", {"include": "missed"})
        world.run(1500)
    world.run(10 * SECOND)
    assert results(endpoint) == ("done", 8, 6, 2, 0)


def test_a_filter_is_tried_on_data_in_the_bucket_too(world):
    padding = random.Random(1).randbytes(20_000).hex()
    ids = [world.publish({"n": number, "padding": padding})["id"] for number in range(2)]
    endpoint = world.endpoint(filter={"data": {"n": [1]}})
    endpoint.post("/recover", {"include": "missed"})
    world.settle()
    assert endpoint.receiver.events() == ids[1:]


def half_replayed(world, number=14):
    endpoint = world.endpoint()
    ids = world.publish_many(number)
    world.run()
    endpoint.post("/recover", {"include": "all"})
    world.run(SECOND + 500)
    assert number < len(endpoint.requests) < 2 * number
    return endpoint, ids


@pytest.mark.parametrize("field", ["url", "bodyTemplate"])
def test_asking_again_after_a_change_of_the_endpoint_sends_everything(world, field):
    endpoint, ids = half_replayed(world)
    endpoint.patch(**{field: f"{endpoint.receiver.url}/new"})
    endpoint.requests.clear()
    endpoint.post("/recover", {"include": "all"})
    world.settle()
    assert sorted(endpoint.receiver.events()) == sorted(ids)
    assert results(endpoint) == ("done", 14, 14, 0, 0)


@pytest.mark.parametrize("moment", ["claim", "post"])
def test_an_attempt_that_was_on_its_way_to_the_old_url_does_not_count(world, moment):
    endpoint, new = world.endpoint(), world.receiver()
    ids = world.publish_many(1)
    world.run()

    def move_and_ask_again(*_):
        world.aws.interceptor = None
        endpoint.patch(url=new.url)
        endpoint.post("/recover", {"include": "all"})
        world.run(SECOND)
        return 200

    def before_the_claim(call, send):
        if faults.describe(call) == "SenderFunction PutItem deliveries":
            move_and_ask_again()
        return send()

    if moment == "claim":
        world.aws.interceptor = before_the_claim
    else:
        endpoint.receiver.answer = move_and_ask_again
    endpoint.post("/recover", {"include": "all"})
    world.settle()
    assert (len(endpoint.requests), new.events()) == (2, ids)


def test_a_replay_that_is_asked_for_during_a_recovery_sends_what_arrived_meanwhile(world):
    endpoint, _ = exhausted(world, 30)
    world.run(SECOND)
    endpoint.post("/recover")
    world.run(SECOND)
    ids = world.publish_many(10, type="other")
    world.run(SECOND)
    assert results(endpoint)[0] == "running"
    endpoint.post("/recover", {"include": "all", "type": "other"})
    world.settle()
    assert [endpoint.receiver.events().count(id) for id in ids] == [2] * 10
    assert len(endpoint.requests) == 50


def test_asking_again_sends_what_was_published_since_and_what_has_failed(world):
    endpoint = world.endpoint()
    ids = world.publish_many(14)
    world.run()
    endpoint.requests.clear()
    endpoint.receiver.first(500)
    endpoint.post("/recover", {"include": "all"})
    world.run(SECOND + 100)
    later = world.publish()["id"]
    world.run()
    endpoint.post("/recover", {"include": "all"})
    world.settle()
    assert sorted(endpoint.receiver.events(200)) == sorted([*ids, later, later])


def test_a_recovery_that_is_stopped_counts_what_it_had_handed_over(world):
    endpoint, _ = exhausted(world, 8)
    key = world.post("/v1/keys", {"scope": "tenant", "tenant": "acme"})["key"]
    world.run(SECOND)
    endpoint.post("/disable", key=key)
    world.run(SECOND)
    endpoint.post("/recover", key=key)
    world.deliver([world.queued().pop()])
    endpoint.post("/disable", key=key)
    world.settle()
    assert (len(endpoint.requests), results(endpoint)[::2]) == (5, ("stopped", 5, 1))


@pytest.mark.parametrize("sent_by", ["a stopped replay", "a resend"])
def test_an_attempt_that_hangs_at_the_old_url_does_not_stand_in_for_the_replay(world, sent_by):
    endpoint, new = world.endpoint(), world.receiver()
    ids = world.publish_many(1)
    world.run(HOUR)

    def hang_while_it_is_moved(*_):
        endpoint.post("/disable")
        endpoint.patch(url=new.url)
        endpoint.post("/enable")
        endpoint.post("/recover", {"include": "all"})
        world.run(8 * SECOND)
        return 500

    endpoint.receiver.answer = hang_while_it_is_moved
    if sent_by == "a resend":
        endpoint.resend()
    else:
        endpoint.post("/recover", {"include": "all"})
    world.settle()
    assert (new.events(), results(endpoint)) == (ids, ("done", 1, 1, 0, 0))


@pytest.mark.parametrize("include", ["exhausted", "all"])
@pytest.mark.parametrize("action", ["recover", "disable"])
def test_a_turn_that_is_overtaken_by_a_request_is_counted(world, include, action):
    endpoint, _ = exhausted(world, 14)
    world.run(SECOND)

    def ask_meanwhile(call, send):
        if faults.describe(call) == "BacklogFunction SendMessageBatch retrylane":
            world.aws.interceptor = None
            if action == "recover":
                endpoint.post("/recover", {"include": include})
            else:
                endpoint.post("/disable", key=key)
        return send()

    key = world.post("/v1/keys", {"scope": "tenant", "tenant": "acme"})["key"]
    endpoint.post("/recover", {"include": include})
    world.aws.interceptor = ask_meanwhile
    world.run(MINUTE)
    # Read the recovery from the store. After a disabling, the API shows the job that holds the
    # deliveries instead.
    job = endpoint_store.get("acme", endpoint.id).recovery
    assert job.results.delivered == len(endpoint.requests) == (14 if action == "recover" else 5)


@pytest.mark.parametrize("include", ["exhausted", "missed", "all"])
def test_a_recovery_that_is_done_takes_up_nothing_that_happens_later(world, include):
    world.publish(type="other")
    endpoint = world.endpoint(500, retryPolicy=ONCE, eventTypes=["invoice.*"], rateLimit=1)
    world.publish()
    world.run(SECOND)
    endpoint.post("/recover", {"include": include})
    world.run(5 * SECOND)
    before, sent = results(endpoint), len(endpoint.requests)

    endpoint.patch(url=f"{endpoint.receiver.url}/new", eventTypes=[])
    endpoint.receiver.answer = lambda *_: world.run(9 * SECOND) or 500
    endpoint.resend()
    world.settle()
    assert (before[0], results(endpoint), len(endpoint.requests)) == ("done", before, sent + 1)


@pytest.mark.parametrize("sent_by", ["a replay", "its publish"])
def test_a_first_attempt_that_succeeds_at_the_old_url_is_replayed_to_the_new(world, sent_by):
    ids = world.publish_many(1) if sent_by == "a replay" else []
    endpoint, new = world.endpoint(), world.receiver()
    world.run(MINUTE)

    def succeed_while_it_is_moved(*_):
        endpoint.patch(url=new.url)
        endpoint.post("/recover", {"include": "all"})
        world.run(4 * SECOND)
        return 200

    endpoint.receiver.answer = succeed_while_it_is_moved
    if sent_by == "a replay":
        endpoint.post("/recover", {"include": "all"})
    else:
        ids = world.publish_many(1)
    world.settle()
    assert (new.events(), results(endpoint)) == (ids, ("done", 1, 1, 0, 0))


@pytest.mark.parametrize("after", [500, 1500], ids=["not yet counted", "counted"])
def test_a_failure_that_is_tried_again_by_a_second_request_leaves_the_figures(world, after):
    endpoint, _ = exhausted(world, 4)
    world.run(SECOND)
    endpoint.receiver.first(500, 500, 500, 500)
    endpoint.post("/recover")
    world.run(after)
    assert (results(endpoint)[0], len(endpoint.requests)) == ("running", 4)
    endpoint.post("/recover")
    world.settle()
    assert results(endpoint) == ("done", 4, 4, 0, 0)
