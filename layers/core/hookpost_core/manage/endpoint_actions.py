"""Managing a tenant's endpoints."""

from collections.abc import Sequence

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from hookpost_core.manage import endpoint_fields, endpoint_history, endpoint_writes, request_limits
from hookpost_core.manage.endpoint_fields import EndpointFields, NewEndpoint
from hookpost_core.model import ids, text
from hookpost_core.model.access.callers import Caller
from hookpost_core.model.delivery.repeats import once
from hookpost_core.model.endpoint import endpoint_secrets, endpoints, lifecycle, locks
from hookpost_core.model.endpoint.endpoint_secrets import MAX_OVERLAP_SECONDS
from hookpost_core.model.endpoint.endpoints import (
    DisabledReason,
    Endpoint,
    Notice,
    NoticeKind,
    SigningKeys,
)
from hookpost_core.model.history.changes import Action, AuditInfo
from hookpost_core.model.ids import EndpointId, TenantId
from hookpost_core.model.job import jobs, replays
from hookpost_core.model.job.jobs import JobKind
from hookpost_core.model.job.replays import Replay
from hookpost_core.model.refusals import Conflict, Forbidden, Invalid, Unauthorized
from hookpost_core.model.tenant import tenants
from hookpost_core.model.times import SECOND, Span
from hookpost_core.ordering import waking
from hookpost_core.runtime import clock
from hookpost_core.runtime.settings import settings
from hookpost_core.store import change_store, endpoint_store, rate_store, table, tenant_store
from hookpost_core.store.tenant_store import TenantSnapshot

DEFAULT_OVERLAP_SECONDS = 24 * 3600


def get(tenant: TenantId, id: str, *, or_deleted: bool = False) -> Endpoint:
    endpoint = endpoint_store.get(tenant, EndpointId(id)) if ids.ENDPOINT.fullmatch(id) else None
    if endpoint and not endpoint.deleted:
        return endpoint
    if endpoint and or_deleted and endpoint.created_at > tenant_store.get(tenant).erased_at:
        return endpoint
    raise endpoint_writes.missing(tenant)


def of_tenant(tenant: TenantId) -> list[Endpoint]:
    """Newest first."""
    return tenant_store.snapshot(tenant).endpoints[::-1]


def check(tenant: TenantId, caller: Caller, fields: NewEndpoint) -> None:
    """Refuse what `create` would refuse, and store nothing."""
    _new_or_existing(tenant_store.snapshot(tenant), caller, fields)


def create(tenant: TenantId, caller: Caller, fields: NewEndpoint) -> tuple[Endpoint, bool]:
    """The endpoint, and whether this request added it. If the tenant already has one with the same
    `externalId`, that one is returned unchanged."""
    for _ in table.tries():
        snapshot = tenant_store.snapshot(tenant)
        endpoint = _new_or_existing(snapshot, caller, fields)
        if endpoint.version:
            return endpoint, caller.request in endpoint.requests
        registered = tenants.registered(snapshot.tenant, clock.now())
        if stored := endpoint_writes.save(registered, None, endpoint, caller.actor):
            return stored, True
    raise table.Contended


def _new_or_existing(snapshot: TenantSnapshot, caller: Caller, fields: NewEndpoint) -> Endpoint:
    if not caller.operator and caller.key_created_at <= snapshot.tenant.erased_at:
        raise Unauthorized("This tenant has just been erased, with its keys.")
    now = clock.now()
    blank = Endpoint(
        id=ids.new_endpoint_id(now),
        tenant=snapshot.tenant.id,
        created_at=snapshot.tenant.creation_time(now),
        kind=fields.kind,
        keys=SigningKeys(secret=""),
        requests=(caller.request,),
    )
    blank = endpoint_secrets.first(blank, fields.secret, fields.signing)
    if fields.previous_secret:
        blank = endpoint_secrets.with_previous(blank, fields.previous_secret, now)
    fields = replace(fields, signing=blank.config.signing)
    new = endpoint_fields.edited(blank, fields, settings().constraints, now)
    _require_own_metadata(blank, new, caller)
    note = _checked_note("disabledNote", fields.disabled_note, caller)
    if fields.disabled:
        new = lifecycle.with_note(lifecycle.disabled_from_the_start(new, caller.actor, now), note)
    for other in snapshot.endpoints:
        if caller.request in other.requests or _same_external_id(other, new):
            return other
    locks.require_allowed_change(blank, new, snapshot.endpoints, caller)
    if len(snapshot.endpoints) >= (limit := endpoints.MAX_PER_TENANT):
        raise Invalid(
            "tenant",
            f"already has the limit of {limit} endpoints. Delete one first.",
            code="limit_reached",
        )
    return new


def update(endpoint: Endpoint, caller: Caller, fields: EndpointFields) -> Endpoint:
    edited = once(
        caller, lambda e: endpoint_fields.edited(e, fields, settings().constraints, clock.now())
    )
    for _ in table.tries():
        snapshot = tenant_store.snapshot(endpoint.tenant)
        others = {other.id: other for other in snapshot.endpoints}
        if (current := others.pop(endpoint.id, None)) is None:
            raise endpoint_writes.missing(endpoint.tenant)
        if (new := edited(current)) == current:
            if fields.ordered in (False, None):  # this may repeat a request that broke off
                waking.wake(current.tenant, current.id)
            return current
        _require_own_metadata(current, new, caller)
        locks.require_allowed_change(current, new, snapshot.endpoints, caller)
        for other in others.values():
            if _same_external_id(other, new):
                raise Conflict(f"externalId belongs to {other.id}. Choose another.", "externalId")
        rate_state = (
            rate_store.get(new.id) if new.config.rate_limit != current.config.rate_limit else None
        )
        if rate_state and rate_state.last_slot_at > clock.now():
            new = lifecycle.rescheduled(new, clock.now())
        if stored := endpoint_writes.save(snapshot.tenant, current, new, caller.actor):
            # Otherwise its slots would count again if the limit were set back to the old value.
            if rate_state and rate_state.version:
                rate_store.records.delete_if_unchanged(rate_state)
            return stored
    raise table.Contended


