"""Each tenant's history. An entry is written in one transaction with the change that it tells."""

from collections.abc import Iterator
from typing import Any

import msgspec

from hookpost_core.model.history.changes import Action, Change
from hookpost_core.model.ids import EndpointId, TenantId
from hookpost_core.model.tenant.tenants import Tenant
from hookpost_core.model.times import Millis, Span
from hookpost_core.runtime import aws
from hookpost_core.runtime.settings import settings
from hookpost_core.store import table
from hookpost_core.store.table import Item, ItemKey, Page, Range

# An entry can hold all of an endpoint's settings twice, and Lambda answers at most 6 MB.
MOST_IN_A_PAGE = 25
_PAGE, _MOST_PAGES = 250, 4


def of_tenant(tenant: TenantId, span: Span) -> Range:
    return Range(f"history#{tenant}", f"{span.since:013d}", f"{span.until:013d}{table.LAST}")


def of_endpoint(endpoint: EndpointId) -> list[Range]:
    return [Range(_list(endpoint, readings=readings), indexed=True) for readings in (False, True)]


def order(change: Change) -> str:
    return f"{change.at:013d}#{change.id}"


def _list(endpoint: EndpointId, *, readings: bool) -> str:
    """Readings of the secret are listed apart, because a program may make any number of them."""
    return f"{endpoint}#readings" if readings else f"{endpoint}#history"


def put_request(change: Change) -> dict[str, Any]:
    item = ItemKey(of_tenant(change.tenant, Span()).name, order(change)).item
    item |= {"doc": {"S": msgspec.json.encode(change).decode()}}
    if change.endpoint:
        name = _list(change.endpoint, readings=change.action is Action.SECRET_READ)
        item |= table.listed(name, order(change))
    return {"TableName": settings().table, "Item": item}


def add(change: Change) -> None:
    """For what changes no record."""
    aws.client("dynamodb").put_item(**put_request(change))


def page(
    tenant: Tenant, limit: int, after: str | None, *, oldest_first: bool = False
) -> Page[Change]:
    since_erasure = of_tenant(tenant.id, Span(since=tenant.erased_at + 1))
    found = since_erasure.page(min(limit, MOST_IN_A_PAGE), after, oldest_first=oldest_first)
    return Page(list(map(_read, found.items)), found.cursor)


def later_than(tenant: TenantId, instant: Millis) -> Iterator[Change]:
    """The tenant's entries after that time, oldest first. No index is read, so none is missed."""
    entries, found = of_tenant(tenant, Span(since=instant + 1)), Page[Item]([], table.FIRST)
    while found.cursor:
        found = entries.page(_PAGE, found.cursor, oldest_first=True)
        yield from map(_read, found.items)


def page_of_endpoint(
    endpoint: EndpointId, limit: int, after: str | None, *, oldest_first: bool = False
) -> Page[Change]:
    lists = [entries.name for entries in of_endpoint(endpoint)]
    limit = min(limit, MOST_IN_A_PAGE)
    return _behind(table.merged_page(lists, limit, after, oldest_first=oldest_first))


def latest_without_readings(endpoint: EndpointId, limit: int) -> list[Change]:
    """Newest first. Format 2 listed readings among the changes, so some pages may be skipped."""
    entries = Range(_list(endpoint, readings=False), indexed=True)
    changes: list[Change] = []
    size, after = limit, None
    for _ in range(_MOST_PAGES):
        found = _behind(entries.page(size, after))
        changes += [change for change in found.items if change.action is not Action.SECRET_READ]
        if len(changes) >= limit or found.cursor is None:
            break
        size, after = MOST_IN_A_PAGE, found.cursor
    return changes[:limit]


def _behind(entries: Page[Item]) -> Page[Change]:
    """The changes that a page of the index points to."""
    keys = list(map(ItemKey.of, entries.items))
    items = table.get_many(keys)
    return Page([_read(items[key]) for key in keys if key in items], entries.cursor)


def _read(item: Item) -> Change:
    return msgspec.json.decode(item["doc"]["S"], type=Change)
