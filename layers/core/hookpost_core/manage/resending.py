"""What a person asks for one delivery: a resend, a test, a missed event, or cancelling it."""

import msgspec

from hookpost_core.adapters import queues
from hookpost_core.fairness import lanes
from hookpost_core.manage import history, request_limits
from hookpost_core.model import ids, wakeups
from hookpost_core.model.access.callers import Caller
from hookpost_core.model.delivery import transitions
from hookpost_core.model.delivery.deliveries import Delivery, Status
from hookpost_core.model.delivery.repeats import once
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.event import events
from hookpost_core.model.event.events import Draft
from hookpost_core.model.refusals import Conflict, Invalid, NotFound
from hookpost_core.model.tenant.loads import TenantLoad
from hookpost_core.publish import publishing
from hookpost_core.runtime import clock
from hookpost_core.send import endings
from hookpost_core.store import (
    data_store,
    delivery_store,
    event_store,
    event_type_store,
    tenant_store,
)


def resend(endpoint: Endpoint, caller: Caller, delivery: Delivery) -> Delivery:
    if endpoint.deleted:
        raise Conflict("This endpoint has been deleted. Send the event to another one.")
    load = request_limits.admit(endpoint, caller)
    now = clock.now()

    def resent(current: Delivery) -> Delivery:
        if current.erased:
            raise data_store.Erased
        return transitions.resent_at_once(current, now, by_operator=caller.passes_locks)

    if (queued := delivery_store.records.update(delivery, once(caller, resent))) is None:
        raise NotFound("This delivery has just been erased.")
    return _woken(endpoint, load, queued)


def send_test(
    endpoint: Endpoint, caller: Caller, type: str | None = None, *, bare: bool = False
) -> Delivery:
    """With a type, the data is that type's example."""
    if type is None or type == events.TEST_TYPE:
        data = msgspec.json.encode({"message": "This is a test event.", "endpointId": endpoint.id})
    elif (found := event_type_store.get(type)) is None or found.example is None:
        raise Invalid("type", "has no example to send. Give it one, or leave type out.")
    else:
        data = found.example
    load = request_limits.admit(endpoint, caller)
    now = clock.now()
    key = ids.digest("test", endpoint.id, caller.request)
    draft = Draft(
        endpoint.tenant, type or events.TEST_TYPE, data, test=True, bare=bare, spare_key=key
    )
    event, _ = publishing.store_event(draft, tenant_store.get(endpoint.tenant), (endpoint.id,), now)
    event_store.add_to_log(event)
    test = transitions.new_test(event, endpoint, now, by_operator=caller.passes_locks)
    return _woken(endpoint, load, delivery_store.records.create(test))


def send_event(endpoint: Endpoint, caller: Caller, event_id: str) -> Delivery:
    """Asking twice gives the same delivery and sends nothing twice."""
    load = request_limits.admit(endpoint, caller)
    event = history.event(endpoint.tenant, event_id.strip())
    if event.erased:
        raise data_store.Erased
    if endpoint.id in event.endpoints and delivery_store.get(
        endpoint.id, event.delivery_id(endpoint.id)
    ):
        raise Conflict(
            f"eventId already went to this endpoint as {event.delivery_id(endpoint.id)}. "
            "Resend that delivery instead.",
            "eventId",
        )
    if event.test:  # it would go without the header that marks a test, and be retried
        raise Conflict("eventId is a test. Send this endpoint a test of its own.", "eventId")
    delivery = transitions.new(event, endpoint.id, endpoint, clock.now())
    return _woken(endpoint, load, delivery_store.records.create(delivery))


def cancel(delivery: Delivery) -> Delivery:
    """An attempt that is already under way may still succeed."""

    def cancelled(current: Delivery) -> Delivery:
        if not current.open and current.status is not Status.CANCELLED:
            raise Conflict(f"This delivery has already ended as {current.status}.")
        return transitions.cancelled_with_resends(current)

    if (after := endings.update(delivery, cancelled)) is None:
        raise NotFound("This delivery has just been erased.")
    return after


def _woken(endpoint: Endpoint, load: TenantLoad, delivery: Delivery) -> Delivery:
    """Wake a sender if an attempt is due now. A later one already has its wake-up."""
    now = clock.now()
    owed = wakeups.for_deliveries([delivery], lanes.for_first_attempt(endpoint, load, now))
    queues.wake([wakeup for wakeup in owed if wakeup.due_at <= now])
    return delivery
