"""Ending a delivery with no success, and what must follow: the line moves on, if the delivery was
blocking one, and the operator is told of one that was exhausted, given up or expired."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from hookpost_core.model.attempt import counters
from hookpost_core.model.attempt.counters import Counters
from hookpost_core.model.delivery.deliveries import Delivery, Loss
from hookpost_core.publish import line_calls
from hookpost_core.runtime import clock
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.runtime.observability import Metric, count, logger
from hookpost_core.store import counter_store, delivery_store


def update(delivery: Delivery, rule: Callable[[Delivery], Delivery | None]) -> Delivery | None:
    """Apply a rule that may end the delivery. Every such rule must be applied through here, except
    the recording of an attempt."""

    def applied(current: Delivery) -> Delivery | None:
        after = rule(current)
        if after and current.open and after.ended_at_its_turn:
            line_calls.call(after.tenant, after.endpoint)
        return after

    if (after := delivery_store.records.update(delivery, applied)) is None:
        return None
    if after.ended_at_its_turn:
        line_calls.wake(after.tenant, after.endpoint)
    if after.unannounced_since != delivery.unannounced_since:
        announce(after)
    return after


def update_all(
    deliveries: Iterable[Delivery], rule: Callable[[Delivery], Delivery]
) -> list[Delivery]:
    """Concurrently update those that the rule would change, and return them as updated."""
    affected = [delivery for delivery in deliveries if rule(delivery) != delivery]
    return list(filter(None, map_concurrently(lambda delivery: update(delivery, rule), affected)))


def announce(delivery: Delivery) -> None:
    """The delivery stays in the due index until this has been done, so a crash only delays it."""
    if delivery.unannounced_since is None:
        return
    from hookpost_core.publish import operator_events  # noqa: PLC0415 - rare, and slow to import

    operator_events.announce_ending(delivery)
    announced = delivery_store.records.update(
        delivery, lambda d: replace(d, unannounced_since=None) if d.unannounced_since else None
    )
    # If two announce it at once, only the one whose write landed goes on to count it. One that used
    # up its retries has no `loss`, because `health` has counted it with its last attempt.
    if announced is None or delivery.loss is None:
        return
    ids = {"tenant": delivery.tenant, "endpoint": delivery.endpoint, "event": delivery.event}
    if delivery.loss is Loss.GIVEN_UP:
        logger.warning("delivery given up", extra=ids)
        count(Metric.GIVEN_UP)
        more = Counters(failed_deliveries=1)
    else:
        logger.warning("delivery expired unsent", extra=ids)
        more = Counters(expired_deliveries=1)
    counter_store.add(delivery.endpoint, more, counters.first_day(clock.now()))
