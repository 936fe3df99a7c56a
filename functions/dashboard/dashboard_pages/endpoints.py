"""A tenant's endpoints, one endpoint with its deliveries, and what can be done to it."""

from contextlib import suppress
from functools import partial

from dashboard_pages import catalogue, filtering, health, job_reports, logs, paging
from dashboard_pages.rendering import (
    MOST_COUNTED,
    delivery_path,
    endpoint_path,
    refresh_seconds,
    tenant_path,
)
from dashboard_pages.site import ENDPOINT, TENANT, page, redirect
from dashboard_pages.visits import Visit
from hookpost_core.manage import endpoint_actions, history, request_limits, resending, undelivered
from hookpost_core.model import ids, times
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.history.changes import Change
from hookpost_core.model.ids import DeliveryId
from hookpost_core.model.refusals import NotFound
from hookpost_core.model.times import Span
from hookpost_core.ordering import summaries
from hookpost_core.runtime import clock
from hookpost_core.store import change_store, event_scans
from hookpost_core.store.table import Page
from hookpost_core.web.gateway import Response

LATEST_CHANGES = 5
OVERLAPS = {"86400": "in 24 hours", "3600": "in 1 hour", "604800": "in 7 days", "0": "now"}


@page(TENANT)
def list_endpoints(visit: Visit) -> Response:
    healths = health.of(visit.endpoints)

    def works(endpoint: Endpoint) -> bool:
        return endpoint.enabled and not endpoint.streak.since and healths[endpoint.id].sound

    troubled_first = sorted(visit.endpoints, key=works)
    return visit.show(
        "endpoints", endpoints=troubled_first, healths=healths, refresh=refresh_seconds()
    )


@page(ENDPOINT)
def show_endpoint(visit: Visit) -> Response:
    endpoint = visit.endpoint(or_deleted=True)
    wanted, errors = filtering.wanted(visit)
    view = logs.view(visit, _deliveries(endpoint, wanted))
    troubled = not endpoint.enabled or endpoint.streak.since or endpoint.past_streaks.ignored_before
    return visit.show(
        "endpoint",
        endpoint=endpoint,
        health=health.of([endpoint])[endpoint.id],
        view=view,
        goes_on_at=view.goes_on_at,
        refresh_from=view.refresh_from,
        glimpses=event_scans.glimpses(delivery.event for delivery in view.rows.items),
        errors=errors,
        statuses=filtering.STATUSES,
        exhausted=undelivered.count_exhausted(endpoint, MOST_COUNTED),
        waiting=undelivered.count_waiting(endpoint, MOST_COUNTED) if troubled else 0,
        line=summaries.of(endpoint) if endpoint.config.ordered else None,
        expiry=undelivered.first_expiry(endpoint),
        recovery=job_reports.recovery(endpoint),
        backlog=job_reports.backlog(endpoint),
        changes=history.latest_changes(endpoint, visit.caller, LATEST_CHANGES),
        refresh=refresh_seconds(view.rows.items, endpoint),
    )


def _deliveries(endpoint: Endpoint, wanted: history.Filter) -> logs.Log[Delivery]:
    def read(limit: int, after: str | None, backwards: bool) -> Page[Delivery]:
        return history.delivery_page(endpoint, wanted, limit, after, oldest_first=backwards)

    return logs.Log(
        paging.Source(read, lambda delivery: delivery.id),
        time_at=lambda cursor: ids.delivery_time(DeliveryId(cursor)),
        load=partial(history.deliveries_named, endpoint),
    )


@page(TENANT + "/history")
def list_changes(visit: Visit) -> Response:
    def read(limit: int, after: str | None, backwards: bool) -> Page[Change]:
        only = visit.query.get("endpoint")
        return history.change_page(
            visit.tenant, visit.caller, only, limit, after, oldest_first=backwards
        )

    changes = paging.filled(visit, paging.Source(read, change_store.order))
    return visit.show("history", changes=changes, endpoints={e.id: e for e in visit.endpoints})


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
    request_limits.require_unlocked(endpoint, visit.caller)
    counting = endpoint.backlog is not None and endpoint.backlog.running
    return visit.show(
        "drop",
        endpoint=endpoint,
        counting=counting,
        held=undelivered.count_waiting(endpoint, MOST_COUNTED),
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
