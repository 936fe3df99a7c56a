"""The stories of the fault sweep.

A story sets the scene, yields, plays the part that is disturbed, and yields its ending: an
`Ending`, or a function that checks the world once it has settled.
"""

import random
from contextlib import suppress
from dataclasses import dataclass, field

import pytest

from tests.erasure.test_data_erasure import ECHO, LARGE, traces
from tests.fairness.test_fairness import take_up
from tests.world.stack import DAY, HOUR, MINUTE, SECOND, Killed

ONCE = {"delays": [], "maxAttempts": 1}
TWICE = {"delays": [1000], "maxAttempts": 2}  # far enough apart to need Scheduler


@dataclass
class Ending:
    """What an endpoint must show once the stack has settled."""

    endpoint: object
    statuses: list[str]  # oldest first
    attempts: list[int]  # that were not interrupted
    emails: int | None = 0  # None: it depends on when the monitor runs
    announced: list[str] = field(default_factory=list)
    operator: object = None
    twin: object = None  # a second endpoint, which must show the same
    order: list[int] | None = None  # of the data, for an ordered endpoint


def insist(world, method, path, body=None):
    """As a client does: try again until the answer is a 2xx. Gives how many tries that took."""
    for tries in (1, 2):
        with suppress(Killed):
            answer = world.request(method, path, body)
            if answer.status < 300 and '"status":503' not in answer.text:
                return tries
            assert "503" in answer.text
    raise AssertionError("one fault failed two requests")


def publish(world):
    endpoint = world.endpoint()
    yield
    data = random.Random(1).randbytes(10_000).hex()
    insist(
        world,
        "POST",
        "/v1/events",
        {"tenant": "acme", "type": "a", "data": data, "idempotencyKey": "k"},
    )
    yield Ending(endpoint, ["succeeded"], [1])


def fan_out(world):
    endpoint, twin = world.endpoint(), world.endpoint()
    yield
    event = {"tenant": "acme", "type": "a", "data": 1, "idempotencyKey": "k"}
    insist(world, "POST", "/v1/events", event)
    world.run()
    yield Ending(endpoint, ["succeeded"], [1], twin=twin)


def batch_under_a_header(world):
    """Equal events, of which only the 503s are sent again, and a sender that gets all at once."""
    endpoint, twin = world.endpoint(), world.endpoint()
    yield
    event, path = {"tenant": "acme", "type": "a", "data": 1}, "/v1/events/batch"
    batch, header, answer = {"events": [event] * 2}, {"idempotency-key": "k"}, None
    with suppress(Killed):
        answer = world.request("POST", path, batch, headers=header)
    results = (answer and answer.json.get("results")) or world.post(path, batch, headers=header)[
        "results"
    ]
    again = [event | {"idempotencyKey": r["idempotencyKey"]} for r in results if r["status"] == 503]
    if again:
        insist(world, "POST", path, {"events": again})
    world.run()
    yield Ending(endpoint, ["succeeded"] * 2, [1, 1], twin=twin)


def intake(world):
    """A bad message and one with no key. What is not settled comes back once."""
    endpoint = world.endpoint()
    bad, good = world.enqueue("bad"), world.enqueue({"tenant": "acme", "type": "a", "data": 1})
    world.queued().clear()
    yield
    world.deliver([bad, good])
    if returning := [message for message in (bad, good) if message in world.queued()]:
        world.messages = [message for message in world.messages if message not in returning]
        world.deliver(returning)
    assert {reject[:2] for reject in world.rejects()} == {("bad", bad.id)}
    yield Ending(endpoint, ["succeeded"], [1])


def succeeding_attempt(world):
    endpoint = world.endpoint(rateLimit=5)
    world.publish(random.Random(1).randbytes(10_000).hex())
    yield
    world.run()
    yield Ending(endpoint, ["succeeded"], [1])


def failing_attempts(world):
    operator = world.endpoint(tenant="_operator", eventTypes=["delivery.exhausted"])
    endpoint = world.endpoint(500, retryPolicy=TWICE)
    world.publish()
    yield
    world.run(20 * MINUTE)
    yield Ending(endpoint, ["exhausted"], [2], None, ["delivery.exhausted"], operator)


def resend(world):
    endpoint = world.endpoint()
    (delivery,) = world.publish()["deliveries"]
    world.run()
    yield
    tries = insist(world, "POST", f"{endpoint.path}/deliveries/{delivery['id']}/resend")
    world.run()
    # A request that got no answer may have queued its resend all the same.
    yield Ending(endpoint, ["succeeded"], [pytest.approx(2, abs=tries - 1)])


