"""Tests counting an endpoint's deliveries from the `list` index."""

from hookpost_core.model.delivery.deliveries import Status
from hookpost_core.store import delivery_store


def test_a_list_full_of_uncounted_entries_does_not_hide_the_next_list(world, monkeypatch):
    monkeypatch.setattr(delivery_store, "_MOST_SKIPPED", 1)
    endpoint = world.endpoint(500, retryPolicy={"delays": [], "maxAttempts": 1})
    events = world.publish_many(2)
    world.run()
    for event in events:
        world.call("DELETE", f"/v1/tenants/acme/events/{event}/data")
    endpoint.post("/disable")
    world.publish()
    assert delivery_store.count(endpoint.id, [Status.EXHAUSTED, Status.HELD], 10) == 1
