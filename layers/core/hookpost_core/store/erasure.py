"""Deleting what a tenant had up to the time of its erasure, a page at a call.

Each stage takes a cursor and answers how many things it deleted and where to go on, or None at
its end. "" is a cursor too: go on, from the start.
"""

from collections.abc import Callable
from functools import partial

from hookpost_core.model.ids import EndpointId
from hookpost_core.model.tenant.tenants import Tenant
from hookpost_core.model.times import Span
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.store import (
    change_store,
    counter_store,
    credential_store,
    data_store,
    delivery_store,
    endpoint_store,
    event_store,
    line_store,
    load_store,
    rate_store,
    table,
    tenant_store,
    token_store,
)
from hookpost_core.store.table import ItemKey, Range

PAGE = 250

Step = tuple[int, str | None]


def remove_endpoints(tenant: Tenant) -> Step:
    """Take away the tenant's endpoints, which is what stops all traffic."""
    old = [
        e
        for e in tenant_store.routing_snapshot(tenant.id).stored
        if e.created_at <= tenant.erased_at
    ]
    map_concurrently(endpoint_store.move_to_tombstone, old)
    return _again(len(old))


def stages(tenant: Tenant, *, last_pass: bool) -> list[Callable[[str], Step]]:
    return [
        lambda _: remove_endpoints(tenant),
        partial(_endpoint_data, tenant, last_pass),
        lambda _: _again(_clear(event_store.log(tenant.id, Span(until=tenant.erased_at)))),
        *(partial(_events, tenant, partition) for partition in event_store.partitions(tenant.id)),
        *(partial(data_store.erase, tenant, folder, PAGE) for folder in data_store.FOLDERS),
        lambda _: _again(_clear(data_store.uploads(tenant.id))),
        lambda _: _again(_clear(change_store.of_tenant(tenant.id, Span(until=tenant.erased_at)))),
        lambda _: _keys(tenant),
        lambda _: _load(tenant),
    ]


def _load(tenant: Tenant) -> Step:
    table.delete(load_store.key(tenant.id))
    return 0, None


def _keys(tenant: Tenant) -> Step:
    found = credential_store.of_tenant(tenant.id, tenant.erased_at, PAGE)
    map_concurrently(table.delete, [key for key, _ in found])
    map_concurrently(table.delete, [pointer for _, pointer in found])
    return _again(len(found))


def _endpoint_data(tenant: Tenant, last_pass: bool, cursor: str) -> Step:
    """Only its tombstone leads to an endpoint's items. So it is deleted in the last pass, when no
    running attempt can add another."""
    endpoint = endpoint_store.next_tombstone(tenant.id, EndpointId(cursor) if cursor else None)
    if endpoint is None:
        return 0, None
    if endpoint.created_at <= tenant.erased_at:
        ranges = (
            *delivery_store.partitions(endpoint.id),
            *change_store.of_endpoint(endpoint.id),
            line_store.partition(endpoint.id),
        )
        if deleted := sum(map(_clear, ranges)):
            return deleted, cursor
        table.delete(counter_store.key(endpoint.id))
        table.delete(rate_store.key(endpoint.id))
        table.delete(token_store.key(endpoint.id))
        if last_pass:
            table.delete(endpoint_store.tombstones.key(endpoint))
    return 0, endpoint.id


def _events(tenant: Tenant, partition: Range, cursor: str) -> Step:
    """The partition also holds what was published since, and any tenant with the same tag."""
    page = partition.page(PAGE, cursor or None)
    found = map(event_store.records.read, page.items)
    old = [e for e in found if e.tenant == tenant.id and e.created_at <= tenant.erased_at]
    map_concurrently(event_store.records.delete_if_unchanged, old)
    return len(old), page.cursor


def _clear(stretch: Range) -> int:
    keys = [ItemKey.of(item) for item in stretch.page(PAGE).items]
    if stretch.indexed:  # it may still list what the last turn has deleted
        keys = list(table.get_many(keys))
    return len(map_concurrently(table.delete, keys))


def _again(deleted: int) -> Step:
    return deleted, "" if deleted else None
