"""Deciding which endpoints are served in the slow lane.

A lane is one of three SQS queues, each with its own limited number of senders. Each tenant has a
fair share of a lane's senders. A tenant that keeps more senders than that waiting for its receivers
is called heavy. Its slow endpoints are then served in the slow lane, whatever the outcome of their
attempts and whoever asked for them.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from hookpost_core.model.ids import EndpointId
from hookpost_core.model.tenant.loads import TenantLoad
from hookpost_core.model.times import MINUTE, SECOND, Millis

# A tenant's share is a fifth of a lane's senders, and at least one sender.
SHARES = 5
# A tenant becomes heavy when its share of the senders would need more than this long to finish the
# work that it has caused.
BURST = 5 * SECOND
# It stays heavy for this long, so that its next burst of events does not fill the lane again.
HEAVY_FOR = 15 * MINUTE
# An attempt that takes less than this frees its sender so soon that it needs no slow lane. SQS's
# own fair queueing between tenants is enough.
QUICK = SECOND // 2
_ENDPOINTS_REMEMBERED = 60


def is_slow(load: TenantLoad, endpoint: EndpointId, now: Millis) -> bool:
    """Whether this endpoint belongs in the slow lane."""
    if not _is_heavy(load, now):
        return False
    # An endpoint is slow if it takes at least a quarter as long as its tenant's slowest one.
    threshold = max(QUICK, max(load.durations.values(), default=0) // 4)
    if endpoint in load.durations:
        return load.durations[endpoint] >= threshold
    # This endpoint has not been timed yet. If several of its tenant's others are slow, it is
    # assumed to be slow too, because timing each of them in the first lane would block that lane
    # each time.
    return sum(duration >= threshold for duration in load.durations.values()) > 1


def charged(
    load: TenantLoad, durations: Mapping[EndpointId, Millis], senders: int, now: Millis
) -> TenantLoad:
    """Add the time for which one sender has waited on a tenant's endpoints.

    `durations` has the longest attempt to each endpoint. The attempts ran concurrently, so the
    sender was occupied for the longest of all. `senders` is the number of senders in a lane.
    """
    held_for = max(durations.values())
    # The stored durations are forgotten if the tenant is not heavy, and its share of the senders
    # had finished all earlier work before these attempts began.
    known = load.durations if _is_heavy(load, now) or load.busy_until > now - held_for else {}
    # A remembered duration falls by at most a quarter at a time, so that one quick answer does not
    # move an endpoint that often hangs out of the slow lane.
    latest = {id: max(taken, known.get(id, 0) * 3 // 4) for id, taken in durations.items()}
    older = [(id, taken) for id, taken in known.items() if id not in latest]
    after = replace(load, durations=dict(older[-_ENDPOINTS_REMEMBERED:]) | latest)
    # Quick attempts are worth a write only if they may help an endpoint out of the slow lane.
    if held_for < QUICK:
        return after if any(is_slow(load, id, now) for id in durations) else load
    # If the tenant will stay heavy for a good while yet, the write is skipped unless one of these
    # endpoints has not been timed before, or does not count as slow yet.
    if _is_heavy(load, now + HEAVY_FOR // 2):
        return load if all(is_slow(load, id, now) and id in known for id in durations) else after

    share = max(senders / SHARES, 1)
    busy_until = max(load.busy_until, now - held_for) + round(held_for / share)
    heavy_until = now + HEAVY_FOR if busy_until - now > BURST else load.heavy_until
    return replace(after, busy_until=min(busy_until, now + 2 * BURST), heavy_until=heavy_until)


def _is_heavy(load: TenantLoad, now: Millis) -> bool:
    return now < load.heavy_until
