"""The one net under everything: wake again whatever is overdue.

It catches a failed send to a queue, a lost schedule, a crashed function and a dead letter alike.
"""

from hookpost_core.adapters import queues
from hookpost_core.jobs import expiring
from hookpost_core.model import lines, wakeups
from hookpost_core.model.delivery import transitions
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.job import jobs
from hookpost_core.model.times import MINUTE, Millis
from hookpost_core.model.wakeups import JobWakeup, Lane, Wakeup
from hookpost_core.runtime import clock
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.runtime.observability import Metric, count, fault
from hookpost_core.send import endings
from hookpost_core.store import delivery_store, due_index, line_store, load_store
from hookpost_core.store.table import Item, ItemKey

# With 64 shards this caps a run at 3,200. Overdue work may just be waiting in a long queue, and
# waking all of it again would double that queue.
PER_SHARD = 50
# Work that is still undone this long after its time raises the alarm.
ALARM_AFTER = 10 * MINUTE


def rearm(stop_at: Millis) -> list[Endpoint]:
    """Return the endpoints that have a notice to send."""
    now = clock.now()
    noticed: list[Endpoint] = []
    lapsed: list[Delivery] = []

    def wakeups_for(item: Item) -> list[Wakeup] | list[JobWakeup]:
        try:
            owing = due_index.read(item)
            if isinstance(owing, Delivery) and transitions.lapsed(owing, now) != owing:
                lapsed.append(owing)
                return []
            if isinstance(owing, Delivery):
                return _rearm_delivery(owing, now) if clock.now() < stop_at else []
            if isinstance(owing, lines.Line):
                line = line_store.records.update(owing, lambda found: lines.snoozed(found, now))
                return lines.wakeup(line, Lane.RETRY) if line else []
            if isinstance(owing, Endpoint) and owing.notices:
                noticed.append(owing)
            return [w for w in wakeups.for_jobs(owing) if w.due_at + jobs.OVERDUE_AFTER <= now]
        except Exception:  # noqa: BLE001 - one item must not stop the run
            fault("re-arming", key=ItemKey.of(item))
            return []

    found = map_concurrently(wakeups_for, due_index.items(now, PER_SHARD))
    again = [wakeup for some in found for wakeup in some]
    # A slow tenant's backlog is often overdue, and must not come back through the retry lane.
    for_senders = load_store.with_slow_lane([w for w in again if isinstance(w, Wakeup)])
    queues.wake([*for_senders, *(w for w in again if isinstance(w, JobWakeup))])
    count(Metric.OVERDUE, sum(now - wakeup.due_at >= ALARM_AFTER for wakeup in again))
    expiring.end_lapsed(lapsed, stop_at)
    return noticed


def _rearm_delivery(delivery: Delivery, now: Millis) -> list[Wakeup]:
    def snoozed(current: Delivery) -> Delivery | None:
        still_overdue = current.check_at is not None and current.check_at <= now
        return transitions.snoozed(current, now) if still_overdue else None

    if (found := delivery_store.records.update(delivery, snoozed)) is None:
        return []
    endings.announce(found)
    # An expired lease needs a sender, which lists the attempt as interrupted. That holds even if
    # the delivery has been held since.
    due_at = found.lease.started_at if found.lease else found.due_at
    if due_at is None or not found.traits.pushed:
        return []
    return [wakeups.for_delivery(found, due_at, Lane.RETRY)]
