"""The client's methods for publishing, finding and erasing events."""

from collections.abc import Iterable, Iterator
from types import NoneType
from typing import Any

from hookpost import publishing
from hookpost.client.base import BaseClient, Time, path, path_segment
from hookpost.resources import BatchResult, Event, EventInFull, NewEvent, Page, Receipt


class EventMethods(BaseClient):
    def publish(
        self,
        tenant: str,
        type: str,
        data: Any,
        *,
        idempotency_key: str | None = None,
        channels: list[str] | None = None,
        tags: list[str] | None = None,
    ) -> Receipt:
        """Publish one event, and return its id and its deliveries.

        `data` is any JSON value, or `bytes` that already are JSON. Without an `idempotency_key` the
        client makes one, so its own retries cannot publish the event twice. Give a key to make your
        retries safe too.
        """
        event = publishing.encoded(NewEvent(tenant, type, data, idempotency_key, channels, tags))
        return self._call("POST", "/v1/events", Receipt, body=event)

    def publish_batch(self, events: Iterable[NewEvent]) -> list[BatchResult]:
        """Publish any number of events, and return a result for each, in the same order.

        An event that is rejected has the error in its result, and does not stop the others.
        """
        return list(publishing.in_batches(self.transport, events))

    def events(
        self,
        tenant: str,
        *,
        type: str | None = None,
        since: Time = None,
        until: Time = None,
        idempotency_key: str | None = None,
        search: str | None = None,
        tag: str | None = None,
        channel: str | None = None,
    ) -> Iterator[Event]:
        """List a tenant's events, without their data.

        `search` finds text in the data, the type, the idempotency key, the tags or the channels.
        """
        query = {"type": type, "since": since, "until": until, "idempotencyKey": idempotency_key}
        query |= {"q": search, "tag": tag, "channel": channel}
        return self._paginate(path(tenant) + "/events", Page[Event], query)

    def event(self, tenant: str, id: str) -> EventInFull:
        """Get an event with its data and its deliveries."""
        return self._call("GET", f"{path(tenant)}/events/{path_segment(id)}", EventInFull)

    def find_event(self, id: str) -> EventInFull:
        """Get an event by its id alone, whichever tenant it belongs to. This needs an admin key."""
        return self._call("GET", f"/v1/events/{path_segment(id)}", EventInFull)

    def erase_event_data(self, tenant: str, id: str) -> None:
        """Erase an event's data and the receivers' replies, and cancel its waiting deliveries."""
        self._call("DELETE", f"{path(tenant)}/events/{path_segment(id)}/data", NoneType)
