"""Storing events, and each tenant's event log.

An event is stored under its id. The log is a partition that lists a tenant's events by time. Each
log entry is a copy of the event without its data, in the compact form of the module `compaction`.
"""

import re
from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from hookpost_core.model import ids
from hookpost_core.model.event.events import Event
from hookpost_core.model.ids import EventId, TenantId
from hookpost_core.model.job import jobs
from hookpost_core.model.times import Millis, Span
from hookpost_core.store import compaction, table
from hookpost_core.store.records import Records
from hookpost_core.store.table import Item, ItemKey, Page, Range

# A tenant's events are spread over this many partitions: enough to take the tenant's writes, and
# few enough to go through when the tenant is erased. The number is part of the stored keys, so it
# must not change.
PARTITIONS = 16
PREFIX = "events#"


def key(id: EventId) -> ItemKey:
    """Return an event's key, which follows from its id alone.

    An id ends in a tag that stands for its tenant. Its first hex digit after `evt_` chooses one of
    that tenant's partitions.
    """
    return ItemKey(f"{PREFIX}{id[-ids.TENANT_TAG_LENGTH :]}#{int(id[4], 16) % PARTITIONS:x}", id)


def partitions(tenant: TenantId) -> list[Range]:
    return [Range(f"{PREFIX}{ids.tenant_tag(tenant)}#{digit:x}") for digit in range(PARTITIONS)]


class _Events(Records[Event]):
    kind = Event

    def key(self, record: Event) -> ItemKey:
        return key(record.id)

    def attributes(self, record: Event) -> Item:
        due = table.due_attributes(self.key(record), jobs.check_at(record.erasure))
        return due | table.ttl_attribute(record.expires_at)

    def pack(self, record: Event) -> Item:
        # The id is left out of the document, because the sort key already holds it. That helps an
        # event with 1 KB of data, which is stored compressed, stay within one write unit.
        item = super().pack(replace(record, id="", packed=None))
        return item if record.packed is None else item | {"packed": {"B": record.packed}}

    def unpack(self, item: Item) -> Event:
        packed = item["packed"]["B"] if "packed" in item else None
        return replace(super().unpack(item), id=item["sk"]["S"], packed=packed)


records = _Events()


def get(id: EventId) -> Event | None:
    return records.load(key(id))


def log(tenant: TenantId, span: Span = Span()) -> Range:
    """Return the key range of the tenant's log entries within a span of time."""
    return Range(f"log#{tenant}", f"{span.since:013d}", f"{span.until:013d}{table.LAST}")


def log_order(event: Event) -> str:
    """Return the sort key of the event's log entry, which also serves as a cursor."""
    return f"{event.created_at:013d}#{event.position:02d}#{event.id}"


def time_at(cursor: str) -> Millis:
    """Return the time at which a cursor stands in the log, or 0 if the cursor is malformed."""
    return int(cursor[:13]) if re.match("[0-9]{13}", cursor) else 0


def log_key(event: Event) -> ItemKey:
    return ItemKey(log(event.tenant).name, log_order(event))


def log_item(event: Event) -> Item:
    entry = replace(event, version="", source=None, packed=None, erasure=None)
    doc = msgspec.json.encode(entry).decode()
    item = log_key(event).item | {"doc": {"S": doc}} | table.ttl_attribute(event.expires_at)
    return compaction.compact(item)


def add_to_log(event: Event) -> None:
    table.call("put_item", Item=log_item(event))


def of_entries(entries: Sequence[Event]) -> list[tuple[Event, Event | None]]:
    """Pair each of these log entries with its event, or with None if that event is gone."""
    events = records.load_many(key(entry.id) for entry in entries)
    # Events are matched by their time as well as their id. Once an event has expired, its
    # idempotency key can be used again, which gives a different event with the same id.
    stored = {(event.id, event.created_at): event for event in events}
    return [(entry, stored.get((entry.id, entry.created_at))) for entry in entries]


def set_recalls(
    event: Event, logged_with: tuple[str, ...], rule: Callable[[Event], tuple[str, ...]]
) -> Event | None:
    """Store on an event the ids of the recalls that `rule` gives for it, and return the event.

    `logged_with` are the ids that the event's log entry has. The entry is written again if they
    differ. Return None if the event has been deleted.
    """
    after = records.update(event, lambda current: replace(current, recalls=rule(current)))
    if after and after.recalls != logged_with:
        add_to_log(after)
    return after


def logged(
    tenant: TenantId, span: Span, limit: int, after: str | None, *, oldest_first: bool = False
) -> Page[Event]:
    """Return a page of the tenant's log entries, which are events without their data."""
    page = log(tenant, span).page(limit, after, oldest_first=oldest_first)
    documents = (compaction.ordinary(item)["doc"]["S"] for item in page.items)
    return Page([msgspec.json.decode(document, type=Event) for document in documents], page.cursor)
