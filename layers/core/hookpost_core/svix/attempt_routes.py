"""Attempts: those of a message, those to an endpoint, and one by its id."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from hookpost_core.erasure import data_erasure
from hookpost_core.manage import endpoint_actions, history
from hookpost_core.model.access.callers import Caller
from hookpost_core.model.attempt.attempts import Attempt, Trigger
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.event.events import Event
from hookpost_core.model.filtering import type_patterns
from hookpost_core.model.refusals import NotFound
from hookpost_core.model.times import Span, rfc3339
from hookpost_core.runtime.concurrency import chunks, map_concurrently
from hookpost_core.store import event_store
from hookpost_core.store.table import Page
from hookpost_core.svix import messages
from hookpost_core.svix.delivery_routes import ByStatus
from hookpost_core.svix.dialect import APP, MESSAGE, Listing, Query, api, listing
from hookpost_core.svix.endpoint_routes import endpoint_of
from hookpost_core.svix.messages import MessageOut, MessageStatus
from hookpost_core.web.api import Call, Shape, Who

_ATTEMPT = MESSAGE + "/attempt/{attempt}"
# The time of the attempt, the end of its delivery's id, and its number.
_ID = re.compile("atmpt_[0-9a-f]{12}([0-9a-f]{12})([0-9a-f]{3,6})")
_DELIVERIES_AT_ONCE = 25


class AttemptFilter(ByStatus, frozen=True):
    status_code_class: int | None = None

    def admits_attempt(self, attempt: Attempt) -> bool:
        return (
            attempt.started_at in self.span
            and self.status in (None, _status(attempt))
            and self.status_code_class in (None, (attempt.status_code or 0) // 100 * 100)
        )


class OfMessage(AttemptFilter, frozen=True):
    endpoint_id: str | None = None


class OfEndpoint(AttemptFilter, frozen=True):
    with_msg: bool = False


class OneAttempt(Query, frozen=True):
    expanded_statuses: bool = False  # no attempt is ever cancelled


class AttemptOut(Shape, frozen=True, omit_defaults=True):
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
    msg: MessageOut | None = None


class _Found(NamedTuple):
    delivery: Delivery
    attempt: Attempt

    @property
    def id(self) -> str:
        """Ids sort by time, so an id is also the position in a message's list."""
        started_at, number = self.attempt.started_at, self.attempt.number
        return f"atmpt_{started_at:012x}{self.delivery.id[-12:]}{number:03x}"

    @property
    def position(self) -> str:
        """In an endpoint's list, which is in the order of the deliveries."""
        return f"{self.delivery.id}.{self.attempt.number:06d}"

    def shown(self, *, with_content: bool) -> AttemptOut:
        attempt, status = self.attempt, _status(self.attempt)
        reply = "EXPUNGED" if attempt.response_body is None else attempt.response_body
        return AttemptOut(
            id=self.id,
            msg_id=self.delivery.event,
            endpoint_id=self.delivery.endpoint,
            url=attempt.url,
            timestamp=rfc3339(attempt.started_at),
            status=status,
            status_text=status.name.lower(),
            trigger_type=int(attempt.trigger is Trigger.MANUAL),
            response=(attempt.summary if attempt.error else reply) if with_content else "",
            response_status_code=attempt.status_code or 0,
            response_duration_ms=attempt.duration_ms or 0,
        )


@api.route("GET", APP + "/attempt/msg/{event}", Who.ADMIN)
@api.route("GET", MESSAGE + "/attempt", Who.ADMIN)  # these two are its older paths
@api.route("GET", MESSAGE + "/endpoint/{endpoint}/attempt", Who.ADMIN)
def list_attempts_of_message(call: Call, query: OfMessage) -> Listing[AttemptOut]:
    event = messages.of(call)
    deliveries = history.deliveries_of(event) if query.admits(event) else []
    if name := call.path.get("endpoint", query.endpoint_id):
        these = endpoint_actions.of_tenant(event.tenant)
        named = {name, *(e.id for e in these if e.config.external_id == name)}
        deliveries = [delivery for delivery in deliveries if delivery.endpoint in named]
    found = _attempts(deliveries, query, call.caller)
    rest = [each for each in found if query.cursor is None or each.id < query.cursor]
    rest.sort(key=lambda each: each.id, reverse=True)
    shown = [each.shown(with_content=query.with_content) for each in rest[: query.limit]]
    return listing(query, Page(rest, None), shown, lambda each: each.id)


