"""Deliveries: the endpoints that a message went to, and the messages that an endpoint was sent."""

from collections import Counter

from msgspec.structs import asdict

from hookpost_core.manage import endpoint_actions, history
from hookpost_core.model import times
from hookpost_core.model.delivery.deliveries import Delivery, Status
from hookpost_core.model.times import DAY, Span, rfc3339
from hookpost_core.runtime import clock
from hookpost_core.store import event_store
from hookpost_core.store.table import Page
from hookpost_core.svix import endpoint_shapes, messages
from hookpost_core.svix.dialect import (
    ENDPOINT,
    MESSAGE,
    Listing,
    MessagePaging,
    Paging,
    Query,
    api,
    listing,
)
from hookpost_core.svix.endpoint_routes import endpoint_of
from hookpost_core.svix.messages import MessageStatus
from hookpost_core.web.api import Call, Shape, Who

# No index counts deliveries that succeeded, so the figures come from reading them.
MOST_COUNTED = 5000
_COUNTED_BY_DEFAULT = 28 * DAY

_EXPANDED_STATUSES = {
    Status.SUCCEEDED: MessageStatus.SUCCESS,
    Status.PENDING: MessageStatus.PENDING,
    Status.HELD: MessageStatus.PENDING,
    Status.EXHAUSTED: MessageStatus.FAIL,
    Status.CANCELLED: MessageStatus.CANCELED,
}
# SDKs before 1.93 throw on CANCELED. Svix shows them a success instead, which would be untrue here,
# because the receiver never got the message.
_PLAIN_STATUSES = _EXPANDED_STATUSES | {Status.CANCELLED: MessageStatus.FAIL}


class DestinationPaging(Paging, frozen=True):
    expanded_statuses: bool = False


class ByStatus(MessagePaging, frozen=True):
    status: MessageStatus | None = None
    expanded_statuses: bool = False


class Period(Query, frozen=True):
    since: str | None = None
    until: str | None = None


@api.route("GET", MESSAGE + "/endpoint", Who.ADMIN)
def list_attempted_destinations(call: Call, query: DestinationPaging) -> Listing[dict[str, object]]:
    event = messages.of(call)
    statuses = _EXPANDED_STATUSES if query.expanded_statuses else _PLAIN_STATUSES
    deliveries = {delivery.endpoint: delivery for delivery in history.deliveries_of(event)}
    rest = [
        endpoint
        for endpoint in reversed(endpoint_actions.of_tenant(event.tenant))
        if endpoint.id in deliveries and endpoint.id > (query.cursor or "")
    ]
    shown = [
        _with_status(endpoint_shapes.shown(e, call.caller), deliveries[e.id], statuses)
        for e in rest[: query.limit]
    ]
    return listing(query, Page(rest, None), shown, lambda endpoint: endpoint.id)


@api.route("GET", ENDPOINT + "/msg", Who.ADMIN)
def list_attempted_messages(call: Call, query: ByStatus) -> Listing[dict[str, object]]:
    expanded = query.expanded_statuses or query.status is MessageStatus.CANCELED
    statuses = _EXPANDED_STATUSES if expanded else _PLAIN_STATUSES
    # Asking for failures gives only what a recovery would send, and so nothing that is cancelled.
    ours = [status for status, theirs in _EXPANDED_STATUSES.items() if theirs == query.status]
    wanted = history.Filter(span=query.span, status=ours[0] if len(ours) == 1 else None)
    narrowed = query.types or query.tag or query.channel or query.status is not None
    rows = history.FILTER_WINDOW if narrowed else query.limit
    page = history.delivery_page(endpoint_of(call), wanted, rows, query.cursor)
    deliveries = {d.event: d for d in page.items if query.status is None or d.status in ours}
    stored = event_store.records.load_many(map(event_store.key, deliveries))
    events = [event for event in stored if query.admits(event)]
    found = [deliveries[event.id] for event in events]
    fitting = messages.all_shown(events[: query.limit], with_content=query.with_content)
    shown = [_with_status(m, d, statuses) for m, d in zip(fitting, found, strict=False)]
    return listing(query, Page(found, page.cursor), shown, lambda delivery: delivery.id)


@api.route("GET", ENDPOINT + "/stats", Who.ADMIN)
def get_stats(call: Call, query: Period) -> dict[str, int]:
    endpoint, span = endpoint_of(call), times.span(query.since, query.until)
    if query.since is None:
        span = Span(max(min(span.until, clock.now()) - _COUNTED_BY_DEFAULT, 0), span.until)
    counts: Counter[MessageStatus] = Counter()
    after = None
    while (left := MOST_COUNTED - counts.total()) > 0:
        page = history.delivery_page(endpoint, history.Filter(span=span), left, after)
        counts.update(_EXPANDED_STATUSES[delivery.status] for delivery in page.items)
        if (after := page.cursor) is None or not page.items:  # the rest has expired
            break
    return {status.name.lower(): counts[status] for status in MessageStatus}


def _with_status(
    shape: Shape, delivery: Delivery, statuses: dict[Status, MessageStatus]
) -> dict[str, object]:
    status, next_at = statuses[delivery.status], delivery.next_attempt_at
    fields = dict(zip(shape.__struct_encode_fields__, asdict(shape).values(), strict=True))
    return fields | {
        "status": status,
        "statusText": status.name.lower(),
        "nextAttempt": next_at and rfc3339(next_at),
    }
