"""Tests that all senders share an endpoint's OAuth token, and replace it when it stops working.

They must fetch few tokens while doing so, because token servers limit how many they issue.
"""

import json
import sys
from itertools import count

import pytest

from tests.world.faults import Fault, Injection
from tests.world.receiver import reply
from tests.world.stack import DAY, HOUR, MINUTE

WRITE = "SenderFunction PutItem token"


@pytest.fixture
def server(world):
    """Return a token server that issues token-1, token-2 and so on, each valid for a day."""
    numbers = count(1)

    def grant(*_):
        body = {"access_token": f"token-{next(numbers)}", "expires_in": 86_400}
        return reply(200, json.dumps(body).encode())

    return world.receiver(grant)


@pytest.fixture
def add(world, server):
    client = {"tokenUrl": server.url, "clientId": "id", "clientSecret": "secret"}
    return lambda answer=200, **fields: world.endpoint(answer, oauth2=client, **fields)


def tokens(endpoint):
    return [
        int(r.headers["authorization"].removeprefix("Bearer token-")) for r in endpoint.requests
    ]


def refusing(dead, status):
    return lambda _, request: status if request.headers["authorization"].endswith(dead) else 200


def send(world, then=0):
    world.publish()
    world.run(then)


def test_senders_that_start_cold_and_at_once_fetch_one_token(world, server, add, monkeypatch):
    endpoint = add()
    for _ in range(3):
        world.publish_many(10)
        world.run()
        # Unload the module, so that the next sender starts with empty memory as a new process
        # would.
        monkeypatch.delitem(sys.modules, "hookpost_core.destinations.bearer_tokens")
        monkeypatch.delattr("hookpost_core.destinations.bearer_tokens")
    assert (tokens(endpoint), len(server.requests)) == ([1] * 30, 1)


@pytest.mark.parametrize("status", [401, 403, 400, 302, 500])
def test_the_retry_after_a_revoked_token_has_a_new_one(world, add, status):
    endpoint = add()
    send(world, HOUR)
    endpoint.receiver.answer = refusing("token-1", status)
    send(world, MINUTE)
    assert (tokens(endpoint), endpoint.statuses()) == ([1, 1, 2], ["succeeded"] * 2)


def test_a_dead_token_is_also_replaced_where_nothing_is_retried(world, add):
    endpoint = add(refusing("token-1", 403), retryPolicy={"delays": [], "maxAttempts": 1})
    for _ in range(3):
        send(world)
    assert tokens(endpoint) == [1, 1, 2]


@pytest.mark.parametrize("status", [401, 403])
def test_a_receiver_that_refuses_every_token_costs_few_fetches(world, server, add, status):
    endpoint = add(status)
    for _ in range(12):
        send(world, 15 * MINUTE)
    assert len(endpoint.requests) > 50
    assert 4 <= len(server.requests) <= 7

    dead = f"token-{len(server.requests)}"
    endpoint.receiver.answer = refusing(dead, status)
    world.run(HOUR)
    send(world, MINUTE)
    assert endpoint.statuses()[-1] == "succeeded"


@pytest.mark.parametrize("status", [401, 403])
def test_a_server_that_revokes_each_token_early_is_kept_up_with(world, server, add, status):
    endpoint = add()
    for number in range(1, 9):
        send(world, 2 * MINUTE)
        endpoint.receiver.answer = refusing(f"token-{number}", status)
    assert (endpoint.statuses(), len(server.requests)) == (["succeeded"] * 8, 8)


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_receiver_costs_no_token(world, add, status):
    endpoint = add(world.receiver().first(status, status))
    send(world, HOUR)
    assert tokens(endpoint) == [1, 1, 1]


def test_a_token_that_works_for_other_events_is_kept(world, add):
    endpoint = add(world.receiver().first(403))
    send(world)
    send(world, MINUTE)
    assert tokens(endpoint) == [1, 1, 1]


@pytest.mark.parametrize("hangs", [False, True])
def test_a_doubted_token_is_still_sent_when_no_new_one_can_be_had(world, server, add, hangs):
    policy = {"delays": [5], "maxAttempts": 2, "timeoutSeconds": 2}
    endpoint = add(world.receiver().first(500), retryPolicy=policy)
    send(world)
    server.answer = server.hang if hangs else 429
    world.run(MINUTE)
    assert (tokens(endpoint), endpoint.statuses()) == ([1, 1], ["succeeded"])


def test_a_slow_token_server_has_the_whole_timeout_to_replace_a_revoked_token(world, server, add):
    endpoint = add(retryPolicy={"delays": [5], "maxAttempts": 2, "timeoutSeconds": 8})
    send(world)
    grant, endpoint.receiver.answer = server.answer, refusing("token-1", 401)
    server.answer = lambda *asked: server.closing.wait(4.1) or grant(*asked)
    send(world, MINUTE)
    assert tokens(endpoint) == [1, 1, 2]


def test_a_receiver_that_forbids_some_events_costs_few_fetches(world, server, add):
    add(lambda _, request: 403 if request.json["data"] else 200)
    for _ in range(20):
        world.publish(False)
        world.run()
        world.publish(True)
        world.run(MINUTE)
    assert len(server.requests) <= 5


def test_a_token_server_that_refuses_is_not_asked_for_each_event(world, server, add):
    server.first(429)
    endpoint = add(retryPolicy="quick")
    for _ in range(10):
        send(world)
    (attempt,) = endpoint.delivery()["attempts"]
    assert (len(server.requests), "answered 429" in attempt["errorDetail"]) == (1, True)
    world.run(MINUTE)
    assert tokens(endpoint) == [1] * 10


def test_new_settings_never_get_the_old_token(world, server, add):
    endpoint = add()
    send(world)
    endpoint.patch(oauth2=endpoint.get()["oauth2"] | {"scope": "other"})
    send(world)
    assert tokens(endpoint) == [1, 2]


@pytest.mark.faults
@pytest.mark.parametrize("write", [0, 1, 2], ids=["lease", "token", "answer"])
@pytest.mark.parametrize("fault", [Fault.KILLED_BEFORE, Fault.KILLED_AFTER, Fault.FAILS_BEFORE])
def test_a_sender_that_breaks_off_while_it_gets_a_token_loses_nothing(world, add, fault, write):
    endpoint = add()
    with Injection(world, WRITE, write, fault) as injection:
        send(world)
    world.settle()
    assert injection.struck and endpoint.statuses() == ["succeeded"]
    killed_after_the_post = write == 2 and fault is not Fault.FAILS_BEFORE
    assert len(endpoint.requests) == 1 + killed_after_the_post


@pytest.mark.parametrize("erase", [True, False])
def test_a_token_goes_with_its_tenant_or_after_its_time(world, add, erase):
    add()
    send(world)
    assert "token-1" in str(world.items())
    if erase:
        world.call("DELETE", "/v1/tenants/acme")
        world.settle()
    else:
        world.clock.sleep(2 * DAY)
        world.delete_what_ttl_may()
    assert "token-1" not in str(world.items())
