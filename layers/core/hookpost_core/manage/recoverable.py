"""Finding what a recovery would send, oldest first."""

from msgspec import Struct

from hookpost_core.model import retention
from hookpost_core.model.delivery.deliveries import Delivery, Status
from hookpost_core.model.endpoint import routing
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.event.events import Event
from hookpost_core.model.job import recoveries
from hookpost_core.model.job.jobs import Job
from hookpost_core.model.job.replays import Include, Replay
from hookpost_core.model.times import Millis, Span
from hookpost_core.publish import publishing
from hookpost_core.runtime import clock
from hookpost_core.store import delivery_store, event_scans, event_store, tenant_store
from hookpost_core.store.table import Page


class Found(Struct, frozen=True):
    item: Delivery | Event  # a delivery to resend, or an event that the endpoint has missed
    cursor: str  # to go on after it


def page(endpoint: Endpoint, job: Job, rows: int, after: str | None) -> Page[Found]:
    """What it wants among the next so many rows."""
    span = _span_of(job)
    if reads_the_log(job):
        return _from_the_log(endpoint, job, span, rows, after)
    if _includes(job) == {Include.PENDING}:
        found = delivery_store.awaiting_retry(endpoint.id, rows, after, oldest_first=True)
    elif _includes(job) == {Include.RESEND_FAILED}:
        found = delivery_store.with_failed_resend(endpoint.id, span, rows, after, oldest_first=True)
    else:
        found = delivery_store.with_status(
            endpoint.id, Status.EXHAUSTED, span, rows, after, oldest_first=True
        )
    return Page([Found(d, d.id) for d in found.items if _wanted_or_taken(job, d)], found.cursor)


def _span_of(job: Job) -> Span:
    """When the events that the recovery may want were published."""
    if job.request.exhausted_since is not None:
        return Span()  # an outage can exhaust a delivery of any age, such as one that was long held
    return recoveries.covering_span(
        (*job.request.spans, *(replay.span for replay in job.request.replays))
    )


def reads_the_log(job: Job) -> bool:
    """Whether it goes through the tenant's events, because no one index lists all that it wants."""
    includes = _includes(job)
    return len(includes) > 1 or not includes.isdisjoint({Include.MISSED, Include.ALL})


def _includes(job: Job) -> set[Include]:
    exhausted = (
        {Include.EXHAUSTED}
        if job.request.spans or job.request.exhausted_since is not None
        else set()
    )
    return exhausted | {replay.include for replay in job.request.replays}


def count(endpoint: Endpoint, replay: Replay, rows: int) -> tuple[int, bool]:
    """How many it would send now of the oldest so many rows, and whether those were all."""
    job = recoveries.start(None, [replay], clock.now(), by_operator=False)
    found = page(endpoint, job, rows, None)
    return len(found.items), found.cursor is None


def wants(job: Job, delivery: Delivery) -> bool:
    """Whether the job has still to resend this delivery."""
    unsendable = delivery.test or delivery.erased or retention.expired(delivery, clock.now())
    if unsendable or delivery.recovered.latest_job_id == job.id:
        return False
    replays = [r for r in job.request.replays if r.covers(delivery.type, delivery.created_at)]
    includes = {replay.include for replay in replays}
    asks_for_all = (
        recoveries.asked_at(job.request, r) for r in replays if r.include is Include.ALL
    )
    all_asked_at = max(asks_for_all, default=None)
    if delivery.status is Status.EXHAUSTED:
        by_replay = Include.EXHAUSTED in includes or Include.ALL in includes
        asked = by_replay or _asked_as_exhausted(job, delivery)
    elif delivery.status is Status.PENDING:
        awaits_retry = Include.PENDING in includes and delivery.schedule.retry_at is not None
        asked = awaits_retry or _attempt_is_outdated(delivery, all_asked_at)
    else:
        asked = delivery.status is Status.SUCCEEDED and Include.ALL in includes
        asked |= delivery.resend_failed and Include.RESEND_FAILED in includes
    return asked and not _satisfied(job, delivery, all_asked_at)


def _attempt_is_outdated(delivery: Delivery, all_asked_at: Millis | None) -> bool:
    """Whether an attempt from before the request is under way, which may be going to an old URL."""
    return delivery.lease is not None and delivery.lease.started_at < (all_asked_at or 0)


def _asked_as_exhausted(job: Job, delivery: Delivery) -> bool:
    ended_at = delivery.last_attempt.ended_at if delivery.last_attempt else 0
    in_outage = job.request.exhausted_since is not None and ended_at >= job.request.exhausted_since
    return in_outage or any(delivery.created_at in span for span in job.request.spans)


def _satisfied(job: Job, delivery: Delivery, all_asked_at: Millis | None) -> bool:
    """Whether it has had, or is about to get, the attempt that was asked for.

    `all_asked_at` is the time of the request for `all` that covers it, if one does. Repeating that
    request does not move this time.
    """
    lease, last = delivery.lease, delivery.last_attempt
    if delivery.resends.count:
        return not _attempt_is_outdated(delivery, all_asked_at) or delivery.resends.count > 1
    if last is None:  # a claim archives it
        return lease is not None and lease.started_at >= job.started_at
    if all_asked_at is not None and delivery.recovered.latest_job_id and last.succeeded:
        return last.started_at >= all_asked_at
    return last.started_at >= job.started_at


def _wanted_or_taken(job: Job, delivery: Delivery) -> bool:
    """A turn that crashed may have taken a delivery without counting it or waking a sender. Later
    passes leave those to the monitor, because they would count again what the first one took."""
    taken = delivery.recovered.latest_job_id == job.id and job.current_pass.started_at is None
    return taken or wants(job, delivery)


def _from_the_log(
    endpoint: Endpoint, job: Job, span: Span, rows: int, after: str | None
) -> Page[Found]:
    tenant = tenant_store.get(endpoint.tenant)
    log = event_store.logged(endpoint.tenant, span, rows, after, oldest_first=True)
    entries = [
        entry for entry in log.items if entry.replayable and publishing.visible(entry, tenant)
    ]
    keys = (delivery_store.key(endpoint.id, entry.delivery_id(endpoint.id)) for entry in entries)
    delivered = {delivery.event: delivery for delivery in delivery_store.records.load_many(keys)}
    missed = [e for e in entries if e.id not in delivered and _asked_as_missed(endpoint, job, e)]

    cursor = log.cursor
    if endpoint.config.filter is not None:
        scanned = list(event_scans.with_data(missed))
        if len(scanned) < len(missed):  # the page ends where the scan did
            cursor = event_store.log_order(scanned[-1][0])
        missed = [e for e, data in scanned if data and routing.passing([endpoint], e.type, data)]

    wanted: dict[str, Delivery | Event] = {event.id: event for event in missed}
    wanted |= {id: d for id, d in delivered.items() if _wanted_or_taken(job, d)}
    found = (Found(wanted[e.id], event_store.log_order(e)) for e in entries if e.id in wanted)
    return Page([one for one in found if cursor is None or one.cursor <= cursor], cursor)


def _asked_as_missed(endpoint: Endpoint, job: Job, event: Event) -> bool:
    asked = (
        replay for replay in job.request.replays if replay.include in (Include.MISSED, Include.ALL)
    )
    covered = any(replay.covers(event.type, event.created_at) for replay in asked)
    return covered and routing.listens_to(endpoint, event)
