"""The event types: their pages, and the groups in which forms offer them."""

import re
from collections.abc import Iterable

from dashboard_pages.site import paging
from dashboard_pages.site.routing import TENANT, page
from dashboard_pages.site.visits import Visit
from hookpost_core.model.event.event_types import Summary
from hookpost_core.model.filtering import type_patterns
from hookpost_core.model.refusals import NotFound
from hookpost_core.store import event_type_store
from hookpost_core.web.gateway import Response

PAGE = 500
# A form offers no more than this. Others can still be typed.
MOST_OFFERED = 1000


@page(TENANT + "/event-types")
def list_types(visit: Visit) -> Response:
    source = paging.Source[Summary](
        lambda limit, after, back: event_type_store.summaries(limit, after, backwards=back),
        lambda summary: summary.name,
    )
    rows = paging.filled(visit, source, PAGE)
    return visit.show("event_types", rows=rows, groups=grouped(rows.items))


@page(TENANT + "/event-types/{name+}")
def show_type(visit: Visit) -> Response:
    if (found := event_type_store.get(visit.path["name"])) is None:
        raise NotFound("There is no event type of that name.")
    return visit.show("event_type", event_type=found)


def summaries() -> list[Summary]:
    return event_type_store.summaries(MOST_OFFERED, None).items


def grouped(these: Iterable[Summary]) -> dict[str, list[Summary]]:
    """By the start of the name, such as `invoice.`. Names of one word are under ""."""
    groups: dict[str, list[Summary]] = {}
    for summary in these:
        start = re.match(r"[^.:/]+[.:/]", summary.name)
        groups.setdefault(start[0] if start else "", []).append(summary)
    return groups


def unmatched(patterns: Iterable[str]) -> list[str]:
    """Those that match no type. None do if there is no catalogue, or too large a one to read."""
    found = event_type_store.summaries(MOST_OFFERED, None)
    if not found.items or found.cursor:
        return []
    return [
        p for p in patterns if not any(type_patterns.matches((p,), s.name) for s in found.items)
    ]
