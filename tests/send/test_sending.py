import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import quote

import pytest

from hookpost_core.model.delivery import transitions
from hookpost_core.send import attempt
from tests.world.faults import Fault, Injection
from tests.world.receiver import reply
from tests.world.stack import HOUR, MINUTE


def lanes(world):
    return [message.queue.rpartition("-")[2] for message in world.queued()]


def test_one_message_given_to_many_senders_at_once_causes_one_post(world):
    endpoint = world.endpoint()
    world.publish()
    message = world.queued().pop()
    all_have_read = threading.Barrier(6)

    def together(call, send):
        answer = send()
        if call.operation == "BatchGetItem":
            all_have_read.wait(10)
        return answer

    world.aws.interceptor = together
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: world.deliver([replace(message)]), range(6)))
    world.aws.interceptor = None

    assert len(endpoint.requests) == 1
    assert endpoint.get()["deliveryStats"]["totalAttempts"] == 1


def test_a_stale_wakeup_does_not_bring_a_retry_forward(world):
    endpoint = world.endpoint(500)
    world.publish()
    stale = replace(world.queued()[0])
    world.run()
    world.deliver([stale, replace(stale, id="again")])
    assert (len(endpoint.requests), len(world.queued())) == (1, 1)


def test_counters_are_exact_when_senders_race(world):
    endpoint = world.endpoint(world.receiver().first(*[500] * 5))
    world.publish_many(20)
    messages, world.messages = world.queued(), []
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda message: world.deliver([message]), messages))
    world.run()  # serve the wake-ups that were moved to the retry lane after the first failure

    shown = endpoint.get()
    started = [
        endpoint.delivery(d["id"])["attempts"][0]["startedAt"] for d in endpoint.deliveries()
    ]
    assert (shown["deliveryStats"]["totalAttempts"], shown["successRate"]) == (20, 0.75)
    assert shown["deliveryStats"]["lastDeliveryAt"] == max(started)


def test_the_attempts_of_one_batch_run_side_by_side(world):
    all_arrived = threading.Barrier(10)
    endpoints = [world.endpoint(lambda *_: (all_arrived.wait(5), 200)[1]) for _ in range(2)]
    world.publish_many(5)
    world.run()
    assert [endpoint.statuses() for endpoint in endpoints] == [["succeeded"] * 5] * 2


def test_retries_and_failing_endpoints_use_the_second_lane(world):
    endpoint = world.endpoint(500)
    world.publish()
    assert (lanes(world), world.queued()[0].group) == (["firstlane"], endpoint.tenant)
    world.run()
    world.publish()
    assert lanes(world) == ["retrylane", "retrylane"]


def test_first_attempts_queued_before_an_endpoint_began_to_fail_move_to_the_second_lane(world):
    endpoint = world.endpoint(500)
    world.publish_many(3)
    (first, *others), world.messages = world.queued(), []
    world.deliver([first])
    world.deliver(others)
    assert (len(endpoint.requests), lanes(world)) == (1, ["retrylane"] * 3)
    world.run()
    assert len(endpoint.requests) == 3


def test_pausing_sends_nothing_and_uses_no_attempt(world):
    endpoint = world.endpoint()
    world.configure(Paused="true")
    world.publish()
    for _ in range(3):
        world.run(HOUR)
        world.monitor()
    assert endpoint.requests == []

    world.configure(Paused="false")
    world.settle()
    assert (endpoint.delivery()["attemptCount"], endpoint.statuses()) == (1, ["succeeded"])


@pytest.mark.faults
def test_a_crash_after_the_post_is_an_interrupted_attempt_that_counts_against_nothing(world):
    endpoint = world.endpoint(500, retryPolicy={"delays": [5], "maxAttempts": 2})
    world.publish()
    with Injection(world, "SenderFunction PutItem deliveries", 1, Fault.KILLED_BEFORE):
        world.run()
    assert endpoint.get()["failingSince"] is None
    world.settle()

    attempts = endpoint.delivery()["attempts"]
    assert [(a["number"], a["error"], a["statusCode"]) for a in attempts] == [
        (1, "interrupted", None),
        (2, None, 500),
        (3, None, 500),
    ]
    assert endpoint.get()["deliveryStats"]["totalAttempts"] == 2


