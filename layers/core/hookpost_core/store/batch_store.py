"""What a repeated batch needs to know: whose its key is, and how far it got."""

from collections.abc import Sequence

from hookpost_core.model import ids, retention
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.event.events import Event
from hookpost_core.model.ids import EventId
from hookpost_core.model.structs import Record
from hookpost_core.model.times import Millis
from hookpost_core.runtime import clock
from hookpost_core.store import delivery_store, event_store, table
from hookpost_core.store.records import Records
from hookpost_core.store.table import Item, ItemKey


class Batch(Record, frozen=True, kw_only=True):
    """Two hashes and no tenant's data: a batch can span tenants, and outlives their erasure."""

    key_hash: str
    fingerprint: str
    expires_at: Millis | None = None


class _Batches(Records[Batch]):
    kind = Batch

    def key(self, record: Batch) -> ItemKey:
        return ItemKey(f"batch#{record.key_hash}", "batch")

    def attributes(self, record: Batch) -> Item:
        return table.expiring(record.expires_at)


records = _Batches()


def reserve(key: str, fingerprint: str, expires_at: Millis | None) -> bool:
    """False if the key stands for a batch with another fingerprint."""
    new = Batch(key_hash=ids.digest(key), fingerprint=fingerprint, expires_at=expires_at)
    stored = records.update(
        records.create(new), lambda old: new if retention.expired(old, clock.now()) else old
    )
    return (stored or records.create(new)).fingerprint == fingerprint


def stored_whole(these: Sequence[Event]) -> dict[EventId, tuple[Event, list[Delivery]]]:
    """Those that have their log entry and all their deliveries, each with the deliveries."""
    parts = {
        event.id: [
            event_store.log_key(event),
            *(delivery_store.key(id, event.delivery_id(id)) for id in event.endpoints),
        ]
        for event in these
    }
    items = table.get_many(key for keys in parts.values() for key in keys)
    return {
        event.id: (event, [delivery_store.records.read(items[key]) for key in parts[event.id][1:]])
        for event in these
        if all(key in items for key in parts[event.id])
    }
