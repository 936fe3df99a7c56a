"""Every change that a delivery can go through. docs/architecture.md has the diagram.

Each function takes the delivery as it is stored and returns what it should become. None means that
the change does not apply. The store writes the result only if nobody else wrote in between.
"""

from msgspec.structs import replace

from hookpost_core.model import retention
from hookpost_core.model.attempt import retries
from hookpost_core.model.attempt.attempts import Attempt, AttemptError, Trigger, without_reply
from hookpost_core.model.delivery.deliveries import Delivery, Lease, Loss, Place, Status
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.endpoint.kinds import EndpointKind
from hookpost_core.model.event.events import Event
from hookpost_core.model.ids import OPERATOR, EndpointId
from hookpost_core.model.job.jobs import snooze_length
from hookpost_core.model.times import DAY, Millis

# A fault of ours that strikes after every POST must not repeat that POST for ever.
MOST_INTERRUPTIONS = 20
# A fault before the claim sends nothing, so we give up only after this long as well.
LONGEST_FAULT = DAY


# Creating


def new(event: Event, endpoint_id: EndpointId, endpoint: Endpoint | None, now: Millis) -> Delivery:
    """`endpoint` is None if it was deleted between a publish and the repeat that finishes it."""
    delivery = Delivery(
        id=event.delivery_id(endpoint_id),
        endpoint=endpoint_id,
        tenant=event.tenant,
        event=event.id,
        type=event.type,
        created_at=event.created_at,
        expires_at=event.expires_at,
        status=Status.PENDING,
        scheduled_at=now,
        epoch=endpoint.epoch if endpoint else 0,
        to_cli=endpoint is not None and endpoint.kind is EndpointKind.CLI,
    )
    return erased(delivery) if event.erased else synced(delivery, endpoint)


def new_published(
    event: Event, endpoint_id: EndpointId, endpoint: Endpoint | None, now: Millis
) -> Delivery:
    """Only a publish joins the line of an ordered endpoint. Tests and replays skip it."""
    delivery = new(event, endpoint_id, endpoint, now)
    ordered = endpoint is not None and endpoint.ordered and endpoint.traits.pushed
    return replace(delivery, place=Place.ARRIVING) if ordered else delivery


def new_test(
    event: Event, endpoint: Endpoint, now: Millis, *, by_operator: bool = False
) -> Delivery:
    """A test has no schedule. Its one attempt is a resend."""
    delivery = new(event, endpoint.id, endpoint, now)
    test = replace(delivery, test=True, status=Status.PENDING, scheduled_at=None)
    return resent_at_once(test, now, by_operator=by_operator)


# An attempt


def claimed(delivery: Delivery, token: str, now: Millis) -> Delivery | None:
    """With a lease, and without its last attempt, which the caller must archive first."""
    if delivery.lease is not None:
        return delivery if delivery.lease.token == token else None
    if not delivery.ready(now):
        return None
    lease = Lease(token=token, trigger=_trigger(delivery), started_at=now)
    return replace(delivery, lease=lease, last_attempt=None)


def recorded(
    delivery: Delivery,
    token: str,
    attempt: Attempt,
    policy: retries.Policy,
    retry_after: str | None,
) -> Delivery | None:
    if delivery.lease is None or delivery.lease.token != token:
        return None
    delivery = replace(
        _without_snoozes(delivery),
        lease=None,
        interruptions=0,
        faults=0,
        faults_since=None,
        slot_at=None,
        attempt_count=attempt.number,
        last_attempt=without_reply(attempt) if delivery.erased else attempt,
    )
    if attempt.trigger is Trigger.MANUAL:
        delivery = _with_resends(delivery, max(delivery.resends_owed - 1, 0), attempt.ended_at)
    if attempt.succeeded:
        return _ended(delivery, Status.SUCCEEDED)
    if not delivery.open:
        return delivery
    if delivery.test:
        return _unscheduled(delivery, Status.EXHAUSTED)
    if attempt.trigger is Trigger.MANUAL:
        return delivery
    return _after_scheduled_failure(delivery, attempt, policy, retry_after)


