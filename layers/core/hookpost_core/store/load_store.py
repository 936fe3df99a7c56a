"""Each tenant's load. Most tenants never have one."""

from collections.abc import Iterable

from hookpost_core.model.ids import TenantId
from hookpost_core.model.tenant.loads import TenantLoad
from hookpost_core.store import endpoint_store
from hookpost_core.store.records import Records
from hookpost_core.store.table import ItemKey

# Sorts straight after the tenant's own item, so that the query of a publish reads it too.
SORT_KEY = "info#load"


def key(tenant: TenantId) -> ItemKey:
    return ItemKey(endpoint_store.partition(tenant), SORT_KEY)


class _Loads(Records[TenantLoad]):
    kind = TenantLoad

    def key(self, record: TenantLoad) -> ItemKey:
        return key(record.tenant)


records = _Loads()


def get(tenant: TenantId) -> TenantLoad:
    return records.load(key(tenant)) or TenantLoad(tenant=tenant)


def get_many(tenants: Iterable[TenantId]) -> dict[TenantId, TenantLoad]:
    """Return each tenant's load, which is an empty one if none is stored."""
    empty = {tenant: TenantLoad(tenant=tenant) for tenant in tenants}
    return empty | {load.tenant: load for load in records.load_many(map(key, empty))}
