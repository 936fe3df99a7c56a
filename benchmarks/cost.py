"""What events and an idle stack cost, and how many round trips lie in a row."""

import random
import statistics
import time
import uuid
import zlib
from collections.abc import Iterator
from typing import Any

from benchmarks import prices, samples
from benchmarks.metering import Usage
from benchmarks.rig import Figure, Rig, metered, orders
from hookpost import NewEvent
from hookpost.local.template import Template
from hookpost_core.fairness import lanes
from hookpost_core.runtime.concurrency import chunks

MILLION = 1_000_000
TENANTS, ROUNDS = 200, 3
STEADY_RATE, UTILIZATION = 100, 0.7
MINUTES_A_MONTH = 30 * 24 * 60
# Lambda keeps up to five long polls of 20 s open on each queue that triggers a function.
EMPTY_RECEIVES_A_MINUTE = 5 * 3
FULL_PROCESSOR_GB = 1769 / 1024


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


def _usage(rig: Rig, events: list[NewEvent], *, published: int = 1, sent: int = 1) -> Usage:
    """Each sender batch is served before more is published, so no lane falls behind.

    The client gives each event a UUID as its idempotency key.
    """
    for some in chunks(events, max(published, sent)):
        rig.publish(some, published)
        rig.send(sent)
    return rig.meter.take()


def _million(usage: Usage, count: int) -> dict[str, float]:
    return {name: usd * MILLION / count for name, usd in prices.bill(usage).items()}


def _spread(rig: Rig, count: int = TENANTS, *, size: int = 1024, **kind: Any) -> list[NewEvent]:
    """One event for each of that many new tenants."""
    return [
        NewEvent(rig.tenant(**kind), "order.paid", samples.order(n, size)) for n in range(count)
    ]


def _costs(rig: Rig) -> Iterator[Figure]:
    events = _spread(rig)
    started = time.process_time()
    usage = _usage(rig, events)
    processor = (time.process_time() - started) * FULL_PROCESSOR_GB * prices.PER_UNIT["GB-seconds"]
    stored = rig.meter.stored_bytes() / TENANTS
    quiet = _million(usage, TENANTS)
    name = "A million events, quiet: published singly, sender batches of one"
    yield Figure.at_most(name, sum(quiet.values()), 9.5, "USD")
    for part, usd in quiet.items():
        yield Figure(f"… of which {part}", round(usd, 2), "USD")
    more = round(processor * MILLION / TENANTS, 2)
    yield Figure("… more, if all processor time came on top", more, "USD")

    failed_conditions = usage.failed_conditions
    for how, published, provisioned in (("singly", 1, 5.75), ("in batches", 100, 3.75)):
        busy = _usage(rig, events * ROUNDS, published=published, sent=10)
        failed_conditions += busy.failed_conditions
        bill = _million(busy, TENANTS * ROUNDS)
        name = f"A million events, busy: published {how}, sender batches of ten endpoints"
        yield Figure.at_most(name, sum(bill.values()), 8, "USD")
        rest = sum(bill.values()) - bill["write units"] - bill["read units"]
        name = f"… and steady at {STEADY_RATE} a second, on provisioned capacity"
        yield Figure.at_most(
            name, rest + _capacity(rig, busy, TENANTS * ROUNDS), provisioned, "USD"
        )
    rig.publish(events, 100)
    time.sleep(lanes.BEHIND / 1000)
    rig.send(10)
    behind = sum(_million(rig.meter.take(), TENANTS).values()) - sum(bill.values())
    yield Figure("… more, on demand, while a lane is behind", round(behind, 2), "USD")
    yield Figure("Failed conditions in all of these", failed_conditions)

    others = {
        "of 10 KB": (_spread(rig, 50, size=10_240), 1),
        "with a fan-out of 10, sender batches of ten": (_spread(rig, 20, endpoints=10), 10),
        "that use all 8 attempts": (_spread(rig, 10, path="/down"), 1),
    }
    for name, (some, sent) in others.items():
        bill = _million(_usage(rig, some, sent=sent), len(some))
        yield Figure(f"A million events {name}", round(sum(bill.values()), 2), "USD")
    keeping = round(stored * MILLION * prices.STORED_BYTE, 2)
    yield Figure("Keeping a million events, a month, with backups", keeping, "USD")


def _intake(rig: Rig) -> Iterator[Figure]:
    """With the publisher's request to SQS, and without what a bus or a topic bills."""
    events = _spread(rig)
    for how, batch, rounds in (
        ("quiet: batches of one", 1, 1),
        ("busy: batches of ten", 10, ROUNDS),
    ):
        for some in chunks(events * rounds, batch):
            rig.enqueue(some, batch)
            rig.send(batch)
        usd = sum(_million(rig.meter.take(), TENANTS * rounds).values())
        yield Figure(f"A million events through the intake queue, {how}", round(usd, 2), "USD")


def _capacity(rig: Rig, usage: Usage, count: int) -> float:
    """What the table's capacity costs for a million events. Each of its six parts is what the load
    needs at the target utilization, or the template's minimum if that is more."""
    template = Template(rig.local.template.values | {"SteadyRate": str(STEADY_RATE)})
    index_writes = usage.billed["index write units"]
    used = {
        "TableWrites": usage.billed["write units"] - index_writes,
        "TableReads": usage.read_units,
        "DueWrites": index_writes,
    }
    hourly = 0.0
    for name, target in template.resources("AWS::ApplicationAutoScaling::ScalableTarget"):
        needed = used.get(name, 0) / count * STEADY_RATE / UTILIZATION
        price = prices.WRITE_CAPACITY if name.endswith("Writes") else prices.READ_CAPACITY
        hourly += max(needed, template.resolve(target)["MinCapacity"]) * price
    return hourly * MILLION / (STEADY_RATE * 3600)


def _large_endpoints(rig: Rig) -> Iterator[Figure]:
    """Every field of these is at its limit."""
    dice, tenant = random.Random(1), str(uuid.uuid4())
    for number in range(50):
        url = f"{rig.origin}/ok?{dice.randbytes(1000).hex()}"
        rig.client.create_endpoint(tenant, url, **samples.large_endpoint(number))
    units = []
    for each in (rig.tenant(endpoints=50), tenant):
        rig.publish(orders(each, 1), 1)
        units.append(rig.meter.take().read_units)
    rig.meter.outbox = []
    shown = f"{units[0]:g} and {units[1]:g}"
    yield Figure("Read units of a publish to 50 plain endpoints, and to 50 at every limit", shown)


def _idle(rig: Rig) -> Iterator[Figure]:
    for endpoint in rig.client.endpoints_in_state("failing"):
        rig.client.delete_endpoint(endpoint.tenant, endpoint.id)
    rig.invoke("Monitor", {})
    queues = sum(len(function.events("SQS")) for function in rig.functions.values())
    alarms = len(list(rig.local.template.resources("AWS::CloudWatch::Alarm")))
    parts = {
        "the monitor": sum(prices.bill(rig.meter.take()).values()) * MINUTES_A_MONTH,
        "polling empty queues": queues
        * EMPTY_RECEIVES_A_MINUTE
        * MINUTES_A_MONTH
        * prices.EMPTY_RECEIVE,
        "alarms": alarms * prices.ALARM,
        "the secret": prices.SECRET,
    }
    yield Figure.at_most("An idle stack, a month", sum(parts.values()), 3.5, "USD")
    for name, usd in parts.items():
        yield Figure(f"… of which {name}", round(usd, 2), "USD")