def _after_scheduled_failure(
    delivery: Delivery, attempt: Attempt, policy: retries.Policy, retry_after: str | None
) -> Delivery:
    delivery = replace(delivery, failures=delivery.failures + 1)
    when = retries.retry_at(policy, delivery.failures, attempt.ended_at, retry_after)
    if when is None and delivery.in_line:
        when = attempt.ended_at + retries.gap_past_the_end(policy, delivery.failures)
    if when is None or not delivery.traits.retried:
        to_announce = delivery.reportable and delivery.tenant != OPERATOR
        exhausted = _unscheduled(delivery, Status.EXHAUSTED)
        return replace(exhausted, unannounced_since=attempt.ended_at if to_announce else None)
    # Enabling brings a held retry forward. So that disabling and enabling cannot use up the
    # retries, it never brings two in a row forward, nor the last.
    was_early = attempt.started_at < (delivery.retry_at or 0)
    keeps_time = was_early or delivery.failures + 1 == policy.max_attempts
    delivery = replace(delivery, retry_at=when, keeps_time=keeps_time)
    return delivery if delivery.status is Status.HELD else replace(delivery, scheduled_at=when)


def rate_limited(delivery: Delivery, slot_at: Millis) -> Delivery:
    return replace(_without_snoozes(delivery), slot_at=slot_at)


# Resends


def resent(delivery: Delivery, now: Millis, *, by_operator: bool) -> Delivery:
    # The wait for a listener starts anew with each resend.
    resend_at = (delivery.resend_at or now) if delivery.traits.pushed else now
    return replace(
        _woken(delivery),
        resends_owed=delivery.resends_owed + 1,
        operator_resends=delivery.operator_resends + by_operator,
        resend_at=resend_at,
    )


def resent_at_once(delivery: Delivery, now: Millis, *, by_operator: bool) -> Delivery:
    """A person waits for it. It keeps to the rate limit, but goes ahead of what is queued there."""
    return replace(resent(delivery, now, by_operator=by_operator), slot_at=now)


# Following the endpoint


def synced(delivery: Delivery, endpoint: Endpoint | None) -> Delivery:
    """Held or cancelled, if its endpoint is disabled, deleted, or has dropped its backlog."""
    if endpoint is None or endpoint.deleted:
        return cancelled_with_resends(delivery)
    if endpoint.locked and delivery.resends_owed > delivery.operator_resends:
        delivery = _with_resends(delivery, delivery.operator_resends, delivery.resend_at)
        if delivery.test and not delivery.resends_owed:
            return cancelled(delivery)
    # A delivery of a later epoch shows that this copy of the endpoint is out of date.
    if not delivery.open or delivery.test or delivery.epoch > endpoint.epoch:
        return delivery
    if delivery.epoch < endpoint.epoch and delivery.created_at <= endpoint.dropped_until:
        return cancelled(delivery)
    return delivery if endpoint.enabled else _unscheduled(delivery, Status.HELD)


def released(delivery: Delivery, now: Millis) -> Delivery:
    at = max(now, delivery.retry_at or now) if delivery.keeps_time else now
    return replace(_woken(delivery), status=Status.PENDING, scheduled_at=at)


def held_if_rate_limited(delivery: Delivery, now: Millis) -> Delivery:
    """For a change of the rate limit: a release then sends it at the new rate."""
    waits = delivery.status is Status.PENDING and (delivery.slot_at or 0) > now
    return _unscheduled(delivery, Status.HELD) if waits and not delivery.resends_owed else delivery


def cancelled(delivery: Delivery) -> Delivery:
    return _ended(delivery, Status.CANCELLED) if delivery.open else delivery


def _ended(delivery: Delivery, status: Status) -> Delivery:
    """A resend that waited in line is dropped, because it would now come after later events."""
    return _unscheduled(_with_resends(delivery, 0, None) if delivery.in_line else delivery, status)


def cancelled_with_resends(delivery: Delivery) -> Delivery:
    """For when there is nowhere to send it, or nothing to send."""
    return _with_resends(cancelled(delivery), 0, None)


def erased(delivery: Delivery) -> Delivery:
    """After its event's data has been erased."""
    last = delivery.last_attempt and without_reply(delivery.last_attempt)
    return replace(cancelled_with_resends(delivery), erased=True, last_attempt=last)


