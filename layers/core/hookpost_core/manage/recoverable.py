"""Finding what a recovery would send, oldest first."""

from msgspec import Struct

from hookpost_core.model import jobs, recoveries, retention, routing
from hookpost_core.model.deliveries import Delivery, Status
from hookpost_core.model.endpoints import Endpoint
from hookpost_core.model.events import Event
from hookpost_core.model.jobs import Job
from hookpost_core.model.replays import Include, Replay
from hookpost_core.model.request import urls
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
    # An outage can exhaust a delivery of any age, such as one that was held for long.
    spans = (*job.spans, *(replay.span for replay in job.replays))
    span = recoveries.covering_span(spans) if job.exhausted_since is None else Span()
    includes = {replay.include for replay in job.replays}
    if job.spans or job.exhausted_since is not None:
        includes.add(Include.EXHAUSTED)
    if includes == {Include.PENDING}:
        found = delivery_store.awaiting_retry(endpoint.id, rows, after, oldest_first=True)
    elif includes <= {Include.EXHAUSTED}:
        found = delivery_store.with_status(
            endpoint.id, Status.EXHAUSTED, span, rows, after, oldest_first=True
        )
    else:
        return _from_the_log(endpoint, job, span, rows, after)
    wanted = (d for d in found.items if _wanted_or_taken(endpoint, job, d))
    return Page([Found(delivery, delivery.id) for delivery in wanted], found.cursor)


def count(endpoint: Endpoint, replay: Replay, rows: int) -> tuple[int, bool]:
    """How many it would send now of the oldest so many rows, and whether those were all."""
    job = recoveries.start(None, [replay], clock.now(), by_operator=False)
    found = page(endpoint, job, rows, None)
    return len(found.items), found.cursor is None


def wants(endpoint: Endpoint, job: Job, delivery: Delivery) -> bool:
    """Whether the job has still to resend this delivery."""
    under_way = delivery.recovered_by == job.id or delivery.resends_owed
    if under_way or delivery.test or delivery.erased or retention.expired(delivery, clock.now()):
        return False
    asked_at = _asked_at(job, delivery)
    return asked_at is not None and not _sent_since(asked_at, endpoint, job, delivery)


def _asked_at(job: Job, delivery: Delivery) -> Millis | None:
    """The time of the latest request that covers this delivery in its present status, if any."""
    includes: tuple[Include, ...] = ()
    if delivery.status is Status.EXHAUSTED:
        ended_at = delivery.last_attempt.ended_at if delivery.last_attempt else 0
        in_outage = job.exhausted_since is not None and ended_at >= job.exhausted_since
        if in_outage or any(delivery.created_at in span for span in job.spans):
            return job.started_at
        includes = (Include.EXHAUSTED, Include.ALL)
    elif delivery.status is Status.SUCCEEDED:
        includes = (Include.ALL,)
    elif delivery.status is Status.PENDING and delivery.retry_at is not None:
        includes = (Include.PENDING,)
    replays = (replay for replay in job.replays if replay.include in includes)
    covering = (replay for replay in replays if replay.covers(delivery.type, delivery.created_at))
    return max((recoveries.asked_at(job, replay) for replay in covering), default=None)


def _sent_since(asked_at: Millis, endpoint: Endpoint, job: Job, delivery: Delivery) -> bool:
    """Whether its last attempt already is what was asked for.

    Any attempt is that began after the latest request. So is a success of a recovery that this job
    has taken over, if the request that it served has only been repeated since.
    """
    if (last := delivery.last_attempt) is None:
        return False
    if delivery.recovered_by is None:
        return last.started_at >= job.started_at
    # A sender may have read the endpoint just before its URL was changed.
    same_url = last.url == urls.masked(endpoint.url)
    return same_url and last.started_at >= (asked_at if last.succeeded else job.started_at)


def _wanted_or_taken(endpoint: Endpoint, job: Job, delivery: Delivery) -> bool:
    """A turn that crashed may have taken a delivery without counting it or waking a sender.

    In a later pass, one that has had its attempt was counted by the pass that took it.
    """
    if delivery.recovered_by != job.id:
        return wants(endpoint, job, delivery)
    if job.pass_started_at is None:
        return True
    return delivery.due_at is not None and bool(delivery.resends_owed or not delivery.attempt_count)


def _from_the_log(
    endpoint: Endpoint, job: Job, span: Span, rows: int, after: str | None
) -> Page[Found]:
    if job.pass_started_at is not None:
        # The log does not lag. A later pass looks only for publishes that raced with the first.
        span = Span(since=max(span.since, job.started_at - jobs.SETTLED_AFTER), until=span.until)
    tenant = tenant_store.get(endpoint.tenant)
    log = event_store.logged(endpoint.tenant, span, rows, after, oldest_first=True)
    entries = [
        entry for entry in log.items if entry.replayable and publishing.visible(entry, tenant)
    ]
    keys = (delivery_store.key(endpoint.id, entry.delivery_id(endpoint.id)) for entry in entries)
    delivered = {delivery.event: delivery for delivery in delivery_store.records.load_many(keys)}
    missed = [e for e in entries if e.id not in delivered and _asked_as_missed(endpoint, job, e)]

    cursor = log.cursor
    if endpoint.filter is not None:
        scanned = list(event_scans.with_data(missed))
        if len(scanned) < len(missed):  # the page ends where the scan did
            cursor = event_store.log_order(scanned[-1][0])
        missed = [e for e, data in scanned if data and routing.passing([endpoint], e.type, data)]

    wanted: dict[str, Delivery | Event] = {event.id: event for event in missed}
    wanted |= {id: d for id, d in delivered.items() if _wanted_or_taken(endpoint, job, d)}
    found = (Found(wanted[e.id], event_store.log_order(e)) for e in entries if e.id in wanted)
    return Page([one for one in found if cursor is None or one.cursor <= cursor], cursor)


def _asked_as_missed(endpoint: Endpoint, job: Job, event: Event) -> bool:
    asked = (replay for replay in job.replays if replay.include in (Include.MISSED, Include.ALL))
    covered = any(replay.covers(event.type, event.created_at) for replay in asked)
    return covered and routing.listens_to(endpoint, event)
