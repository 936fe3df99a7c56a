"""An endpoint, and the changes of state that it goes through.

Its jobs and unsent notices are part of the record, so that one write both changes the state and
notes the work that follows from it.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import Literal

from msgspec.structs import replace

from hookpost_core.model.access.callers import Caller
from hookpost_core.model.attempt.retries import Policy
from hookpost_core.model.endpoint.kinds import EndpointKind, Traits
from hookpost_core.model.ids import EndpointId, TenantId
from hookpost_core.model.job import jobs, recoveries
from hookpost_core.model.job.jobs import Job, JobKind, JobState
from hookpost_core.model.job.replays import Replay
from hookpost_core.model.refusals import Forbidden
from hookpost_core.model.request.oauth2 import OAuth2
from hookpost_core.model.request.signatures import ExtraSignature, KeyPair
from hookpost_core.model.structs import Record, Value
from hookpost_core.model.times import END_OF_TIME, Millis, Span, earliest

MAX_PER_TENANT = 50
MAX_NOTE_LENGTH = 1000


class EndpointStatus(StrEnum):
    ENABLED = "enabled"
    DISABLED = "disabled"
    DELETED = "deleted"


class DisabledReason(StrEnum):
    FAILING = "failing"
    TENANT = "tenant"
    OPERATOR = "operator"


class NoticeKind(StrEnum):
    FAILING = "endpoint.failing"
    DISABLED = "endpoint.disabled"
    LOCKED = "locked"  # by the operator, who needs no event about it


class Notice(Value, frozen=True, kw_only=True):
    """An email, and an operator event, that have still to go out."""

    kind: NoticeKind
    raised_at: Millis
    due_at: Millis
    failing_since: Millis = 0
    last_error: str = ""


class Rotation(Value, frozen=True):
    old_secret: str
    until: Millis


class Endpoint(Record, frozen=True, kw_only=True):
    id: EndpointId
    tenant: TenantId
    created_at: Millis
    updated_at: Millis | None = None  # of its settings, secret or status
    url: str = ""
    secret: str
    kind: EndpointKind = EndpointKind.HTTP
    external_id: str | None = None
    description: str | None = None
    event_types: tuple[str, ...] = ()
    headers: dict[str, str] = {}
    retry_policy: str | Policy | None = None  # None follows the stack's default
    rate_limit: int | None = None
    ordered: bool = False
    email: str | None = None
    extra_signature: ExtraSignature | None = None
    oauth2: OAuth2 | None = None
    body_template: str | None = None  # as JSON text
    channels: tuple[str, ...] = ()
    filter: str | None = None  # as JSON text, which keeps its numbers exact
    metadata: dict[str, str] = {}
    rotation: Rotation | None = None
    signing: Literal["ed25519"] | None = None  # None signs with `secret`
    # Newest first. They and `secret` outlast a change of `signing`, so that it can be undone.
    key_pairs: tuple[KeyPair, ...] = ()
    old_key_until: Millis = 0
    settings_apart: bool = False  # it is large, so the store keeps some fields in a second item

    status: EndpointStatus = EndpointStatus.ENABLED
    disabled_reason: DisabledReason | None = None
    disabled_at: Millis | None = None
    disabled_by: str | None = None  # the actor
    disabled_note: str | None = None  # from the operator, who tells the tenant what is missing
    enabled_at: Millis = 0  # when it was last enabled again
    # Rises when the backlog is dropped. That cancels every open delivery of an earlier epoch whose
    # event was published by `dropped_until`.
    epoch: int = 0
    dropped_until: Millis = END_OF_TIME

    failing_since: Millis | None = None
    fresh_since: Millis = 0  # failures from before a re-enabling or a new URL start no streak
    stalled_for: Millis = 0  # time in this streak when attempts were due and we made none
    # The latest long gap between two attempts, without the part that is counted in `stalled_for`.
    silence: Span | None = None
    outage_since: Millis | None = None  # the start of the streak that got it disabled
    back_since: Millis | None = None  # when its latest long streak ended in a success
    warned_at: Millis | None = None
    notices: tuple[Notice, ...] = ()

    # The latest job that holds, releases or cancels its deliveries.
    backlog: Job | None = None
    recovery: Job | None = None
    expiry: Job | None = None  # ends the deliveries whose time has run out
    requests: tuple[str, ...] = ()  # tokens of the latest requests that changed it; see `repeats`

    @property
    def traits(self) -> Traits:
        return self.kind.traits

    @property
    def enabled(self) -> bool:
        return self.status is EndpointStatus.ENABLED

    @property
    def deleted(self) -> bool:
        return self.status is EndpointStatus.DELETED

    @property
    def locked(self) -> bool:
        """The operator has disabled it, so nothing goes there at its tenant's request."""
        return self.disabled_reason is DisabledReason.OPERATOR

    @property
    def disabled_by_a_person(self) -> bool:
        return self.disabled_reason in (DisabledReason.TENANT, DisabledReason.OPERATOR)

    @property
    def job(self) -> Job | None:
        """The job to show: one that is running, else the latest. Expiring is housekeeping."""
        present = [
            j for j in reversed(self.job_slots.values()) if j and j.kind is not JobKind.EXPIRE
        ]
        running = [job for job in present if job.running]
        latest = max(present, key=lambda job: (job.started_at, job.done), default=None)
        return running[0] if running else latest

    @property
    def job_slots(self) -> dict[str, Job | None]:
        """By the name of the field."""
        return {"backlog": self.backlog, "recovery": self.recovery, "expiry": self.expiry}

    @property
    def check_at(self) -> Millis | None:
        for_jobs = jobs.check_at(*self.job_slots.values())
        return earliest(for_jobs, *(notice.due_at for notice in self.notices))

    @property
    def public_key(self) -> str | None:
        return self.key_pairs[0].public if self.signing else None

    def require_unlocked(self, caller: Caller) -> None:
        if self.locked and not caller.passes_locks:
            raise Forbidden(
                "The operator disabled this endpoint. Ask them to enable it.", code="locked"
            )

    def secrets(self, now: Millis) -> list[str]:
        """Those that sign at that time, newest first."""
        if self.signing:
            return []
        if self.rotation and now < self.rotation.until:
            return [self.secret, self.rotation.old_secret]
        return [self.secret]


