"""Reading the data of many events, with a bound on the work of one call."""

import zlib
from collections.abc import Iterable, Iterator, Sequence

from hookpost_core.model.event.events import Event
from hookpost_core.model.ids import EventId
from hookpost_core.runtime.concurrency import chunks
from hookpost_core.store import data_store, event_store

# A scan ends once it has read this much data, or this many objects from the bucket.
MOST_BYTES = 8 * 1_048_576
MOST_OBJECTS = 25

_AT_ONCE = 100


def with_data(entries: Sequence[Event]) -> Iterator[tuple[Event, bytes | None]]:
    """These log entries in order, each with its data if that is still there.

    It may stop before the last, but never before the first.
    """
    read_bytes = objects = 0
    for some in chunks(entries, _AT_ONCE):
        found = event_store.records.load_many(event_store.key(entry.id) for entry in some)
        # An id may have been published again since its entry expired.
        stored = {(event.id, event.created_at): event for event in found}
        for entry in some:
            event = stored.get((entry.id, entry.created_at))
            data = data_store.data_if_kept(event) if event else None
            yield event or entry, data
            read_bytes += len(data or b"")
            objects += entry.upload is not None
            if read_bytes >= MOST_BYTES or objects >= MOST_OBJECTS:
                return


def glimpses(ids: Iterable[EventId], length: int = 120) -> dict[EventId, str]:
    """The start of each event's data, on one line. Data in the bucket is not worth a request."""

    def glimpse(event: Event) -> str:
        if event.packed is None:
            return "(erased)" if event.erased else "(large data)"
        start = zlib.decompressobj().decompress(event.packed, 8 * length)
        line = " ".join(start.decode(errors="ignore").split())
        return line if len(line) <= length else f"{line[:length]}…"

    found = event_store.records.load_many(map(event_store.key, ids))
    return {event.id: glimpse(event) for event in found}
