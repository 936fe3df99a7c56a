"""Tests that an event's expiry is fixed when it is published, and what expiry then does.

A delivery that expires before it was sent must be reported.
"""

import random

import boto3
import pytest
from msgspec.structs import replace

from hookpost_core.jobs import expiring
from hookpost_core.runtime.settings import settings
from hookpost_core.store import data_store, event_store
from tests.world.stack import DAY, HOUR, MINUTE

LARGE = random.Random(1).randbytes(10_000).hex()


def readable(world, event):
    answer = world.request("GET", f"/v1/tenants/{event['tenant']}/events/{event['id']}")
    assert answer.status in (200, 404)
    return answer.status == 200


def days_pass(world, days):
    world.run(days * DAY)
    world.sweep()


@pytest.mark.parametrize("later", ["0", "14", "365"])
def test_a_later_retention_changes_nothing_for_an_event_or_its_data(world, later):
    world.configure(RetentionDays="90")
    event = world.publish(LARGE)
    world.configure(RetentionDays=later)
    days_pass(world, 89)
    assert (readable(world, event), len(world.objects())) == (True, 1)
    days_pass(world, 2)
    assert (readable(world, event), world.objects()) == (False, [])


def test_the_sweep_deletes_what_has_expired_of_every_tenant_and_nothing_else(world, monkeypatch):
    monkeypatch.setattr(data_store, "SWEEP_PAGE", 2)
    kept = [world.publish(LARGE)]
    for days in ("90", "14"):
        world.configure(RetentionDays=days)
        published = [world.publish(LARGE, tenant) for tenant in ("a", "a!", "a~", "b") * 3]
        kept += published if days == "90" else []
    days_pass(world, 15)
    assert len(world.objects()) == len(kept)
    assert all(readable(world, event) for event in kept)


def test_data_that_format_1_filed_by_its_time_of_publishing_expires_with_its_event(world):
    world.configure(RetentionDays="30")
    receipt = world.publish()
    event = event_store.get(receipt["id"])
    event_store.records.compare_and_swap(event, replace(event, packed=None, upload="a-b_cdef"))
    name = f"expiring/acme/{event.created_at:013d}-{event.id}-a-b_cdef"
    boto3.client("s3").put_object(Bucket=settings().bucket, Key=name, Body=event.packed)
    days_pass(world, 29)
    assert readable(world, receipt)
    days_pass(world, 2)
    assert world.objects() == []


def test_erasing_a_tenant_takes_its_data_of_every_expiry(world):
    for days in ("0", "90", "14"):
        world.configure(RetentionDays=days)
        world.publish(LARGE)
    world.call("DELETE", "/v1/tenants/acme")
    new = world.publish(LARGE)
    world.settle()
    assert (len(world.objects()), readable(world, new)) == (1, True)


@pytest.mark.parametrize("noticed_by", ["monitor", "release"])
def test_what_expires_unsent_is_counted_and_announced(world, noticed_by):
    world.configure(RetentionDays="14")
    operator, endpoint = world.endpoint(tenant="_operator"), world.endpoint()
    endpoint.post("/disable")
    ids = world.publish_many(5)
    world.run(14 * DAY + HOUR)
    world.delete_what_ttl_may()
    if noticed_by == "monitor":
        world.monitor()
        world.run()
        assert endpoint.get()["deliveryStats"]["expiredDeliveries"] == 5
    endpoint.post("/enable")
    world.settle()

    shown = endpoint.get()
    assert (shown["job"]["done"], shown["deliveryStats"]["expiredDeliveries"]) == (0, 5)
    heard = [(r.json["type"], r.json["data"]["eventId"]) for r in operator.requests]
    assert (sorted(heard), endpoint.requests) == (sorted(("delivery.expired", i) for i in ids), [])
    world.delete_what_ttl_may()
    assert f"deliveries#{endpoint.id}" not in str(world.items())


def test_what_expires_during_a_pause_is_counted(world):
    world.configure(RetentionDays="14", Paused="true")
    endpoint = world.endpoint()
    world.publish()
    world.run(15 * DAY)
    world.delete_what_ttl_may()
    world.configure(RetentionDays="14")
    world.run()
    assert (endpoint.get()["deliveryStats"]["expiredDeliveries"], endpoint.requests) == (1, [])


def test_a_large_backlog_expires_at_the_pace_of_a_job_and_not_of_the_monitor(world, monkeypatch):
    monkeypatch.setattr("hookpost_core.monitor.overdue_work.PER_SHARD", 3)
    monkeypatch.setattr(expiring, "PAGE", 4)
    world.configure(RetentionDays="14")
    operator, endpoint = world.endpoint(tenant="_operator"), world.endpoint()
    endpoint.post("/disable")
    world.publish_many(13)
    world.run(14 * DAY + HOUR)
    world.publish()
    world.monitor()
    world.run(MINUTE)
    assert endpoint.get()["deliveryStats"]["expiredDeliveries"] == len(operator.requests) == 13
    assert endpoint.statuses() == ["held"]