def rotated(endpoint: Endpoint, secret: str, overlap: Millis, now: Millis) -> Endpoint:
    if secret == endpoint.secret:  # a repeat of the call must not push out the old secret
        return endpoint if overlap else replace(endpoint, rotation=None)
    rotation = Rotation(old_secret=endpoint.secret, until=now + overlap) if overlap else None
    return replace(endpoint, secret=secret, rotation=rotation)


def with_key_pair(endpoint: Endpoint, pair: KeyPair, overlap: Millis, now: Millis) -> Endpoint:
    if not overlap:
        return replace(endpoint, key_pairs=(pair,), old_key_until=0)
    if pair == (current := endpoint.key_pairs[0]):  # a repeat must not push out the old key
        return endpoint
    return replace(endpoint, key_pairs=(pair, current), old_key_until=now + overlap)


def refreshed(endpoint: Endpoint, now: Millis) -> Endpoint:
    return replace(with_streak(endpoint, None), fresh_since=now)


def with_streak(endpoint: Endpoint, since: Millis | None) -> Endpoint:
    """With its streak started anew or ended. An outage that got it disabled stays noted."""
    noted = replace(endpoint, outage_since=_outage(endpoint))
    return replace(noted, failing_since=since, stalled_for=0, silence=None)


def disabled(endpoint: Endpoint, reason: DisabledReason, actor: str, now: Millis) -> Endpoint:
    """The operator's word overrides a tenant's, and a person's overrides the monitor's."""
    if reason is not DisabledReason.OPERATOR and endpoint.locked:
        return endpoint
    endpoint = with_recovery_stopped(endpoint)
    if endpoint.enabled:
        hold = jobs.start(JobKind.HOLD, now)
        endpoint = replace(endpoint, status=EndpointStatus.DISABLED, disabled_at=now, backlog=hold)
    elif reason in (DisabledReason.FAILING, endpoint.disabled_reason):
        return endpoint
    streak = endpoint.failing_since if reason is DisabledReason.FAILING else None
    outage_since = earliest(streak, _outage(endpoint), _unrecovered(endpoint.recovery))
    return replace(endpoint, disabled_reason=reason, disabled_by=actor, outage_since=outage_since)


