"""Tests the events that the stack publishes about itself, to the tenant `_operator`."""

import pytest

from hookpost_core.model.event.events import Draft
from hookpost_core.publish import publishing
from tests.world.stack import DAY, MINUTE

TYPES = ["delivery.exhausted", "delivery.expired", "endpoint.disabled", "endpoint.failing"]


def test_without_an_envelope_the_signed_body_still_says_which_event_it_is(world):
    world.configure(Envelope="false", DisableAfterSeconds="600", RetentionDays="14")
    operator = world.endpoint(tenant="_operator")
    world.endpoint(500, retryPolicy={"delays": [301], "maxAttempts": 3})
    world.publish()
    for _ in range(2):
        world.run(6 * MINUTE)
        world.monitor()
    world.publish()
    world.run(15 * DAY)
    world.settle()
    told = [(r.json.get("operatorEvent"), r.headers["x-hookpost-event"]) for r in operator.requests]
    assert sorted(told, key=str) == [(type, type) for type in TYPES]


@pytest.mark.parametrize("erased", [False, True])
def test_one_that_is_stored_with_other_data_does_not_block_the_announcement(world, erased):
    """Release 0.2.0 may have stored the event, with no `operatorEvent` field, and then crashed."""
    operator = world.endpoint(tenant="_operator")
    world.endpoint(500, retryPolicy={"delays": [], "maxAttempts": 1})
    key = f"delivery.exhausted:{world.publish()['deliveries'][0]['id']}"
    stored = publishing.publish(Draft("_operator", "delivery.exhausted", b"{}", key)).event
    if erased:
        world.call("DELETE", f"/v1/tenants/_operator/events/{stored.id}/data")
    world.settle()
    assert operator.receiver.events() == ([] if erased else [stored.id])
