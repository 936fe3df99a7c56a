"""Storing and reading what is needed when a batch of events is published a second time.

Two things are needed: which batch an `Idempotency-Key` header belongs to, and which of the batch's
events are already stored.
"""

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
    """A record that ties an `Idempotency-Key` header to the fingerprint of one batch.

    It holds only two hashes and no tenant's data, because a batch can span tenants and this record
    outlives their erasure.
    """

    key_hash: str
    fingerprint: str
    expires_at: Millis | None = None


class _Batches(Records[Batch]):
    kind = Batch

    def key(self, record: Batch) -> ItemKey:
        return ItemKey(f"batch#{record.key_hash}", "batch")

    def attributes(self, record: Batch) -> Item:
        return table.ttl_attribute(record.expires_at)


records = _Batches()


def reserve(key: str, fingerprint: str, expires_at: Millis | None) -> bool:
    """Tie the idempotency key to the batch with this fingerprint.

    Return False if the key is already tied to a different batch, and that record has not expired.
    """
    new = Batch(key_hash=ids.digest(key), fingerprint=fingerprint, expires_at=expires_at)
    stored = records.update(
        records.create(new), lambda old: new if retention.expired(old, clock.now()) else old
    )
    # `stored` is None if the TTL has deleted an expired record between the two writes.
    return (stored or records.create(new)).fingerprint == fingerprint


def completely_stored(events: Sequence[Event]) -> dict[EventId, tuple[Event, list[Delivery]]]:
    """Return the events whose log entry and deliveries are all stored, each with its deliveries."""
    keys_by_event = {
        event.id: [
            event_store.log_key(event),
            *(delivery_store.key(id, event.delivery_id(id)) for id in event.endpoints),
        ]
        for event in events
    }
    items = table.get_many(key for keys in keys_by_event.values() for key in keys)
    return {
        event.id: (
            event,
            [delivery_store.records.read(items[key]) for key in keys_by_event[event.id][1:]],
        )
        for event in events
        if all(key in items for key in keys_by_event[event.id])
    }
