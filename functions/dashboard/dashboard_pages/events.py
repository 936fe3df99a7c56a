"""A tenant's events, why an endpoint missed one, and sending it there after all."""

from collections.abc import Sequence

from dashboard_pages.sections import health, list_filter, live_lists
from dashboard_pages.site import back_links, paging
from dashboard_pages.site.rendering import delivery_path, refresh_seconds, tenant_path
from dashboard_pages.site.routing import TENANT, page, plain_text, redirect
from dashboard_pages.site.visits import Visit
from hookpost_core.manage import endpoint_actions, history, misses, resending, search
from hookpost_core.model.event.events import Event
from hookpost_core.model.ids import EventId, TenantId
from hookpost_core.model.json_text.search_text import Excerpt
from hookpost_core.store import data_store, event_scans, event_store
from hookpost_core.store.table import Page
from hookpost_core.web.gateway import Response

EVENT = TENANT + "/events/{event}"


@page(TENANT + "/events")
def list_events(visit: Visit) -> Response:
    wanted, errors = list_filter.wanted(visit)
    view = live_lists.view(visit, _events(visit.tenant, wanted))
    endpoints = {endpoint.id: endpoint for endpoint in visit.endpoints}
    deliveries = history.deliveries_by_event(view.rows.items, list(endpoints))
    return visit.show(
        "events",
        view=view,
        goes_on_at=view.goes_on_at,
        refresh_from=view.refresh_from,
        glimpses=glimpses(view.rows.items, wanted.text),
        deliveries=deliveries,
        endpoints=endpoints,
        may_test=any(map(visit.may_send, visit.endpoints)),
        errors=errors,
        refresh=refresh_seconds(delivery for some in deliveries.values() for delivery in some),
    )


def _events(tenant: TenantId, wanted: history.Filter) -> live_lists.Log[Event]:
    def read(limit: int, after: str | None, backwards: bool) -> Page[Event]:
        return search.event_page(tenant, wanted, limit, after, oldest_first=backwards)

    return live_lists.Log(
        paging.Source(read, event_store.log_order),
        time_at=event_store.time_at,
        load=lambda names: [e for e in history.events_named(names) if e.tenant == tenant],
        costly=wanted.text is not None,
    )


def glimpses(these: Sequence[Event], sought: str | None) -> dict[EventId, str | Excerpt]:
    """What each row shows of its event's data: the text around the match, or else its start."""
    excerpts = search.excerpts(these, sought) if sought else {}
    return {**event_scans.glimpses(e.id for e in these if e.id not in excerpts), **excerpts}


@page(EVENT)
def show_event(visit: Visit) -> Response:
    event = history.event(visit.tenant, visit.path["event"])
    data, deliveries = data_store.data_if_kept(event), history.deliveries_of(event)
    reached = {delivery.endpoint for delivery in deliveries}
    # A test goes to one endpoint, so no other has missed it.
    others = [] if event.test else [e for e in visit.endpoints if e.id not in reached]
    missed = misses.of(event, data, others)
    list_path = f"{tenant_path(visit.tenant)}/events"
    return visit.show(
        "event",
        event=event,
        data=data,
        deliveries=deliveries,
        endpoints={endpoint.id: endpoint for endpoint in visit.endpoints},
        missed=missed,
        values=misses.values(missed, data),
        healths=health.of(others),
        back=back_links.to_list(visit, list_path, event_store.log_order(event)),
        refresh=refresh_seconds(deliveries),
    )


@page(EVENT + "/data")
def raw_data(visit: Visit) -> Response:
    return plain_text(data_store.data(history.event(visit.tenant, visit.path["event"])).decode())


@page(EVENT + "/send", "POST")
def send(visit: Visit) -> Response:
    endpoint = endpoint_actions.get(visit.tenant, visit.form.get("endpoint", ""))
    delivery = resending.send_event(endpoint, visit.caller, visit.path["event"])
    return redirect(visit.carrying_back(delivery_path(delivery)))
