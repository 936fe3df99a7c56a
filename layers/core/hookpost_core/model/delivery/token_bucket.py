"""An endpoint's rate limit: a token bucket, with a queue of reserved slots in front of it.

The bucket alone holds the limit, however late or bunched the wake-ups come. The slots spread a
backlog over time, so that each waiting delivery is woken about once and not once a second.

An endpoint without a rate limit gets a ramp after an outage: a rising limit on the retries that
built up, which would otherwise come at several times its usual load.
"""

import math
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.ids import EndpointId
from hookpost_core.model.structs import Record
from hookpost_core.model.times import MINUTE, SECOND, Millis

# SQS delays are whole seconds. For a shorter wait the sender sleeps.
LONGEST_PAUSE = SECOND
# Attempts a second: from the pace of a job up to the most that a job sends.
RAMP_FROM, RAMP_TO = 50, 250
RAMP_LENGTH = 20 * MINUTE


class RateState(Record, frozen=True, kw_only=True):
    endpoint: EndpointId
    # Slots are void once the rate has changed, or the endpoint has been enabled since they were
    # given out: their deliveries were held or cancelled. A new ramp starts afresh too.
    rate: int | None = None
    fresh_since: Millis = 0
    full_at: float = 0  # when the bucket will have refilled
    last_slot_at: float = 0


class Permit(Struct, frozen=True):
    at: Millis
    # True: make the attempt at `at`. False: `at` is a slot, at which to ask again.
    granted: bool


def limits(endpoint: Endpoint, delivery: Delivery) -> bool:
    """Whether this delivery's next attempt needs a token."""
    if endpoint.config.rate_limit is not None:
        return True
    from_the_outage = (
        delivery.created_at < (endpoint.past_streaks.recovered_at or 0)
        and delivery.schedule.failures > 0
    )
    return from_the_outage and not delivery.resends.count


def take(
    state: RateState, endpoint: Endpoint, has_slot: Sequence[bool], now: Millis
) -> tuple[RateState, list[Permit]]:
    """A permit for each delivery. One that has no slot yet never overtakes those that have."""
    ramp_since = (
        (endpoint.past_streaks.recovered_at or 0) if endpoint.config.rate_limit is None else 0
    )
    fresh_since = max(state.fresh_since, endpoint.enabled_at, ramp_since)
    terms = replace(state, rate=endpoint.config.rate_limit, fresh_since=fresh_since)
    interval = _interval(endpoint, now)
    full_at = max(state.full_at, now)
    last_slot_at = state.last_slot_at if terms == state else 0
    permits = []
    for waited in has_slot:
        token_at = max(round(full_at + interval - SECOND), now)
        if token_at <= now + LONGEST_PAUSE if waited else max(token_at, last_slot_at) <= now:
            full_at += interval
            permits.append(Permit(token_at, granted=True))
        else:
            last_slot_at = max(last_slot_at + _interval(endpoint, last_slot_at), token_at)
            permits.append(Permit(math.ceil(last_slot_at), granted=False))
    return replace(terms, full_at=full_at, last_slot_at=last_slot_at), permits


def _interval(endpoint: Endpoint, at: float) -> float:
    """The milliseconds between two attempts around that time."""
    if endpoint.config.rate_limit is not None:
        return SECOND / endpoint.config.rate_limit
    progress = min(max(at - (endpoint.past_streaks.recovered_at or 0), 0) / RAMP_LENGTH, 1)
    return SECOND / (RAMP_FROM + progress * (RAMP_TO - RAMP_FROM))
