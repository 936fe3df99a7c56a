"""Credentials, by the start of their hash."""

from hookpost_core.model.access.credentials import Credential, Purpose
from hookpost_core.model.ids import TenantId
from hookpost_core.model.times import Millis
from hookpost_core.store import endpoint_store, table
from hookpost_core.store.records import Records
from hookpost_core.store.table import Item, ItemKey, Page, Range

_LIST = "keys"
_POINTER = "key#"


def _key(id: str) -> ItemKey:
    return ItemKey(id, "key")


def _order(record: Credential) -> str:
    return f"{record.created_at:013d}#{record.id}"


def _pointer(tenant: TenantId, record: Credential) -> ItemKey:
    return ItemKey(endpoint_store.partition(tenant), _POINTER + _order(record))


class _Keys(Records[Credential]):
    kind = Credential

    def key(self, record: Credential) -> ItemKey:
        return _key(record.id)

    def attributes(self, record: Credential) -> Item:
        item = table.expiring(record.expires_at)
        return item | (table.listed(_LIST, _order(record)) if record.purpose is Purpose.API else {})


records = _Keys()


def get(id: str) -> Credential | None:
    return records.load(_key(id))


def add(record: Credential) -> None:
    if record.tenant is not None:  # first, so that erasing the tenant cannot miss the key
        pointer = _pointer(record.tenant, record).item | table.expiring(record.expires_at)
        table.call("put_item", Item=pointer)
    records.create(record)


def remove(record: Credential) -> None:
    table.delete(_key(record.id))
    if record.tenant is not None:
        table.delete(_pointer(record.tenant, record))


def of_tenant(tenant: TenantId, until: Millis, limit: int) -> list[tuple[ItemKey, ItemKey]]:
    """Some of the tenant's keys from up to that time, each with the pointer that led to it."""
    pointers = Range(
        endpoint_store.partition(tenant), _POINTER, f"{_POINTER}{until:013d}{table.LAST}"
    )
    found = map(ItemKey.of, pointers.page(limit).items)
    return [(_key(pointer.sk.rpartition("#")[2]), pointer) for pointer in found]


def page_of_tenant(tenant: TenantId, limit: int, after: str | None) -> Page[Credential]:
    """Of every purpose, newest first."""
    found = table.prefixed(endpoint_store.partition(tenant), _POINTER).page(limit, after)
    keys = (_key(ItemKey.of(pointer).sk.rpartition("#")[2]) for pointer in found.items)
    return Page(records.load_many(keys), found.cursor)


def page(limit: int, after: str | None) -> Page[Credential]:
    """API keys, newest first."""
    return records.from_index(Range(_LIST, indexed=True).page(limit, after))
