"""Reading what happened: events, deliveries, attempts and changes."""

import re
from collections.abc import Sequence
from functools import partial

from msgspec import Struct

from hookpost_core.manage import endpoint_actions
from hookpost_core.model import ids, retention
from hookpost_core.model.access.callers import Caller
from hookpost_core.model.attempt.attempts import Attempt
from hookpost_core.model.delivery import signed_requests
from hookpost_core.model.delivery.deliveries import Delivery, Status
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.event.events import Event
from hookpost_core.model.filtering import type_patterns
from hookpost_core.model.history import read_only
from hookpost_core.model.history.changes import Change
from hookpost_core.model.ids import DeliveryId, EndpointId, EventId, TenantId
from hookpost_core.model.refusals import NotFound
from hookpost_core.model.times import Span
from hookpost_core.publish import publishing
from hookpost_core.runtime import clock
from hookpost_core.runtime.settings import settings
from hookpost_core.store import (
    change_store,
    data_store,
    delivery_store,
    endpoint_store,
    event_store,
    tenant_store,
)
from hookpost_core.store.table import Page

# A filter that no index serves reads this many rows for a page, however few of them match.
FILTER_WINDOW = 500
# As many as the longest policy makes. Resends can add any number more, and a Lambda reply is
# limited to 6 MB.
LATEST_ATTEMPTS = 50


class Filter(Struct, frozen=True, kw_only=True):
    span: Span = Span()
    type: str | None = None  # a name, or a pattern like invoice.*
    status: Status | None = None
    resend_failed: bool = False  # for deliveries alone
    # For events alone:
    idempotency_key: str | None = None
    tag: str | None = None
    channel: str | None = None
    text: str | None = None

    def admits(self, item: Event | Delivery) -> bool:
        patterns = () if self.type is None else (self.type,)
        return item.created_at in self.span and type_patterns.matches(patterns, item.type)


def find_event(id: str) -> Event | None:
    """Look an event up by its id alone. The caller must check its tenant."""
    event = event_store.get(EventId(id)) if ids.EVENT.fullmatch(id) else None
    return event if event and publishing.visible(event, tenant_store.get(event.tenant)) else None


def events_named(names: Sequence[str]) -> list[Event]:
    """Look events up by their ids alone, in that order. The caller must check their tenants."""
    valid = map(EventId, filter(ids.EVENT.fullmatch, names))
    found = event_store.records.load_many(map(event_store.key, valid))
    owners = tenant_store.get_many(event.tenant for event in found)
    return [event for event in found if publishing.visible(event, owners[event.tenant])]


def event(tenant: TenantId, id: str) -> Event:
    found = find_event(id)
    if found is None or found.tenant != tenant:
        raise NotFound(f"The tenant {tenant} has no event with that id.")
    return found


def deliveries_of(event: Event) -> list[Delivery]:
    """All of them, also those that a replay made for an endpoint which has been deleted since."""
    endpoints = endpoint_store.every_id(event.tenant, deleted_after=event.created_at)
    return deliveries_by_event([event], endpoints)[event.id]


def deliveries_by_event(
    these: Sequence[Event], endpoints: Sequence[EndpointId]
) -> dict[EventId, list[Delivery]]:
    """Each event's deliveries to the endpoints that it matched, and to those given, which may have
    been sent it later."""
    found: dict[EventId, list[Delivery]] = {event.id: [] for event in these}
    keys = [
        delivery_store.key(id, event.delivery_id(id))
        for event in these
        for id in dict.fromkeys([*event.endpoints, *endpoints])
    ]
    for delivery in delivery_store.records.load_many(keys):
        found[delivery.event].append(delivery)
    return found


def delivery(endpoint: Endpoint, id: str) -> Delivery:
    found = delivery_store.get(endpoint.id, DeliveryId(id)) if ids.DELIVERY.fullmatch(id) else None
    if found is None or retention.expired(found, clock.now()):
        raise NotFound(f"The endpoint {endpoint.id} has no delivery with that id.")
    return found


def attempts(
    delivery: Delivery, caller: Caller, after: str | None = None, limit: int | None = None
) -> Page[Attempt]:
    """Newest first, as this caller may see them."""
    below = int(after) if after and re.fullmatch("[0-9]{1,9}", after) else None
    page = delivery_store.attempts(delivery, min(limit or LATEST_ATTEMPTS, LATEST_ATTEMPTS), below)
    return Page([read_only.attempt(caller, a, settings().brand) for a in page.items], page.cursor)


def body(delivery: Delivery) -> bytes:
    return data_store.body(event(delivery.tenant, delivery.event))


def body_to_send(endpoint: Endpoint, delivery: Delivery) -> bytes:
    found = event(delivery.tenant, delivery.event)
    return signed_requests.body_for(endpoint, found, data_store.body(found))


def body_if_kept(delivery: Delivery) -> bytes | None:
    """The attempts are worth showing even where the data is missing or erased."""
    try:
        return body(delivery)
    except (data_store.Missing, data_store.Erased):
        return None


def deliveries_named(endpoint: Endpoint, names: Sequence[str]) -> list[Delivery]:
    """Those of these ids that the endpoint has, in that order."""
    valid = map(DeliveryId, filter(ids.DELIVERY.fullmatch, names))
    found = delivery_store.records.load_many(delivery_store.key(endpoint.id, id) for id in valid)
    return [delivery for delivery in found if not retention.expired(delivery, clock.now())]


def delivery_page(
    endpoint: Endpoint, wanted: Filter, limit: int, after: str | None, *, oldest_first: bool = False
) -> Page[Delivery]:
    status = wanted.status
    indexed = wanted.resend_failed or status in delivery_store.INDEXED
    if wanted.resend_failed:
        read = partial(delivery_store.with_failed_resend, endpoint.id)
    elif status is not None and indexed:
        read = partial(delivery_store.with_status, endpoint.id, status)
    else:
        read = partial(delivery_store.page, endpoint.id)
    size = limit if wanted.type is None and (indexed or status is None) else FILTER_WINDOW
    found: list[Delivery] = []
    while True:
        page = read(wanted.span, size, after, oldest_first=oldest_first)
        live = [d for d in page.items if not retention.expired(d, clock.now())]
        found += [d for d in live if wanted.admits(d) and status in (None, d.status)]
        after = page.cursor
        # With a filter on status alone, a page is short only because the index lags. So we read on
        # until it is full.
        lagging = indexed and wanted.type is None and len(live) == len(page.items)
        if after is None or len(found) >= limit or not lagging:
            return Page(found[:limit], found[limit - 1].id if len(found) > limit else after)


def change_page(
    tenant: TenantId,
    caller: Caller,
    endpoint: str | None,
    limit: int,
    after: str | None,
    *,
    oldest_first: bool = False,
) -> Page[Change]:
    """As this caller may see them."""
    if endpoint is None:
        page = change_store.page(tenant_store.get(tenant), limit, after, oldest_first=oldest_first)
    else:
        id = endpoint_actions.get(tenant, endpoint, or_deleted=True).id
        page = change_store.page_of_endpoint(id, limit, after, oldest_first=oldest_first)
    return Page([read_only.change(caller, change) for change in page.items], page.cursor)


def latest_changes(endpoint: Endpoint, caller: Caller, limit: int) -> list[Change]:
    """Newest first, as this caller may see them, without the readings of the secret."""
    found = change_store.latest_without_readings(endpoint.id, limit)
    return [read_only.change(caller, change) for change in found]