def disable(world):
    endpoint = world.endpoint(500, retryPolicy=TWICE)
    world.publish()
    world.run()
    yield
    insist(world, "POST", endpoint.path + "/disable")
    world.run()
    yield Ending(endpoint, ["held"], [1])


def enable(world):
    endpoint = world.endpoint()
    endpoint.post("/disable")
    world.publish_many(2)
    world.run(SECOND)
    yield
    insist(world, "POST", endpoint.path + "/enable")
    world.run(SECOND)
    yield Ending(endpoint, ["succeeded"] * 2, [1, 1])


def recover(world):
    endpoint = world.endpoint(world.receiver().first(500), retryPolicy=ONCE)
    world.publish()
    world.run()
    yield
    insist(world, "POST", "/v1/recover")
    world.run(3 * SECOND)
    yield Ending(endpoint, ["succeeded"], [2], None)


def replay(world):
    world.publish()
    endpoint = world.endpoint()
    world.publish()
    world.run()
    yield
    insist(world, "POST", endpoint.path + "/recover", {"include": "all"})
    world.run(SECOND)
    yield Ending(endpoint, ["succeeded"] * 2, [1, 2])


def cancel(world):
    endpoint = world.endpoint(500, retryPolicy=TWICE)
    (delivery,) = world.publish()["deliveries"]
    world.run()
    yield
    insist(world, "POST", f"{endpoint.path}/deliveries/{delivery['id']}/cancel")
    yield Ending(endpoint, ["cancelled"], [1])


def erase_data(world):
    """Nobody repeats the call. If it was accepted at all, it must finish by itself."""
    endpoint = world.endpoint(ECHO, retryPolicy={"delays": [1, 1000], "maxAttempts": 3})
    path = f"/v1/tenants/acme/events/{world.publish(LARGE)['id']}"
    world.run(MINUTE)
    yield
    with suppress(Killed):
        if world.request("DELETE", f"{path}/data").status == 204:
            assert not traces(world)
    world.run(3 * MINUTE)

    def all_or_nothing():
        if world.get(path)["erased"]:
            assert (traces(world), endpoint.statuses()) == ([], ["cancelled"])
            assert len(endpoint.requests) == 2
        else:
            assert (world.get(path)["data"], endpoint.statuses()) == (LARGE, ["exhausted"])

    yield all_or_nothing


def erase_tenant(world):
    endpoint = world.endpoint(ECHO, ordered=True, retryPolicy=TWICE)
    world.publish(LARGE)
    world.post("/v1/keys", {"scope": "tenant", "tenant": "acme"})
    world.run(SECOND)
    yield
    insist(world, "DELETE", "/v1/tenants/acme")
    world.run()
    world.clock.sleep(2 * MINUTE)  # past the passes that only repeat the first, to the last
    world.run(SECOND)

    def nothing_is_left():
        assert (world.items(), world.objects(), len(endpoint.requests)) == ([], [], 1)

    yield nothing_is_left


def first_event(world):
    """Nobody repeats the call, and the tenant has no endpoint."""
    yield
    with suppress(Killed):
        world.request("POST", "/v1/events", {"tenant": "acme", "type": "a", "data": LARGE})

    def whatever_is_stored_is_listed():
        listed = [tenant["id"] for tenant in world.everything("/v1/tenants")]
        assert listed == (["acme"] if world.items() or world.objects() else [])

    yield whatever_is_stored_is_listed


def expiry(world):
    world.configure(RetentionDays="14")
    endpoint = world.endpoint(disabled=True)
    ids = [world.publish(data)["id"] for data in (1, LARGE)]
    world.run(14 * DAY + HOUR)
    operator = world.endpoint(tenant="_operator")
    yield
    with suppress(Exception, Killed):
        world.monitor()
    with suppress(Exception, Killed):
        world.sweep()
    world.run()

    def each_is_announced_once_and_deleted():
        world.sweep()  # the next day's
        heard = {r.headers["webhook-id"]: r.json["data"]["eventId"] for r in operator.requests}
        assert sorted(heard.values()) == sorted(ids)
        assert endpoint.get()["deliveryStats"].get("expiredDeliveries", 0) in (1, 2)
        world.delete_what_ttl_may()
        assert (endpoint.requests, traces(world)) == ([], [])
        assert f"deliveries#{endpoint.id}" not in str(world.items())

    yield each_is_announced_once_and_deleted


