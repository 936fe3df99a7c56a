"""Taking up the work that an earlier run left in the table. The queues start empty."""

import sys

from msgspec.structs import replace

from hookpost_core.adapters import queues
from hookpost_core.destinations import registry
from hookpost_core.model import wakeups
from hookpost_core.model.delivery import deliveries, transitions
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.wakeups import JobWakeup, Lane, SenderWakeup
from hookpost_core.monitor import overdue_work
from hookpost_core.ordering import line_store, lines
from hookpost_core.runtime import clock
from hookpost_core.store import delivery_store, due_index, endpoint_store

_ALL = 2**31 - 1  # the largest limit that a query takes


def wake_all() -> None:
    """Call it before any sender runs. The monitor would find the same work, but minutes later."""
    owed: list[SenderWakeup | JobWakeup] = []
    for item in due_index.items(now=sys.maxsize, per_shard=_ALL):
        owing = overdue_work.read_record(item)
        if isinstance(owing, lines.Line):
            owed += lines.wakeups(_unlocked(owing), Lane.RETRY)
        elif not isinstance(owing, Delivery):
            owed += wakeups.for_jobs(owing)
        elif delivery := _without_lease(owing):
            lane = Lane.RETRY if delivery.schedule.failures else Lane.FIRST
            owed += wakeups.for_deliveries([delivery], lane)
    queues.wake(sorted(owed, key=lambda wakeup: wakeup.due_at), in_order=True)


def _unlocked(line: lines.Line) -> lines.Line:
    free = replace(line, holder=None, locked_until=0, due_at=clock.now())
    return line_store.records.compare_and_swap(line, free)


def _without_lease(delivery: Delivery) -> Delivery | None:
    """Its sender ended with the earlier run, so there is no need to wait for the lease to expire.
    A listener is another process, and may still report."""
    if delivery.lease is None or not delivery.traits.pushed:
        return delivery
    endpoint = endpoint_store.get(delivery.tenant, delivery.endpoint)
    url = registry.address(endpoint)
    expiry = clock.now() + deliveries.LEASE
    return delivery_store.records.update(
        delivery, lambda d: transitions.interrupted_if_lease_expired(d, url, expiry)
    )
