"""Full pages of a list, with the way to the next page and to the previous one."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from dashboard_pages.site.routing import Moved
from dashboard_pages.site.visits import Visit
from hookpost_core.model.times import SECOND
from hookpost_core.runtime import clock
from hookpost_core.store.table import CURSOR, Page

T = TypeVar("T")

ROWS = 25
# A filter may match few of the rows that one read looks at. A page reads on within these bounds.
MOST_READS, MOST_TIME = 40, 4 * SECOND


@dataclass(frozen=True)
class Source(Generic[T]):
    # It takes a limit, a cursor, and whether to read backwards from that cursor.
    read: Callable[[int, str | None, bool], Page[T]]
    cursor_of: Callable[[T], str]


@dataclass(frozen=True)
class Rows(Generic[T]):
    items: list[T]
    previous: str | None = None
    next: str | None = None
    gave_up_at: str | None = None  # the cursor at which it stopped looking for more matches
    costly: bool = False  # it took too many reads to be made again at every refresh


def cursor(visit: Visit, name: str = "after") -> str | None:
    given = visit.query.get(name, "")
    return given if re.fullmatch(CURSOR, given) else None


def start(visit: Visit) -> str | None:
    """The cursor that this page follows. A search may have gone on from there to `after`."""
    return cursor(visit, "start" if "searching" in visit.query else "after")


def link(visit: Visit, **place: str | None) -> str:
    """Another page of this list."""
    return visit.link(**dict.fromkeys(("after", "before", "start", "searching")) | place)


def filled(visit: Visit, source: Source[T], size: int | None = None) -> Rows[T]:
    """It looks for one row more than it shows, so that it never leads to an empty page."""
    size = size or ROWS
    if before := cursor(visit, "before"):
        raise Moved(link(visit, **place_above(source, before, size)))
    found, stopped_at, reads = _collect(source, size + 1, cursor(visit), backwards=False)
    full = len(found) > size
    onward = source.cursor_of(found[size - 1]) if full else stopped_at
    return Rows(
        found[:size],
        previous=start(visit) and link(visit, before=start(visit)),
        next=onward and link(visit, after=onward),
        gave_up_at=None if full else stopped_at,
        costly=reads > 2,
    )


def place_above(source: Source[T], row: str, rows: int) -> dict[str, str | None]:
    """The query values of the page whose first `rows` rows end with the row at that cursor."""
    found, stopped_at, _ = _collect(source, rows, row, backwards=True)
    if len(found) >= rows:
        return {"after": source.cursor_of(found[rows - 1])}
    # If it gave up, that page must not search forwards again, to where the visitor came from.
    return {"after": stopped_at, "start": stopped_at, "searching": stopped_at and "stopped"}


def _collect(
    source: Source[T], wanted: int, after: str | None, *, backwards: bool
) -> tuple[list[T], str | None, int]:
    """The rows, the cursor to go on from, and the number of reads that they took."""
    found: list[T] = []
    reads, stop_at = 0, clock.now() + MOST_TIME
    while True:
        page = source.read(wanted - len(found), after, backwards)
        found, after, reads = found + page.items, page.cursor, reads + 1
        if after is None or len(found) >= wanted or reads >= MOST_READS or clock.now() >= stop_at:
            return found, after, reads