def slow_lane(world):
    """The third event was queued for the first lane before its tenant turned out slow."""
    world.configure(SendersPerLane="5")
    endpoint = world.endpoint()
    world.publish_many(3)
    take_up(world, [endpoint], senders=2)
    yield
    world.deliver([world.queued().pop()])
    assert len(endpoint.requests) == 2
    world.run()
    yield Ending(endpoint, ["succeeded"] * 3, [1] * 3)


def listener(world):
    """As `hookpost listen` does, it asks again after a failure, and forwards what it can claim."""
    endpoint, forwarded = world.endpoint(kind="cli"), []
    path = f"{endpoint.path}/deliveries/{world.publish()['deliveries'][0]['id']}"
    world.run(SECOND)
    yield
    for _ in range(2):
        with suppress(Killed):
            waiting = world.request("GET", endpoint.path + "/waiting")
            claim = waiting.json.get("items") and world.request("POST", f"{path}/claim")
            if claim and claim.status == 200:
                forwarded.append(claim.json["headers"]["x-hookpost-attempt"])
                report = {"token": claim.json["token"], "durationMs": 5, "statusCode": 200}
                world.request("POST", f"{path}/report", report)
        world.run(70 * SECOND)

    def it_has_arrived_and_every_claim_is_listed():
        *earlier, last = endpoint.delivery()["attempts"]
        assert (last["statusCode"], forwarded[-1]) == (200, str(last["number"]))
        assert [attempt["error"] for attempt in earlier] in ([], ["interrupted"])
        assert len(set(forwarded)) == len(forwarded) <= last["number"]
        return len(earlier)

    yield it_has_arrived_and_every_claim_is_listed


def unblocking(world, method, rest, body=None):
    """This call lets a blocked line move, at the latest with the monitor's help."""
    endpoint = world.endpoint(world.receiver().first(500), ordered=True, retryPolicy=TWICE)
    first, second = world.publish(0), world.publish(1)
    world.run(SECOND)
    delivery = first["deliveries"][0]["id"]
    path = rest.format(endpoint=endpoint.path, delivery=delivery, event=first["id"])
    yield
    insist(world, method, path, body)
    world.aws.interceptor = None
    world.run(2 * MINUTE)
    world.monitor()
    world.run()
    arrived = endpoint.receiver.events(200)

    def the_line_has_moved():
        assert arrived == [second["id"]]

    yield the_line_has_moved


def skip_the_first(world):
    return unblocking(world, "POST", "{endpoint}/deliveries/{delivery}/cancel")


def erase_the_first(world):
    return unblocking(world, "DELETE", "/v1/tenants/acme/events/{event}/data")


def switch_order_off(world):
    return unblocking(world, "PATCH", "{endpoint}", {"ordered": False})


def ordered_line(world):
    endpoint = world.endpoint(ordered=True)
    events = [{"tenant": "acme", "type": "a", "data": n, "idempotencyKey": str(n)} for n in (0, 1)]
    yield
    insist(world, "POST", "/v1/events/batch", {"events": events})
    world.run()
    yield Ending(endpoint, ["succeeded"] * 2, [1, 1], order=[0, 1])


def monitor(world):
    world.configure(DisableAfterSeconds="600")
    operator = world.endpoint(tenant="_operator", eventTypes=["endpoint.*"])
    endpoint = world.endpoint(500, retryPolicy={"delays": [301], "maxAttempts": 9})
    world.publish()
    world.run(11 * MINUTE)
    world.queued().clear()  # the next retry's wake-up is lost
    world.run(7 * MINUTE)
    yield
    with suppress(Exception, Killed):
        world.monitor()
    world.aws.interceptor = None
    world.monitor()  # a minute later, in life
    yield Ending(endpoint, ["held"], [3], 1, ["endpoint.disabled"], operator)


STORIES = [
    publish,
    fan_out,
    batch_under_a_header,
    intake,
    succeeding_attempt,
    failing_attempts,
    resend,
    disable,
    enable,
    recover,
    replay,
    cancel,
    erase_data,
    erase_tenant,
    first_event,
    expiry,
    slow_lane,
    listener,
    ordered_line,
    skip_the_first,
    erase_the_first,
    switch_order_off,
    monitor,
]
