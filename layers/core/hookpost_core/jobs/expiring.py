"""Ending what has run out of time: deliveries that expire unsent or that no listener collects,
and expired data in the bucket."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from hookpost_core.adapters import queues
from hookpost_core.manage import endpoint_actions, endpoint_writes
from hookpost_core.model import wakeups
from hookpost_core.model.delivery import transitions
from hookpost_core.model.delivery.deliveries import Delivery, Status
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.ids import EndpointId
from hookpost_core.model.job import jobs
from hookpost_core.model.job.jobs import Job, JobKind, StackJobs
from hookpost_core.model.refusals import NotFound
from hookpost_core.model.times import Millis, Span
from hookpost_core.runtime import clock
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.runtime.observability import fault
from hookpost_core.send import endings
from hookpost_core.store import data_store, delivery_store, stack_store

# Ending and announcing one delivery can take eight calls, so pages are small.
PAGE = 100

_HELD, _AWAITING_LISTENER = 0, 1


def end_lapsed(found: Sequence[Delivery], stop_at: Millis) -> None:
    """Cancel and announce these deliveries, which the monitor has found.

    An endpoint with several may have more than the monitor could keep up with, so a job is started
    for its rest.
    """
    by_endpoint: defaultdict[EndpointId, list[Delivery]] = defaultdict(list)
    for delivery in sorted(found, key=lambda delivery: delivery.id):
        by_endpoint[delivery.endpoint].append(delivery)

    def end(these: list[Delivery]) -> None:
        try:
            if len(these) > 1:
                _start_job(these[0])
            for delivery in these:
                if clock.now() < stop_at:
                    _end(delivery)
        except Exception:  # noqa: BLE001 - one endpoint must not stop the run
            fault("expiring", endpoint=these[0].endpoint)

    map_concurrently(end, by_endpoint.values())


def _start_job(oldest: Delivery) -> None:
    stage = _HELD if oldest.status is Status.HELD else _AWAITING_LISTENER
    job = replace(jobs.start(JobKind.EXPIRE, clock.now()), stage=stage, cursor=oldest.id)
    with suppress(NotFound):
        endpoint = endpoint_actions.get(oldest.tenant, oldest.endpoint)
        endpoint_writes.change(endpoint, lambda e: e if e.expiry else replace(e, expiry=job))


def step(endpoint: Endpoint, job: Job) -> Job | None:
    """None when it has ended. Nobody asked for this job, so nothing of it is kept to show."""
    if job.stage == _HELD:
        page = delivery_store.with_status(
            endpoint.id, Status.HELD, Span(), PAGE, job.cursor, oldest_first=True
        )
    else:
        page = delivery_store.awaiting_listener(endpoint.id, PAGE, job.cursor)
    now = clock.now()
    lapsed = [delivery for delivery in page.items if transitions.lapsed(delivery, now) != delivery]
    map_concurrently(_end, lapsed)
    caught_up = page.cursor is None or (page.items and not lapsed)
    return None if caught_up else replace(job, cursor=page.cursor, due_at=clock.now())


def _end(delivery: Delivery) -> None:
    endings.update(delivery, lambda d: transitions.lapsed(d, clock.now()))


def start_sweep() -> None:
    def started(current: StackJobs) -> StackJobs | None:
        job = jobs.start(JobKind.EXPIRE, clock.now())
        return None if current.sweep else replace(current, sweep=job)

    if after := stack_store.records.update(stack_store.get(), started):
        queues.wake([wakeup for wakeup in wakeups.for_jobs(after) if wakeup.slot == "sweep"])


def step_sweep(job: Job) -> Job | None:
    _, cursor = data_store.sweep(clock.now(), job.cursor or "")
    return None if cursor is None else replace(job, cursor=cursor, due_at=clock.now())
