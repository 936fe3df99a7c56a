"""Faults of ours that strike before the claim. Nothing is sent, but a lasting one needs an end."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from hookpost_core.model.delivery import transitions
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.event.events import Event
from hookpost_core.model.request import urls
from hookpost_core.model.times import Millis
from hookpost_core.runtime import clock
from hookpost_core.send import endings
from hookpost_core.store import data_store, delivery_store


@contextmanager
def giving_up_if_lasting(endpoint: Endpoint, deliveries: Sequence[Delivery]) -> Iterator[None]:
    """Count an exception on each of these deliveries, give up any that has had too many, and raise
    it again."""
    try:
        yield
    except Exception:
        url = urls.masked(endpoint.url)
        for delivery in deliveries:
            _apply_if_ready(delivery, lambda d, now: transitions.faulted(d, url, now))
        raise


def body_or_give_up(endpoint: Endpoint, delivery: Delivery, event: Event) -> bytes | None:
    """None if the event's data is missing. Trying again would not bring it back."""
    try:
        return data_store.body(event)
    except data_store.Missing:
        url, reason = urls.masked(endpoint.url), "The event's data is missing."
        _apply_if_ready(delivery, lambda d, now: transitions.unsendable(d, url, reason, now))
        return None


def _apply_if_ready(delivery: Delivery, transition: Callable[[Delivery, Millis], Delivery]) -> None:
    now = clock.now()

    def applied(current: Delivery) -> Delivery | None:
        after = transition(current, now) if current.ready(now) else None
        if after and after.last_attempt != current.last_attempt:
            delivery_store.archive_last_attempt(current)
        return after

    endings.update(delivery, applied)
