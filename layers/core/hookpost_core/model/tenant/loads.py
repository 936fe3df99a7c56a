"""How much of the senders' time a tenant takes up, and how much its own keys ask for.

A tenant that keeps more than its share of a lane's senders waiting is heavy. Its slow endpoints are
then served in the slow lane, whatever the outcome of their attempts and whoever asked for them.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from hookpost_core.model.ids import EndpointId, TenantId
from hookpost_core.model.refusals import TooManyRequests
from hookpost_core.model.structs import Record
from hookpost_core.model.times import MINUTE, SECOND, Millis

# A tenant's share of a lane is one in this many of its senders, and at least one.
SHARES = 5
# It is heavy once it has used this much more time than its share comes to.
BURST = 5 * SECOND
# It stays so for this long, so that a slow tenant's next burst does not fill the lane again.
HEAVY_FOR = 15 * MINUTE
# A quicker attempt frees its sender soon enough for SQS's fair queues to share the lane out.
QUICK = SECOND // 2
_ENDPOINTS_REMEMBERED = 60

# Tests, resends and recoveries by a tenant's own keys: this many at once, then one an interval.
REQUEST_BURST, REQUEST_INTERVAL = 100, SECOND


class Load(Record, frozen=True, kw_only=True):
    tenant: TenantId
    busy_until: Millis = 0  # when its share of the senders would have done what it has used so far
    heavy_until: Millis = 0
    durations: dict[EndpointId, Millis] = {}  # how long each endpoint has taken of late
    requests_full_at: Millis = 0  # when its allowance of requests will have refilled

    def heavy(self, now: Millis) -> bool:
        return now < self.heavy_until

    def slow(self, endpoint: EndpointId, now: Millis) -> bool:
        """Whether this endpoint belongs in the slow lane."""
        if not self.heavy(now):
            return False
        least = max(QUICK, max(self.durations.values(), default=0) // 4)
        if endpoint in self.durations:
            return self.durations[endpoint] >= least
        # One slow endpoint says little about the tenant's others. Several do, and finding out each
        # by itself would fill the first lane again and again.
        return sum(duration >= least for duration in self.durations.values()) > 1


def charged(load: Load, durations: Mapping[EndpointId, Millis], senders: int, now: Millis) -> Load:
    """After one sender has waited for these endpoints concurrently, for up to these times."""
    held_for = max(durations.values())
    known = load.durations if load.heavy(now) or load.busy_until > now - held_for else {}
    # One quick answer does not clear an endpoint that often hangs.
    latest = {id: max(taken, known.get(id, 0) * 3 // 4) for id, taken in durations.items()}
    older = [(id, taken) for id, taken in known.items() if id not in latest]
    after = replace(load, durations=dict(older[-_ENDPOINTS_REMEMBERED:]) | latest)
    if held_for < QUICK:
        return after if any(load.slow(id, now) for id in durations) else load
    if load.heavy(now + HEAVY_FOR // 2):  # nothing to decide for a while, so save the write
        return load if all(load.slow(id, now) and id in known for id in durations) else after

    share = max(senders / SHARES, 1)
    busy_until = max(load.busy_until, now - held_for) + round(held_for / share)
    heavy_until = now + HEAVY_FOR if busy_until - now > BURST else load.heavy_until
    return replace(after, busy_until=min(busy_until, now + 2 * BURST), heavy_until=heavy_until)


def requested(load: Load, now: Millis) -> Load:
    full_at = max(load.requests_full_at, now) + REQUEST_INTERVAL
    if full_at - now > REQUEST_BURST * REQUEST_INTERVAL:
        raise TooManyRequests(
            f"Tests, resends and recoveries are limited to {REQUEST_BURST} at once, and then one a "
            "second. Wait a moment. To resend many deliveries, recover them with one call."
        )
    return replace(load, requests_full_at=full_at)
