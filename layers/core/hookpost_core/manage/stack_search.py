"""Searching the events of all tenants, a few steps in each request.

No index spans tenants, so the search goes through them in groups. The time to be searched is
divided into periods, which the code calls stretches. The search covers the latest hour for every
tenant first, and then ever older stretches, so that one tenant's long history does not hold up the
rest. Everything needed to continue is in a `Progress`, which the caller keeps between requests.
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

TENANTS_AT_ONCE = 20  # how many tenants are searched at the same time
RESULTS_PER_PAGE = 20  # the number of results at which a page is full

# How long before `Progress.until` each stretch starts. A further, final stretch goes back to
# `Progress.since`.
_STRETCH_STARTS = (HOUR, DAY, 7 * DAY, 30 * DAY)

_Instant = Annotated[Millis, Meta(ge=0, le=END_OF_TIME)]
_Cursor = Annotated[str, Meta(pattern=f"^{CURSOR}$")]
TenantName = Annotated[str, Meta(pattern=f"^{ids.TENANT.pattern}$")]


class Progress(Value, frozen=True, kw_only=True):
    """The state of a search: how far it has got, and the results for the current page.

    It travels in the URL of a dashboard page, where anyone can edit it, so its fields are checked
    when it is decoded.
    """

    since: _Instant
    until: _Instant
    stretch: Annotated[int, Meta(ge=0)] = 0  # the current stretch's index in `stretches`
    # The tenants that are being searched now, each with the cursor into its event log. The cursor
    # is None until the tenant's first page in this stretch has been read.
    current: Annotated[dict[TenantName, _Cursor | None], Meta(max_length=TENANTS_AT_ONCE)] = field(
        default_factory=dict
    )
    tenants_after: _Cursor | None = None  # the cursor for the next group of tenants
    tenants_begun: int = 0  # how many tenants the search has started on in this stretch
    tenants_in_all: int | None = None  # known once the first stretch has been searched
    paused: bool = False  # whether it has stopped before, to show a full page of results
    # The results for this page. The last tenant's matches can take it past `RESULTS_PER_PAGE`.
    found: Annotated[tuple[EventId, ...], Meta(max_length=2 * RESULTS_PER_PAGE)] = ()

    @property
    def stretches(self) -> list[Span]:
        """The periods into which the time from `since` to `until` is divided, newest first."""
        starts = [self.until - age for age in _STRETCH_STARTS if self.until - age > self.since]
        ends = [self.until, *(start - 1 for start in starts)]
        return list(map(Span, [*starts, self.since], ends))

    @property
    def done(self) -> bool:
        return self.stretch >= len(self.stretches)

    @property
    def full(self) -> bool:
        return len(self.found) >= RESULTS_PER_PAGE

    @property
    def tenants_done(self) -> int:
        """How many tenants have been searched to the end of the current stretch."""
        return self.tenants_begun - len(self.current)

    @property
    def reached(self) -> Millis | None:
        """The time back to which the current tenants have been searched in this stretch.

        The search goes backwards, so this is the latest time among their cursors. A tenant that has
        no cursor yet is ignored.
        """
        cursors = [cursor for cursor in self.current.values() if cursor]
        return max(map(event_store.time_at, cursors), default=None)


def step(progress: Progress, wanted: Filter) -> Progress | Delivery:
    """Search the next page of events of each current tenant, and return the new progress.

    If the search text is the id of a delivery, return that delivery instead, which ends the search.
    """
    if not progress.current:
        tenants = tenant_store.page(TENANTS_AT_ONCE, progress.tenants_after)
        progress = replace(
            progress,
            current=dict.fromkeys(tenant.id for tenant in tenants.items),
            tenants_after=tenants.cursor,
            tenants_begun=progress.tenants_begun + len(tenants.items),
        )
    pages = map_concurrently(
        lambda id: _next_matches(progress, wanted, TenantId(id)), progress.current
    )
    for tenant, page in zip(progress.current, pages, strict=True):
        if isinstance(page, Delivery):
            return page
        # Once the page of results is full, a tenant's cursor is left as it was, so that its matches
        # are found again for the next page.
        if not progress.full:
            progress = _with_matches(progress, TenantId(tenant), page)
    if progress.current or progress.tenants_after:
        return progress
    return replace(
        progress,
        stretch=progress.stretch + 1,
        tenants_begun=0,
        tenants_in_all=progress.tenants_begun,
    )


def _next_matches(progress: Progress, wanted: Filter, tenant: TenantId) -> Page[Event] | Delivery:
    """Return the next page of one tenant's events that match, within the current stretch.

    The tenant's very first step also looks the text up as an id or an idempotency key, whatever the
    time. An event with that key is therefore left out of the text matches, or it would be listed
    twice.
    """
    after = progress.current[tenant]
    first_step = progress.stretch == 0 and after is None
    by_id = search.by_id(tenant, wanted.text or "") if first_step else None
    if isinstance(by_id, Delivery):
        return by_id
    in_stretch = replace(wanted, span=progress.stretches[progress.stretch])
    page = search.event_page(tenant, in_stretch, RESULTS_PER_PAGE, after)
    by_text = [event for event in page.items if event.idempotency_key != wanted.text]
    return Page([by_id, *by_text] if isinstance(by_id, Event) else by_text, page.cursor)


def _with_matches(progress: Progress, tenant: TenantId, page: Page[Event]) -> Progress:
    """Add a tenant's matches to the results, and move its cursor on or mark it as finished."""
    current = progress.current | {tenant: page.cursor}
    if page.cursor is None:
        del current[tenant]
    return replace(progress, current=current, found=(*progress.found, *(e.id for e in page.items)))
