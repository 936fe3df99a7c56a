"""The search box, within one tenant and across all."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from dashboard_pages import events
from dashboard_pages.sections import list_filter
from dashboard_pages.site import paging
from dashboard_pages.site.rendering import (
    delivery_path,
    endpoint_path,
    event_path,
    refresh_seconds,
    tenant_path,
)
from dashboard_pages.site.routing import TENANT, Moved, page, redirect
from dashboard_pages.site.sessions import HOME
from dashboard_pages.site.visits import Visit
from hookpost_core.manage import history, search, stack_search
from hookpost_core.manage.history import Filter
from hookpost_core.manage.stack_search import Progress, TenantName
from hookpost_core.model import ids
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.event.events import Event
from hookpost_core.model.ids import TenantId
from hookpost_core.model.structs import Value
from hookpost_core.model.tenant.tenants import Tenant
from hookpost_core.model.times import DAY, MINUTE
from hookpost_core.runtime import clock
from hookpost_core.store import tenant_store
from hookpost_core.web.gateway import Response

# How far back a search of all tenants goes, unless the operator says otherwise.
USUAL_SPAN = 30 * DAY
TENANTS_SHOWN = 10


class _Search(Value, frozen=True):
    """A search of all tenants, as it travels from one address to the next."""

    progress: Progress
    tenants: Annotated[tuple[TenantName, ...], Meta(max_length=TENANTS_SHOWN)] = ()  # by name
    more_tenants: bool = False


@page(TENANT + "/search")
def in_tenant(visit: Visit) -> Response:
    sought, events_path = list_filter.wanted(visit)[0].text, f"{tenant_path(visit.tenant)}/events"
    if sought and (hit := search.by_id(visit.tenant, sought)):
        by_key = isinstance(hit, Event) and hit.idempotency_key == sought
        results = f"{events_path.removeprefix(HOME)}?{visit.query_with()}"
        return redirect(_path(hit), back=results if by_key else None)
    return redirect(events_path, q=sought)


@page(HOME + "/search")
def everywhere(visit: Visit) -> Response:
    """Each request searches for a few seconds, and its page then asks for the next by itself."""
    visit.key.require_admin()
    wanted, errors = list_filter.wanted(visit)
    if not (sought := wanted.text):
        return redirect(HOME)
    if (owner := search.owner_of(sought.lower())) and (hit := search.by_id(owner, sought)):
        return redirect(_path(hit))
    if errors:
        return visit.show("search", 422, errors=errors, search=None)
    state = _decoded(visit.query.get("progress", "")) or _started(visit, wanted, sought)
    if "stopped" not in visit.query:
        state = replace(state, progress=_advanced(state.progress, wanted))
    return _results(visit, state, sought)


def _results(visit: Visit, state: _Search, sought: str) -> Response:
    progress = state.progress
    at_rest = "stopped" in visit.query or progress.done or progress.full
    rest = _Search(replace(progress, found=(), paused=True)) if progress.full else state
    onward = visit.link(progress=_encoded(rest), stopped=None)
    # This address shows the same results again without searching.
    as_it_is = {"progress": _encoded(state), "stopped": "1"}
    found = sorted(history.events_named(progress.found), key=lambda event: -event.created_at)
    return visit.show(
        "search",
        errors={},
        search=state,
        tenants=tenant_store.get_many([*map(TenantId, state.tenants), *(e.tenant for e in found)]),
        events=found,
        glimpses=events.glimpses(found, sought),
        onward=onward,
        goes_on_at=None if at_rest else onward,
        as_it_is=as_it_is,
        refresh_from=visit.link(**as_it_is),
        refresh=refresh_seconds(),
    )


def _started(visit: Visit, wanted: Filter, sought: str) -> _Search:
    since, until = wanted.span.since, min(wanted.span.until, clock.now())
    if not {"since", "until"} & dict(visit.request.query).keys():  # an empty one means no limit
        since = (until - USUAL_SPAN) // MINUTE * MINUTE
    named = paging.Source[Tenant](
        lambda limit, after, _: search.tenant_page(sought, limit, after), tenant_store.list_order
    )
    rows = paging.filled(visit, named, TENANTS_SHOWN - 1)
    exact = ids.is_tenant_id(sought) and search.is_known(tenant_store.get(TenantId(sought)))
    tenants = dict.fromkeys([*([sought] if exact else []), *(tenant.id for tenant in rows.items)])
    return _Search(Progress(since=min(since, until), until=until), tuple(tenants), bool(rows.next))


def _advanced(progress: Progress, wanted: Filter) -> Progress:
    stop_at = clock.now() + paging.MOST_TIME
    for _ in range(paging.MOST_READS):
        if progress.done or progress.full or clock.now() >= stop_at:
            break
        if isinstance(result := stack_search.step(progress, wanted), Delivery):
            raise Moved(delivery_path(result))
        progress = result
    return progress


def _encoded(state: _Search) -> str:
    return urlsafe_b64encode(msgspec.json.encode(state)).decode().rstrip("=")


def _decoded(text: str) -> _Search | None:
    try:
        return msgspec.json.decode(urlsafe_b64decode(f"{text}=="), type=_Search)
    except (ValueError, msgspec.DecodeError):
        return None


def _path(hit: Event | Endpoint | Delivery) -> str:
    if isinstance(hit, Event):
        return event_path(hit.tenant, hit.id)
    return endpoint_path(hit) if isinstance(hit, Endpoint) else delivery_path(hit)
