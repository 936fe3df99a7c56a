"""Storing an ordered endpoint's line, which is its queue of waiting deliveries.

There is one item for the line itself, and one for each delivery's entry. These items have a
partition of their own, which can be read consistently. An index would lag, and could show a later
entry before an earlier one.
"""

from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.ids import DeliveryId, EndpointId, EventId, TenantId
from hookpost_core.ordering.lines import Entry, Line
from hookpost_core.store import table
from hookpost_core.store.records import Records
from hookpost_core.store.table import Item, ItemKey, Range

SORT_KEY = "line"
_ENTRY = "entry#"


def _key(endpoint: EndpointId) -> ItemKey:
    return ItemKey(f"line#{endpoint}", SORT_KEY)


def partition(endpoint: EndpointId) -> Range:
    return Range(_key(endpoint).pk)


class _Lines(Records[Line]):
    kind = Line

    def key(self, record: Line) -> ItemKey:
        return _key(record.endpoint)

    def attributes(self, record: Line) -> Item:
        return table.due_attributes(self.key(record), record.check_at)


records = _Lines()


def get(tenant: TenantId, endpoint: EndpointId) -> Line:
    """Return the endpoint's line, or an empty one if none has been stored."""
    return records.load(_key(endpoint)) or Line(endpoint=endpoint, tenant=tenant)


def entries(endpoint: EndpointId, limit: int, *, from_the_end: bool = False) -> list[Entry]:
    key_range = table.prefixed(_key(endpoint).pk, _ENTRY)
    items = key_range.query(Limit=limit, ScanIndexForward=not from_the_end)["Items"]
    parts = (ItemKey.of(item).sk.split("#") for item in items)
    return [Entry(int(n), DeliveryId(delivery), EventId(event)) for _, n, delivery, event in parts]


def add(delivery: Delivery, number: int) -> None:
    key = _entry_key(delivery.endpoint, Entry(number, delivery.id, delivery.event))
    table.call("put_item", Item=key.item | table.ttl_attribute(delivery.expires_at))


def remove(endpoint: EndpointId, entry: Entry) -> None:
    table.delete(_entry_key(endpoint, entry))


def _entry_key(endpoint: EndpointId, entry: Entry) -> ItemKey:
    return ItemKey(_key(endpoint).pk, f"{_ENTRY}{entry.number:012d}#{entry.delivery}#{entry.event}")
