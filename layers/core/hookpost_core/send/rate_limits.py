"""Keeping attempts within their endpoint's rate limit.

After an outage, an endpoint without a rate limit gets a ramp-up: a rising limit on the retries that
have built up. The module `token_bucket` does the arithmetic for both.
"""

from collections.abc import Sequence

from hookpost_core.adapters import queues
from hookpost_core.model import wakeups
from hookpost_core.model.delivery import token_bucket, transitions
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.delivery.token_bucket import Permit, RateState
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.wakeups import Lane
from hookpost_core.runtime import clock
from hookpost_core.send import faults
from hookpost_core.store import delivery_store, rate_store


def permits(endpoint: Endpoint, deliveries: Sequence[Delivery]) -> list[Permit]:
    """Return a permit for each delivery, in order. One write takes the tokens for all of them."""
    # A delivery that needs no token keeps this permit, whose time 0 means "at once".
    given = {delivery.id: Permit(0, granted=True) for delivery in deliveries}
    limited = [delivery for delivery in deliveries if token_bucket.needs_token(endpoint, delivery)]

    def take(state: RateState) -> RateState:
        has_slot = [delivery.slot_at is not None for delivery in limited]
        after, taken = token_bucket.take(state, endpoint, has_slot, clock.now())
        # After a write conflict this runs again, and overwrites the permits. So `given` ends up
        # with those of the try that was stored.
        given.update(zip((delivery.id for delivery in limited), taken, strict=True))
        return after

    if limited:
        with faults.giving_up_if_lasting(endpoint, deliveries):
            rate_store.records.update(rate_store.get(endpoint.id), take)
    return [given[delivery.id] for delivery in deliveries]


def wait_for(permit: Permit, delivery: Delivery, lane: Lane) -> bool:
    """Sleep until a granted permit's time, and return True.

    A permit that is not granted only names a time at which to ask again. In that case put the
    delivery off until then, and return False.
    """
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