def lapsed(delivery: Delivery, now: Millis) -> Delivery:
    """Cancelled, if it has expired or no listener has come for it."""
    if delivery.leased(now):
        return delivery
    if retention.expired(delivery, now):
        return _lost(delivery, Status.CANCELLED, Loss.EXPIRED, now)
    if delivery.uncollected(now):
        return cancelled_with_resends(interrupted_if_lease_expired(delivery, "", now))
    return delivery


# Faults of ours


def snoozed(delivery: Delivery, now: Millis) -> Delivery:
    """After the monitor has woken it again."""
    until = now + snooze_length(delivery.snoozes)
    return replace(delivery, snoozes=delivery.snoozes + 1, snoozed_until=until)


def interrupted_if_lease_expired(delivery: Delivery, url: str, now: Millis) -> Delivery:
    """If its lease has expired, that attempt is listed as interrupted, and is still owed."""
    if delivery.lease is None or delivery.leased(now):
        return delivery
    detail = "No answer was recorded. The request may have arrived."
    delivery = _with_interruption(delivery, delivery.lease, url, detail)
    if delivery.interruptions + 1 < MOST_INTERRUPTIONS:
        return replace(delivery, interruptions=delivery.interruptions + 1)
    return _given_up(delivery, now)


def faulted(delivery: Delivery, url: str, now: Millis) -> Delivery:
    """After a fault of ours that kept an attempt from being claimed."""
    since = delivery.faults_since or now
    if delivery.faults + 1 < MOST_INTERRUPTIONS or now - since < LONGEST_FAULT:
        return replace(delivery, faults=delivery.faults + 1, faults_since=since)
    return unsendable(delivery, url, "A fault on our side did not pass.", now)


def unsendable(delivery: Delivery, url: str, reason: str, now: Millis) -> Delivery:
    """Given up, with the reason listed in place of its last attempt, which the caller archives."""
    never_claimed = Lease(token="", trigger=_trigger(delivery), started_at=now)
    listed = _with_interruption(delivery, never_claimed, url, f"Nothing was sent. {reason}")
    return _given_up(listed, now)


def _with_interruption(delivery: Delivery, lease: Lease, url: str, detail: str) -> Delivery:
    attempt = Attempt(
        number=delivery.attempt_count + 1,
        trigger=lease.trigger,
        started_at=lease.started_at,
        url=url,
        error=AttemptError.INTERRUPTED,
        error_detail=detail,
    )
    return replace(delivery, lease=None, attempt_count=attempt.number, last_attempt=attempt)


def _given_up(delivery: Delivery, now: Millis) -> Delivery:
    ended = _lost(delivery, Status.EXHAUSTED, Loss.GIVEN_UP, now)
    return replace(ended, interruptions=0, faults=0, faults_since=None)


# Shared steps


def _lost(delivery: Delivery, status: Status, loss: Loss, now: Millis) -> Delivery:
    if delivery.open:
        delivery = _unscheduled(_without_snoozes(delivery), status)
        if delivery.reportable:
            delivery = replace(delivery, loss=loss, unannounced_since=now)
    return _with_resends(delivery, 0, None)


def _trigger(delivery: Delivery) -> Trigger:
    return Trigger.MANUAL if delivery.resends_owed else Trigger.SCHEDULED


def _with_resends(delivery: Delivery, resends: int, at: Millis | None) -> Delivery:
    return replace(
        delivery,
        resends_owed=resends,
        operator_resends=min(delivery.operator_resends, resends),
        resend_at=at if resends else None,
        slot_at=delivery.slot_at if resends else None,
    )


def _unscheduled(delivery: Delivery, status: Status) -> Delivery:
    """In that status, with no scheduled attempt. Resends that are owed stay owed."""
    slot_at = delivery.slot_at if delivery.resends_owed else None
    after = replace(delivery, status=status, scheduled_at=None, slot_at=slot_at)
    return after if after.open else replace(after, retry_at=None, keeps_time=False)


def _woken(delivery: Delivery) -> Delivery:
    """One that waits in line gets a wake-up again, which calls the line."""
    place = Place.AWAKE if delivery.place is Place.WAITING else delivery.place
    return replace(_without_snoozes(delivery), place=place)


def _without_snoozes(delivery: Delivery) -> Delivery:
    return replace(delivery, snoozes=0, snoozed_until=0)
