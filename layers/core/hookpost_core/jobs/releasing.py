"""The job `release`: sending what is held, oldest first and paced.

It runs after enabling, and after a change of the rate limit. A held delivery has no wake-up, so the
job passes over them until it is sure that no late write has added one.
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
COUNTED = 2000  # in one turn; counting reads the index alone


def step(endpoint: Endpoint, job: Job) -> Job:
    return (_hold_rate_limited if job.stage == jobs.NEWEST else _release)(endpoint, job)


def _hold_rate_limited(endpoint: Endpoint, job: Job) -> Job:
    """Their slots were given out at the old rate."""
    page, now = delivery_store.newest_open(endpoint.id, PAGE, job.cursor), clock.now()
    delivery_store.records.update_all(
        page.items, lambda d: transitions.held_if_rate_limited(d, now)
    )
    # `started_at` moves, so that the passes go on until the index has caught up with these writes.
    job = replace(job, started_at=now, cursor=page.cursor, due_at=now)
    return job if page.cursor else replace(job, stage=jobs.HELD)


def _release(endpoint: Endpoint, job: Job) -> Job:
    if not job.all_counted:
        job = jobs.counted(job, *delivery_store.count_held(endpoint.id, COUNTED, job.count_cursor))
    if endpoint.recovery and endpoint.recovery.running:  # what is exhausted is older: it goes first
        return replace(job, due_at=pacing.next_turn(endpoint.recovery, clock.now()))
    window = pacing.window(endpoint, job)
    if job.delivered is not None:
        job = pacing.with_results(job, window)
    if not window.room:
        return pacing.hand_over(job, window, [])

    def released(delivery: Delivery) -> Delivery:
        if delivery.status is not Status.HELD:
            return delivery
        if retention.expired(delivery, now := clock.now()):
            return transitions.lapsed(delivery, now)
        return transitions.synced(transitions.released(delivery, now), endpoint)

    page = delivery_store.with_status(
        endpoint.id, Status.HELD, Span(), window.room, job.cursor, oldest_first=True
    )
    changed = endings.update_all(page.items, released)
    pending = [delivery for delivery in changed if delivery.status is Status.PENDING]
    job = replace(jobs.progressed(job, len(pending)), cursor=page.cursor)
    if endpoint.ordered or any(delivery.in_line for delivery in pending):
        # It only hands them to the line, and does not see what becomes of them.
        job = replace(job, delivered=None, failed=0, failed_ids=())
    job = pacing.hand_over(job, window, pending)
    if page.cursor:
        return job
    # It shows as done only once it knows what became of all that it has sent.
    return jobs.after_pass(
        replace(job, pass_found_work=job.pass_found_work or bool(job.sent)), clock.now()
    )
