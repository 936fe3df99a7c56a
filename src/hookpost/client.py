"""The API as methods."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from types import NoneType
from typing import Any, Literal, Self, TypeVar, Unpack
from urllib.parse import quote

from msgspec import UNSET, MsgspecError, Raw

from hookpost import publishing
from hookpost.resources import (
    Attempt,
    BatchResult,
    Change,
    Delivery,
    DeliveryInFull,
    DeliveryStatus,
    Endpoint,
    EndpointFields,
    EndpointWithSecret,
    Event,
    EventInFull,
    EventType,
    ExportedEndpoint,
    Include,
    IssuedKey,
    Job,
    Key,
    Line,
    ListedLink,
    NewEvent,
    Page,
    PortalLink,
    Problem,
    Receipt,
    Scope,
    Tenant,
)
from hookpost.transport import ApiError, HookpostError, Transport

T = TypeVar("T")
Time = datetime | str | None  # with its zone

_PAGE = 100
_OUR_OBJECTS = ("retry_policy", "extra_signature", "oauth2")


class Client:
    """Calls that are safe to repeat are retried on network errors, 429 and 5xx. Lists page by
    themselves, newest first. A refusal raises `ApiError`."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 35,
        retries: int = 4,
    ) -> None:
        """The address and the key default to `HOOKPOST_URL` and `HOOKPOST_API_KEY`."""
        url = os.environ.get("HOOKPOST_URL", "") if url is None else url
        api_key = os.environ.get("HOOKPOST_API_KEY", "") if api_key is None else api_key
        self.transport = Transport(url, api_key, timeout, retries)
        self._call = self.transport.call

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.transport.session.close()

    # Events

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
        """`data` is any JSON value, or `bytes` that already are JSON.

        Without a key it makes one, which covers its own retries. Give one to cover yours too.
        """
        event = publishing.encoded(NewEvent(tenant, type, data, idempotency_key, channels, tags))
        return self._call("POST", "/v1/events", Receipt, body=event)

    def publish_batch(self, events: Iterable[NewEvent]) -> list[BatchResult]:
        """Any number of events. A refused one shows in its result and does not stop the others."""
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
        """`search` finds text in the data, the type, the idempotency key, tags or channels."""
        query = {"type": type, "since": since, "until": until, "idempotencyKey": idempotency_key}
        query |= {"q": search, "tag": tag, "channel": channel}
        return self._all(path(tenant) + "/events", Page[Event], query)

    def event(self, tenant: str, id: str) -> EventInFull:
        return self._call("GET", f"{path(tenant)}/events/{_segment(id)}", EventInFull)

    def find_event(self, id: str) -> EventInFull:
        """By its id alone. This needs an admin key."""
        return self._call("GET", f"/v1/events/{_segment(id)}", EventInFull)

    def erase_event_data(self, tenant: str, id: str) -> None:
        self._call("DELETE", f"{path(tenant)}/events/{_segment(id)}/data", NoneType)

    # Event types

    def event_types(self, *, brief: bool = False) -> Iterator[EventType]:
        """By name. `brief` leaves out schemas and examples, which is much quicker."""
        return self._all("/v1/event-types", Page[EventType], {"brief": "true" if brief else None})

    def event_type(self, name: str) -> EventType:
        return self._call("GET", f"/v1/event-types/{_segment(name)}", EventType)

    def put_event_type(
        self,
        name: str,
        *,
        description: str | None = None,
        schema: Any = None,
        example: Any = UNSET,
        deprecated: bool = False,
    ) -> EventType:
        """Replaces all of it. `schema` and `example` are JSON values, or `bytes` that already are
        JSON. An example of None is the example null."""
        parts = {"schema": schema, "example": example}
        body = _given(description=description, deprecated=deprecated) | {
            field: _json(field, value) for field, value in parts.items() if value is not UNSET
        }
        return self._call("PUT", f"/v1/event-types/{_segment(name)}", EventType, body=body)

    def delete_event_type(self, name: str) -> None:
        self._call("DELETE", f"/v1/event-types/{_segment(name)}", NoneType, repeatable=False)

    # Tenants

    def tenants(self, *, search: str | None = None) -> Iterator[Tenant]:
        return self._all("/v1/tenants", Page[Tenant], {"q": search})

    def tenant(self, tenant: str) -> Tenant:
        return self._call("GET", path(tenant), Tenant)

    def put_tenant(
        self,
        tenant: str,
        *,
        name: str | None = None,
        email: str | None = None,
        metadata: dict[str, str] | None = None,
    ) -> Tenant:
        """Sets all three: one that is left out is cleared."""
        body = _given(name=name, email=email, metadata=metadata)
        return self._call("PUT", path(tenant), Tenant, body=body)

    def erase_tenant(self, tenant: str) -> Job:
        return self._call("DELETE", path(tenant), Job)

    def portal_link(
        self,
        tenant: str,
        *,
        expires_in_seconds: int | None = None,
        actor: str | None = None,
        read_only: bool = False,
        embedded: bool = False,
    ) -> PortalLink:
        body = _given(
            expiresInSeconds=expires_in_seconds, actor=actor, readOnly=read_only, embedded=embedded
        )
        return self._call("POST", path(tenant) + "/portal-links", PortalLink, body=body)

    def portal_links(self, tenant: str) -> Iterator[ListedLink]:
        """Those that still work. `revoke_key` takes the id of one."""
        return self._all(path(tenant) + "/portal-links", Page[ListedLink])

    def revoke_portal_links(self, tenant: str) -> None:
        self._call("DELETE", path(tenant) + "/portal-links", NoneType)

    def history(self, tenant: str, *, endpoint: str | None = None) -> Iterator[Change]:
        return self._all(path(tenant) + "/history", Page[Change], {"endpoint": endpoint})

    # Endpoints

    def create_endpoint(
        self,
        tenant: str,
        url: str,
        *,
        secret: str | None = None,
        previous_secret: dict[str, str] | None = None,
        disabled: bool = False,
        disabled_note: str | None = None,
        **fields: Unpack[EndpointFields],
    ) -> EndpointWithSecret:
        """Retried only with an `external_id`, which makes a repeat find the first."""
        body = _camel(fields) | _given(url=url, secret=secret, disabled=disabled or None)
        body |= _given(previousSecret=previous_secret, disabledNote=disabled_note)
        repeatable = bool(fields.get("external_id"))
        return self._call(
            "POST",
            path(tenant) + "/endpoints",
            EndpointWithSecret,
            body=body,
            repeatable=repeatable,
        )

    def endpoints(self, tenant: str) -> Iterator[Endpoint]:
        return self._all(path(tenant) + "/endpoints", Page[Endpoint])

    def export_endpoints(self, tenant: str) -> list[ExportedEndpoint]:
        """Oldest first, with their secrets. This needs an admin key."""
        route = path(tenant) + "/endpoints/export"
        return self._call("GET", route, Page[ExportedEndpoint]).items

    def endpoints_in_state(self, state: Literal["failing", "disabled"]) -> Iterator[Endpoint]:
        return self._all("/v1/endpoints", Page[Endpoint], {"state": state})

    def endpoint(self, tenant: str, id: str) -> Endpoint:
        return self._call("GET", path(tenant, id), Endpoint)

    def update_endpoint(
        self, tenant: str, id: str, *, url: str | None = None, **fields: Unpack[EndpointFields]
    ) -> Endpoint:
        return self._call(
            "PATCH", path(tenant, id), Endpoint, body=_camel(fields) | _given(url=url)
        )

    def delete_endpoint(self, tenant: str, id: str) -> None:
        self._call("DELETE", path(tenant, id), NoneType, repeatable=False)

    def secret(self, tenant: str, id: str) -> str:
        return self._call("GET", path(tenant, id) + "/secret", dict[str, str])["secret"]

    def rotate_secret(
        self, tenant: str, id: str, *, secret: str | None = None, overlap_seconds: int | None = None
    ) -> str:
        body = _given(secret=secret, overlapSeconds=overlap_seconds)
        route = path(tenant, id) + "/secret/rotate"
        return self._call("POST", route, dict[str, str], body=body, repeatable=secret is not None)[
            "secret"
        ]

    def disable(
        self, tenant: str, id: str, *, lock: bool = True, note: str | None = None
    ) -> Endpoint:
        """An admin key also locks it unless `lock` is false. An empty `note` removes the note."""
        body = _given(lock=None if lock else False, note=note)
        return self._call("POST", path(tenant, id) + "/disable", Endpoint, body=body)

    def enable(
        self, tenant: str, id: str, *, recover: bool | None = None, drop_held: bool = False
    ) -> Endpoint:
        """By default this also recovers the outage that got the endpoint disabled, if one did."""
        body = _given(recover=recover, held="cancel" if drop_held else "send")
        return self._call("POST", path(tenant, id) + "/enable", Endpoint, body=body)

    def send_test(self, tenant: str, id: str, *, type: str | None = None) -> Delivery:
        """With a type, it sends that type's example."""
        route = path(tenant, id) + "/test"
        return self._call("POST", route, Delivery, body=_given(type=type), repeatable=False)

    def recover(
        self,
        tenant: str,
        id: str,
        *,
        since: Time = None,
        until: Time = None,
        type: str | None = None,
        include: Include | None = None,
    ) -> Job:
        """With `include="all"` it is not retried: a repeat could replay everything again."""
        body = _given(since=since, until=until, type=type, include=include)
        route = path(tenant, id) + "/recover"
        return self._call("POST", route, Job, body=body, repeatable=include != "all")

    def recover_all(self, *, since: Time = None, until: Time = None) -> Job:
        return self._call("POST", "/v1/recover", Job, body=_given(since=since, until=until))

    def recovery_of_all(self) -> Job:
        return self._call("GET", "/v1/recover", Job)

    # Deliveries

    def deliveries(
        self,
        tenant: str,
        endpoint: str,
        *,
        status: DeliveryStatus | None = None,
        type: str | None = None,
        since: Time = None,
        until: Time = None,
    ) -> Iterator[Delivery]:
        query = {"status": status, "type": type, "since": since, "until": until}
        return self._all(path(tenant, endpoint) + "/deliveries", Page[Delivery], query)

    def delivery(self, tenant: str, endpoint: str, id: str) -> DeliveryInFull:
        return self._call("GET", path(tenant, endpoint, id), DeliveryInFull)

    def attempts(self, tenant: str, endpoint: str, delivery: str) -> Iterator[Attempt]:
        return self._all(path(tenant, endpoint, delivery) + "/attempts", Page[Attempt])

    def resend(self, tenant: str, endpoint: str, id: str) -> Delivery:
        return self._call(
            "POST", path(tenant, endpoint, id) + "/resend", Delivery, repeatable=False
        )

    def cancel(self, tenant: str, endpoint: str, id: str) -> Delivery:
        return self._call("POST", path(tenant, endpoint, id) + "/cancel", Delivery)

    def line(self, tenant: str, endpoint: str) -> Line:
        """Of an ordered endpoint. To skip its first delivery, cancel that."""
        return self._call("GET", path(tenant, endpoint) + "/line", Line)

    def send_event(self, tenant: str, endpoint: str, event: str) -> Delivery:
        return self._call(
            "POST", path(tenant, endpoint) + "/deliveries", Delivery, body={"eventId": event}
        )

    # Keys

    def create_key(
        self,
        scope: Scope,
        *,
        tenant: str | None = None,
        name: str | None = None,
        read_only: bool = False,
    ) -> IssuedKey:
        body = _given(scope=scope, tenant=tenant, name=name, readOnly=read_only)
        return self._call("POST", "/v1/keys", IssuedKey, body=body, repeatable=False)

    def keys(self) -> Iterator[Key]:
        return self._all("/v1/keys", Page[Key])

    def revoke_key(self, id: str) -> None:
        self._call("DELETE", f"/v1/keys/{_segment(id)}", NoneType, repeatable=False)

    def _all(
        self, route: str, gives: type[Page[T]], query: Mapping[str, object] | None = None
    ) -> Iterator[T]:
        cursor = None
        while True:
            page = self._call(
                "GET", route, gives, query={**(query or {}), "limit": _PAGE, "cursor": cursor}
            )
            yield from page.items
            if (cursor := page.next_cursor) is None:
                return


def path(*ids: str) -> str:
    """Of a tenant, of its endpoint, or of that one's delivery."""
    names = ("tenants", "endpoints", "deliveries")
    return "/v1" + "".join(f"/{name}/{_segment(id)}" for name, id in zip(names, ids, strict=False))


def _segment(id: object) -> str:
    # An empty or dotted segment would turn the call into one on the resource above it.
    if not isinstance(id, str) or not id.strip("."):
        raise HookpostError(f"{id!r} is not an id.")
    return quote(id, safe="")


def _json(field: str, value: object) -> Raw:
    try:
        return publishing.as_json(value)
    except (ValueError, TypeError, MsgspecError, RecursionError) as error:
        raise ApiError(Problem(400, f"{field} is not JSON: {error}", field)) from None


def _given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def _camel(fields: Mapping[str, object]) -> dict[str, object]:
    """Also inside a policy or a signature scheme. Other objects, like headers, keep their names."""
    return {
        re.sub("_(.)", lambda match: match[1].upper(), name): (
            _camel(value) if isinstance(value, dict) and name in _OUR_OBJECTS else value
        )
        for name, value in fields.items()
    }
