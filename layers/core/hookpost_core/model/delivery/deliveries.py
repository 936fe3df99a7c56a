"""A delivery: one event on its way to one endpoint. `transitions` has the ways that it changes."""

from enum import StrEnum

from msgspec import field

from hookpost_core.model.attempt.attempts import Attempt, Trigger
from hookpost_core.model.endpoint.kinds import EndpointKind, Traits
from hookpost_core.model.ids import DeliveryId, EndpointId, EventId, TenantId
from hookpost_core.model.structs import Record, Value
from hookpost_core.model.times import SECOND, Millis, earliest

# Longer than the sender function can run, so no POST is still under way when a lease expires.
LEASE = 65 * SECOND


class Status(StrEnum):
    PENDING = "pending"
    SUCCEEDED = "succeeded"
    EXHAUSTED = "exhausted"
    HELD = "held"
    CANCELLED = "cancelled"


class Loss(StrEnum):
    """Why a delivery ended unsent, where the receiver was not the cause."""

    GIVEN_UP = "givenUp"  # a fault of ours did not pass
    EXPIRED = "expired"


class Place(StrEnum):
    """How a delivery stands in the line of an ordered endpoint; see `lines`."""

    ARRIVING = "arriving"  # the line may have no entry for it yet
    WAITING = "waiting"  # nothing is due until the line gets to it
    AWAKE = "awake"  # it has wake-ups of its own, but only the line's sender attempts it


class Lease(Value, frozen=True, kw_only=True):
    """The right to make the next attempt. Claiming a delivery takes it."""

    token: str
    trigger: Trigger
    started_at: Millis


class Delivery(Record, frozen=True, kw_only=True):
    id: DeliveryId
    endpoint: EndpointId
    tenant: TenantId
    event: EventId
    type: str
    created_at: Millis  # when its event was published
    status: Status
    epoch: int = 0  # its endpoint's `epoch` when it was made
    test: bool = False
    to_cli: bool = field(default=False, name="relayed")  # its endpoint's kind; see `traits`
    expires_at: Millis | None = None
    erased: bool = False  # its event's data has been erased, so no reply is kept either

    attempt_count: int = 0
    failures: int = 0  # failed scheduled attempts, which is its position in the retry policy
    interruptions: int = 0  # attempts in a row that were claimed and never recorded
    faults: int = 0  # faults of ours in a row that kept an attempt from being claimed
    faults_since: Millis | None = None
    last_attempt: Attempt | None = None  # earlier ones are archived in items of their own

    scheduled_at: Millis | None = None  # of the next scheduled attempt, while pending
    retry_at: Millis | None = None  # the time that the policy gave its next retry, also while held
    keeps_time: bool = False  # enabling its endpoint does not bring that retry forward
    resends_owed: int = 0
    operator_resends: int = 0  # how many of those the operator asked for
    requests: tuple[str, ...] = ()  # the latest that queued a resend; see `repeats`
    resend_at: Millis | None = None
    slot_at: Millis | None = None  # the time reserved for it under its endpoint's rate limit
    lease: Lease | None = None
    place: Place | None = None  # counts only while it is open
    recoveries: int = 0
    recovered_by: str | None = None  # the id of the latest job that queued a resend

    unannounced_since: Millis | None = (
        None  # it ended unsent then, and the operator is not told yet
    )
    loss: Loss | None = None
    snoozes: int = 0  # how often the monitor has found it overdue since it last made progress
    snoozed_until: Millis = 0

    @property
    def traits(self) -> Traits:
        return (EndpointKind.CLI if self.to_cli else EndpointKind.HTTP).traits

    @property
    def open(self) -> bool:
        return self.status in (Status.PENDING, Status.HELD)

    @property
    def resend_failed(self) -> bool:
        """Whether it has succeeded, but its latest resend or replay has not."""
        last = self.last_attempt
        return self.status is Status.SUCCEEDED and last is not None and not last.succeeded

    @property
    def in_line(self) -> bool:
        return self.place is not None and self.open

    @property
    def waits_in_line(self) -> bool:
        return self.place is Place.WAITING and self.open

    @property
    def ended_at_its_turn(self) -> bool:
        """Whether it may have been first in line when it ended. A line is only ever blocked by a
        delivery that is awake. One that owes a resend ended earlier, because that drops them."""
        return self.place is Place.AWAKE and not self.open and not self.resends_owed

    @property
    def reportable(self) -> bool:
        """Whether the operator is told if it ends unsent."""
        return self.traits.monitored and not self.test

    @property
    def due_at(self) -> Millis | None:
        """When its next attempt, scheduled or manual, may start."""
        owed_at = earliest(self.scheduled_at, self.resend_at)
        return None if owed_at is None or self.waits_in_line else max(owed_at, self.slot_at or 0)

    @property
    def next_attempt_at(self) -> Millis | None:
        """What the API shows: the next scheduled attempt, which a resend does not move."""
        if self.status is not Status.PENDING or self.waits_in_line:
            return None
        if self.scheduled_at is None:
            return self.due_at
        return max(self.scheduled_at, self.slot_at or 0)

    @property
    def wake_at(self) -> Millis | None:
        """When a sender should be woken for it. A held retry that keeps its time counts too,
        because its endpoint may be enabled by then."""
        if not self.traits.pushed:
            return None
        return self.due_at or (self.retry_at if self.keeps_time else None)

    @property
    def check_at(self) -> Millis | None:
        """When the monitor should look at it, which is its key in the due index.

        A claim does not move this, because changing an index key costs two writes.
        """
        claimed_at = self.lease.started_at if self.lease else None
        since = earliest(self.due_at, claimed_at, self.unannounced_since)
        overdue_at = since and since + self.traits.overdue_after
        # Any other delivery is found expired at its next attempt, and holds up nothing until then.
        watch_expiry = self.status is Status.HELD or self.in_line
        at = earliest(overdue_at, self.expires_at if watch_expiry else None)
        return at and max(at, self.snoozed_until)

    @property
    def delete_at(self) -> Millis | None:
        """When the table's TTL may delete it. One that expires unsent must be announced first."""
        to_announce = self.unannounced_since is not None or (self.open and self.reportable)
        return None if to_announce else self.expires_at

    def leased(self, now: Millis) -> bool:
        return self.lease is not None and now < self.lease.started_at + LEASE

    def resent_since(self, instant: Millis) -> bool:
        """Whether a resend has been asked for or has started since then."""
        latest = self.lease or self.last_attempt
        started_at = latest.started_at if latest and latest.trigger is Trigger.MANUAL else 0
        return max(started_at, self.resend_at or 0) >= instant

    def ready(self, now: Millis) -> bool:
        return self.due_at is not None and self.due_at <= now and not self.leased(now)

    def uncollected(self, now: Millis) -> bool:
        """Whether it has waited too long for a listener."""
        return not self.traits.pushed and self.check_at is not None and self.check_at <= now
