"""Sends many events through a running stack, to receivers that fail one time in five.

It checks that no event is lost or sent again after a success, and that the counters are exact.
"""

import time
from collections.abc import Iterator

import requests

from benchmarks.rig import Figure, live, orders

EVENTS, TENANTS = 10_000, 10
TIMEOUT_SECONDS = 1200


def figures() -> Iterator[Figure]:
    with live(SendersPerLane="5") as (_, client, origin):
        policy = {"delays": [1], "maxAttempts": 20}
        endpoints = [
            client.create_endpoint(f"t{n}", f"{origin}/flaky", retry_policy=policy)
            for n in range(TENANTS)
        ]
        results = [
            r for e in endpoints for r in client.publish_batch(orders(e.tenant, EVENTS // TENANTS))
        ]
        published = {result.event.id for result in results if result.event}
        assert len(published) == EVENTS

        give_up_at = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < give_up_at and any(
            next(client.deliveries(e.tenant, e.id, status="pending"), None) for e in endpoints
        ):
            time.sleep(5)
        time.sleep(5)  # a late wake-up could still cause a duplicate, so wait for it

        arrivals = requests.get(f"{origin}/flaky", timeout=30).json()
        succeeded: set[str] = set()
        sent_after_success = 0
        for id, status, _at in arrivals:
            sent_after_success += id in succeeded
            if status == 200:
                succeeded.add(id)
        counted = sum(
            client.endpoint(e.tenant, e.id).delivery_stats.total_attempts for e in endpoints
        )
        yield Figure(f"Soak of {EVENTS:,} events, 20% of attempts failing: POSTs", len(arrivals))
        yield Figure.at_most("… events lost", len(published - succeeded), 0)
        yield Figure.at_most("… sent again after a success", sent_after_success, 0)
        yield Figure.at_most(
            "… attempts that the counters missed or made up", abs(len(arrivals) - counted), 0
        )
