"""Each tenant's load. Most tenants never have one."""

from collections.abc import Sequence

from msgspec.structs import replace

from hookpost_core.model.ids import TenantId
from hookpost_core.model.tenant.loads import Load
from hookpost_core.model.wakeups import Lane, Wakeup
from hookpost_core.runtime import clock
from hookpost_core.store import endpoint_store
from hookpost_core.store.records import Records
from hookpost_core.store.table import ItemKey

# Sorts straight after the tenant's own item, so that the query of a publish reads it too.
SORT_KEY = "info#load"


def key(tenant: TenantId) -> ItemKey:
    return ItemKey(endpoint_store.partition(tenant), SORT_KEY)


class _Loads(Records[Load]):
    kind = Load

    def key(self, record: Load) -> ItemKey:
        return key(record.tenant)


records = _Loads()


def get(tenant: TenantId) -> Load:
    return records.load(key(tenant)) or Load(tenant=tenant)


def with_slow_lane(wakeups: Sequence[Wakeup]) -> list[Wakeup]:
    """The same wake-ups, with the lane of those for slow endpoints changed to the slow lane."""
    found = records.load_many(dict.fromkeys(key(wakeup.tenant) for wakeup in wakeups))
    loads, now = {load.tenant: load for load in found}, clock.now()
    return [
        replace(wakeup, lane=Lane.SLOW)
        if wakeup.tenant in loads and loads[wakeup.tenant].slow(wakeup.endpoint, now)
        else wakeup
        for wakeup in wakeups
    ]
