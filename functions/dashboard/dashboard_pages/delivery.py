"""One delivery: its attempts, its body, Resend, and the same request as a curl line."""

import re
import shlex

from dashboard_pages.site import back_links, paging
from dashboard_pages.site.rendering import (
    SHOWN_BODY_BYTES,
    delivery_path,
    endpoint_path,
    refresh_seconds,
)
from dashboard_pages.site.routing import DELIVERY, page, plain_text, redirect
from dashboard_pages.site.visits import Visit
from hookpost_core.manage import history, resending
from hookpost_core.model.attempt.attempts import Attempt
from hookpost_core.model.delivery import signed_requests
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.refusals import Conflict
from hookpost_core.model.request.headers import MASK
from hookpost_core.model.times import SECOND
from hookpost_core.runtime import clock
from hookpost_core.runtime.settings import settings
from hookpost_core.store.table import Page
from hookpost_core.web.gateway import Response

FILL_IN = "FILL_IN"
# The second half of a double click can hit the page that the first half loaded, whose form is new.
SAME_RESEND_WITHIN = 2 * SECOND


@page(DELIVERY)
def show_delivery(visit: Visit) -> Response:
    endpoint = visit.endpoint(or_deleted=True)
    delivery = history.delivery(endpoint, visit.path["delivery"])
    attempts = history.attempts(delivery, visit.caller, paging.cursor(visit))
    body, rendered, overgrown = history.body_if_kept(delivery), None, None
    if body is not None and endpoint.config.body_template:
        try:
            rendered = history.body_to_send(endpoint, delivery)
        except Conflict as refusal:
            overgrown = refusal.detail
    return visit.show(
        "delivery",
        endpoint=endpoint,
        delivery=delivery,
        attempts=_paged(visit, attempts, delivery),
        back=back_links.to_list(visit, endpoint_path(endpoint), delivery.id),
        to_fill_in=list(signed_requests.private_headers(endpoint)),
        body=body,
        rendered=rendered,
        overgrown=overgrown,
        refresh=refresh_seconds([delivery]),
    )


def _paged(visit: Visit, attempts: Page[Attempt], delivery: Delivery) -> paging.Rows[Attempt]:
    """The cursor of attempts is the number above a page's newest, so it can be counted back."""
    newest = attempts.items[0].number if attempts.items else 0
    above = newest + 1 + history.LATEST_ATTEMPTS
    previous = visit.link(after=str(above) if above <= delivery.attempt_count else None)
    return paging.Rows(
        attempts.items,
        previous=previous if paging.cursor(visit) else None,
        next=attempts.cursor and visit.link(after=attempts.cursor),
    )


@page(DELIVERY + "/resend", "POST")
def resend(visit: Visit) -> Response:
    endpoint = visit.endpoint(or_deleted=True)
    delivery = history.delivery(endpoint, visit.path["delivery"])
    done = _resend_once(visit, endpoint, delivery)
    return redirect(delivery_path(delivery), back=visit.query.get("back"), done=done)


def _resend_once(visit: Visit, endpoint: Endpoint, delivery: Delivery) -> str | None:
    """Returns the message to show, if there is one."""
    same_form = visit.caller.request in delivery.requests
    if not same_form and delivery.resent_since(clock.now() - SAME_RESEND_WITHIN):
        return "just-resent"
    resending.resend(endpoint, visit.caller, delivery)
    return None


@page(DELIVERY + "/cancel", "POST")
def cancel(visit: Visit) -> Response:
    delivery = history.delivery(visit.endpoint(or_deleted=True), visit.path["delivery"])
    return redirect(delivery_path(resending.cancel(delivery)), back=visit.query.get("back"))


@page(DELIVERY + "/try", "POST")
def try_now(visit: Visit) -> Response:
    """Resend the delivery that blocks a line, unless it has left the line by now."""
    endpoint = visit.endpoint()
    delivery = history.delivery(endpoint, visit.path["delivery"])
    done = _resend_once(visit, endpoint, delivery) if delivery.in_line else None
    return redirect(endpoint_path(endpoint), done=done)


@page(DELIVERY + "/skip", "POST")
def skip(visit: Visit) -> Response:
    """It names the delivery, so the same form does not skip the next one."""
    endpoint = visit.endpoint()
    try:
        resending.cancel(history.delivery(endpoint, visit.path["delivery"]))
    except Conflict:  # it has left the line by itself
        return redirect(endpoint_path(endpoint))
    return redirect(endpoint_path(endpoint), done="skipped")


@page(DELIVERY + "/body")
def raw_body(visit: Visit) -> Response:
    """As an attempt would send it now."""
    endpoint = visit.endpoint(or_deleted=True)
    delivery = history.delivery(endpoint, visit.path["delivery"])
    return plain_text(history.body_to_send(endpoint, delivery).decode())


@page(DELIVERY + "/curl", full_access=True)
def curl(visit: Visit) -> Response:
    endpoint = visit.endpoint()
    delivery = history.delivery(endpoint, visit.path["delivery"])
    request = signed_requests.build(
        endpoint,
        delivery,
        history.body_to_send(endpoint, delivery),
        settings().brand,
        clock.now(),
        settings().default_signature,
    )
    headers = signed_requests.shown_headers(endpoint, request)
    options = [
        f"-H {shlex.quote(f'{k}: {FILL_IN if v == MASK else v}')}"
        for k, v in headers.items()
        if k not in ("host", "content-length")
    ]
    command = " \\\n  ".join(
        [f"curl -i --globoff --path-as-is {shlex.quote(request.url)}", *options]
    )
    if len(request.body) > SHOWN_BODY_BYTES:
        return plain_text(f"{command} \\\n  --data-binary @body.json")
    # Escapes, because a terminal would not pass a pasted tab or carriage return on unchanged.
    escaped = re.sub(
        r"[\\\x00-\x1f\x7f]", lambda match: f"\\0{ord(match[0]):03o}", request.body.decode()
    )
    return plain_text(f"printf %b {shlex.quote(escaped)} |\n{command} \\\n  --data-binary @-")
