"""The operator's front page, and the lists of failing and disabled endpoints."""

from collections.abc import Sequence
from dataclasses import dataclass

from dashboard_pages.site import paging
from dashboard_pages.site.rendering import MOST_COUNTED, tenant_path
from dashboard_pages.site.routing import page, redirect
from dashboard_pages.site.sessions import HOME
from dashboard_pages.site.visits import Visit
from hookpost_core.manage import undelivered
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.refusals import NotFound
from hookpost_core.model.tenant.tenants import Tenant
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.store import counter_store, endpoint_store, tenant_store
from hookpost_core.store.endpoint_store import State
from hookpost_core.store.table import Page
from hookpost_core.web.gateway import Response

TROUBLE_SHOWN = 10
_STATES: tuple[State, ...] = ("failing", "disabled")


@dataclass(frozen=True)
class Trouble:
    tenant_name: str
    last_error: str | None
    waiting: int


@page(HOME)
def overview(visit: Visit) -> Response:
    if visit.key.tenant is not None:
        return redirect(tenant_path(visit.key.tenant))
    states = () if paging.cursor(visit) else _STATES
    by_state = {state: endpoint_store.in_state(state, TROUBLE_SHOWN, None) for state in states}
    tenants = paging.Source[Tenant](
        lambda limit, after, backwards: tenant_store.page(limit, after, oldest_first=backwards),
        tenant_store.list_order,
    )
    return visit.show(
        "overview",
        by_state=by_state,
        counts={state: _count(state, found) for state, found in by_state.items()},
        troubles=_troubles([endpoint for found in by_state.values() for endpoint in found.items]),
        tenants=paging.filled(visit, tenants),
    )


def _count(state: State, first: Page[Endpoint]) -> int:
    return endpoint_store.count_in_state(state, MOST_COUNTED) if first.cursor else len(first.items)


@page(HOME + "/endpoints/{state}")
def in_state(visit: Visit) -> Response:
    visit.key.require_admin()
    state = next((state for state in _STATES if state == visit.path["state"]), None)
    if state is None:
        raise NotFound("There is nothing at this path.")

    def read(limit: int, after: str | None, backwards: bool) -> Page[Endpoint]:
        return endpoint_store.in_state(state, limit, after, oldest_first=backwards)

    found = paging.filled(visit, paging.Source(read, lambda endpoint: endpoint.id))
    return visit.show("in_state", state=state, found=found, troubles=_troubles(found.items))


def _troubles(endpoints: Sequence[Endpoint]) -> dict[str, Trouble]:
    counters = counter_store.of_endpoints(endpoints)
    tenants = tenant_store.get_many(endpoint.tenant for endpoint in endpoints)
    waiting = map_concurrently(lambda e: undelivered.count_waiting(e, MOST_COUNTED), endpoints)
    return {
        e.id: Trouble(tenants[e.tenant].name or e.tenant, counters[e.id].last_error, count)
        for e, count in zip(endpoints, waiting, strict=True)
    }
