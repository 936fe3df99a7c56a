"""Measures how fast an ordered endpoint is served.

The baseline is an unordered endpoint that also gets one attempt at a time, so the difference is
what keeping the order costs.
"""

import time
from collections.abc import Iterator

import requests

from benchmarks import receiver, rig
from benchmarks.rig import Figure, Rig

EVENTS = 100
TARGET_PERCENT_OF_BASELINE = 80


def figures() -> Iterator[Figure]:
    with rig.metered() as stack:
        for path, answer in (("/usual", f"{receiver.USUAL_SECONDS * 1000:g} ms"), ("/ok", "0 ms")):
            unordered_rate = _rate(stack, path, ordered=False)
            stack.meter.take()
            ordered_rate = _rate(stack, path, ordered=True)
            units = stack.meter.take().billed["write units"] / EVENTS
            share = round(100 * ordered_rate / unordered_rate)
            yield Figure(f"One line, answers in {answer}", round(ordered_rate, 1), "a second")
            yield Figure(
                "The same, as a share of one attempt after another",
                share,
                "%",
                f"≥ {TARGET_PERCENT_OF_BASELINE} %",
                share >= TARGET_PERCENT_OF_BASELINE,
            )
            if path == "/usual":
                ceiling = round(100 * ordered_rate * receiver.USUAL_SECONDS)
                yield Figure("The same, as a share of what the receiver alone allows", ceiling, "%")
                yield Figure("Write units of an ordered event, in batches of 100", round(units, 1))


def _rate(stack: Rig, path: str, *, ordered: bool) -> float:
    """Return how many events a second one sender delivers to a new endpoint.

    The sender is handed one wake-up at a time, directly, so the delay of a real queue is left out.
    """
    tenant = stack.tenant(endpoints=0)
    stack.client.create_endpoint(tenant, stack.origin + path, ordered=ordered)
    stack.publish(rig.orders(tenant, EVENTS), EVENTS)
    before, began = len(_arrivals(stack, path)), time.monotonic()
    stack.send(1)
    taken = time.monotonic() - began
    assert len(_arrivals(stack, path)) - before == EVENTS
    return EVENTS / taken


def _arrivals(stack: Rig, path: str) -> list[object]:
    return list(requests.get(stack.origin + path, timeout=10).json())
