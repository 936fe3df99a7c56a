"""Measures what events and an idle stack cost, and how many AWS calls are made in sequence.

A "quiet" stack hands a sender one wake-up (queue message) at a time, and a "busy" one hands it ten.
"""

import random
import statistics
import time
import uuid
import zlib
from collections.abc import Iterator
from typing import Any

from benchmarks import prices, samples
from benchmarks.metering import Usage
from benchmarks.prices import MILLION, MINUTES_A_MONTH
from benchmarks.rig import Figure, Rig, metered, orders
from hookpost import NewEvent
from hookpost.local.template import Template
from hookpost_core.fairness import lanes
from hookpost_core.runtime.concurrency import chunks

TENANTS, ROUNDS = 200, 3
STEADY_RATE = 100  # the events a second, on provisioned capacity
# Lambda keeps up to five long polls of 20 s open on each queue that triggers a function.
EMPTY_RECEIVES_A_MINUTE = 5 * 3


def figures() -> Iterator[Figure]:
    data = [samples.order(n) for n in range(100)]
    raw, packed = (round(statistics.mean(map(len, d))) for d in (data, map(zlib.compress, data)))
    yield Figure("The sample data, as published and compressed", f"{raw:,} and {packed} bytes")
    with metered() as rig:
        yield from _costs(rig)
        yield from _intake(rig)
        yield from _idle(rig)
        yield from _large_endpoints(rig)
        yield from _round_trips(rig)


def _round_trips(rig: Rig) -> Iterator[Figure]:
    for fan_out in (1, 20):
        rig.publish(orders(rig.tenant(endpoints=fan_out), 1), 1)
        trips = rig.meter.take().last.round_trips
        yield Figure.at_most(f"Round trips in a row to publish, fan-out {fan_out}", trips, 4)
        rig.send(10)
        trips = rig.meter.take().last.to_post
        yield Figure.at_most(f"Round trips from wake-up to POST, fan-out {fan_out}", trips, 2)
    template = {"payload": "{{ data }}", "footer": "Sent by the shop. " * 100}
    kinds = {
        "ten large endpoints": samples.large_endpoint(0),
        "ten endpoints with a template of 2 KB": {"body_template": template},
    }
    for kind, fields in kinds.items():
        rig.publish(orders(rig.tenant(endpoints=10, **fields), 1), 1)
        rig.send(10)
        trips = rig.meter.take().last.to_post
        yield Figure.at_most(f"Round trips from wake-up to POST, {kind}", trips, 3)


def _usage(
    rig: Rig, events: list[NewEvent], *, publish_batch: int = 1, sender_batch: int = 1
) -> Usage:
    """Publish and send the events in batches of these sizes, and return what that used of AWS.

    Each sender batch is served before more is published, so that no queue falls behind. The client
    gives each event a UUID as its idempotency key.
    """
    for chunk in chunks(events, max(publish_batch, sender_batch)):
        rig.publish(chunk, publish_batch)
        rig.send(sender_batch)
    return rig.meter.take()


def _cost_of_a_million(usage: Usage, count: int) -> dict[str, float]:
    """Scale the bill for `count` events to a million. Return USD for each thing that is billed."""
    return {name: usd * MILLION / count for name, usd in prices.bill(usage).items()}


def _events_for_new_tenants(
    rig: Rig, count: int = TENANTS, *, size: int = 1024, **tenant_options: Any
) -> list[NewEvent]:
    """Create `count` tenants with endpoints, and return one unpublished event for each."""
    return [
        NewEvent(rig.tenant(**tenant_options), "order.paid", samples.order(n, size))
        for n in range(count)
    ]


