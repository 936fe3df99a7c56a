"""Holding attempts to their endpoint's rate limit or ramp. `token_bucket` does the arithmetic."""

from collections.abc import Sequence

from hookpost_core.adapters import queues
from hookpost_core.model import wakeups
from hookpost_core.model.delivery import token_bucket, transitions
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.delivery.token_bucket import Permit, RateState
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.ids import DeliveryId
from hookpost_core.model.wakeups import Lane
from hookpost_core.runtime import clock
from hookpost_core.store import delivery_store, rate_store


def permits(endpoint: Endpoint, deliveries: Sequence[Delivery]) -> dict[DeliveryId, Permit]:
    """One for each delivery. Those that are limited take theirs in one write."""
    given = {delivery.id: Permit(0, granted=True) for delivery in deliveries}
    limited = [delivery for delivery in deliveries if token_bucket.limits(endpoint, delivery)]

    def take(state: RateState) -> RateState:
        has_slot = [delivery.slot_at is not None for delivery in limited]
        after, taken = token_bucket.take(state, endpoint, has_slot, clock.now())
        given.update(zip((delivery.id for delivery in limited), taken, strict=True))
        return after

    if limited:
        rate_store.records.update(rate_store.get(endpoint.id), take)
    return given


def wait_for(permit: Permit, delivery: Delivery, lane: Lane) -> bool:
    """True once the attempt may start. False if the delivery has been put off until its slot."""
    now = clock.now()
    if permit.granted:
        clock.sleep(permit.at - now)
        return True
    waiting = delivery_store.records.update(
        delivery, lambda d: transitions.rate_limited(d, permit.at) if d.ready(now) else None
    )
    if waiting:
        queues.wake(wakeups.for_deliveries([waiting], lane))
    return False
