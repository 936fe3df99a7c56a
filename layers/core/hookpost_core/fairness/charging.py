"""Adding the time that a sender has spent on slow attempts to the load of their tenants.

That load decides which of the sender's three queues, called lanes, gets a tenant's wake-ups (the
messages in those queues).
"""

from collections import defaultdict
from collections.abc import Mapping

from hookpost_core.fairness import lanes, shares
from hookpost_core.model.ids import EndpointId, TenantId
from hookpost_core.model.times import SECOND, Millis
from hookpost_core.model.wakeups import Lane, SenderWakeup
from hookpost_core.runtime import clock
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.runtime.observability import report_fault
from hookpost_core.runtime.settings import settings
from hookpost_core.store import load_store

# An attempt that takes this long is charged to its tenant even while the lane keeps up. When the
# lane is behind, the threshold is the shorter `shares.QUICK`.
ALWAYS_CHARGED = 2 * SECOND


def charge(durations: Mapping[SenderWakeup, Millis], received_at: Millis) -> None:
    """Charge the tenants in one batch of wake-ups, given how long each wake-up took to serve."""
    longest: defaultdict[TenantId, dict[EndpointId, Millis]] = defaultdict(dict)
    charged: set[TenantId] = set()
    for wakeup, taken in durations.items():
        own = longest[wakeup.tenant]
        own[wakeup.endpoint] = max(taken, own.get(wakeup.endpoint, 0))
        slow = taken >= (shares.QUICK if lanes.late(wakeup, received_at) else ALWAYS_CHARGED)
        # In the slow lane quick attempts are noted too, so that their endpoint can leave that lane.
        if slow or wakeup.lane is Lane.SLOW:
            charged.add(wakeup.tenant)
    map_concurrently(lambda tenant: _charge(tenant, longest[tenant]), charged)


def _charge(tenant: TenantId, durations: dict[EndpointId, Millis]) -> None:
    senders, now = settings().senders_per_lane, clock.now()
    try:
        load_store.records.update(
            load_store.get(tenant), lambda load: shares.charged(load, durations, senders, now)
        )
    except Exception:  # noqa: BLE001 - the attempts are recorded, so the batch must not fail
        report_fault("charging a tenant", tenant=tenant)
