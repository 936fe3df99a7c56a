import random

import pytest

from hookpost_core.store import compaction
from tests.dashboard.visitor import Browser
from tests.world import faults
from tests.world.faults import Fault, Injection
from tests.world.receiver import reply
from tests.world.stack import MINUTE, Killed

PRIVATE = "a-private-detail"
SMALL, LARGE = PRIVATE, PRIVATE + random.Random(1).randbytes(20_000).hex()
ECHO = reply(500, PRIVATE.encode(), x_echo=PRIVATE)
REDIRECT = reply(302, location=f"https://a.example/{PRIVATE}")


def erase(world, event):
    world.call("DELETE", f"/v1/tenants/acme/events/{event['id']}/data")


def traces(world):
    """Return the partition keys of items that still hold the private data, and all S3 objects."""

    def holds(value):
        if "B" in value:
            value = compaction.unpacked({"packed": value})
        return PRIVATE in str(value)

    items = [item["pk"]["S"] for item in world.items() if any(map(holds, item.values()))]
    return items + world.objects()


@pytest.mark.parametrize("data", [SMALL, LARGE], ids=["small", "large"])
def test_nothing_is_left_of_the_data_or_of_replies_that_repeat_it(world, data):
    policy = {"delays": [1, 1, 3600], "maxAttempts": 4}
    retrying = world.endpoint(world.receiver(REDIRECT).first(ECHO, ECHO), retryPolicy=policy)
    succeeded = world.endpoint(reply(200, PRIVATE.encode()))
    held, deleted = world.endpoint(disabled=True), world.endpoint(ECHO)
    event = world.publish(data, idempotencyKey="k")
    late = world.endpoint(ECHO)
    late.post("/deliveries", {"eventId": event["id"]})
    world.run(MINUTE)
    world.call("DELETE", deleted.path)
    world.run()
    assert len(retrying.requests) > 2
    assert len(traces(world)) > 5

    for _ in range(2):
        erase(world, event)
        assert not traces(world)
    sent = len(retrying.requests)
    world.settle()
    assert (len(retrying.requests), traces(world)) == (sent, [])
    assert [e.statuses() for e in (retrying, held, late)] == [["cancelled"]] * 3
    assert succeeded.statuses() == ["succeeded"]
    assert len(retrying.delivery()["attempts"]) == sent
    assert [e["erased"] for e in world.everything("/v1/tenants/acme/events")] == [True]
    assert world.get(f"/v1/events/{event['id']}")["data"] is None
    assert not world.everything("/v1/tenants/acme/events", q=PRIVATE)


@pytest.mark.parametrize("data", [SMALL, LARGE], ids=["small", "large"])
def test_nothing_brings_erased_data_back(world, data):
    endpoint = world.endpoint()
    event = world.publish(data, idempotencyKey="k")
    world.run()
    erase(world, event)
    again = {"tenant": "acme", "type": "invoice.paid", "data": data, "idempotencyKey": "k"}
    for path, body in (
        ("/v1/events", again),
        (f"{endpoint.path}/deliveries/{endpoint.delivery()['id']}/resend", None),
        (f"{world.endpoint().path}/deliveries", {"eventId": event["id"]}),
    ):
        assert world.request("POST", path, body).status == 409, path
    world.settle()
    assert (len(endpoint.requests), traces(world)) == (1, [])


@pytest.mark.parametrize("answer", [ECHO, REDIRECT, reply(200, PRIVATE.encode())])
def test_an_attempt_that_was_running_keeps_no_reply(world, answer):
    endpoint = world.endpoint(
        world.receiver(lambda *_: erase(world, event) or answer).first(ECHO), retryPolicy="quick"
    )
    event = world.publish(LARGE)
    world.settle()
    assert (len(endpoint.delivery()["attempts"]), traces(world)) == (2, [])


@pytest.mark.faults
def test_an_upload_that_a_failed_publish_left_behind_goes_too(world):
    killing = Injection(world, "IngestFunction PutItem events", 0, Fault.KILLED_BEFORE)
    with killing, pytest.raises(Killed):
        world.publish(LARGE, idempotencyKey="k")
    event = world.publish(LARGE, idempotencyKey="k")
    assert len(world.objects()) == 2
    erase(world, event)
    assert not traces(world)


def test_the_dashboard_says_that_it_is_erased(world):
    endpoint, event = world.endpoint(), world.publish(SMALL)
    erase(world, event)
    browser = Browser(world)
    browser.sign_in(world.key)
    for path in (
        f"/v1/tenants/acme/events/{event['id']}",
        f"{endpoint.path}/deliveries/{endpoint.delivery()['id']}",
    ):
        assert "has been erased" in browser.get(path.replace("/v1", "/dashboard")).text


@pytest.mark.faults
@pytest.mark.parametrize("call", ["TransactWriteItems", "PutItem log", "PutItem deliveries"])
def test_an_erasure_that_broke_off_finishes_by_itself(world, call):
    endpoint = world.endpoint(ECHO, retryPolicy="quick")
    event = world.publish(LARGE)
    world.run(MINUTE)
    with Injection(world, f"ApiFunction {call}", 0, Fault.KILLED_AFTER), pytest.raises(Killed):
        erase(world, event)
    assert traces(world)
    world.settle()
    assert (traces(world), len(endpoint.requests)) == ([], 3)
    assert [e["erased"] for e in world.everything("/v1/tenants/acme/events")] == [True]
    actions = [change["action"] for change in world.everything("/v1/tenants/acme/history")]
    assert actions.count("data.erased") == 1


@pytest.mark.parametrize("copies", [1, 2])
def test_an_intake_message_that_repeats_erased_data_is_not_kept_among_the_rejects(world, copies):
    message = {"tenant": "acme", "type": "a", "data": SMALL, "idempotencyKey": "k"}
    erase(world, world.post("/v1/events", message))
    for _ in range(copies):
        world.enqueue(message)
    world.settle()
    assert (world.rejects(), traces(world)) == ([], [])


def test_nor_is_one_that_the_erasure_overtakes(world):
    message = {"tenant": "acme", "type": "a", "data": LARGE, "idempotencyKey": "k"}
    event = world.post("/v1/events", message)

    def erase_meanwhile(call, send):
        if "GetObject" in faults.describe(call):
            world.aws.interceptor = None
            erase(world, event)
        return send()

    world.aws.interceptor = erase_meanwhile
    world.enqueue(message)
    world.settle()
    assert (world.rejects(), traces(world)) == ([], [])
