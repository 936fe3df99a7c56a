"""One attempt: prepare, claim, POST, record, wake.

Whatever can fail on our side is done before the claim where possible, because only a failure
between the claim and the record can lead to a second POST.
"""

import threading

from msgspec import Struct
from msgspec.structs import replace

from hookpost_core.adapters import queues
from hookpost_core.adapters.post import post
from hookpost_core.model import ids, retention, wakeups
from hookpost_core.model.attempt.attempts import AttemptError, Outcome
from hookpost_core.model.attempt.counters import Result
from hookpost_core.model.delivery import signed_requests, transitions
from hookpost_core.model.delivery.deliveries import Delivery, Lease, Status
from hookpost_core.model.delivery.signed_requests import SignedRequest
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.event.events import Event
from hookpost_core.model.refusals import Conflict
from hookpost_core.model.request import urls
from hookpost_core.model.wakeups import Lane
from hookpost_core.runtime import clock
from hookpost_core.runtime.observability import logger
from hookpost_core.runtime.settings import settings
from hookpost_core.send import endings, faults
from hookpost_core.store import delivery_store

# Threads would not render any faster side by side, and their peaks of memory would add up.
_one_rendering = threading.Lock()


class Due(Struct, frozen=True):
    """A delivery whose attempt is due now."""

    endpoint: Endpoint
    delivery: Delivery
    event: Event


class Claim(Struct, frozen=True):
    endpoint: Endpoint
    delivery: Delivery
    lease: Lease
    body: bytes
    failure: Outcome | None = None  # known before the POST, which is then not made

    def signed(self) -> SignedRequest:
        at, stack = self.lease.started_at, settings()
        return signed_requests.build(
            self.endpoint, self.delivery, self.body, stack.brand, at, stack.default_signature
        )


class Recorded(Struct, frozen=True):
    delivery: Delivery
    result: Result


def prepare(delivery: Delivery, endpoint: Endpoint | None, event: Event | None) -> Due | None:
    """Apply what has happened since the wake-up was sent. None if nothing is due after that."""
    now = clock.now()
    url = urls.masked(endpoint.url) if endpoint else ""
    # After an event has expired or been erased, another can be published under its id.
    event_gone = event is None or event.created_at != delivery.created_at

    def caught_up(current: Delivery) -> Delivery:
        current = transitions.interrupted_if_lease_expired(current, url, now)
        if retention.expired(current, now):
            return transitions.lapsed(current, now)
        if event and event.erased:
            return transitions.erased(current)
        if event_gone:
            return transitions.cancelled_with_resends(current)
        return transitions.synced(current, endpoint)

    prepared = endings.update(delivery, caught_up)
    if prepared and prepared.ready(now) and endpoint and event:
        return Due(endpoint, prepared, event)
    return None


def run(due: Due, retry_lane: Lane) -> Recorded | None:
    """None if no attempt was recorded, as when another sender was quicker."""
    with faults.giving_up_if_lasting(due.endpoint, [due.delivery]):
        body = faults.body_or_give_up(due.endpoint, due.delivery, due.event)
    if body is None or (claimed := claim(due, body)) is None:
        return None

    # The time that the claim took is not part of the attempt.
    claimed = replace(claimed, lease=replace(claimed.lease, started_at=clock.now()))
    request, outcome = _send(claimed)

    if recorded := record(claimed, request, outcome):
        queues.wake(wakeups.for_deliveries([recorded.delivery], retry_lane))
    return recorded


def _send(claimed: Claim) -> tuple[SignedRequest, Outcome]:
    endpoint, request = claimed.endpoint, claimed.signed()
    timeout = settings().policy(endpoint).timeout_seconds
    if claimed.failure:
        return request, claimed.failure
    if endpoint.oauth2:
        from hookpost_core.send import bearer_tokens  # noqa: PLC0415 - few use it

        return bearer_tokens.post_with_token(claimed.delivery, endpoint.oauth2, request, timeout)
    return request, post(request, timeout, settings().allowed_networks)


def claim(due: Due, body: bytes) -> Claim | None:
    """Take the lease. None if another sender has it, or has made the attempt already."""
    token = ids.token()

    def claimed(current: Delivery) -> Delivery | None:
        after = transitions.claimed(current, token, clock.now())
        # The claim drops the last attempt from the item, to make room for the new one. Archiving
        # it is safe to repeat, which matters because a conflict runs this again.
        if after is not None:
            delivery_store.archive_last_attempt(current)
        return after

    delivery = delivery_store.records.update(due.delivery, claimed)
    if delivery is None or delivery.lease is None:
        return None
    failure = None
    if due.endpoint.body_template is not None:
        # The template is rendered under the lease. If that kills the sender, the attempt is then
        # listed as interrupted, and so is not tried for ever.
        try:
            with _one_rendering:
                body = signed_requests.body_for(due.endpoint, due.event, body)
        except Conflict as refusal:  # an ordinary failed attempt, so a mended template is retried
            failure = Outcome(error=AttemptError.TEMPLATE, error_detail=refusal.detail)
    return Claim(due.endpoint, delivery, delivery.lease, body, failure)


def record(claimed: Claim, request: SignedRequest, outcome: Outcome) -> Recorded | None:
    """None if the lease has been lost. The attempt is then listed as interrupted."""
    endpoint, before, lease = claimed.endpoint, claimed.delivery, claimed.lease
    attempt = signed_requests.as_attempt(endpoint, before, lease, request, outcome)
    policy = settings().policy(endpoint)
    after = delivery_store.records.update(
        before, lambda d: transitions.recorded(d, lease.token, attempt, policy, outcome.retry_after)
    )
    # The template makes the traffic metrics from this line.
    logger.info(
        "attempt",
        extra={
            "tenant": before.tenant,
            "endpoint": before.endpoint,
            "event": before.event,
            "delivery": before.id,
            "number": attempt.number,
            "result": attempt.error or attempt.status_code,
            "ms": attempt.duration_ms,
            "status": after.status if after else "unrecorded",
        }
        | ({} if attempt.succeeded else {"failed": True}),
    )
    if after is None:
        return None
    exhausted = after.status is Status.EXHAUSTED and after.failures > before.failures
    due_at = before.due_at or lease.started_at
    blocks_line = after.in_line and after.failures >= policy.max_attempts
    return Recorded(after, Result(attempt, due_at, before.test, exhausted, blocks_line))
