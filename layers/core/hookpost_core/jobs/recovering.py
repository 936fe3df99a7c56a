"""The job `recover`: sending, once each, what `manage/recoverable.py` finds for an endpoint.

The index may not yet show a delivery that was exhausted just before the request. So a job that
reads the index makes more passes, until it is sure that it has missed none.
"""

from msgspec.structs import replace

from hookpost_core.jobs import pacing
from hookpost_core.jobs.pacing import Window
from hookpost_core.manage import recoverable
from hookpost_core.manage.recoverable import Found
from hookpost_core.model.delivery import transitions
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.endpoint import locks
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.event.events import Event
from hookpost_core.model.job import jobs, recoveries
from hookpost_core.model.job.jobs import Job, JobState
from hookpost_core.runtime import clock
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.store import delivery_store, tenant_store
from hookpost_core.store.table import Page

# This many failed attempts with no success among them stop a recovery.
STOP_AFTER_FAILURES = 10
# The rows that a turn reads at most for sending. It reads as many again for counting ahead.
ROWS = 500
_SENDING, _AWAITING_RESULTS = 0, 1


def step(endpoint: Endpoint, job: Job) -> Job:
    window = pacing.window(endpoint, job)
    # Only a delivery's first recovery counts towards stopping. The receiver may refuse some for
    # good, and if those counted each time, every recovery would stop at the same place.
    first_time = sum(delivery.recoveries <= 1 for delivery in window.failed)
    in_a_row = 0 if window.delivered else job.failures_in_a_row + first_time
    job = replace(pacing.with_results(job, window), failures_in_a_row=in_a_row)
    if not recoverable.reads_the_log(job):
        # Those that failed for the job which this one took over are counted when it resends them.
        retried = [delivery.id for delivery in window.failed if recoverable.wants(job, delivery)]
        job = recoveries.without_failures(job, retried)
    if _url_is_locked(endpoint, job):
        job = jobs.stopped(job)
        if job.state is JobState.DONE:
            return job
    stopping = job.state is JobState.STOPPED or in_a_row >= STOP_AFTER_FAILURES
    if stopping or job.stage == _AWAITING_RESULTS:
        if window.in_flight:
            return pacing.hand_over(job, window, [])
        return jobs.ended(job, JobState.STOPPED) if stopping else _after_pass(job)
    return _send_page(endpoint, job, window)


def _url_is_locked(endpoint: Endpoint, job: Job) -> bool:
    """The operator may have locked another endpoint with this URL since the tenant asked."""
    if job.by_operator:
        return False
    return locks.locked_twin(endpoint, tenant_store.snapshot(endpoint.tenant).endpoints) is not None


def _send_page(endpoint: Endpoint, job: Job, window: Window) -> Job:
    # One that is in flight may need a second attempt, and is in the figures already.
    in_flight = {delivery.id for delivery in window.in_flight}
    if not job.all_counted:
        ahead = recoverable.page(endpoint, job, ROWS, job.count_cursor)
        job = jobs.counted(job, sum(f.item.id not in in_flight for f in ahead.items), ahead.cursor)
    if not window.room:
        return pacing.hand_over(job, window, [])
    page = _next(endpoint, job, window.room)
    taken = map_concurrently(lambda found: _take(endpoint, job, found.item), page.items)
    queued = [delivery for delivery in taken if delivery and delivery.recovered_by == job.id]
    # A later request may ask for what failed earlier in this job. Each delivery counts once.
    job = recoveries.without_failures(job, [d.id for d in queued if d.id in job.failed_ids])
    stage = _SENDING if page.cursor else _AWAITING_RESULTS
    added = sum(delivery.id not in in_flight for delivery in queued)
    job = replace(jobs.progressed(job, added), cursor=page.cursor, stage=stage)
    job = pacing.hand_over(job, window, queued)
    if not page.cursor and not job.sent:
        return _after_pass(job)
    # Pacing protects the receiver, so after a page that sent it nothing the next turn is now.
    return job if queued else replace(job, due_at=clock.now())


def _after_pass(job: Job) -> Job:
    if job.failed >= max(job.done, STOP_AFTER_FAILURES):
        return jobs.ended(job, JobState.STOPPED)
    if recoverable.reads_the_log(job):  # which does not lag
        return jobs.ended(job)
    now = clock.now()
    if not job.done:  # the count, too, may have been too early for the index
        job = replace(job, counted=0, all_counted=False)
    return jobs.after_pass(replace(job, stage=_SENDING, sent=(), due_at=now), now)


def _next(endpoint: Endpoint, job: Job, most: int) -> Page[Found]:
    """Often all rows are wanted, so it reads just that many first."""
    page = recoverable.page(endpoint, job, most, job.cursor)
    if len(page.items) < most and page.cursor is not None:
        more = recoverable.page(endpoint, job, max(ROWS - most, 1), page.cursor)
        page = Page(page.items + more.items, more.cursor)
    return page if len(page.items) <= most else Page(page.items[:most], page.items[most - 1].cursor)


def _take(endpoint: Endpoint, job: Job, item: Delivery | Event) -> Delivery | None:
    if isinstance(item, Event):  # its delivery is like any new one, with the endpoint's retries
        new = transitions.new(item, endpoint.id, endpoint, clock.now())
        return delivery_store.records.create(replace(new, recoveries=1, recovered_by=job.id))

    def resent(delivery: Delivery) -> Delivery:
        if not recoverable.wants(job, delivery):
            return delivery
        again = transitions.resent(delivery, clock.now(), by_operator=job.by_operator)
        return replace(again, recoveries=delivery.recoveries + 1, recovered_by=job.id)

    return delivery_store.records.update(item, resent)
