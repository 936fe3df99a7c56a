"""One delivery: its attempts, its body, Resend, and the same request as a curl line."""

import re
import shlex
from contextlib import suppress

from dashboard_pages import paging
from dashboard_pages.rendering import (
    SHOWN_BODY_BYTES,
    delivery_path,
    endpoint_path,
    refresh_seconds,
)
from dashboard_pages.site import DELIVERY, page, plain_text, redirect
from dashboard_pages.visits import Visit
from hookpost_core.manage import history, resending
from hookpost_core.model import signed_requests
from hookpost_core.model.refusals import Conflict
from hookpost_core.model.request.headers import MASK
from hookpost_core.runtime import clock
from hookpost_core.runtime.settings import settings
from hookpost_core.web.gateway import Response

FILL_IN = "FILL_IN"


@page(DELIVERY)
def show_delivery(visit: Visit) -> Response:
    endpoint = visit.endpoint(or_deleted=True)
    delivery = history.delivery(endpoint, visit.path["delivery"])
    attempts = history.attempts(delivery, visit.caller, paging.after(visit))
    body, rendered, overgrown = history.body_if_kept(delivery), None, None
    if body is not None and endpoint.body_template:
        try:
            rendered = history.body_to_send(endpoint, delivery)
        except Conflict as refusal:
            overgrown = refusal.detail
    return visit.show(
        "delivery",
        endpoint=endpoint,
        delivery=delivery,
        attempts=paging.of(visit, attempts),
        to_fill_in=list(signed_requests.private_headers(endpoint)),
        body=body,
        rendered=rendered,
        overgrown=overgrown,
        refresh=refresh_seconds([delivery]) if delivery.open or delivery.due_at else None,
    )


@page(DELIVERY + "/resend", "POST")
def resend(visit: Visit) -> Response:
    endpoint = visit.endpoint(or_deleted=True)
    delivery = history.delivery(endpoint, visit.path["delivery"])
    resending.resend(endpoint, visit.caller, delivery)
    return redirect(delivery_path(delivery), back=visit.query.get("back"))


@page(DELIVERY + "/cancel", "POST")
def cancel(visit: Visit) -> Response:
    delivery = history.delivery(visit.endpoint(or_deleted=True), visit.path["delivery"])
    return redirect(delivery_path(resending.cancel(delivery)), back=visit.query.get("back"))


@page(DELIVERY + "/skip", "POST")
def skip(visit: Visit) -> Response:
    """It names the delivery, so a second click does not skip the next one."""
    endpoint = visit.endpoint()
    with suppress(Conflict):  # it has left the line by itself
        resending.cancel(history.delivery(endpoint, visit.path["delivery"]))
    return redirect(endpoint_path(endpoint))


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
