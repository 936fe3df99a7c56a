"""What has become of the deliveries that failed in a recovery or a release."""

from collections import Counter
from collections.abc import Iterator

from hookpost_core.manage import recoverable
from hookpost_core.model import jobs
from hookpost_core.model.deliveries import Delivery, Status
from hookpost_core.model.endpoints import Endpoint
from hookpost_core.model.jobs import Job, JobKind
from hookpost_core.model.times import Span
from hookpost_core.runtime import clock
from hookpost_core.store import delivery_store
from hookpost_core.store.table import Page

# The most deliveries of each status that are read.
MOST_READ = 100


def outstanding(endpoint: Endpoint, job: Job) -> Counter[Status] | None:
    """How many of the job's failures have not been delivered or cancelled since, by their status.

    None while the job, or the index, may still change. Where a status has more deliveries than are
    read, the failures that were not found are taken to be among the rest.
    """
    if job.running or clock.now() < (job.moved_at or 0) + jobs.USUAL_INDEX_LAG:
        return None
    found: Counter[Status] = Counter()
    cut_short = None
    for status, page in _unsuccessful(endpoint, job) if job.failed else ():
        found[status] = min(sum(_failed_in(job, d) for d in page.items), job.failed - found.total())
        if page.cursor and (cut_short is None or found[status] > found[cut_short]):
            cut_short = status
        if found.total() == job.failed:
            break
    if cut_short:
        found[cut_short] += job.failed - found.total()
    return +found


def _unsuccessful(endpoint: Endpoint, job: Job) -> Iterator[tuple[Status, Page[Delivery]]]:
    """The lists that a delivery can be on after a failed attempt. Each is read when asked for."""
    id = endpoint.id
    span = recoverable.span_of(job) if job.kind is JobKind.RECOVER else Span(until=job.started_at)
    yield Status.SUCCEEDED, delivery_store.with_failed_resend(id, span, MOST_READ, None)
    yield Status.EXHAUSTED, delivery_store.with_status(id, Status.EXHAUSTED, span, MOST_READ, None)
    yield Status.PENDING, delivery_store.awaiting_retry(id, MOST_READ, None)
    yield Status.HELD, delivery_store.with_status(id, Status.HELD, span, MOST_READ, None)


def _failed_in(job: Job, delivery: Delivery) -> bool:
    if job.kind is JobKind.RECOVER and not delivery.recovered_by:
        return False
    last = delivery.last_attempt
    if last is None:  # the next attempt is under way, or there has been none
        return delivery.attempt_count > 0
    return last.started_at >= (job.asked_at or job.started_at)
