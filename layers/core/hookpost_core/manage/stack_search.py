"""Searching the events of all tenants, a few steps in each request.

No index spans tenants, so the search goes through them. It covers the latest hour of every tenant
first, and then ever older stretches, so that one tenant's long history does not hold up the rest.
All that it needs to go on is in its `Progress`, which the caller keeps.
"""

from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import replace

from hookpost_core.manage import search
from hookpost_core.manage.history import Filter
from hookpost_core.model import ids
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.event.events import Event
from hookpost_core.model.ids import EventId, TenantId
from hookpost_core.model.structs import Value
from hookpost_core.model.times import DAY, END_OF_TIME, HOUR, Millis, Span
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.store import event_store, tenant_store
from hookpost_core.store.table import CURSOR, Page

TENANTS = 20  # are searched at once
FULL = 20  # with this many results, a page is full

# How long before the end of the span each stretch starts. The last one reaches the span's start.
_STRETCHES = (HOUR, DAY, 7 * DAY, 30 * DAY)

_Instant = Annotated[Millis, Meta(ge=0, le=END_OF_TIME)]
_Cursor = Annotated[str, Meta(pattern=f"^{CURSOR}$")]
TenantName = Annotated[str, Meta(pattern=f"^{ids.TENANT.pattern}$")]


class Progress(Value, frozen=True, kw_only=True):
    """It travels in a page's address, so its fields are checked when it is decoded."""

    since: _Instant
    until: _Instant
    stretch: Annotated[int, Meta(ge=0)] = 0  # the number of the one that is being searched
    # The tenants that are being searched, each with its place in its events, if it has one yet.
    current: Annotated[dict[TenantName, _Cursor | None], Meta(max_length=TENANTS)] = field(
        default_factory=dict
    )
    tenants_after: _Cursor | None = None  # where the list of tenants goes on
    tenants_begun: int = 0  # in this stretch
    tenants_in_all: int | None = None  # known once the first stretch has been searched
    paused: bool = False  # an earlier page of results was full
    found: Annotated[tuple[EventId, ...], Meta(max_length=2 * FULL)] = ()

    @property
    def stretches(self) -> list[Span]:
        starts = [self.until - age for age in _STRETCHES if self.until - age > self.since]
        ends = [self.until, *(start - 1 for start in starts)]
        return list(map(Span, [*starts, self.since], ends))

    @property
    def done(self) -> bool:
        return self.stretch >= len(self.stretches)

    @property
    def full(self) -> bool:
        return len(self.found) >= FULL

    @property
    def tenants_done(self) -> int:
        """In this stretch."""
        return self.tenants_begun - len(self.current)

    @property
    def reached(self) -> Millis | None:
        """How far back in this stretch the least advanced of the current tenants is searched."""
        cursors = [cursor for cursor in self.current.values() if cursor]
        return max(map(event_store.time_at, cursors), default=None)


def step(progress: Progress, wanted: Filter) -> Progress | Delivery:
    """Look at the next events of the current tenants. A delivery whose id was sought ends it."""
    if not progress.current:
        tenants = tenant_store.page(TENANTS, progress.tenants_after)
        progress = replace(
            progress,
            current=dict.fromkeys(tenant.id for tenant in tenants.items),
            tenants_after=tenants.cursor,
            tenants_begun=progress.tenants_begun + len(tenants.items),
        )
    pages = map_concurrently(
        lambda id: _next_hits(progress, wanted, TenantId(id)), progress.current
    )
    for tenant, page in zip(progress.current, pages, strict=True):
        if isinstance(page, Delivery):
            return page
        if not progress.full:  # else this tenant keeps its place for the next page of results
            progress = _with_hits(progress, TenantId(tenant), page)
    if progress.current or progress.tenants_after:
        return progress
    return replace(
        progress,
        stretch=progress.stretch + 1,
        tenants_begun=0,
        tenants_in_all=progress.tenants_begun,
    )


def _next_hits(progress: Progress, wanted: Filter, tenant: TenantId) -> Page[Event] | Delivery:
    """A tenant's first step also looks the text up as an id or a key, whatever the span."""
    after = progress.current[tenant]
    first_step = progress.stretch == 0 and after is None
    by_id = search.by_id(tenant, wanted.text or "") if first_step else None
    if isinstance(by_id, Delivery):
        return by_id
    in_stretch = replace(wanted, span=progress.stretches[progress.stretch])
    page = search.event_page(tenant, in_stretch, FULL, after)
    by_text = [event for event in page.items if event.idempotency_key != wanted.text]
    return Page([by_id, *by_text] if isinstance(by_id, Event) else by_text, page.cursor)


def _with_hits(progress: Progress, tenant: TenantId, page: Page[Event]) -> Progress:
    current = progress.current | {tenant: page.cursor}
    if page.cursor is None:
        del current[tenant]
    return replace(progress, current=current, found=(*progress.found, *(e.id for e in page.items)))
