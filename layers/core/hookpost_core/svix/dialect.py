"""How Svix's API differs from ours on the wire: errors, pages, query strings and repeats."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import parse_qsl, urlencode

import msgspec
from msgspec import Meta, Raw
from msgspec.structs import replace

from hookpost_core.model import ids, times
from hookpost_core.model.access.callers import Caller
from hookpost_core.model.event.events import Event
from hookpost_core.model.filtering import type_patterns
from hookpost_core.model.refusals import Invalid, NotFound, Refusal
from hookpost_core.model.structs import Input
from hookpost_core.model.times import END_OF_TIME, Span
from hookpost_core.store.table import CURSOR, Page
from hookpost_core.web.api import Api, Call, Operation, Problem, Shape
from hookpost_core.web.gateway import Request, Routes

R = TypeVar("R")
T = TypeVar("T")

APP = "/api/v1/app/{tenant}"
ENDPOINT = APP + "/endpoint/{endpoint}"
MESSAGE = APP + "/msg/{event}"

# The iterator of an empty last page starts with this, which no cursor does.
_AFTER_THE_END = "~"

_MAPS = ("headers", "metadata", "schemas")
_CODES = {401: "authentication_failed", 403: "insufficient_access", 409: "conflict"}
# The use cases refuse a field by our name for it.
_THEIR_NAMES = {
    "data": "payload",
    "expiresInSeconds": "expiry",
    "externalId": "uid",
    "idempotencyKey": "eventId",
    "overlapSeconds": "gracePeriodSeconds",
    "rateLimit": "throttleRate",
    "type": "eventType",
}


class _Routes(Routes[Operation]):
    def find(self, request: Request) -> tuple[Operation, dict[str, str]]:
        try:
            return super().find(request)
        except Refusal:
            detail = "This stack does not have that call of Svix's API."
            raise NotFound(detail, code="not_implemented") from None


class _SvixApi(Api):
    def __init__(self) -> None:
        super().__init__()
        self.routes = _Routes()

    def serve(self, event: dict[str, Any]) -> dict[str, Any]:
        query = _with_one_list_of_types(event.get("rawQueryString", ""))
        event = event | {"rawQueryString": urlencode(query)}
        if "/php" in event["headers"].get("user-agent", "") and event.get("body"):
            event["body"] = _with_empty_maps(event["body"])
        answer = super().serve(event)
        if answer["statusCode"] < 400:
            return answer
        error = _error(msgspec.json.decode(answer["body"], type=Problem), dict(query))
        headers = answer["headers"] | {"content-type": "application/json"}
        return answer | {"headers": headers, "body": msgspec.json.encode(error).decode()}


api = _SvixApi()


def _with_one_list_of_types(query: str) -> list[tuple[str, str]]:
    """Some SDKs join the types with commas, and others repeat the parameter."""
    pairs = parse_qsl(query)
    types = ",".join(value for name, value in pairs if name == "event_types")
    return [(name, types if name == "event_types" else value) for name, value in pairs]


def _with_empty_maps(body: str) -> str:
    """PHP writes an empty map as an empty list, also one that it has just read from us."""
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        fields = msgspec.json.decode(body, type=dict[str, Raw])
        if maps := [name for name in _MAPS if fields.get(name) == Raw(b"[]")]:
            return msgspec.json.encode(fields | dict.fromkeys(maps, Raw(b"{}"))).decode()
    return body


def _error(problem: Problem, query: dict[str, str]) -> dict[str, object]:
    ours = problem.field or ""
    as_sent = problem.code in ("unsupported", "unknown_field")
    field, detail = ours if as_sent else _THEIR_NAMES.get(ours, ours), problem.detail
    if detail.startswith(ours):
        detail = field + detail.removeprefix(ours)
    if problem.status != 422:
        return {"code": _CODES.get(problem.status, problem.code), "detail": detail}
    place = ["query" if field in query else "body", *field.split(".")]
    return {"detail": [{"loc": place, "msg": detail, "type": problem.code}]}


def refuse_given(cure: str, **fields: object) -> None:
    """For fields that we cannot honour. SDKs send null or an empty list for one that is unused."""
    for name, value in fields.items():
        if value is not False and value not in (None, []):
            raise Invalid(name, f"is not supported. {cure}", code="unsupported")


def caller(call: Call) -> Caller:
    """With the same `request` on each try, so that an SDK's retry changes nothing twice."""
    key = call.request.headers.get("idempotency-key")
    if not key or call.request.method != "POST":
        return call.caller
    return replace(call.caller, request=ids.digest(call.request.path, key)[:12])


def customer(call: Call) -> Caller:
    """The caller of a request that sends to an endpoint, or says where to send. A backend usually
    makes these for a customer, so the operator's lock refuses them as it does the customer's."""
    return replace(caller(call), for_customer=True)


class Query(Input, frozen=True, rename=None):
    """Unlike its bodies, Svix's query strings are in snake case."""


class Paging(Query, frozen=True):
    limit: Annotated[int, Meta(ge=1, le=250)] = 50
    iterator: str | None = None

    def __post_init__(self) -> None:
        if self.iterator is not None and not re.fullmatch(CURSOR, self.iterator):
            raise Invalid("iterator", "is not one that this API gave. Pass it unchanged.")

    @property
    def cursor(self) -> str | None:
        return self.iterator and (self.iterator.removeprefix(_AFTER_THE_END) or None)


class MessagePaging(Paging, frozen=True):
    before: str | None = None
    after: str | None = None
    channel: str | None = None
    tag: str | None = None
    event_types: str | None = None
    with_content: bool = True

    @property
    def span(self) -> Span:
        """Svix leaves both ends out."""
        return Span(
            since=0 if self.after is None else times.parse("after", self.after) + 1,
            until=END_OF_TIME
            if self.before is None
            else max(times.parse("before", self.before) - 1, 0),
        )

    @property
    def types(self) -> list[str]:
        return re.findall("[^,]+", self.event_types or "")

    def admits(self, event: Event) -> bool:
        """Whether the event has the type, tag and channel that are asked for."""
        labelled = self.tag in (None, *event.tags) and self.channel in (None, *event.channels)
        return labelled and type_patterns.matches(self.types, event.type)


class Listing(Shape, Generic[T], frozen=True):
    data: Sequence[T]
    iterator: str | None
    done: bool


def listing(
    query: Paging, page: Page[R], shown: Sequence[T], position: Callable[[R], str]
) -> Listing[T]:
    """The answer for a page of records. `shown` may hold only the first of them, and `position`
    gives the cursor that goes on after a record.

    The PHP SDK throws unless even the last page has an iterator, and other programs read on until
    the iterator is null. So it is null only for a request that has gone past an empty last page.
    """
    whole = len(shown) == len(page.items)
    if whole and page.cursor is not None:
        return Listing(shown, page.cursor, done=False)
    if shown:
        return Listing(shown, position(page.items[len(shown) - 1]), done=whole)
    past_the_end = (query.iterator or "").startswith(_AFTER_THE_END)
    return Listing([], None if past_the_end else _AFTER_THE_END + (query.cursor or ""), done=True)
