"""What came of messages: deliveries, attempts and an endpoint's figures."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import asdict

from hookpost_core.manage import endpoint_actions, history
from hookpost_core.model import times, type_patterns
from hookpost_core.model.attempts import Attempt, Trigger
from hookpost_core.model.callers import Caller
from hookpost_core.model.deliveries import Delivery, Status
from hookpost_core.model.events import Event
from hookpost_core.model.times import DAY, Span, rfc3339
from hookpost_core.runtime import clock
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.store import event_store
from hookpost_core.svix import endpoint_shapes, messages
from hookpost_core.svix.dialect import (
    APP,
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

_STATUSES = {
    Status.SUCCEEDED: MessageStatus.SUCCESS,
    Status.PENDING: MessageStatus.PENDING,
    Status.HELD: MessageStatus.PENDING,
    Status.EXHAUSTED: MessageStatus.FAIL,
    Status.CANCELLED: MessageStatus.CANCELED,
}


class ByStatus(MessagePaging, frozen=True):
    status: MessageStatus | None = None
    expanded_statuses: bool = True  # never the other way, which would show cancelled as success


class AttemptFilter(ByStatus, frozen=True):
    status_code_class: int | None = None
    endpoint_id: str | None = None


class Period(Query, frozen=True):
    since: str | None = None
    until: str | None = None


class AttemptOut(Shape, frozen=True):
    id: str
    msg_id: str
    endpoint_id: str
    url: str
    timestamp: str
    status: MessageStatus
    status_text: str
    trigger_type: int
    response: str
    response_status_code: int
    response_duration_ms: int


@api.route("GET", APP + "/attempt/msg/{event}", Who.ADMIN)
def list_attempts(call: Call, query: AttemptFilter) -> Listing[AttemptOut]:
    event, span = messages.of(call), query.span
    deliveries = history.deliveries_of(event) if _admits(query, event) else []
    if query.endpoint_id is not None:
        these = endpoint_actions.of_tenant(event.tenant)
        named = {query.endpoint_id, *(e.id for e in these if e.external_id == query.endpoint_id)}
        deliveries = [delivery for delivery in deliveries if delivery.endpoint in named]
    attempts = map_concurrently(lambda delivery: list(_attempts(delivery, call.caller)), deliveries)
    shown = [
        _attempt_shown(delivery, attempt, with_content=query.with_content)
        for delivery, its in zip(deliveries, attempts, strict=True)
        for attempt in its
        if attempt.started_at in span
    ]
    wanted = [
        attempt
        for attempt in sorted(shown, key=lambda attempt: attempt.id, reverse=True)
        if query.status in (None, attempt.status)
        and query.status_code_class in (None, attempt.response_status_code // 100 * 100)
        and (query.iterator is None or attempt.id < query.iterator)
    ]
    page = wanted[: query.limit]
    return listing(page, page[-1].id if len(wanted) > len(page) else None)


@api.route("GET", MESSAGE + "/endpoint", Who.ADMIN)
def list_attempted_destinations(call: Call, query: Paging) -> Listing[dict[str, object]]:
    event = messages.of(call)
    deliveries = {delivery.endpoint: delivery for delivery in history.deliveries_of(event)}
    rest = [
        endpoint
        for endpoint in reversed(endpoint_actions.of_tenant(event.tenant))
        if endpoint.id in deliveries and endpoint.id > (query.iterator or "")
    ]
    page = rest[: query.limit]
    shown = [_with_status(endpoint_shapes.shown(e, call.caller), deliveries[e.id]) for e in page]
    return listing(shown, page[-1].id if len(rest) > len(page) else None)


@api.route("GET", ENDPOINT + "/msg", Who.ADMIN)
def list_attempted_messages(call: Call, query: ByStatus) -> Listing[dict[str, object]]:
    ours = [status for status, theirs in _STATUSES.items() if theirs == query.status]
    wanted = history.Filter(span=query.span, status=ours[0] if len(ours) == 1 else None)
    narrowed = query.types or query.tag or query.channel or query.status is not None
    rows = history.FILTER_WINDOW if narrowed else query.limit
    page = history.delivery_page(endpoint_of(call), wanted, rows, query.iterator)
    deliveries = {d.event: d for d in page.items if query.status is None or d.status in ours}
    stored = event_store.records.load_many(map(event_store.key, deliveries))
    found = [event for event in stored if _admits(query, event)]
    shown = messages.all_shown(found[: query.limit], with_content=query.with_content)
    kept = [deliveries[event.id] for event in found[: len(shown)]]
    return listing(
        list(map(_with_status, shown, kept)), kept[-1].id if len(kept) < len(found) else page.cursor
    )


@api.route("GET", ENDPOINT + "/stats", Who.ADMIN)
def get_stats(call: Call, query: Period) -> dict[str, int]:
    endpoint, span = endpoint_of(call), times.span(query.since, query.until)
    if query.since is None:
        span = Span(max(min(span.until, clock.now()) - _COUNTED_BY_DEFAULT, 0), span.until)
    counts: Counter[MessageStatus] = Counter()
    after = None
    while (left := MOST_COUNTED - counts.total()) > 0:
        page = history.delivery_page(endpoint, history.Filter(span=span), left, after)
        counts.update(_STATUSES[delivery.status] for delivery in page.items)
        if (after := page.cursor) is None or not page.items:  # the rest has expired
            break
    return {status.name.lower(): counts[status] for status in MessageStatus}


def _admits(query: MessagePaging, event: Event) -> bool:
    labelled = query.tag in (None, *event.tags) and query.channel in (None, *event.channels)
    return labelled and type_patterns.matches(query.types, event.type)


def _attempts(delivery: Delivery, caller: Caller) -> Iterator[Attempt]:
    page = history.attempts(delivery, caller)
    yield from page.items
    while page.cursor is not None:
        page = history.attempts(delivery, caller, page.cursor)
        yield from page.items


def _attempt_shown(delivery: Delivery, attempt: Attempt, *, with_content: bool) -> AttemptOut:
    status = MessageStatus.SUCCESS if attempt.succeeded else MessageStatus.FAIL
    response = attempt.summary if attempt.error else attempt.response_body or ""
    return AttemptOut(
        # It sorts by time, so that it can be the iterator.
        id=f"atmpt_{attempt.started_at:012x}{delivery.id[-12:]}{attempt.number:03x}",
        msg_id=delivery.event,
        endpoint_id=delivery.endpoint,
        url=attempt.url,
        timestamp=rfc3339(attempt.started_at),
        status=status,
        status_text=status.name.lower(),
        trigger_type=int(attempt.trigger is Trigger.MANUAL),
        response=response if with_content else "",
        response_status_code=attempt.status_code or 0,
        response_duration_ms=attempt.duration_ms or 0,
    )


def _with_status(shape: Shape, delivery: Delivery) -> dict[str, object]:
    status, next_at = _STATUSES[delivery.status], delivery.next_attempt_at
    fields = dict(zip(shape.__struct_encode_fields__, asdict(shape).values(), strict=True))
    return fields | {
        "status": status,
        "statusText": status.name.lower(),
        "nextAttempt": next_at and rfc3339(next_at),
    }