def read_secret(endpoint: Endpoint, caller: Caller) -> str:
    """Or its public key. The reading of a secret is recorded before it is given out."""
    caller.require_full_access()
    if not endpoint.config.signing:
        audit = AuditInfo(caller.actor, Action.SECRET_READ)
        change_store.add(endpoint_history.entry(audit, endpoint, endpoint, clock.now()))
    return endpoint_secrets.for_receiver(endpoint)


def rotate_secret(
    endpoint: Endpoint, caller: Caller, secret: str | None, overlap_seconds: int
) -> Endpoint:
    if not 0 <= overlap_seconds <= MAX_OVERLAP_SECONDS:
        raise Invalid("overlapSeconds", f"must be from 0 to {MAX_OVERLAP_SECONDS:,}, a year.")
    overlap = overlap_seconds * SECOND
    rotated = once(caller, lambda e: endpoint_secrets.rotated(e, secret, overlap, clock.now()))
    audit = AuditInfo(caller.actor, Action.SECRET_ROTATED, {"overlapSeconds": overlap_seconds})
    return endpoint_writes.change(endpoint, rotated, audit)


def disable(
    endpoint: Endpoint, caller: Caller, *, lock: bool = True, note: str | UnsetType | None = UNSET
) -> Endpoint:
    """The operator also locks it, which emails its owner. With `lock` false, the operator disables
    it as its tenant would. A `note` replaces the one that it has."""
    locking = lock and caller.operator
    reason = DisabledReason.OPERATOR if locking else DisabledReason.TENANT
    to_tell = locking and (endpoint.config.email or tenant_store.get(endpoint.tenant).email)
    if note is not UNSET:
        note = _checked_note("note", note or "", caller)

    def disabled(current: Endpoint) -> Endpoint:
        after = lifecycle.disabled(current, reason, caller.actor, now := clock.now())
        if note is not UNSET:
            after = lifecycle.with_note(after, note)
        if current.locked or not to_tell or not current.traits.monitored:
            return after
        return lifecycle.with_notice(
            after, Notice(kind=NoticeKind.LOCKED, raised_at=now, due_at=now)
        )

    audit = AuditInfo(caller.actor, Action.DISABLED)
    return endpoint_writes.change(endpoint, once(caller, disabled), audit)


def enable(
    endpoint: Endpoint, caller: Caller, *, drop: Span | None, recover: bool | None
) -> Endpoint:
    def enabled(current: Endpoint) -> Endpoint:
        return lifecycle.enabled(current, caller, clock.now(), drop=drop, recover=recover)

    if recover:
        request_limits.admit(endpoint, caller)
    else:
        request_limits.require_unlocked(endpoint, caller)
    asked: dict[str, object] = {"held": "send" if drop is None else "cancel"}
    asked |= {} if recover is None else {"recover": recover}
    audit = AuditInfo(caller.actor, Action.ENABLED, asked)
    return endpoint_writes.change(endpoint, once(caller, enabled), audit)


def recover(endpoint: Endpoint, caller: Caller, asked: Sequence[Replay]) -> Endpoint:
    request_limits.admit(endpoint, caller)
    recovering = once(caller, lambda e: lifecycle.recovering(e, caller, asked, clock.now()))
    audit = AuditInfo(caller.actor, Action.RECOVERY_STARTED, replays.described(asked))
    return endpoint_writes.change(endpoint, recovering, audit)


def stop_recovery(endpoint: Endpoint, caller: Caller, job_id: str) -> Endpoint:
    """Stop that job, if it is running. What it has handed to the senders still goes out."""

    def stopped(current: Endpoint) -> Endpoint:
        current.require_unlocked(caller)
        job = current.recovery
        running = job is not None and job.running and job.id == job_id
        return lifecycle.with_recovery_stopped(current) if running else current

    audit = AuditInfo(caller.actor, Action.RECOVERY_STOPPED)
    return endpoint_writes.change(endpoint, stopped, audit)


def delete(endpoint: Endpoint, caller: Caller) -> None:
    def deleted(current: Endpoint) -> Endpoint:
        current.require_unlocked(caller)
        return lifecycle.tombstone(current, jobs.start(JobKind.CANCEL, clock.now()))

    endpoint_writes.change(endpoint, deleted, AuditInfo(caller.actor, Action.DELETED))


def _require_own_metadata(before: Endpoint, after: Endpoint, caller: Caller) -> None:
    """The operator's code may rely on it, say to know whose endpoint this is."""
    if after.config.metadata != before.config.metadata:
        _require_operator("metadata", caller)


def _checked_note(field: str, note: str | None, caller: Caller) -> str | None:
    """The dashboard shows the note as the operator's words."""
    if note is not None:
        _require_operator(field, caller)
    return text.optional(field, note, endpoints.MAX_NOTE_LENGTH)


def _require_operator(field: str, caller: Caller) -> None:
    if not caller.operator:
        raise Forbidden(f"{field} is the operator's. It takes an admin key to set it.", field)


def _same_external_id(one: Endpoint, other: Endpoint) -> bool:
    return one.config.external_id is not None and one.config.external_id == other.config.external_id