def with_notice(endpoint: Endpoint, notice: Notice) -> Endpoint:
    others = (other for other in endpoint.notices if other.kind != notice.kind)
    return replace(endpoint, notices=(*others, notice))


def disabled_from_the_start(endpoint: Endpoint, actor: str, now: Millis) -> Endpoint:
    """As if by its tenant. It has no deliveries yet, so it needs no job to hold them."""
    return replace(disabled(endpoint, DisabledReason.TENANT, actor, now), backlog=None)


def enabled(
    endpoint: Endpoint, caller: Caller, now: Millis, *, drop: Span | None, recover: bool | None
) -> Endpoint:
    """`drop` cancels the open deliveries of events published up to its end.

    `recover=None` recovers the outage that got it disabled, if one did and nothing is dropped.
    """
    endpoint.require_unlocked(caller)
    outage, previous = _outage(endpoint), endpoint.recovery
    if recover or (recover is None and drop is None and outage is not None):
        asked = [Replay()] if recover else []
        job = recoveries.start(
            previous, asked, now, by_operator=caller.passes_locks, exhausted_since=outage
        )
        endpoint = replace(endpoint, recovery=job)
    elif outage is not None and previous and not previous.running:  # declined, so no longer owed
        endpoint = replace(endpoint, recovery=replace(previous, exhausted_since=None))
    if drop is not None:
        cancel = replace(jobs.start(JobKind.CANCEL, now), spans=() if drop == Span() else (drop,))
        endpoint = replace(endpoint, backlog=cancel)
    if endpoint.enabled:
        return endpoint
    if drop is None:
        endpoint = replace(endpoint, backlog=jobs.start_release(now))
    else:
        endpoint = replace(endpoint, epoch=endpoint.epoch + 1, dropped_until=drop.until)
    return replace(
        refreshed(endpoint, now),
        status=EndpointStatus.ENABLED,
        enabled_at=now,
        disabled_reason=None,
        disabled_at=None,
        disabled_by=None,
        disabled_note=None,
        outage_since=None,
    )


def _outage(endpoint: Endpoint) -> Millis | None:
    if endpoint.outage_since is None and endpoint.disabled_reason is DisabledReason.FAILING:
        # Release 0.1.0 did not store `outage_since`. If the streak is gone too, all is recovered.
        return endpoint.failing_since or 0
    return endpoint.outage_since


def _unrecovered(recovery: Job | None) -> Millis | None:
    """The start of an outage whose recovery was stopped, or found the receiver still down."""
    if recovery is None:
        return None
    in_vain = recovery.state is JobState.STOPPED or 0 < recovery.done <= recovery.failed
    return recovery.exhausted_since if in_vain else None


def requeued(endpoint: Endpoint, now: Millis) -> Endpoint:
    """With a release job, so that deliveries which wait under the old rate limit go at the new."""
    dropping = (
        endpoint.backlog and endpoint.backlog.kind is JobKind.CANCEL and endpoint.backlog.running
    )
    if dropping or not endpoint.enabled:
        return endpoint
    return replace(endpoint, backlog=replace(jobs.start_release(now), stage=jobs.NEWEST))


def recovering(
    endpoint: Endpoint, caller: Caller, asked: Sequence[Replay], now: Millis
) -> Endpoint:
    endpoint.require_unlocked(caller)
    job = recoveries.start(
        endpoint.recovery,
        asked,
        now,
        by_operator=caller.passes_locks,
        changed_at=endpoint.updated_at,
    )
    return replace(endpoint, recovery=job)


def tombstone(endpoint: Endpoint, backlog: Job | None) -> Endpoint:
    """What is kept of a deleted endpoint: its id and tenant, so that its deliveries can be
    found."""
    return Endpoint(
        version=endpoint.version,
        id=endpoint.id,
        tenant=endpoint.tenant,
        created_at=endpoint.created_at,
        kind=endpoint.kind,
        secret="",
        status=EndpointStatus.DELETED,
        backlog=backlog,
    )


def with_recovery_stopped(endpoint: Endpoint) -> Endpoint:
    if endpoint.recovery is None or endpoint.recovery.due_at is None:
        return endpoint
    return replace(endpoint, recovery=jobs.stopped(endpoint.recovery))
