"""Queue messages. Each only says where to look: the table says whether there is work."""

from collections.abc import Iterable
from enum import StrEnum

from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.event.events import Event
from hookpost_core.model.ids import DeliveryId, EndpointId, EventId, TenantId
from hookpost_core.model.job.jobs import StackJobs
from hookpost_core.model.structs import Value
from hookpost_core.model.tenant.loads import Load
from hookpost_core.model.tenant.tenants import Tenant
from hookpost_core.model.times import Millis

JobOwner = Endpoint | Event | Tenant | StackJobs


class Lane(StrEnum):
    FIRST = "first"  # first attempts and resends, to healthy endpoints
    RETRY = "retry"  # retries, failing endpoints, rate-limited waits and backlogs
    SLOW = "slow"  # all of those, for the slow endpoints of a heavy tenant; see `loads`


class Wakeup(Value, frozen=True, kw_only=True):
    tenant: TenantId
    endpoint: EndpointId
    event: EventId
    delivery: DeliveryId
    due_at: Millis
    lane: Lane
    for_line: bool = False  # it is for the endpoint's line, and for no one delivery


class JobWakeup(Value, frozen=True, kw_only=True):
    """The ids name the record that owns the job: an endpoint, an event, a tenant, or with none of
    them the stack."""

    tenant: TenantId | None = None
    endpoint: EndpointId | None = None
    event: EventId | None = None
    slot: str  # the field of its owner that holds the job
    due_at: Millis


def lane_for(endpoint: Endpoint | None, load: Load, now: Millis) -> Lane:
    """For a first attempt or a resend."""
    if endpoint and load.slow(endpoint.id, now):
        return Lane.SLOW
    return Lane.FIRST if endpoint and endpoint.failing_since is None else Lane.RETRY


def for_delivery(delivery: Delivery, due_at: Millis, lane: Lane) -> Wakeup:
    return Wakeup(
        tenant=delivery.tenant,
        endpoint=delivery.endpoint,
        event=delivery.event,
        delivery=delivery.id,
        due_at=due_at,
        lane=lane,
    )


def for_deliveries(deliveries: Iterable[Delivery], lane: Lane) -> list[Wakeup]:
    """One for each that a sender owes an attempt."""
    return [for_delivery(d, at, lane) for d in deliveries if (at := d.wake_at)]


def for_jobs(owner: JobOwner) -> list[JobWakeup]:
    """One for each of its jobs that has another turn."""
    tenant, endpoint, event = None, None, None
    if isinstance(owner, Endpoint):
        tenant, endpoint = owner.tenant, owner.id
        slots = owner.job_slots
    elif isinstance(owner, Event):
        tenant, event, slots = owner.tenant, owner.id, {"erasure": owner.erasure}
    elif isinstance(owner, Tenant):
        tenant, slots = owner.id, {"job": owner.job}
    else:
        slots = {"job": owner.job, "sweep": owner.sweep}
    return [
        JobWakeup(tenant=tenant, endpoint=endpoint, event=event, slot=slot, due_at=job.due_at)
        for slot, job in slots.items()
        if job and job.due_at is not None
    ]
