"""What the routes share: the `api` that they are registered on, path prefixes, and paging."""

import base64
import re
from collections.abc import Sequence
from typing import Annotated, Generic, TypeVar

from msgspec import Meta

from hookpost_core.manage import endpoint_actions
from hookpost_core.model import times
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.refusals import Invalid
from hookpost_core.model.structs import Input
from hookpost_core.model.times import Span
from hookpost_core.store.table import CURSOR
from hookpost_core.web.api import Api, Call, Shape

T = TypeVar("T")

api = Api()

TENANT = "/v1/tenants/{tenant}"
ENDPOINT = TENANT + "/endpoints/{endpoint}"
DELIVERY = ENDPOINT + "/deliveries/{delivery}"

MAX_LIMIT = 250
# The cursor that callers see is this prefix and the store's own cursor, in base64. The prefix lets
# us refuse a string that this API did not give out.
_CURSOR_PREFIX = "after:"

Time = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]
SearchText = Annotated[str, Meta(max_length=256)]


class Paging(Input, frozen=True):
    """The query parameters that every paged list takes."""

    limit: Annotated[int, Meta(ge=1, le=MAX_LIMIT)] = 50
    cursor: str | None = None

    @property
    def after(self) -> str | None:
        """The store's cursor, decoded from the caller's `cursor`. None asks for the first page."""
        if self.cursor is None:
            return None
        try:
            text = base64.urlsafe_b64decode(self.cursor + "==").decode()
        except ValueError:
            text = ""
        if not re.fullmatch(_CURSOR_PREFIX + CURSOR, text):
            raise Invalid("cursor", "is not one that this API gave. Pass nextCursor unchanged.")
        return text.removeprefix(_CURSOR_PREFIX)


class PagingInTime(Paging, frozen=True):
    """The query parameters of a list that can be filtered by time and by event type."""

    since: Time | None = None
    until: Time | None = None
    type: str | None = None

    @property
    def span(self) -> Span:
        return times.span(self.since, self.until)


class Listing(Shape, Generic[T], frozen=True):
    """One page of a list. Pass `nextCursor` as `cursor` to get the next page, until it is null."""

    items: Sequence[T]
    next_cursor: str | None


def listing(items: Sequence[T], after: str | None) -> Listing[T]:
    """Build a page of a list. `after` is the store's cursor for the next page, if there is one."""
    if after is None:
        return Listing(items, None)
    return Listing(
        items, base64.urlsafe_b64encode(f"{_CURSOR_PREFIX}{after}".encode()).decode().rstrip("=")
    )


def endpoint_of(call: Call, *, or_deleted: bool = False) -> Endpoint:
    """Return the endpoint that the request's path names, or refuse with a 404."""
    return endpoint_actions.get(call.tenant, call.path["endpoint"], or_deleted=or_deleted)
