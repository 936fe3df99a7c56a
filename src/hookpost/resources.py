"""What the API takes and gives, as the client's types.

A stack may be newer than its client. So fields that these do not know are ignored, and a status,
kind or other choice in an answer is a plain `str`.
"""

import json
from datetime import datetime
from typing import Any, Generic, Literal, TypedDict, TypeVar

from msgspec import UNSET, Raw, Struct, UnsetType

T = TypeVar("T")

DeliveryStatus = Literal["pending", "succeeded", "exhausted", "held", "cancelled"]
Include = Literal["exhausted", "missed", "all", "pending", "resendFailed"]
Scope = Literal["admin", "publish", "tenant"]


class Resource(Struct, frozen=True, rename="camel"):
    def __repr__(self) -> str:
        """Without credentials, because this ends up in logs."""
        shown = (name for name in self.__struct_fields__ if name not in ("secret", "key"))
        return f"{type(self).__name__}({', '.join(f'{n}={getattr(self, n)!r}' for n in shown)})"


class Page(Resource, Generic[T], frozen=True):
    items: list[T]
    next_cursor: str | None


class Problem(Resource, frozen=True):
    status: int
    detail: str
    field: str | None = None
    code: str | None = None  # None where the API itself did not answer


class NewEvent(Resource, frozen=True, omit_defaults=True):
    """`data` is any JSON value, or `bytes` that already are JSON and are passed on unchanged."""

    tenant: str
    type: str
    data: Any
    idempotency_key: str | None = None
    channels: list[str] | None = None
    tags: list[str] | None = None


class DeliveryRef(Resource, frozen=True):
    id: str
    endpoint_id: str


class Receipt(Resource, frozen=True):
    id: str
    tenant: str
    type: str
    timestamp: datetime
    deliveries: list[DeliveryRef]


class BatchResult(Resource, frozen=True):
    """`status` is 202 for a new event, 200 for one published before, and else that of `error`."""

    status: int
    event: Receipt | None = None
    error: Problem | None = None
    idempotency_key: str | None = None  # with a 503: publish the event again under this


class Tenant(Resource, frozen=True):
    id: str
    name: str | None
    email: str | None
    metadata: dict[str, str]
    created_at: datetime


class Job(Resource, frozen=True):
    kind: str
    state: str  # running, done, stopped
    done: int
    # For a release or a recovery:
    total: int | None = None  # once it is known
    delivered: int = 0
    failed: int = 0
    waiting: int = 0


class DeliveryStats(Resource, frozen=True):
    total_attempts: int
    failed_deliveries: int
    last_delivery_at: datetime | None
    last_delivery_status: int | None
    expired_deliveries: int = 0


class EndpointFields(TypedDict, total=False):
    """None clears a field."""

    external_id: str | None
    description: str | None
    event_types: list[str] | None
    headers: dict[str, str | None] | None
    retry_policy: str | dict[str, Any] | None
    rate_limit: int | None
    ordered: bool
    email: str | None
    extra_signature: str | dict[str, Any] | None
    signing: Literal["hmac", "ed25519"] | None
    body_template: Any
    oauth2: dict[str, Any] | None
    channels: list[str] | None
    filter: dict[str, Any] | None  # a `Decimal` in it keeps all its digits
    metadata: dict[str, str] | None


class Endpoint(Resource, frozen=True):
    id: str
    tenant: str
    kind: str  # http, cli
    url: str
    external_id: str | None
    description: str | None
    event_types: list[str]
    headers: dict[str, str]
    retry_policy: str | dict[str, Any]
    rate_limit: int | None
    ordered: bool
    email: str | None
    extra_signature: str | dict[str, Any] | None
    signing: str  # hmac, ed25519
    public_key: str | None
    body_template: Any
    oauth2: dict[str, Any] | None
    channels: list[str]
    filter: dict[str, Any] | None  # a number that a float would round is a `Decimal`
    metadata: dict[str, str]
    status: str  # enabled, disabled
    disabled_reason: str | None
    failing_since: datetime | None
    success_rate: float | None
    delivery_stats: DeliveryStats
    job: Job | None
    created_at: datetime
    updated_at: datetime
    disabled_note: str | None = None


class EndpointWithSecret(Endpoint, frozen=True, kw_only=True):
    secret: str  # with ed25519, the public key


class ExportedEndpoint(Resource, frozen=True):
    id: str
    endpoint: dict[str, Raw]  # the body that would add it, with its secret
    withheld: list[str]  # in words: the credentials that `endpoint` has masked

    def __repr__(self) -> str:
        return f"ExportedEndpoint(id={self.id!r}, withheld={self.withheld!r})"


class Attempt(Resource, frozen=True):
    number: int
    trigger: str  # scheduled, manual
    started_at: datetime
    duration_ms: int | None
    status_code: int | None
    error: str | None
    error_detail: str | None
    url: str
    request_headers: dict[str, str]
    response_headers: dict[str, str]
    response_body: str | None
    response_cut: bool
    templated: bool = False  # a template made its body


class Delivery(Resource, frozen=True):
    id: str
    event_id: str
    endpoint_id: str
    type: str
    status: str  # a DeliveryStatus
    attempt_count: int
    next_attempt_at: datetime | None
    created_at: datetime


class Line(Resource, frozen=True):
    first: Delivery | None
    waiting: int  # behind the first; 1001 stands for more than 1,000


class DeliveryInFull(Delivery, frozen=True):
    body: str | None  # None if its event's data is missing
    attempts: list[Attempt]  # the latest 50, oldest first


class Event(Resource, frozen=True):
    id: str
    tenant: str
    type: str
    timestamp: datetime
    idempotency_key: str | None
    channels: list[str]
    tags: list[str]
    erased: bool


class EventInFull(Event, frozen=True):
    data: Raw  # `bytes(event.data)` is what was published
    deliveries: list[Delivery]

    def json(self) -> Any:
        """The data, parsed."""
        return json.loads(bytes(self.data))


class EventType(Resource, frozen=True):
    """`bytes(example)` is the JSON that was put. `msgspec.UNSET` stands for none."""

    name: str
    description: str | None
    deprecated: bool
    schema: Raw | UnsetType = UNSET
    example: Raw | UnsetType = UNSET


class Key(Resource, frozen=True):
    id: str
    scope: str  # a Scope
    tenant: str | None
    name: str | None
    read_only: bool
    created_at: datetime


class IssuedKey(Key, frozen=True):
    key: str


class ListedLink(Resource, frozen=True):
    id: str
    actor: str | None
    read_only: bool
    embedded: bool
    created_at: datetime
    expires_at: datetime


class PortalLink(ListedLink, frozen=True):
    url: str


class Difference(Resource, frozen=True):
    old: Any
    new: Any


class Change(Resource, frozen=True):
    at: datetime
    actor: str
    action: str
    endpoint_id: str | None
    changes: dict[str, Difference]
