"""Listing and searching events and tenants.

No index serves a search, so publishing pays nothing for it. A page looks at a bounded number of
rows instead, however few of them match, and its cursor goes on from there.
"""

from collections.abc import Sequence
from contextlib import suppress

from hookpost_core.manage import endpoint_actions, history
from hookpost_core.manage.history import Filter
from hookpost_core.model import ids
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.event.events import Event
from hookpost_core.model.ids import DeliveryId, EndpointId, EventId, TenantId
from hookpost_core.model.json_text.search_text import Excerpt, Needle
from hookpost_core.model.refusals import NotFound
from hookpost_core.model.tenant.tenants import Tenant
from hookpost_core.model.times import Span
from hookpost_core.publish import publishing
from hookpost_core.store import (
    change_store,
    delivery_store,
    endpoint_store,
    event_scans,
    event_store,
    tenant_store,
)
from hookpost_core.store.table import Page


def event_page(
    tenant: TenantId, wanted: Filter, limit: int, after: str | None, *, oldest_first: bool = False
) -> Page[Event]:
    owner = tenant_store.get(tenant)
    if wanted.idempotency_key is not None:
        one = event_store.get(ids.event_id(tenant, wanted.idempotency_key))
        page = Page([one] if one else [], None)
    else:
        span = Span(since=max(wanted.span.since, owner.erased_at + 1), until=wanted.span.until)
        narrowed = wanted.type or wanted.tag or wanted.channel or wanted.text
        rows = history.FILTER_WINDOW if narrowed else limit
        page = event_store.logged(tenant, span, rows, after, oldest_first=oldest_first)
    found = [e for e in page.items if _admits(wanted, e) and publishing.visible(e, owner)]
    if wanted.text is not None:
        return _containing(Needle(wanted.text), Page(found, page.cursor), limit)
    cursor = event_store.log_order(found[limit - 1]) if len(found) > limit else page.cursor
    return Page(found[:limit], cursor)


def _admits(wanted: Filter, event: Event) -> bool:
    labelled = wanted.tag in (None, *event.tags) and wanted.channel in (None, *event.channels)
    return labelled and wanted.admits(event)


def _containing(needle: Needle, candidates: Page[Event], limit: int) -> Page[Event]:
    found: list[Event] = []
    looked_at = 0
    for event, data in event_scans.with_data(candidates.items):
        looked_at += 1
        labels = (text for _, text in _labels(event))
        if needle.in_any(labels) or (data is not None and needle.in_json(data)):
            found.append(event)
            if len(found) == limit:
                break
    if looked_at == len(candidates.items):
        return Page(found, candidates.cursor)
    return Page(found, event_store.log_order(candidates.items[looked_at - 1]))


def excerpts(these: Sequence[Event], text: str) -> dict[EventId, Excerpt]:
    """The text around the match in each event, as far as one scan of their data reaches."""
    needle, found = Needle(text), {}
    for event, data in event_scans.with_data(these):
        if data is not None and (excerpt := needle.excerpt(data, _labels(event))):
            found[event.id] = excerpt
    return found


def _labels(event: Event) -> list[tuple[str, str]]:
    """The texts that are searched besides the data, each after its caption."""
    return [
        ("Key", event.idempotency_key or ""),
        *(("Tag", tag) for tag in event.tags),
        *(("Channel", channel) for channel in event.channels),
        ("Type", event.type),
    ]


def tenant_page(text: str | None, limit: int, after: str | None) -> Page[Tenant]:
    """Newest first."""
    if text is None:
        return tenant_store.page(limit, after)
    page, needle = tenant_store.page(history.FILTER_WINDOW, after), Needle(text)
    found = [t for t in page.items if needle.in_any((t.id, t.name, t.email))]
    cursor = tenant_store.list_order(found[limit - 1]) if len(found) > limit else page.cursor
    return Page(found[:limit], cursor)


def is_known(tenant: Tenant) -> bool:
    """Formats 1 and 2 have no record of a tenant that has only events."""
    return tenant.created_at is not None or bool(event_page(tenant.id, Filter(), 1, None).items)


def by_id(tenant: TenantId, sought: str) -> Event | Endpoint | Delivery | None:
    """What the tenant has under that id or idempotency key."""
    id = sought.lower()
    if (event := history.find_event(id)) and event.tenant == tenant:
        return event
    with suppress(NotFound):
        if ids.ENDPOINT.fullmatch(id):
            return endpoint_actions.get(tenant, id, or_deleted=True)
        if ids.DELIVERY.fullmatch(id):
            endpoints = endpoint_store.every_id(tenant, ids.delivery_time(DeliveryId(id)))
            keys = (delivery_store.key(endpoint, DeliveryId(id)) for endpoint in endpoints)
            for found in delivery_store.records.load_many(keys):
                owner = endpoint_actions.get(tenant, found.endpoint, or_deleted=True)
                return history.delivery(owner, id)
    return next(iter(event_page(tenant, Filter(idempotency_key=sought), 1, None).items), None)


def owner_of(id: str) -> TenantId | None:
    """The tenant of an event or an endpoint. An endpoint is known by what it has left behind."""
    if not ids.ENDPOINT.fullmatch(id):
        return event.tenant if (event := history.find_event(id)) else None
    changes = change_store.page_of_endpoint(EndpointId(id), 1, None).items
    traces = changes or delivery_store.page(EndpointId(id), Span(), 1, None).items
    return traces[0].tenant if traces else None
