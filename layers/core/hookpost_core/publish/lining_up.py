"""Putting deliveries into the lines of their ordered endpoints.

A place is a number above the last in the line, so no clock decides the order. Concurrent publishes
may take the same number, and either may then go first.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from hookpost_core.model import lines
from hookpost_core.model.delivery.deliveries import Delivery, Place
from hookpost_core.model.ids import EndpointId
from hookpost_core.model.lines import Line
from hookpost_core.model.wakeups import Wakeup, lane_for
from hookpost_core.publish import line_calls
from hookpost_core.runtime import clock
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.store import delivery_store, line_store
from hookpost_core.store.tenant_store import TenantSnapshot


def line_up(deliveries: Iterable[Delivery], snapshot: TenantSnapshot) -> list[Wakeup]:
    """For one tenant's new deliveries, in their order. The caller sends the wake-ups."""
    current = {endpoint.id: endpoint for endpoint in snapshot.endpoints}
    by_endpoint: defaultdict[EndpointId, list[Delivery]] = defaultdict(list)
    for delivery in deliveries:
        by_endpoint[delivery.endpoint].append(delivery)
    return [
        wakeup
        for line in map_concurrently(join, by_endpoint.values())
        for wakeup in line_calls.wakeups_for(
            line, lane_for(current.get(line.endpoint), snapshot.load, clock.now())
        )
    ]


def join(deliveries: Sequence[Delivery]) -> Line:
    """Leave these deliveries of one endpoint to its line.

    Each stays in the due index until the line has its entry and is there itself, so a crash at any
    step leaves the monitor something to find.
    """
    tenant, endpoint = deliveries[0].tenant, deliveries[0].endpoint
    if arriving := [delivery for delivery in deliveries if delivery.place is Place.ARRIVING]:
        last = line_store.entries(endpoint, 1, from_the_end=True)
        # One after another, or a sender could find a later entry before an earlier one is there.
        for number, delivery in enumerate(arriving, last[0].number + 1 if last else 0):
            line_store.add(delivery, number)
    line_calls.call(tenant, endpoint)
    delivery_store.records.update_all(deliveries, lambda d: lines.waiting(d, clock.now()))
    # A sender may have answered the first call already, when these were not yet left to it.
    return line_calls.call(tenant, endpoint)
