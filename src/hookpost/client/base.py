"""What all methods of the client share: the transport, paging, and the paths of the API."""

import os
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Self, TypeVar
from urllib.parse import quote

from hookpost.resources import Page
from hookpost.transport import HookpostError, Transport

T = TypeVar("T")
Time = datetime | str | None  # a `datetime` or an RFC 3339 string, with a time zone

_PAGE_SIZE = 100


class BaseClient:
    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 35,
        retries: int = 4,
    ) -> None:
        """Make a client of the Hookpost deployment at `url`.

        `url` and `api_key` default to the variables `HOOKPOST_URL` and `HOOKPOST_API_KEY`.
        `timeout` is in seconds, and `retries` is how often a failed call may be repeated.
        """
        url = os.environ.get("HOOKPOST_URL", "") if url is None else url
        api_key = os.environ.get("HOOKPOST_API_KEY", "") if api_key is None else api_key
        self.transport = Transport(url, api_key, timeout, retries)
        self._call = self.transport.call

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.transport.session.close()

    def _paginate(
        self, route: str, page_type: type[Page[T]], query: Mapping[str, object] | None = None
    ) -> Iterator[T]:
        """Yield the items of a list, fetching each page when the one before it is used up."""
        cursor = None
        while True:
            page = self._call(
                "GET",
                route,
                page_type,
                query={**(query or {}), "limit": _PAGE_SIZE, "cursor": cursor},
            )
            yield from page.items
            if (cursor := page.next_cursor) is None:
                return


def path(*ids: str) -> str:
    """Return the API path of a tenant, an endpoint or a delivery.

    The ids are the tenant's, then optionally the endpoint's, then optionally the delivery's.
    """
    names = ("tenants", "endpoints", "deliveries")
    return "/v1" + "".join(
        f"/{name}/{path_segment(id)}" for name, id in zip(names, ids, strict=False)
    )


def path_segment(id: object) -> str:
    """Return an id, percent-encoded for use in a path."""
    # An id that is empty or only dots would address the parent resource, so that deleting an
    # endpoint could erase its tenant.
    if not isinstance(id, str) or not id.strip("."):
        raise HookpostError(f"{id!r} is not an id.")
    return quote(id, safe="")


def without_none(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}
