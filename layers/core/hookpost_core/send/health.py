"""Adding the results of attempts to their endpoint's counters and its streak of failures."""

from collections.abc import Sequence

from hookpost_core.model.attempt import counters
from hookpost_core.model.attempt.counters import Result
from hookpost_core.model.endpoint import streaks
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.job.jobs import OVERDUE_AFTER
from hookpost_core.runtime import clock
from hookpost_core.runtime.observability import LEAD_PERIOD, Metric, count
from hookpost_core.runtime.settings import settings
from hookpost_core.store import counter_store, endpoint_store


def update(endpoint: Endpoint, results: Sequence[Result]) -> None:
    if not results:
        return
    more = counters.of(results)
    # The streak is written before the counters. The monitor measures a streak from `failing_since`
    # to the counters' last failure. In the other order it could see a new failure beside the start
    # of an old streak that has ended, and disable the endpoint for the time between them.
    if endpoint.traits.monitored and (endpoint.failing_since or more.last_failure_at):
        _update_streak(endpoint, results)
    before = counter_store.add(endpoint.id, more, counters.first_day(clock.now()))
    # The alarm MostEndpointsFailing weighs failing endpoints against those that get a success. This
    # one is counted at its first success in each of the alarm's periods.
    if (more.last_success_at or 0) // LEAD_PERIOD > (before.last_success_at or 0) // LEAD_PERIOD:
        count(Metric.FAILING_MINUS_REACHED, -1)


def _update_streak(endpoint: Endpoint, results: Sequence[Result]) -> None:
    before, limit = counter_store.get(endpoint.id), settings().disable_after
    # Late attempts may follow a pause, which must not count towards the streak. Another sender may
    # have stored that pause as the endpoint's `silence` since we read it, so it is read again.
    if any(result.attempt.started_at - result.due_at > OVERDUE_AFTER for result in results):
        endpoint = endpoint_store.get(endpoint.tenant, endpoint.id) or endpoint
    endpoint_store.records.update(
        endpoint, lambda e: streaks.after_attempts(e, before, results, limit)
    )
