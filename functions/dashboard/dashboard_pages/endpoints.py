"""A tenant's endpoints, one endpoint with its deliveries, and what can be done to it."""

from contextlib import suppress
from functools import partial

from dashboard_pages import catalogue, filtering, paging
from dashboard_pages.rendering import (
    MOST_COUNTED,
    delivery_path,
    endpoint_path,
    refresh_seconds,
    tenant_path,
)
from dashboard_pages.site import ENDPOINT, TENANT, page, redirect
from dashboard_pages.visits import Visit
from hookpost_core.manage import endpoint_actions, history, line_actions, resending
from hookpost_core.model import times
from hookpost_core.model.deliveries import Status
from hookpost_core.model.refusals import NotFound
from hookpost_core.model.times import Span
from hookpost_core.runtime import clock
from hookpost_core.store import counter_store, delivery_store, event_scans
from hookpost_core.web.gateway import Response

LATEST_CHANGES = 5
OVERLAPS = {"86400": "in 24 hours", "3600": "in 1 hour", "604800": "in 7 days", "0": "now"}


@page(TENANT)
def list_endpoints(visit: Visit) -> Response:
    found = endpoint_actions.of_tenant(visit.tenant)
    found.sort(key=lambda endpoint: endpoint.enabled and endpoint.failing_since is None)
    counters = counter_store.of_endpoints(found)
    return visit.show("endpoints", endpoints=found, counters=counters, refresh=refresh_seconds())


@page(ENDPOINT)
def show_endpoint(visit: Visit) -> Response:
    endpoint = visit.endpoint(or_deleted=True)
    wanted, errors = filtering.wanted(visit)
    read = partial(history.delivery_page, endpoint, wanted)
    found = paging.filled(visit, read, lambda delivery: delivery.id)
    troubled = not endpoint.enabled or endpoint.failing_since or endpoint.fresh_since
    return visit.show(
        "endpoint",
        endpoint=endpoint,
        counters=counter_store.of_endpoints([endpoint])[endpoint.id],
        deliveries=found,
        glimpses=event_scans.glimpses(delivery.event for delivery in found.items),
        errors=errors,
        statuses=list(Status),
        exhausted=delivery_store.count(endpoint.id, Status.EXHAUSTED, MOST_COUNTED),
        waiting=line_actions.count_waiting(endpoint, MOST_COUNTED) if troubled else 0,
        line=line_actions.standing(endpoint) if endpoint.ordered else None,
        expiry=history.first_expiry(endpoint),
        changes=history.changes_of(endpoint, visit.caller, LATEST_CHANGES, None),
        refresh=None if found.costly else refresh_seconds(found.items, endpoint),
    )


@page(TENANT + "/history")
def list_changes(visit: Visit) -> Response:
    only = visit.query.get("endpoint")
    found = history.change_page(visit.tenant, visit.caller, only, paging.ROWS, paging.after(visit))
    endpoints = {endpoint.id: endpoint for endpoint in endpoint_actions.of_tenant(visit.tenant)}
    return visit.show("history", changes=paging.of(visit, found), endpoints=endpoints)


@page(ENDPOINT + "/test", full_access=True)
def choose_test(visit: Visit) -> Response:
    examples = [summary for summary in catalogue.summaries() if summary.example_bytes]
    return visit.show("test", endpoint=visit.endpoint(), groups=catalogue.grouped(examples))


@page(ENDPOINT + "/test", "POST")
def send_test(visit: Visit) -> Response:
    delivery = resending.send_test(visit.endpoint(), visit.caller, visit.form.get("type") or None)
    return redirect(delivery_path(delivery), done="tested")


@page(ENDPOINT + "/disable", "POST")
def disable(visit: Visit) -> Response:
    return redirect(endpoint_path(endpoint_actions.disable(visit.endpoint(), visit.caller)))


@page(ENDPOINT + "/enable", "POST")
def enable(visit: Visit) -> Response:
    recover = "recover" in visit.form
    endpoint = endpoint_actions.enable(visit.endpoint(), visit.caller, drop=None, recover=recover)
    return redirect(endpoint_path(endpoint), done="enabled")


@page(ENDPOINT + "/drop", full_access=True)
def confirm_drop(visit: Visit) -> Response:
    endpoint, now = visit.endpoint(), clock.now()
    if endpoint.enabled:
        return redirect(endpoint_path(endpoint))
    endpoint.require_unlocked(visit.caller)
    counting = endpoint.backlog is not None and endpoint.backlog.running
    return visit.show(
        "drop",
        endpoint=endpoint,
        counting=counting,
        held=line_actions.count_waiting(endpoint, MOST_COUNTED),
        until=now,
        refresh=1 if counting else None,
    )


@page(ENDPOINT + "/drop", "POST")
def drop(visit: Visit) -> Response:
    """Only what the page counted is dropped, however long it has been open."""
    shown = Span(until=times.parse("until", visit.form.get("until", "")))
    endpoint = endpoint_actions.enable(visit.endpoint(), visit.caller, drop=shown, recover=False)
    return redirect(endpoint_path(endpoint), done="enabled")


@page(ENDPOINT + "/secret", full_access=True)
def show_secret(visit: Visit) -> Response:
    endpoint = visit.endpoint()
    secret = endpoint_actions.read_secret(endpoint, visit.caller)
    return visit.show("secret", endpoint=endpoint, secret=secret, overlaps=OVERLAPS)


@page(ENDPOINT + "/secret", "POST")
def rotate_secret(visit: Visit) -> Response:
    chosen = visit.form.get("overlap", "")
    overlap = int(chosen) if chosen in OVERLAPS else endpoint_actions.DEFAULT_OVERLAP_SECONDS
    endpoint = endpoint_actions.rotate_secret(visit.endpoint(), visit.caller, None, overlap)
    return redirect(endpoint_path(endpoint) + "/secret", done="rotated")


@page(ENDPOINT + "/delete", full_access=True)
def confirm_deletion(visit: Visit) -> Response:
    return visit.show("delete", endpoint=visit.endpoint())


@page(ENDPOINT + "/delete", "POST")
def delete(visit: Visit) -> Response:
    endpoint = visit.endpoint(or_deleted=True)
    with suppress(NotFound):  # it is deleted already
        endpoint_actions.delete(endpoint, visit.caller)
    return redirect(tenant_path(visit.tenant), done="deleted")
