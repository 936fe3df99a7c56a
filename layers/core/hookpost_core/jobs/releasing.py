"""The job `release`: sending an endpoint's held deliveries, oldest first and at a steady rate.

Deliveries are held while their endpoint is disabled. The job runs after the endpoint is enabled,
and after a change of its rate limit. A held delivery has no attempt scheduled, so nothing else
would ever send one that this job missed. The job therefore makes further passes, until it is sure
that no late write has added a held delivery.
"""

from msgspec.structs import replace

from hookpost_core.jobs import pacing
from hookpost_core.model import retention
from hookpost_core.model.delivery import transitions
from hookpost_core.model.delivery.deliveries import Delivery, Status
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.job import jobs
from hookpost_core.model.job.jobs import Job
from hookpost_core.model.times import Span
from hookpost_core.runtime import clock
from hookpost_core.send import endings
from hookpost_core.store import delivery_store

PAGE = 250
# How many held deliveries one step adds to the job's total. This can be more than a page, because
# counting reads only the index.
COUNTED = 2000


def step(endpoint: Endpoint, job: Job) -> Job:
    return (_hold_rate_limited if job.stage == jobs.NEWEST else _release)(endpoint, job)


def _hold_rate_limited(endpoint: Endpoint, job: Job) -> Job:
    """Hold the deliveries that were scheduled under the old rate limit, so that the next stage
    schedules them again."""
    page, now = delivery_store.newest_open(endpoint.id, PAGE, job.cursor), clock.now()
    delivery_store.records.update_all(
        page.items, lambda d: transitions.held_if_rate_limited(d, now)
    )
    # The job makes passes at least until a fixed time after `started_at`. Moving that forward gives
    # the index time to catch up with these writes.
    job = replace(job, started_at=now, cursor=page.cursor, due_at=now)
    return job if page.cursor else replace(job, stage=jobs.HELD)


def _release(endpoint: Endpoint, job: Job) -> Job:
    if not job.count.complete:
        job = jobs.counted(job, *delivery_store.count_held(endpoint.id, COUNTED, job.count.cursor))
    # Exhausted deliveries are older than held ones, so a running recovery goes first.
    if endpoint.recovery and endpoint.recovery.running:
        return replace(job, due_at=pacing.next_turn(endpoint.recovery, clock.now()))
    window = pacing.window(endpoint, job)
    if job.results.delivered is not None:
        job = pacing.with_results(job, window)
    if not window.room:
        return pacing.hand_over(job, window, [])

    def released(delivery: Delivery) -> Delivery:
        if delivery.status is not Status.HELD:
            return delivery
        if retention.expired(delivery, now := clock.now()):
            return transitions.cancelled_if_lapsed(delivery, now)
        return transitions.synced(transitions.released(delivery, now), endpoint)

    page = delivery_store.with_status(
        endpoint.id, Status.HELD, Span(), window.room, job.cursor, oldest_first=True
    )
    changed = endings.update_all(page.items, released)
    pending = [delivery for delivery in changed if delivery.status is Status.PENDING]
    job = replace(jobs.progressed(job, len(pending)), cursor=page.cursor)
    if endpoint.config.ordered or any(delivery.in_line for delivery in pending):
        # The job only hands these deliveries to the ordered endpoint's line, and does not see their
        # results. `delivered=None` says that it keeps none.
        job = replace(job, results=replace(job.results, delivered=None, failed=0, failed_ids=()))
    job = pacing.hand_over(job, window, pending)
    if page.cursor:
        return job
    # The job shows as done only once it has the results of everything that it has sent.
    if job.in_flight.ids:
        job = jobs.needing_another_pass(job)
    return jobs.after_pass(job, clock.now())
