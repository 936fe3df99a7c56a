"""Publishing: store the event, store its deliveries, wake a sender.

There is no transaction. Storing the event freezes its time and its endpoints, all that follows
is derived from it, and a repeat of its idempotency key redoes whatever a failure left undone.
"""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from hookpost_core.adapters import queues
from hookpost_core.fairness import lanes
from hookpost_core.model import ids, retention, wakeups
from hookpost_core.model.delivery import transitions
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.endpoint import routing
from hookpost_core.model.event.events import Draft, Event
from hookpost_core.model.ids import EndpointId
from hookpost_core.model.refusals import Conflict
from hookpost_core.model.tenant import tenants
from hookpost_core.model.tenant.tenants import Tenant
from hookpost_core.model.times import Millis
from hookpost_core.model.wakeups import SenderWakeup
from hookpost_core.ordering import joining
from hookpost_core.runtime import clock
from hookpost_core.runtime.concurrency import run_concurrently
from hookpost_core.runtime.settings import settings
from hookpost_core.store import data_store, delivery_store, event_store, table, tenant_store
from hookpost_core.store.records import WriteConflict
from hookpost_core.store.tenant_store import TenantSnapshot


class KeyInUse(Conflict):
    code = "key_in_use"

    def __init__(self, earlier: Event, which: str) -> None:
        detail = f"idempotencyKey belongs to {earlier.id}, which {which}."
        super().__init__(f"{detail} Use a new key for a new event.", "idempotencyKey")


class RepeatOfErased(KeyInUse):
    """As far as can be told, the refused event holds data that has been erased."""


class Published(Struct, frozen=True):
    event: Event
    repeat: bool
    wakeups: list[SenderWakeup]
    to_line_up: list[Delivery]  # those for ordered endpoints


def publish(draft: Draft, snapshot: TenantSnapshot | None = None) -> Published:
    now = clock.now()
    snapshot = with_tenant_listed(snapshot or tenant_store.routing_snapshot(draft.tenant))
    published = store(draft, snapshot, routing.matching(draft, snapshot.endpoints), now)
    queues.wake(published.wakeups + joining.line_up(published.to_line_up, snapshot))
    return published


def with_tenant_listed(snapshot: TenantSnapshot) -> TenantSnapshot:
    """Call it before anything of an event is stored, so that all data has a tenant in the list.
    Only a tenant's first event makes a call to AWS here."""
    tenant = snapshot.tenant
    for _ in table.tries():
        if listed := tenant_store.records.update(tenant, lambda t: tenants.listed(t, clock.now())):
            return replace(snapshot, tenant=listed)
        tenant = tenant_store.get(tenant.id)  # an erasure has just deleted its record
    raise table.Contended


def store(
    draft: Draft,
    snapshot: TenantSnapshot,
    matched: tuple[EndpointId, ...],
    now: Millis,
    position: int = 0,
) -> Published:
    """Store the event and its deliveries. The caller lines them up and sends the wake-ups."""
    event, repeat = store_event(draft, snapshot.tenant, matched, now, position)
    current = {endpoint.id: endpoint for endpoint in snapshot.endpoints}
    opened: list[Delivery] = []

    def open_delivery(id: EndpointId) -> None:
        new = transitions.new_published(event, id, current.get(id), now)
        opened.append(delivery_store.records.create(new))

    opening = (partial(open_delivery, id) for id in event.endpoints)
    run_concurrently(partial(event_store.add_to_log, event), *opening)
    return stored(event, opened, snapshot, repeat=repeat)


def stored(
    event: Event, opened: Sequence[Delivery], snapshot: TenantSnapshot, *, repeat: bool
) -> Published:
    free = [delivery for delivery in opened if not delivery.in_line]
    return Published(event, repeat, _wakeups_for(free, snapshot), [d for d in opened if d.in_line])


def _wakeups_for(opened: Sequence[Delivery], snapshot: TenantSnapshot) -> list[SenderWakeup]:
    current, now = {endpoint.id: endpoint for endpoint in snapshot.endpoints}, clock.now()
    return [
        wakeup
        for delivery in opened
        if delivery.ready(now)
        for wakeup in wakeups.for_deliveries(
            [delivery], lanes.for_first_attempt(current.get(delivery.endpoint), snapshot.load, now)
        )
    ]


def store_event(
    draft: Draft, tenant: Tenant, endpoints: tuple[EndpointId, ...], now: Millis, position: int = 0
) -> tuple[Event, bool]:
    """The stored event, and whether an earlier publish of the same key stored it."""
    kept_for = settings().retention
    event = Event(
        id=draft.event_id,
        tenant=draft.tenant,
        type=draft.type,
        created_at=tenant.creation_time(now),
        position=position,
        endpoints=endpoints,
        idempotency_key=draft.idempotency_key,
        channels=draft.channels,
        tags=draft.tags,
        test=draft.test,
        envelope=settings().envelope and not draft.bare,
        expires_at=kept_for and now + kept_for,
    )
    packed = data_store.pack(draft.data)
    large = len(packed) > data_store.INLINE_BYTES
    if large:
        event = replace(event, upload=ids.token(), filed_by_expiry=kept_for is not None)
    else:
        event = replace(event, packed=packed)

    # For large data, look for a repeat before uploading, or the bucket would get an object that no
    # event points to.
    earlier = event_store.get(event.id) if large else None
    while earlier is None or not visible(earlier, tenant):
        if large:
            data_store.upload(event, packed)
        try:
            return event_store.records.compare_and_swap(earlier, event), False
        except WriteConflict as conflict:
            earlier = conflict.current
    require_same(earlier, draft)
    return earlier, True


def require_same(earlier: Event, draft: Draft) -> None:
    # The stack's own keys name what happened. Another release may have worded it differently.
    if draft.tenant == ids.OPERATOR:
        return
    try:
        same = earlier.type == draft.type and set(earlier.channels) == set(draft.channels)
        if not same or data_store.data(earlier) != draft.data:
            raise KeyInUse(earlier, "has another type, other channels or other data")
    except (data_store.Erased, data_store.Missing):
        # An erasure may have removed the data since `earlier` was read.
        if (event_store.get(earlier.id) or earlier).erased:
            raise RepeatOfErased(earlier, "has had its data erased") from None
        raise KeyInUse(earlier, "has lost its data") from None


def visible(event: Event, tenant: Tenant) -> bool:
    """False for an event that was erased or has expired, though it is not deleted yet."""
    expired = retention.expired(event, clock.now())
    return event.tenant == tenant.id and event.created_at > tenant.erased_at and not expired
