"""Tenants, each read together with its endpoints."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.history.changes import Change
from hookpost_core.model.ids import TenantId
from hookpost_core.model.job import jobs
from hookpost_core.model.tenant.loads import TenantLoad
from hookpost_core.model.tenant.tenants import Tenant
from hookpost_core.store import (
    change_store,
    endpoint_settings_store,
    endpoint_store,
    load_store,
    table,
)
from hookpost_core.store.records import Records
from hookpost_core.store.table import Item, ItemKey, Page, Range

# Sorts straight after the endpoints, so that one query reads both.
SORT_KEY = "info"
_LIST = "tenants"


def key(id: TenantId) -> ItemKey:
    return ItemKey(endpoint_store.partition(id), SORT_KEY)


def list_order(tenant: Tenant) -> str:
    return f"{tenant.created_at:013d}#{tenant.id}"


class _Tenants(Records[Tenant]):
    kind = Tenant

    def key(self, record: Tenant) -> ItemKey:
        return key(record.id)

    def attributes(self, record: Tenant) -> Item:
        item = table.due(self.key(record), jobs.check_at(record.job))
        if record.created_at is not None:
            item |= table.listed(_LIST, list_order(record))
        return item


records = _Tenants()


class TenantSnapshot(Struct, frozen=True):
    """A tenant with its endpoints, as one query reads them."""

    tenant: Tenant
    load: TenantLoad
    stored: list[Endpoint]  # oldest first, with those that are being deleted or erased

    @property
    def endpoints(self) -> list[Endpoint]:
        return [e for e in self.stored if not e.deleted and e.created_at > self.tenant.erased_at]


def get(id: TenantId) -> Tenant:
    """A blank one where none is stored."""
    return records.load(key(id)) or Tenant(id=id)


def get_many(these: Iterable[TenantId]) -> dict[TenantId, Tenant]:
    """In the order asked for, with a blank one where none is stored."""
    blank = {id: Tenant(id=id) for id in these}
    return blank | {tenant.id: tenant for tenant in records.load_many(map(key, blank))}


def routing_snapshot(id: TenantId) -> TenantSnapshot:
    """For publishing. Its endpoints may lack the settings that routing does not need."""
    found = Range(endpoint_store.partition(id), endpoint_store.PREFIX, load_store.SORT_KEY)
    items = {ItemKey.of(item): item for item in found.everything()}
    tenant = records.pick(items, key(id)) or Tenant(id=id)
    load = load_store.records.pick(items, load_store.key(id)) or TenantLoad(tenant=id)
    endpoints = (item for at, item in items.items() if at.sk.startswith(endpoint_store.PREFIX))
    return TenantSnapshot(
        tenant, load, list(map(endpoint_store.records.read_for_routing, endpoints))
    )


def snapshot(id: TenantId) -> TenantSnapshot:
    found = routing_snapshot(id)
    return replace(found, stored=endpoint_settings_store.completed(found.stored))


def save_endpoint(tenant: Tenant, endpoint: Endpoint, change: Change) -> Endpoint | None:
    """Write all three, or return None if a record has changed since it was read.

    Every write that could break the limit on endpoints or the uniqueness of an `externalId` goes
    through here, so the tenant's version guards both.
    """
    _, tenant_put = records.put_request(tenant, tenant.version)
    endpoint, settings_puts = endpoint_settings_store.set_apart(endpoint)
    stored, endpoint_put = endpoint_store.records.put_request(endpoint, endpoint.version)
    puts = (tenant_put, endpoint_put, *settings_puts, change_store.put_request(change))
    return stored if table.write_together("Put", puts) else None


def page(limit: int, after: str | None, *, oldest_first: bool = False) -> Page[Tenant]:
    entries = Range(_LIST, indexed=True).page(limit, after, oldest_first=oldest_first)
    found = records.from_index(entries)
    return Page([tenant for tenant in found.items if tenant.created_at is not None], found.cursor)
