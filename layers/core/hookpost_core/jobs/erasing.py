"""Erasing a tenant's data, in passes until no write that raced with the erasure can turn up."""

from msgspec.structs import replace

from hookpost_core.model.job import jobs
from hookpost_core.model.job.jobs import Job
from hookpost_core.model.tenant import tenants
from hookpost_core.model.tenant.tenants import Tenant
from hookpost_core.model.times import Span
from hookpost_core.runtime import clock
from hookpost_core.store import erasure, event_store, tenant_store


def step(tenant: Tenant, job: Job) -> Job:
    stages = erasure.stages(tenant, last_pass=jobs.settled(job))
    while job.stage < len(stages):
        deleted, cursor = stages[job.stage](job.cursor or "")
        stage = job.stage + (cursor is None)
        job = replace(jobs.progressed(job, deleted), stage=stage, cursor=cursor, due_at=clock.now())
        if cursor is not None:
            return job
    job = jobs.after_pass(replace(job, stage=0), clock.now())
    if job.due_at is None and tenant.created_at is None:
        _forget_unless_it_has_events(tenant)
    return job


def _forget_unless_it_has_events(tenant: Tenant) -> None:
    """A publish that raced with the erasure saw the tenant as listed, and its event may be kept."""
    if event_store.logged(tenant.id, Span(since=tenant.erased_at + 1), 1, None).items:
        tenant_store.records.update(tenant, lambda found: tenants.listed(found, clock.now()))
    else:
        tenant_store.records.delete_if_unchanged(tenant)
