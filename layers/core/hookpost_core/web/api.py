"""Serving a JSON API. A route's annotations say what it takes and gives, here and in OpenAPI."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from http import HTTPStatus
from typing import Any, Generic, TypeVar

import msgspec
from botocore.exceptions import BotoCoreError, ClientError

from hookpost_core.manage import access
from hookpost_core.model import ids
from hookpost_core.model.access.callers import Caller
from hookpost_core.model.access.credentials import Credential
from hookpost_core.model.ids import TenantId
from hookpost_core.model.refusals import Refusal, TooLarge, TooManyRequests, TryAgain, Unauthorized
from hookpost_core.model.structs import Input
from hookpost_core.runtime.observability import logger
from hookpost_core.store.table import Contended
from hookpost_core.web import decoding
from hookpost_core.web.gateway import Request, Response, Routes, WrongMethod

T = TypeVar("T")
Handler = TypeVar("Handler", bound=Callable[..., object])

MAX_BODY_BYTES = 256 * 1024
# These are answered with a 503. Any other exception is a bug, and crashes the function.
PASSING_FAULTS = (BotoCoreError, ClientError, Contended)
_UNSURE = (
    "A service behind the API did not answer, so this may have been done in part. Try again; "
    "for a publish, with the same idempotencyKey."
)


class Shape(msgspec.Struct, frozen=True, rename="camel"):
    """Something that the API answers."""


class Problem(Shape, frozen=True, omit_defaults=True):
    """An RFC 9457 problem document."""

    type: str
    title: str
    status: int
    detail: str
    code: str
    field: str | None = None

    @classmethod
    def of(cls, refusal: Refusal) -> "Problem":
        title = HTTPStatus(refusal.status).phrase
        return cls(
            "about:blank", title, refusal.status, refusal.detail, refusal.code, refusal.field
        )


class Who(Enum):
    ANYONE = "No key is needed."
    PUBLISHER = "Needs a publish or admin key."
    READER = "Needs a tenant or admin key."
    TENANT = "Needs this tenant's key or an admin key."
    ADMIN = "Needs an admin key."


@dataclass(frozen=True)
class Call:
    request: Request
    path: dict[str, str]
    key: Credential | None

    @property
    def tenant(self) -> TenantId:
        return ids.tenant_id(self.path["tenant"])

    @property
    def caller(self) -> Caller:
        assert self.key is not None  # only the open routes have none
        return self.key.caller(request=ids.token())


@dataclass(frozen=True)
class Answer(Generic[T]):
    """For a route that has more than one status of success."""

    status: int
    value: T


@dataclass(frozen=True)
class Operation:
    handler: Callable[..., object]
    who: Who
    statuses: tuple[int, ...]
    max_bytes: int


class NoInput(Input, frozen=True):
    pass


class Api:
    def __init__(self) -> None:
        self.routes: Routes[Operation] = Routes()

    def route(
        self, method: str, path: str, who: Who, *statuses: int, max_bytes: int = MAX_BODY_BYTES
    ) -> Callable[[Handler], Handler]:
        """The handler takes `call`, and may take a typed `body` and a typed `query`."""

        def register(handler: Handler) -> Handler:
            self.routes.add(method, path, Operation(handler, who, statuses or (200,), max_bytes))
            return handler

        return register

    def serve(self, event: dict[str, Any]) -> dict[str, Any]:
        try:
            return self._answer(Request.of(event)).payload
        except Refusal as refusal:
            return _problem(refusal).payload
        except PASSING_FAULTS:
            logger.exception("request failed", extra={"path": event["rawPath"]})
            return _problem(TryAgain(_UNSURE)).payload

    def _answer(self, request: Request) -> Response:
        operation, path = self.routes.find(request)
        call = Call(request, path, _authorized(request, operation.who, path))
        if len(request.body) > operation.max_bytes:
            raise TooLarge(f"The body is larger than the limit of {operation.max_bytes:,} bytes.")
        shapes = operation.handler.__annotations__
        inputs = {"query": decoding.query(request.query, shapes.get("query", NoInput))}
        if "body" in shapes or request.method == "POST":
            inputs["body"] = decoding.body(request.body, shapes.get("body", NoInput))
        result = operation.handler(call, **{k: v for k, v in inputs.items() if k in shapes})
        answer = result if isinstance(result, Answer) else Answer(operation.statuses[0], result)
        if answer.value is None:
            return Response(answer.status)
        return _json(answer.status, answer.value, {"content-type": "application/json"})


def bearer(request: Request) -> str:
    """The credential in the request's Authorization header."""
    scheme, _, credential = request.headers.get("authorization", "").strip().partition(" ")
    if scheme.lower() != "bearer" or not credential.strip():
        raise Unauthorized("Send your key in the header Authorization: Bearer <key>.")
    return credential.strip()


def _authorized(request: Request, who: Who, path: dict[str, str]) -> Credential | None:
    if who is Who.ANYONE:
        return None
    key = access.authenticate(bearer(request))
    match who:
        case Who.PUBLISHER:
            key.require_publisher()
        case Who.READER:
            key.require_reader()
        case Who.TENANT:
            key.require_tenant(path["tenant"])
        case _:
            key.require_admin()
    if request.method != "GET":
        key.caller(request="").require_full_access()
    return key


def _problem(refusal: Refusal) -> Response:
    headers = {"content-type": "application/problem+json"}
    match refusal:
        case Unauthorized():
            headers["www-authenticate"] = "Bearer"
        case TryAgain() | TooManyRequests():
            headers["retry-after"] = "1"
        case WrongMethod():
            headers["allow"] = refusal.allowed
    return _json(refusal.status, Problem.of(refusal), headers)


def _json(status: int, value: object, headers: dict[str, str]) -> Response:
    safety = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
    return Response(status, msgspec.json.encode(value).decode(), headers | safety)
