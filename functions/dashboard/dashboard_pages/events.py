"""A tenant's events, and sending one to an endpoint that it missed."""

from functools import partial

from dashboard_pages import filtering, paging
from dashboard_pages.rendering import delivery_path, refresh_seconds
from dashboard_pages.site import TENANT, page, plain_text, redirect
from dashboard_pages.visits import Visit
from hookpost_core.manage import endpoint_actions, history, resending, search
from hookpost_core.store import data_store, event_scans, event_store
from hookpost_core.web.gateway import Response

EVENT = TENANT + "/events/{event}"


@page(TENANT + "/events")
def list_events(visit: Visit) -> Response:
    wanted, errors = filtering.wanted(visit)
    read = partial(search.event_page, visit.tenant, wanted)
    found = paging.filled(visit, read, event_store.log_order)
    endpoints = {endpoint.id: endpoint for endpoint in endpoint_actions.of_tenant(visit.tenant)}
    deliveries = history.deliveries_by_event(found.items, list(endpoints))
    shown = (delivery for some in deliveries.values() for delivery in some)
    return visit.show(
        "events",
        events=found,
        glimpses=event_scans.glimpses(event.id for event in found.items),
        deliveries=deliveries,
        endpoints=endpoints,
        errors=errors,
        refresh=None if found.costly or wanted.text else refresh_seconds(shown),
    )


@page(EVENT)
def show_event(visit: Visit) -> Response:
    event = history.event(visit.tenant, visit.path["event"])
    current = endpoint_actions.of_tenant(visit.tenant)
    deliveries = history.deliveries_of(event)
    reached = {delivery.endpoint for delivery in deliveries}
    return visit.show(
        "event",
        event=event,
        data=data_store.data_if_kept(event),
        deliveries=deliveries,
        endpoints={endpoint.id: endpoint for endpoint in current},
        missed=[
            endpoint
            for endpoint in current
            if endpoint.id not in reached and event.replayable and visit.may_send(endpoint)
        ],
        refresh=refresh_seconds(deliveries),
    )


@page(EVENT + "/data")
def raw_data(visit: Visit) -> Response:
    return plain_text(data_store.data(history.event(visit.tenant, visit.path["event"])).decode())


@page(EVENT + "/send", "POST")
def send(visit: Visit) -> Response:
    endpoint = endpoint_actions.get(visit.tenant, visit.form.get("endpoint", ""))
    return redirect(
        delivery_path(resending.send_event(endpoint, visit.caller, visit.path["event"]))
    )
