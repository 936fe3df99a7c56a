"""A list of events or deliveries: it is filtered, searches on by itself, and is kept up to date."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from dashboard_pages.site import paging
from dashboard_pages.site.paging import Rows, Source
from dashboard_pages.site.routing import Moved
from dashboard_pages.site.visits import Visit
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.event.events import Event
from hookpost_core.model.times import Millis

T = TypeVar("T", Event, Delivery)


@dataclass(frozen=True)
class Log(Generic[T]):
    source: Source[T]
    time_at: Callable[[str], Millis]  # of a cursor
    load: Callable[[Sequence[str]], list[T]]  # the rows with these ids
    costly: bool = False  # whatever the number of reads


@dataclass(frozen=True)
class View(Generic[T]):
    rows: Rows[T]
    cursors: dict[str, str]  # by the id of the row
    place: str | None  # the id of the row to scroll to
    searched_to: Millis | None = None  # if older rows are left to search
    goes_on_at: str | None = None  # the address at which the search goes on by itself
    stops_at: str | None = None  # the address that stops that
    # A costly list is not searched again at each refresh. This address gives its rows alone.
    refresh_from: str | None = None
    rows_alone: bool = False  # this is such a refresh


def view(visit: Visit, log: Log[T]) -> View[T]:
    if rows_alone := "only" in visit.query:
        rows = Rows(log.load(visit.query["only"].split()[: paging.ROWS]))
    else:
        rows = paging.filled(visit, log.source)
    cursors: dict[str, str] = {row.id: log.source.cursor_of(row) for row in rows.items}
    _follow_the_row(visit, log, rows)
    costly = rows_alone or rows.costly or log.costly
    searching = rows.gave_up_at and not rows.items and visit.query.get("searching") != "stopped"
    onward = {"after": rows.gave_up_at, "start": paging.start(visit)}
    return View(
        rows,
        cursors,
        _place(visit, cursors),
        searched_to=log.time_at(rows.gave_up_at) if rows.gave_up_at else None,
        goes_on_at=paging.link(visit, **onward, searching="on") if searching else None,
        stops_at=paging.link(visit, **onward, searching="stopped") if searching else None,
        refresh_from=visit.link(only=" ".join(cursors) or "none") if costly else None,
        rows_alone=rows_alone,
    )


def _follow_the_row(visit: Visit, log: Log[T], rows: Rows[T]) -> None:
    """If newer rows have pushed the row to scroll to off this page, start a page with it."""
    row = paging.cursor(visit, "row")
    if row and rows.next and rows.items and log.source.cursor_of(rows.items[-1]) > row:
        place = paging.place_above(log.source, row, rows=1)
        if place["after"] != paging.cursor(visit):
            raise Moved(paging.link(visit, **place, row=row) + "#place")


def _place(visit: Visit, cursors: dict[str, str]) -> str | None:
    """The row that the visitor left by. If that has left the list, its neighbour."""
    if not cursors or "row" not in visit.query:
        return None
    at_or_below = (id for id, cursor in cursors.items() if cursor <= visit.query["row"])
    return next(at_or_below, list(cursors)[-1])
