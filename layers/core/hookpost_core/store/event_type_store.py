"""Event types. Each is two items, which one transaction writes: the whole type, and its summary.

DynamoDB charges a read by the size of the item, whichever attributes are asked for. So the
summaries have a partition to themselves, where listing thousands reads no schema.
"""

import zlib
from collections.abc import Sequence
from itertools import accumulate

import msgspec

from hookpost_core.model.event import event_types
from hookpost_core.model.event.event_types import EventType, Summary
from hookpost_core.store import table
from hookpost_core.store.table import Item, ItemKey, Page, Range

# Lambda answers at most 6 MB, as a JSON string in which escapes can take four times the room.
PAGE_BYTES = 1_048_576

_SUMMARIES = "event-types"


def _key(name: str) -> ItemKey:
    return ItemKey(f"event-type#{name}", "type")


def get(name: str) -> EventType | None:
    item = table.get(_key(name)) if event_types.is_name(name) else None
    return None if item is None else _whole(item)


def put(event_type: EventType) -> None:
    """Replace all of it. Nothing is computed from the old one, so the last write wins."""
    doc = {"doc": {"S": msgspec.json.encode(event_type.summary).decode()}}
    parts = {"schema": event_type.schema, "example": event_type.example}
    packed = {name: {"B": zlib.compress(part)} for name, part in parts.items() if part}
    whole = _key(event_type.name).item | doc | packed
    summary = ItemKey(_SUMMARIES, event_type.name).item | doc
    for _ in table.tries():
        if table.write_together("Put", [{"Item": whole}, {"Item": summary}]):
            return


def delete(name: str) -> None:
    keys = (_key(name), ItemKey(_SUMMARIES, name))
    for _ in table.tries():
        if table.write_together("Delete", [{"Key": key.item} for key in keys]):
            return


def summaries(limit: int, after: str | None, *, backwards: bool = False) -> Page[Summary]:
    """By name."""
    found = Range(_SUMMARIES).page(limit, after, oldest_first=not backwards)
    return Page([_summary(item) for item in found.items], found.cursor)


def page(limit: int, after: str | None) -> Page[EventType]:
    """By name. A page ends early where it would hold more than `PAGE_BYTES`."""
    listed = summaries(limit, after)
    wanted = listed.items[: _fitting(listed.items)]
    keys = [_key(summary.name) for summary in wanted]
    items = table.get_many(keys)
    found = [items[key] for key in keys if key in items]
    # Measured again, because a type may have grown since its summary was read.
    kept = [_whole(item) for item in found[: _fitting([_summary(item) for item in found])]]
    if len(kept) < len(found):
        return Page(kept, kept[-1].name)
    return Page(kept, wanted[-1].name if len(wanted) < len(listed.items) else listed.cursor)


def _fitting(listed: Sequence[Summary]) -> int:
    return sum(total <= PAGE_BYTES for total in accumulate(summary.size for summary in listed))


def _summary(item: Item) -> Summary:
    return msgspec.json.decode(item["doc"]["S"], type=Summary)


def _whole(item: Item) -> EventType:
    summary = _summary(item)
    return EventType(
        name=summary.name,
        description=summary.description,
        deprecated=summary.deprecated,
        schema=zlib.decompress(item["schema"]["B"]) if "schema" in item else None,
        example=zlib.decompress(item["example"]["B"]) if "example" in item else None,
    )
