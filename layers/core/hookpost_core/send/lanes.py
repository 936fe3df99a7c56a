"""Keeping failing endpoints out of the first lane, and slow tenants out of the first two.

While the lanes keep up and receivers answer within two seconds, none of this calls AWS.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from hookpost_core.adapters import queues
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.ids import EndpointId, TenantId
from hookpost_core.model.tenant import loads
from hookpost_core.model.times import SECOND, Millis
from hookpost_core.model.wakeups import Lane, Wakeup
from hookpost_core.runtime import clock
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.runtime.observability import fault
from hookpost_core.runtime.settings import settings
from hookpost_core.send.attempt import Due
from hookpost_core.store import load_store

# A wake-up that has waited this long shows that its lane is behind.
BEHIND = SECOND
# An attempt this long is charged to its tenant even if the lane keeps up.
ALWAYS_CHARGED = 2 * SECOND


def move_slow(batch: Sequence[Wakeup]) -> list[Wakeup]:
    """Send on to the slow lane what belongs there, and return the rest.

    Whoever queues for the first lane has just read the tenant's load, so that is read again only if
    the wake-up has waited since.
    """
    now = clock.now()
    unsure = [w for w in batch if w.lane is Lane.RETRY or (w.lane is Lane.FIRST and _late(w, now))]
    slow = {w.delivery: w for w in load_store.with_slow_lane(unsure) if w.lane is Lane.SLOW}
    queues.wake(list(slow.values()))
    return [wakeup for wakeup in batch if wakeup.delivery not in slow]


def move_failing(endpoint: Endpoint, woken: list[tuple[Wakeup, Due]]) -> list[tuple[Wakeup, Due]]:
    """Send on to the retry lane what was queued before the endpoint began to fail."""
    if endpoint.failing_since is None:
        return woken
    queues.wake([replace(w, lane=Lane.RETRY) for w, _ in woken if w.lane is Lane.FIRST])
    return [(wakeup, due) for wakeup, due in woken if wakeup.lane is not Lane.FIRST]


def next_lane(wakeup: Wakeup) -> Lane:
    """Where its delivery waits for a retry, or for its rate limit."""
    return Lane.SLOW if wakeup.lane is Lane.SLOW else Lane.RETRY


def charge(durations: Mapping[Wakeup, Millis], began_at: Millis) -> None:
    """Charge each tenant of a batch for the time that its attempts kept this sender."""
    longest: defaultdict[TenantId, dict[EndpointId, Millis]] = defaultdict(dict)
    charged: set[TenantId] = set()
    for wakeup, taken in durations.items():
        own = longest[wakeup.tenant]
        own[wakeup.endpoint] = max(taken, own.get(wakeup.endpoint, 0))
        slow = taken >= (loads.QUICK if _late(wakeup, began_at) else ALWAYS_CHARGED)
        if slow or wakeup.lane is Lane.SLOW:  # there a quick attempt counts, to find a way back
            charged.add(wakeup.tenant)
    map_concurrently(lambda tenant: _charge(tenant, longest[tenant]), charged)


def _charge(tenant: TenantId, durations: dict[EndpointId, Millis]) -> None:
    senders, now = settings().senders_per_lane, clock.now()
    try:
        load_store.records.update(
            load_store.get(tenant), lambda load: loads.charged(load, durations, senders, now)
        )
    except Exception:  # noqa: BLE001 - the attempts are recorded, and must not come back for this
        fault("charging a tenant", tenant=tenant)


def _late(wakeup: Wakeup, now: Millis) -> bool:
    return now - wakeup.due_at >= BEHIND
