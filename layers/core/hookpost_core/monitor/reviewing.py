"""The monitor's review of failing endpoints: clear, warn or disable."""

from contextlib import suppress

from hookpost_core.manage import endpoint_writes
from hookpost_core.model.access.callers import MONITOR
from hookpost_core.model.attempt.counters import Counters
from hookpost_core.model.endpoint import streaks
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.history.changes import Action, AuditInfo
from hookpost_core.model.refusals import NotFound
from hookpost_core.model.times import HOUR, MINUTE, Millis
from hookpost_core.runtime import clock
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.runtime.observability import LEAD_PERIOD, Metric, count, fault
from hookpost_core.runtime.settings import settings
from hookpost_core.store import counter_store, endpoint_store, stack_store

PAGE = 250
# An endpoint is "newly failing" if its streak began within NEW_STREAK, and it last failed within
# RECENT_FAILURE.
NEW_STREAK, RECENT_FAILURE = HOUR, 15 * MINUTE


def review(stop_at: Millis) -> list[Endpoint]:
    """Return the endpoints that now have a notice to send."""
    noticed: list[Endpoint] = []
    newly_failing = 0
    page = endpoint_store.in_state("failing", PAGE, None)
    # With more than a page, an earlier run may have run out of time. This one goes on from there.
    if resumed_after := page.cursor and stack_store.review_cursor():
        page = endpoint_store.in_state("failing", PAGE, resumed_after)
    while True:
        counters = counter_store.of_endpoints(page.items)
        pairs = [(endpoint, counters[endpoint.id]) for endpoint in page.items]
        noticed += [e for e in map_concurrently(lambda pair: _review(*pair), pairs) if e.notices]
        newly_failing += sum(_newly_failing(*pair) for pair in pairs)
        if page.cursor is None or clock.now() >= stop_at:
            break
        page = endpoint_store.in_state("failing", PAGE, page.cursor)
    if page.cursor != resumed_after:
        stack_store.save_review_cursor(page.cursor)
    count(Metric.FAILING_MINUS_REACHED, newly_failing * MINUTE / LEAD_PERIOD)
    return noticed


def _review(endpoint: Endpoint, counters: Counters) -> Endpoint:
    def reviewed(current: Endpoint) -> Endpoint:
        # The streak has changed since the counters were read, so they say nothing about it.
        if current.streak.since != endpoint.streak.since:
            return current
        return streaks.reviewed(current, counters, settings().disable_after, clock.now())

    try:
        with suppress(NotFound):
            return endpoint_writes.change(endpoint, reviewed, AuditInfo(MONITOR, Action.DISABLED))
    except Exception:  # noqa: BLE001 - one endpoint must not stop the review
        fault("reviewing", endpoint=endpoint.id)
    return endpoint


def _newly_failing(endpoint: Endpoint, counters: Counters) -> bool:
    now = clock.now()
    recent = now - (counters.last_failure_at or 0) < RECENT_FAILURE
    return recent and now - (endpoint.streak.since or 0) < NEW_STREAK