@api.route("GET", APP + "/attempt/endpoint/{endpoint}", Who.ADMIN)
def list_attempts_to_endpoint(call: Call, query: OfEndpoint) -> Listing[AttemptOut]:
    """No index holds attempts by their time, so this goes through the deliveries, newest first.

    `after` cannot shorten that, because a delivery of any age may have been resent since.
    """
    span, after = query.span, query.cursor
    wanted = history.Filter(span=Span(until=span.until))
    # A position sorts after the id of its own delivery, so the page starts with that delivery.
    page = history.delivery_page(endpoint_of(call), wanted, history.FILTER_WINDOW, after)
    deliveries = [
        delivery
        for delivery in page.items
        if type_patterns.matches(query.types, delivery.type)
        and (delivery.last_attempt is None or delivery.last_attempt.started_at >= span.since)
    ]
    if query.tag or query.channel:
        labelled = {id for id, event in _events(deliveries).items() if query.admits(event)}
        deliveries = [delivery for delivery in deliveries if delivery.event in labelled]
    attempts = _attempts(deliveries, query, call.caller)
    rest = (each for each in attempts if after is None or each.position < after)
    found = list(islice(rest, query.limit + 1))
    shown = [each.shown(with_content=query.with_content) for each in found[: query.limit]]
    if query.with_msg:
        shown = _with_messages(shown, _events(each.delivery for each in found), query)
    return listing(query, Page(found, page.cursor), shown, lambda each: each.position)


def _events(deliveries: Iterable[Delivery]) -> dict[str, Event]:
    stored = event_store.records.load_many(event_store.key(d.event) for d in deliveries)
    return {event.id: event for event in stored}


def _with_messages(
    attempts: list[AttemptOut], events: dict[str, Event], query: OfEndpoint
) -> list[AttemptOut]:
    """As many of the first attempts as fit in a reply once each holds its message."""
    theirs = [events[attempt.msg_id] for attempt in attempts if attempt.msg_id in events]
    fitting = messages.all_shown(theirs, with_content=query.with_content)
    kept = attempts if len(fitting) == len(theirs) else attempts[: len(fitting)]
    by_id = {message.id: message for message in fitting}
    return [replace(attempt, msg=by_id.get(attempt.msg_id)) for attempt in kept]


@api.route("GET", _ATTEMPT, Who.ADMIN)
def get_attempt(call: Call, query: OneAttempt) -> AttemptOut:
    return _named(call).shown(with_content=True)


@api.route("DELETE", _ATTEMPT + "/content", Who.ADMIN, 204)
def expunge_attempt_content(call: Call) -> None:
    data_erasure.erase_reply(*_named(call), call.caller)


def _named(call: Call) -> _Found:
    event, id = messages.of(call), call.path["attempt"]
    if parts := _ID.fullmatch(id):
        below = str(int(parts[2], 16) + 1)
        for delivery in (d for d in history.deliveries_of(event) if d.id.endswith(parts[1])):
            for attempt in history.attempts(delivery, call.caller, below, limit=1).items:
                if (found := _Found(delivery, attempt)).id == id:
                    return found
    raise NotFound("The message has no attempt with that id.")


def _attempts(
    deliveries: Sequence[Delivery], query: AttemptFilter, caller: Caller
) -> Iterator[_Found]:
    """The attempts that the query asks for, newest first within each delivery. They are read only
    as they are needed."""

    def all_of(delivery: Delivery) -> list[_Found]:
        page = history.attempts(delivery, caller)
        attempts = page.items
        while page.cursor is not None:
            page = history.attempts(delivery, caller, page.cursor)
            attempts += page.items
        return [_Found(delivery, attempt) for attempt in attempts if query.admits_attempt(attempt)]

    for some in chunks(deliveries, _DELIVERIES_AT_ONCE):
        for found in map_concurrently(all_of, some):
            yield from found


def _status(attempt: Attempt) -> MessageStatus:
    return MessageStatus.SUCCESS if attempt.succeeded else MessageStatus.FAIL
