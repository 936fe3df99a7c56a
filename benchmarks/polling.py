"""Measures what polling costs, and that a receive does not slow down as the backlog grows."""

import json
import time
from collections.abc import Iterator
from typing import Any

from benchmarks import prices, rig
from benchmarks.prices import MILLION, SECONDS_A_MONTH
from benchmarks.rig import Figure, Rig
from hookpost.client import path
from hookpost_core.send.long_polls import MAX_WAIT_SECONDS

BACKLOGS = (200, 10_000)


class _Poller:
    """Polls a new tenant's endpoint with that endpoint's own key."""

    def __init__(self, stack: Rig) -> None:
        self.stack, self.tenant = stack, stack.tenant(endpoints=0)
        endpoint = stack.client.create_endpoint(self.tenant, kind="poll").id
        self.path = path(self.tenant, endpoint)
        self.key = stack.client.create_poll_key(self.tenant, endpoint).key
        self.post("/receive")  # the first use of a key and of an endpoint each cause a write
        stack.meter.take()

    def post(self, route: str, body: object = None) -> Any:
        answer = self.stack.request("Api", "POST", self.path + route, body, key=self.key)
        return json.loads(answer["body"])


def figures() -> Iterator[Figure]:
    with rig.metered() as stack:
        yield from _idle(stack)
        yield from _draining(stack)


def _idle(stack: Rig) -> Iterator[Figure]:
    poller = _Poller(stack)
    poller.post("/receive")
    usd = sum(prices.bill(stack.meter.take()).values())
    for seconds in (60, 5, 1):
        name = f"An idle poller that asks every {seconds} s, a month"
        yield Figure(name, round(usd * SECONDS_A_MONTH / seconds, 2), "USD")

    began = time.monotonic()
    poller.post("/receive", {"waitSeconds": MAX_WAIT_SECONDS})
    seconds_taken, usage = time.monotonic() - began, stack.meter.take()
    # The meter models only the time of calls, and this function mostly sleeps.
    usage.gb_seconds = seconds_taken * int(stack.functions["Api"].properties["MemorySize"]) / 1024
    usd = sum(prices.bill(usage).values()) * SECONDS_A_MONTH / seconds_taken
    yield Figure("An idle poller that always waits in a long poll, a month", round(usd, 2), "USD")


def _draining(stack: Rig) -> Iterator[Figure]:
    trips = []
    for backlog in BACKLOGS:
        poller = _Poller(stack)
        stack.publish(rig.orders(poller.tenant, backlog), 100)
        publishing_usd = sum(prices.bill(stack.meter.take()).values()) / backlog
        items = poller.post("/receive")["items"]
        assert len(items) == 100
        usage = stack.meter.usage
        trips.append((usage.last.round_trips, usage.calls.total()))
        poller.post("/ack", {"receipts": [item["receipt"] for item in items]})
        polling_usd = sum(prices.bill(stack.meter.take()).values()) / len(items)
    (few_in_a_row, few_in_all), (in_a_row, in_all) = trips
    name = f"to receive 100 from a backlog of {BACKLOGS[1]:,}, against one of {BACKLOGS[0]}"
    # One more read refreshes the process's copy of the pause, if that has got old.
    yield Figure.at_most(f"Round trips in a row {name}", in_a_row, few_in_a_row + 1)
    yield Figure.at_most(f"Calls in all {name}", in_all, few_in_all + 1)
    usd = round((publishing_usd + polling_usd) * MILLION, 2)
    yield Figure("A million events, published and polled in batches of 100", usd, "USD")
