"""The line of an ordered endpoint: its lock, and what happens to a delivery that stands in it.

A delivery that waits in line has no wake-up and is not in the due index. The line has both in its
place, so waiting costs the same for any number of them.
"""

from msgspec import Struct
from msgspec.structs import replace

from hookpost_core.model.delivery.deliveries import LEASE, Delivery, Place
from hookpost_core.model.ids import DeliveryId, EndpointId, EventId, TenantId
from hookpost_core.model.job.jobs import OVERDUE_AFTER, snooze_length
from hookpost_core.model.structs import Record
from hookpost_core.model.times import Millis
from hookpost_core.model.wakeups import Lane, Wakeup


class Line(Record, frozen=True, kw_only=True):
    endpoint: EndpointId
    tenant: TenantId
    due_at: Millis | None = None  # when a sender should look at it; None while it is empty
    called: bool = False  # something has changed since a sender last took it
    holder: str | None = None  # the token of the sender that has the lock
    locked_until: Millis = 0
    snoozes: int = 0  # how often the monitor has woken it since it was last called or locked
    snoozed_until: Millis = 0

    @property
    def check_at(self) -> Millis | None:
        return self.due_at and max(self.due_at + OVERDUE_AFTER, self.snoozed_until)


class Entry(Struct, frozen=True):
    """A delivery's place. Redone work may give it a second, later one, which does no harm."""

    number: int
    delivery: DeliveryId
    event: EventId


def wakeup(line: Line, lane: Lane) -> list[Wakeup]:
    """Senders tell wake-ups apart by their delivery, so the endpoint's id stands in for one."""
    if line.due_at is None:
        return []
    return [
        Wakeup(
            tenant=line.tenant,
            endpoint=line.endpoint,
            event=EventId(line.endpoint),
            delivery=DeliveryId(line.endpoint),
            due_at=line.due_at,
            lane=lane,
            for_line=True,
        )
    ]


def called(line: Line, now: Millis) -> Line:
    """Only the first call after each lock writes, so concurrent publishes do not contend."""
    return line if line.called else replace(_due(line, now), called=True)


def locked(line: Line, token: str, now: Millis) -> Line | None:
    """The lock outlasts the function, so when it expires no POST is still under way.

    A line that is not due stays as it is. Otherwise each spare wake-up would queue a successor.
    """
    if line.due_at is None or now < line.locked_until or (now < line.due_at and not line.called):
        return None
    return replace(_due(line, now), holder=token, locked_until=now + LEASE, called=False)


def _due(line: Line, now: Millis) -> Line:
    return replace(line, due_at=now, snoozes=0, snoozed_until=0)


def snoozed(line: Line, now: Millis) -> Line | None:
    """After the monitor has woken it again. None if it is no longer overdue."""
    if line.check_at is None or line.check_at > now:
        return None
    return replace(line, snoozes=line.snoozes + 1, snoozed_until=now + snooze_length(line.snoozes))


def unlocked(line: Line, token: str, due_at: Millis | None) -> Line | None:
    if line.holder != token:
        return None
    return replace(line, holder=None, locked_until=0, due_at=line.due_at if line.called else due_at)


def waiting(delivery: Delivery, now: Millis) -> Delivery:
    """Left to the line, which must have its entry and have been called."""
    if not delivery.in_line or delivery.lease is not None:
        return delivery
    if delivery.place is Place.ARRIVING or delivery.ready(now):
        return replace(delivery, place=Place.WAITING, snoozes=0, snoozed_until=0)
    return delivery


def awake(delivery: Delivery, now: Millis) -> Delivery:
    """Its turn has come. The time that it has waited does not make it overdue."""
    if not delivery.in_line or delivery.place is Place.AWAKE:
        return delivery
    return replace(
        delivery,
        place=Place.AWAKE,
        scheduled_at=delivery.scheduled_at and max(delivery.scheduled_at, now),
        resend_at=delivery.resend_at and now,
    )


def let_go(delivery: Delivery, now: Millis) -> Delivery:
    """Its endpoint is no longer ordered."""
    return replace(awake(delivery, now), place=None) if delivery.in_line else delivery
