"""Tests that a tenant cannot use the operator's emails to send its own text, or to send many."""

import pytest

from tests.world.receiver import reply
from tests.world.stack import HOUR, MINUTE

ONCE = {"delays": [], "maxAttempts": 1}


@pytest.fixture
def sent(world):
    """Yield a list that collects the parameters of every call to SES, as text."""
    found = []
    world.aws.observers.append(
        lambda call: call.service == "ses" and found.append(str(call.params))
    )
    yield found
    world.aws.observers.pop()


def fail(world, number, tenant="acme", to="{}@acme.test"):
    receiver = world.receiver(500)
    endpoints = [
        world.endpoint(receiver, tenant, retryPolicy=ONCE, email=to.format(n))
        for n in range(number)
    ]
    world.publish(tenant=tenant)
    world.run()
    return endpoints


def test_an_email_holds_no_text_that_a_tenant_chose(world, dns, sent):
    dns["prize.test"], receiver = ["127.0.0.1"], world.receiver(reply(302, location="/prize"))
    url = f"http://prize.test:{receiver.port}/prize?prize"
    fields = {"description": "prize", "externalId": "prize", "retryPolicy": ONCE}
    endpoint = world.endpoint(receiver, url=url, **fields)
    world.publish()
    world.run()
    world.monitor()
    (mail,) = sent
    assert ("prize" in mail, "HTTP 302" in mail, endpoint.id in mail) == (False, True, True)


def test_a_tenant_gets_ten_emails_at_once_and_then_one_an_hour(world):
    for _ in range(3):  # the limit is the tenant's, so new endpoints do not reset it
        endpoints = fail(world, 6)
        world.monitor()
        for endpoint in endpoints:
            world.call("DELETE", endpoint.path)
    assert len(world.mail) == 10

    fail(world, 3)
    fail(world, 1, "other")
    counts = []
    for wait in (0, 30 * MINUTE, 31 * MINUTE, HOUR, HOUR, HOUR):
        world.run(wait)
        world.monitor()
        counts.append(len(world.mail))
    assert counts == [11, 11, 12, 13, 14, 14]


def test_more_warnings_than_emails_share_one_and_the_operator_hears_of_each(world, sent):
    operator = world.endpoint(tenant="_operator", eventTypes=["endpoint.failing"])
    endpoints = fail(world, 12, to="ops@acme.test")
    world.monitor()
    world.run()
    (mail,) = sent
    assert all(f"/endpoints/{endpoint.id}" in mail for endpoint in endpoints)
    assert len(operator.requests) == 12
    world.settle()
    assert len(sent) == 1