@pytest.mark.faults
def test_a_message_that_cannot_be_read_ends_as_a_dead_letter_and_spares_its_batch(world):
    endpoint = world.endpoint()
    world.publish()
    world.messages.append(replace(world.queued()[0], id="junk", body="{}"))
    world.run(HOUR)
    assert ([m.id for m in world.dead_letters], len(endpoint.requests)) == (["junk"], 1)


def test_credentials_are_sent_and_never_shown_stored_or_logged(world, logs):
    def echo(_, request):
        # The token is placed where the stored excerpt of the reply is cut off.
        told = "x" * 2040 + request.headers["x-token"].split()[1]
        return reply(
            302,
            f"{request.headers['authorization']} {told}"[-2060:].encode(),
            location="/?p=open-sesame",
        )

    receiver = world.receiver(echo)
    url = receiver.url.replace("//", "//alice:open-sesame@")
    endpoint = world.endpoint(
        receiver, url=url, headers={"X-Token": "Bearer tok-0123456789"}, retryPolicy="quick"
    )
    world.publish()
    world.run(MINUTE)
    world.monitor()

    headers = receiver.requests[0].headers
    assert (headers["authorization"], headers["x-token"]) == (
        "Basic YWxpY2U6b3Blbi1zZXNhbWU=",
        "Bearer tok-0123456789",
    )
    delivery = endpoint.delivery()
    assert delivery["attempts"][0]["requestHeaders"]["X-Token"] == "********"
    logged = [vars(record) for record in logs]
    assert [record["result"] for record in logged if record["msg"] == "attempt"] == [302] * 3
    seen = json.dumps(
        [endpoint.get(), delivery, logged, [vars(m) for m in world.mail]], default=str
    )
    for secret in ("open-sesame", "YWxpY2U6", "tok-01", endpoint.secret):
        assert secret not in seen


@pytest.mark.parametrize(("status", "kept"), [(200, 256), (500, 2048)])
def test_a_short_safe_excerpt_of_the_reply_is_kept(world, status, kept):
    endpoint = world.endpoint(reply(status, b"\x00\xff\x1b[2J" + "é".encode() * 2_500_000))
    world.publish()
    world.run()
    (attempt,) = endpoint.delivery()["attempts"]
    assert attempt["statusCode"] == status
    assert attempt["responseBody"] == "���[2J" + "é" * ((kept - 12) // 2)


@pytest.mark.parametrize("spell", [lambda t: t.replace("/", "\\/"), lambda t: quote(t, safe="")])
def test_a_credential_that_comes_back_escaped_is_masked_too(world, spell):
    endpoint = world.endpoint(
        reply(401, spell("ab/cd+ef==").encode()), headers={"k": "Bearer ab/cd+ef=="}
    )
    world.publish()
    world.run()
    assert endpoint.delivery()["attempts"][0]["responseBody"] == "********"


@pytest.mark.parametrize("fault", [Fault.REQUEST_LOST, Fault.REPLY_LOST])
def test_counters_are_exact_when_their_write_or_its_reply_is_lost(world, fault):
    endpoint = world.endpoint()
    for _ in range(2):
        world.publish()
        with Injection(world, "SenderFunction UpdateItem counters", 0, fault) as injection:
            world.run()
        assert injection.struck
    assert endpoint.get()["deliveryStats"]["totalAttempts"] == 2


@pytest.mark.faults
def test_a_fault_of_ours_after_every_post_ends_in_exhausted_and_can_be_recovered(
    world, monkeypatch
):
    monkeypatch.setattr(transitions, "MOST_INTERRUPTIONS", 3)
    endpoint = world.endpoint()
    world.publish()
    with monkeypatch.context() as broken:
        broken.setattr(attempt, "record", lambda *_: 1 / 0)
        world.settle()
    assert (endpoint.statuses(), len(endpoint.requests)) == (["exhausted"], 3)
    endpoint.post("/recover")
    world.settle()
    assert endpoint.statuses() == ["succeeded"]
