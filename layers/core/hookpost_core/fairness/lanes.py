"""Choosing the lane (one of the sender's three SQS queues) for a wake-up (a message in them).

The first lane is for first attempts, and a failing endpoint gets the retry lane instead. If a
tenant takes more than its share of the senders' time, its slow endpoints get the slow lane, whether
or not they are failing.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from hookpost_core.adapters import queues
from hookpost_core.fairness import shares
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.tenant.loads import TenantLoad
from hookpost_core.model.times import SECOND, Millis
from hookpost_core.model.wakeups import Lane, SenderWakeup
from hookpost_core.runtime import clock
from hookpost_core.store import load_store

# If a wake-up is received this long after it was due, its lane is not keeping up.
BEHIND = SECOND


def for_first_attempt(endpoint: Endpoint | None, load: TenantLoad, now: Millis) -> Lane:
    """Choose the lane for a delivery's first attempt, or for a resend."""
    if endpoint and shares.is_slow(load, endpoint.id, now):
        return Lane.SLOW
    return Lane.FIRST if endpoint and endpoint.streak.since is None else Lane.RETRY


def for_retry(wakeup: SenderWakeup) -> Lane:
    """Choose the lane for the wake-up that follows this one, after a failure or a rate limit."""
    return Lane.SLOW if wakeup.lane is Lane.SLOW else Lane.RETRY


def with_slow_lane(wakeups: Sequence[SenderWakeup]) -> list[SenderWakeup]:
    """Read each tenant's load, and assign the wake-ups of slow endpoints to the slow lane."""
    loads, now = load_store.get_many(wakeup.tenant for wakeup in wakeups), clock.now()
    return [
        replace(w, lane=Lane.SLOW) if shares.is_slow(loads[w.tenant], w.endpoint, now) else w
        for w in wakeups
    ]


def move_slow(batch: Sequence[SenderWakeup]) -> list[SenderWakeup]:
    """Forward the wake-ups of slow endpoints to the slow lane, and return the other wake-ups.

    Whoever queued a wake-up in the first lane had just read the tenant's load. So the load is read
    again for such a wake-up only if it has been kept waiting.
    """
    now = clock.now()
    unsure = [w for w in batch if w.lane is Lane.RETRY or (w.lane is Lane.FIRST and late(w, now))]
    slow = {w.subject: w for w in with_slow_lane(unsure) if w.lane is Lane.SLOW}
    queues.wake(list(slow.values()))
    return [wakeup for wakeup in batch if wakeup.subject not in slow]


def move_failing(endpoint: Endpoint, wakeups: Sequence[SenderWakeup]) -> list[SenderWakeup]:
    """Forward a failing endpoint's wake-ups from the first lane to the retry lane, and return the
    other wake-ups. The forwarded ones were queued before the endpoint began to fail."""
    if endpoint.streak.since is None:
        return list(wakeups)
    queues.wake([replace(w, lane=Lane.RETRY) for w in wakeups if w.lane is Lane.FIRST])
    return [wakeup for wakeup in wakeups if wakeup.lane is not Lane.FIRST]


def late(wakeup: SenderWakeup, received_at: Millis) -> bool:
    return received_at - wakeup.due_at >= BEHIND
