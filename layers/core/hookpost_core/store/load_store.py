"""Storing each tenant's `TenantLoad`: its use of the senders' time, and its request allowance.

Most tenants never have this item, and get an empty `TenantLoad`.
"""

from collections.abc import Iterable

from hookpost_core.model.ids import TenantId
from hookpost_core.model.tenant.loads import TenantLoad
from hookpost_core.store import endpoint_store
from hookpost_core.store.records import Records
from hookpost_core.store.table import ItemKey

# This key sorts straight after the tenant's own item, `info`. So the query with which a publish
# reads the tenant and its endpoints reads the load too.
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
