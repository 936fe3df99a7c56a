"""Running one turn of a job: take it, do a page, save the place, wake the next."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from hookpost_core.adapters import queues
from hookpost_core.jobs import erasing, expiring, holding, recovering, releasing, stack_recovery
from hookpost_core.manage import data_erasure
from hookpost_core.model import wakeups
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.event.events import Event
from hookpost_core.model.job import jobs
from hookpost_core.model.job.jobs import Job, JobKind
from hookpost_core.model.tenant.tenants import Tenant
from hookpost_core.model.wakeups import JobOwner, JobWakeup
from hookpost_core.runtime import clock
from hookpost_core.store import endpoint_store, event_store, stack_store, tenant_store
from hookpost_core.store.records import Records

# A step does one page, and returns the job with its place and the time of its next turn.
_ENDPOINT_STEPS: dict[JobKind, Callable[[Endpoint, Job], Job | None]] = {
    JobKind.HOLD: holding.step,
    JobKind.CANCEL: holding.step,
    JobKind.RELEASE: releasing.step,
    JobKind.RECOVER: recovering.step,
    JobKind.EXPIRE: expiring.step,
}


def run(wakeup: JobWakeup) -> None:
    now = clock.now()
    if wakeup.due_at > now:
        queues.wake([wakeup])
        return
    records, owner = _load(wakeup)
    if owner is None:
        return

    def taken(current: JobOwner) -> JobOwner | None:
        job: Job | None = getattr(current, wakeup.slot)
        if job is None or job.due_at is None or job.due_at > now:
            return None
        return replace(current, **{wakeup.slot: replace(job, due_at=now + jobs.TURN_LEASE)})

    if (owner := records.update(owner, taken)) is None:
        return
    leased: Job = getattr(owner, wakeup.slot)
    after = _step(owner, leased)

    def saved(current: JobOwner) -> JobOwner | None:
        found: Job | None = getattr(current, wakeup.slot)
        job = jobs.after_turn(found, leased, after, clock.now())
        return None if job is found else replace(current, **{wakeup.slot: job})

    if (owner := records.update(owner, saved)) is not None:
        queues.wake([turn for turn in wakeups.for_jobs(owner) if turn.slot == wakeup.slot])


def _load(wakeup: JobWakeup) -> tuple[Records[Any], JobOwner | None]:
    if wakeup.tenant is None:
        return stack_store.records, stack_store.get()
    if wakeup.event is not None:
        return event_store.records, event_store.get(wakeup.event)
    if wakeup.endpoint is None:
        return tenant_store.records, tenant_store.get(wakeup.tenant)
    key = endpoint_store.key(wakeup.tenant, wakeup.endpoint)
    return endpoint_store.records, endpoint_store.records.load(key)


def _step(owner: JobOwner, job: Job) -> Job | None:
    if isinstance(owner, Tenant):
        return erasing.step(owner, job)
    if isinstance(owner, Event):
        data_erasure.remove_copies(owner)
        return None
    if not isinstance(owner, Endpoint):
        return (expiring.step_sweep if job.kind is JobKind.EXPIRE else stack_recovery.step)(job)
    return _ENDPOINT_STEPS[job.kind](owner, job)
