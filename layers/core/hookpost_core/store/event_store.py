"""Events, by id and in each tenant's log."""

import re

import msgspec
from msgspec.structs import replace

from hookpost_core.model import ids
from hookpost_core.model.event.events import Event
from hookpost_core.model.ids import EventId, TenantId
from hookpost_core.model.job import jobs
from hookpost_core.model.times import Millis, Span
from hookpost_core.store import table
from hookpost_core.store.records import Records
from hookpost_core.store.table import Item, ItemKey, Page, Range

# A tenant's events are spread over this many partitions: enough for its writes, and few enough to
# go through when it is erased. The number is part of the stored format.
PARTITIONS = 16
PREFIX = "events#"


def key(id: EventId) -> ItemKey:
    return ItemKey(f"{PREFIX}{id[-ids.TENANT_TAG_LENGTH :]}#{int(id[4], 16) % PARTITIONS:x}", id)


def partitions(tenant: TenantId) -> list[Range]:
    return [Range(f"{PREFIX}{ids.tenant_tag(tenant)}#{digit:x}") for digit in range(PARTITIONS)]


class _Events(Records[Event]):
    kind = Event

    def key(self, record: Event) -> ItemKey:
        return key(record.id)

    def attributes(self, record: Event) -> Item:
        due = table.due(self.key(record), jobs.check_at(record.erasure))
        return due | table.expiring(record.expires_at)

    def pack(self, record: Event) -> Item:
        # The id is the sort key. Leaving it out helps 1 KB of data stay within one write unit.
        item = super().pack(replace(record, id="", packed=None))
        return item if record.packed is None else item | {"packed": {"B": record.packed}}

    def unpack(self, item: Item) -> Event:
        packed = item["packed"]["B"] if "packed" in item else None
        return replace(super().unpack(item), id=item["sk"]["S"], packed=packed)


records = _Events()


def get(id: EventId) -> Event | None:
    return records.load(key(id))


def log(tenant: TenantId, span: Span = Span()) -> Range:
    return Range(f"log#{tenant}", f"{span.since:013d}", f"{span.until:013d}{table.LAST}")


def log_order(event: Event) -> str:
    return f"{event.created_at:013d}#{event.position:02d}#{event.id}"


def time_at(cursor: str) -> Millis:
    """The time at a place in the log, or 0 if the cursor is not one of ours."""
    return int(cursor[:13]) if re.match("[0-9]{13}", cursor) else 0


def log_key(event: Event) -> ItemKey:
    return ItemKey(log(event.tenant).name, log_order(event))


def log_item(event: Event) -> Item:
    entry = replace(event, version="", source=None, packed=None, erasure=None)
    doc = msgspec.json.encode(entry).decode()
    return log_key(event).item | {"doc": {"S": doc}} | table.expiring(event.expires_at)


def add_to_log(event: Event) -> None:
    table.call("put_item", Item=log_item(event))


def logged(
    tenant: TenantId, span: Span, limit: int, after: str | None, *, oldest_first: bool = False
) -> Page[Event]:
    """These copies hold no data."""
    page = log(tenant, span).page(limit, after, oldest_first=oldest_first)
    events = [msgspec.json.decode(item["doc"]["S"], type=Event) for item in page.items]
    return Page(events, page.cursor)
