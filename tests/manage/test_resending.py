import pytest
from botocore.exceptions import ConnectionClosedError

from tests.world.stack import DAY, HOUR, MINUTE


def story(endpoint):
    return [(a["number"], a["trigger"], a["statusCode"]) for a in endpoint.delivery()["attempts"]]


def test_each_resend_is_a_numbered_attempt(world):
    endpoint = world.endpoint()
    world.publish()
    for _ in range(2):
        world.run()
        endpoint.resend()
    endpoint.resend()
    world.run(MINUTE)
    assert story(endpoint) == [(1, "scheduled", 200), *((n, "manual", 200) for n in (2, 3, 4))]
    assert [r.headers["x-hookpost-attempt"] for r in endpoint.requests] == ["1", "2", "3", "4"]


def test_a_failed_resend_leaves_the_schedule_untouched(world):
    endpoint = world.endpoint(500)
    world.publish()
    world.run(20 * MINUTE)
    due = endpoint.delivery()["nextAttemptAt"]
    assert endpoint.resend()["nextAttemptAt"] == due
    world.run()
    assert (endpoint.delivery()["nextAttemptAt"], len(endpoint.requests)) == (due, 5)

    world.run(DAY)
    assert [trigger for _, trigger, _ in story(endpoint)] == ["scheduled"] * 4 + ["manual"] + [
        "scheduled"
    ] * 4


def test_a_successful_resend_ends_the_retries(world):
    endpoint = world.endpoint(world.receiver().first(500))
    world.publish()
    world.run()
    endpoint.resend()
    world.run(DAY)
    assert story(endpoint) == [(1, "scheduled", 500), (2, "manual", 200)]
    assert endpoint.statuses() == ["succeeded"]


def test_a_failed_resend_does_not_undo_a_success(world):
    endpoint = world.endpoint(world.receiver(500).first(200))
    world.publish()
    world.run()
    endpoint.resend()
    world.run(DAY)
    assert (endpoint.statuses(), endpoint.get()["failingSince"]) == (["succeeded"], None)


def test_a_resend_asked_for_during_an_attempt_is_not_swallowed(world):
    def resend_meanwhile(*_):
        endpoint.resend()
        # The resend's wake-up arrives while the first attempt still has the delivery's lease.
        world.deliver([world.queued().pop()])
        return 200

    endpoint = world.endpoint(world.receiver().first(resend_meanwhile))
    world.publish()
    world.run(MINUTE)
    assert story(endpoint) == [(1, "scheduled", 200), (2, "manual", 200)]


@pytest.mark.parametrize(("answer", "status"), [(200, "succeeded"), (500, "held")])
def test_a_resend_reaches_a_disabled_endpoint(world, answer, status):
    endpoint = world.endpoint(answer)
    endpoint.post("/disable")
    world.publish()
    endpoint.resend()
    world.run(HOUR)
    assert (story(endpoint), endpoint.statuses()) == ([(1, "manual", answer)], [status])


def test_a_resend_to_a_deleted_endpoint_is_a_conflict(world):
    endpoint = world.endpoint()
    (delivery,) = world.publish()["deliveries"]
    world.call("DELETE", endpoint.path)
    world.settle()
    assert (
        world.request("POST", f"{endpoint.path}/deliveries/{delivery['id']}/resend").status == 409
    )


def test_a_test_event_goes_once_to_that_endpoint_alone_and_counts_for_nothing(world):
    endpoint, other = world.endpoint(500, eventTypes=["invoice.*"]), world.endpoint()
    assert endpoint.post("/test")["type"] == "hookpost.test"
    world.run(DAY)
    endpoint.post("/recover")
    world.settle()

    shown = endpoint.get()
    assert (story(endpoint), endpoint.statuses(), other.requests) == (
        [(1, "manual", 500)],
        ["exhausted"],
        [],
    )
    assert (shown["failingSince"], shown["deliveryStats"]["failedDeliveries"]) == (None, 0)


def test_a_test_event_reaches_a_disabled_endpoint(world):
    endpoint = world.endpoint()
    endpoint.post("/disable")
    endpoint.post("/test")
    world.settle()
    assert endpoint.statuses() == ["succeeded"]


def test_an_event_can_be_sent_to_an_endpoint_that_did_not_match_it(world):
    matched = world.endpoint()
    event = world.publish({"a": 1})
    late = world.endpoint(world.receiver().first(500))
    made = [late.post("/deliveries", {"eventId": event["id"]})["id"] for _ in range(2)]
    world.run(MINUTE)

    assert made[0] == made[1]
    assert [r.body for r in late.requests] == [matched.requests[0].body] * 2
    assert len(world.get(f"/v1/tenants/acme/events/{event['id']}")["deliveries"]) == 2
    assert (
        world.request("POST", matched.path + "/deliveries", {"eventId": event["id"]}).status == 409
    )
    stranger = world.endpoint(tenant="other")
    assert (
        world.request("POST", stranger.path + "/deliveries", {"eventId": event["id"]}).status == 404
    )


def test_a_resend_whose_reply_is_lost_while_another_lands_is_applied_once(world):
    endpoint = world.endpoint()
    world.publish()
    world.run()

    def lost_and_overtaken(call, send):
        answer = send()
        if call.operation == "PutItem":
            world.aws.interceptor = None
            endpoint.resend()
            raise ConnectionClosedError(endpoint_url="aws")
        return answer

    world.aws.interceptor = lost_and_overtaken
    endpoint.resend()
    world.settle()
    assert len(endpoint.requests) == 3


def test_a_delivery_shows_its_latest_attempts_and_the_rest_come_in_pages(world, monkeypatch):
    monkeypatch.setattr("hookpost_core.manage.history.LATEST_ATTEMPTS", 3)
    endpoint = world.endpoint(500)
    world.publish()
    world.run(DAY)
    delivery = endpoint.delivery()
    assert [attempt["number"] for attempt in delivery["attempts"]] == [6, 7, 8]
    pages = world.pages(f"{endpoint.path}/deliveries/{delivery['id']}/attempts", limit=3)
    assert [[a["number"] for a in page] for page in pages] == [[8, 7, 6], [5, 4, 3], [2, 1]]