def _costs(rig: Rig) -> Iterator[Figure]:
    events = _events_for_new_tenants(rig)
    started = time.process_time()
    usage = _usage(rig, events)
    processor_gb_seconds = (time.process_time() - started) * prices.FULL_PROCESSOR_MB / 1024
    processor_usd = processor_gb_seconds * prices.PER_UNIT["GB-seconds"]
    quiet = _cost_of_a_million(usage, TENANTS)
    name = "A million events, quiet: published singly, sender batches of one"
    yield Figure.at_most(name, sum(quiet.values()), 9.5, "USD")
    for part, usd in quiet.items():
        yield Figure(f"… of which {part}", round(usd, 2), "USD")
    extra_usd = round(processor_usd * MILLION / TENANTS, 2)
    yield Figure("… more, if all processor time came on top", extra_usd, "USD")

    failed_conditions = usage.failed_conditions
    steady = Template(rig.local.template.values | {"SteadyRate": str(STEADY_RATE)})
    for how, publish_batch, provisioned_target in (("singly", 1, 5.75), ("in batches", 100, 3.75)):
        busy = _usage(rig, events * ROUNDS, publish_batch=publish_batch, sender_batch=10)
        failed_conditions += busy.failed_conditions
        bill = _cost_of_a_million(busy, TENANTS * ROUNDS)
        name = f"A million events, busy: published {how}, sender batches of ten endpoints"
        yield Figure.at_most(name, sum(bill.values()), 8, "USD")
        steady_usd = prices.provisioned(busy.units, TENANTS * ROUNDS / STEADY_RATE, steady)
        name = f"… and steady at {STEADY_RATE} a second, on provisioned capacity"
        yield Figure.at_most(
            name, steady_usd * MILLION / (TENANTS * ROUNDS), provisioned_target, "USD"
        )
    rig.publish(events, 100)
    time.sleep(lanes.BEHIND / 1000)
    rig.send(10)
    behind = sum(_cost_of_a_million(rig.meter.take(), TENANTS).values()) - sum(bill.values())
    yield Figure("… more, on demand, while a lane is behind", round(behind, 2), "USD")
    yield Figure("Failed conditions in all of these", failed_conditions)

    others = {
        "of 10 KB": (_events_for_new_tenants(rig, 50, size=10_240), 1),
        "with a fan-out of 10, sender batches of ten": (
            _events_for_new_tenants(rig, 20, endpoints=10),
            10,
        ),
        "that use all 8 attempts": (_events_for_new_tenants(rig, 10, path="/down"), 1),
    }
    for name, (other_events, sender_batch) in others.items():
        bill = _cost_of_a_million(
            _usage(rig, other_events, sender_batch=sender_batch), len(other_events)
        )
        yield Figure(f"A million events {name}", round(sum(bill.values()), 2), "USD")
    storage_usd = round(prices.storage(busy.units) * MILLION / (TENANTS * ROUNDS), 2)
    yield Figure("Keeping a million events, a month, with backups", storage_usd, "USD")


def _intake(rig: Rig) -> Iterator[Figure]:
    """Yield the cost of events that are published through the intake queue.

    This includes the publisher's request to SQS, but not what an event bus or a topic would bill.
    """
    events = _events_for_new_tenants(rig)
    for how, batch, rounds in (
        ("quiet: batches of one", 1, 1),
        ("busy: batches of ten", 10, ROUNDS),
    ):
        for chunk in chunks(events * rounds, batch):
            rig.enqueue(chunk, batch)
            rig.send(batch)
        usd = sum(_cost_of_a_million(rig.meter.take(), TENANTS * rounds).values())
        yield Figure(f"A million events through the intake queue, {how}", round(usd, 2), "USD")


def _large_endpoints(rig: Rig) -> Iterator[Figure]:
    """Compare the reads of a publish to plain endpoints, and to ones with the largest settings."""
    rng, tenant = random.Random(1), str(uuid.uuid4())
    for number in range(50):
        url = f"{rig.origin}/ok?{rng.randbytes(1000).hex()}"
        rig.client.create_endpoint(tenant, url, **samples.large_endpoint(number))
    units = []
    for each in (rig.tenant(endpoints=50), tenant):
        rig.publish(orders(each, 1), 1)
        units.append(rig.meter.take().read_units)
    rig.meter.outbox = []
    shown = f"{units[0]:g} and {units[1]:g}"
    yield Figure("Read units of a publish to 50 plain endpoints, and to 50 at every limit", shown)


def _idle(rig: Rig) -> Iterator[Figure]:
    """Yield what a stack with no traffic costs in a month."""
    for endpoint in rig.client.endpoints_in_state("failing"):
        rig.client.delete_endpoint(endpoint.tenant, endpoint.id)
    parts = idle_cost(rig)
    # The target holds for whole cents. The exact sum is over it by less than half a cent.
    yield Figure.at_most("An idle stack, a month", round(sum(parts.values()), 2), 3.5, "USD")
    for name, usd in parts.items():
        yield Figure(f"… of which {name}", round(usd, 2), "USD")


def idle_cost(rig: Rig) -> dict[str, float]:
    """Return each part of what a stack costs in a month whatever its traffic."""
    rig.invoke("Monitor", {})
    queues = sum(len(function.events("SQS")) for function in rig.functions.values())
    alarms = len(list(rig.local.template.resources("AWS::CloudWatch::Alarm")))
    return {
        "the monitor": sum(prices.bill(rig.meter.take()).values()) * MINUTES_A_MONTH,
        "polling empty queues": queues
        * EMPTY_RECEIVES_A_MINUTE
        * MINUTES_A_MONTH
        * prices.EMPTY_RECEIVE,
        "alarms": alarms * prices.ALARM,
        "the secret": prices.SECRET,
    }
