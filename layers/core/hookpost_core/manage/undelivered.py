"""How many deliveries an endpoint has not received, and when they start to expire.

Each count stops at `most` + 1, which stands for any number above `most`.
"""

from hookpost_core.model.delivery.deliveries import Status
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.times import Millis, Span
from hookpost_core.ordering import summaries
from hookpost_core.runtime import clock
from hookpost_core.runtime.settings import settings
from hookpost_core.store import delivery_store


def count_exhausted(endpoint: Endpoint, most: int) -> int:
    return delivery_store.count(endpoint.id, [Status.EXHAUSTED], most)


def count_waiting(endpoint: Endpoint, most: int) -> int:
    """Count the deliveries that wait for a retry, are held, or stand in the endpoint's line."""
    # A job may be turning retries into held deliveries just now. Reading the retries first makes
    # sure that such a delivery is seen in at least one of the two lists.
    lists = [delivery_store.AWAITING_RETRY, Status.HELD]
    return delivery_store.count(endpoint.id, lists, most, summaries.delivery_ids(endpoint, most))


def first_expiry(endpoint: Endpoint) -> Millis | None:
    """When what is held or exhausted, or else what is held from now on, starts to expire.

    After a change of the retention, events expire out of order. The time is then on the early side.
    """
    now, kept_for = clock.now(), settings().retention
    spans = {Span(), Span(since=now - kept_for + 1 if kept_for else 0)}
    oldest = [
        found
        for status in (Status.HELD, Status.EXHAUSTED)
        for span in spans
        for found in delivery_store.with_status(
            endpoint.id, status, span, 1, None, oldest_first=True
        ).items
    ]
    times = [delivery.expires_at or 0 for delivery in oldest]
    if kept_for:
        times += (published + kept_for for published in (now, *(d.created_at for d in oldest)))
    return min((time for time in times if time > now), default=None)
