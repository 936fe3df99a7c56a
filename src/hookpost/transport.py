"""One call of the API: encoding, retries and errors."""

import random
import re
import time
from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import Any, TypeVar

import msgspec
import requests

from hookpost.resources import Problem
from hookpost_core import __version__
from hookpost_core.model.json_text import raw_json

T = TypeVar("T")

encoder = msgspec.json.Encoder(decimal_format="number")

_TRANSIENT_STATUSES = {429, 500, 502, 503, 504}


class HookpostError(Exception):
    """The base class of the errors that the client raises."""


class Unreachable(HookpostError):
    """The request got no answer, because of a network error or a timeout."""


class ApiError(HookpostError):
    """The API answered with an error, or the client rejected the input before sending it."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.detail)
        self.status, self.detail, self.field = problem.status, problem.detail, problem.field
        self.code = problem.code


class Transport:
    """An authenticated HTTP session with Hookpost's API. It retries failed requests."""

    def __init__(self, url: str, api_key: str, timeout: float, retries: int) -> None:
        self.url = url.strip().rstrip("/").removesuffix("/v1")
        if not re.match(r"https?://[^/]", self.url, re.IGNORECASE):
            raise HookpostError(
                "Set HOOKPOST_URL to the stack's address, with https:// or http://."
            )
        if not re.fullmatch("[!-~]+", api_key.strip()):
            raise HookpostError("Set HOOKPOST_API_KEY to an API key.")
        self.timeout, self.retries = timeout, retries
        self._key = api_key.strip()
        self.session = requests.Session()
        self.session.headers["user-agent"] = f"hookpost-python/{__version__}"
        # requests would overwrite a plain Authorization header with credentials from .netrc, but it
        # leaves `auth` alone.
        self.session.auth = self._authorize

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["authorization"] = f"Bearer {self._key}"
        return request

    def call(
        self,
        method: str,
        path: str,
        response_type: type[T],
        *,
        body: object = None,
        query: Mapping[str, object] | None = None,
        repeatable: bool = True,
    ) -> T:
        """Send a request as `send` does, and decode the JSON answer into `response_type`."""
        response = self.send(method, path, body=body, query=query, repeatable=repeatable)
        try:
            return raw_json.decode(response.content or b"null", response_type, exact_number)
        except msgspec.DecodeError:
            raise HookpostError(
                f"{self.url} did not answer as Hookpost does. Check the address."
            ) from None

    def send(
        self,
        method: str,
        path: str,
        *,
        body: object = None,
        query: Mapping[str, object] | None = None,
        repeatable: bool = True,
    ) -> requests.Response:
        """Send a request with retries, and return the response if it is a success.

        A request that is not `repeatable` could do its work twice. It is retried only after a 429,
        which means that the API did nothing.
        """
        request: dict[str, Any] = {
            "params": {
                k: v.isoformat() if isinstance(v, datetime) else v for k, v in (query or {}).items()
            },
            "data": None if body is None else encoder.encode(body),
            "headers": {"content-type": "application/json"},
        }
        for retry in range(self.retries):
            try:
                return self._send_once(method, path, request)
            except (Unreachable, ApiError) as error:
                throttled = isinstance(error, ApiError) and error.status == 429
                if not (is_transient(error) if repeatable else throttled):
                    raise
            pause(retry)
        return self._send_once(method, path, request)

    def _send_once(self, method: str, path: str, request: dict[str, Any]) -> requests.Response:
        try:
            response = self.session.request(
                method, f"{self.url}{path}", timeout=self.timeout, allow_redirects=False, **request
            )
        except requests.RequestException as error:
            raise Unreachable(f"Could not reach {self.url} ({type(error).__name__}).") from error
        if response.status_code < 300:
            return response
        try:
            problem = msgspec.json.decode(response.content, type=Problem)
        except msgspec.DecodeError:
            problem = Problem(
                response.status_code,
                f"{self.url} answered {response.status_code} {response.reason}.",
            )
        raise ApiError(problem)


def exact_number(digits: str) -> float | Decimal:
    """Parse a JSON number as a float, or as a `Decimal` if a float would round it.

    A filter that is read from the API and sent back must keep all its digits.
    """
    nearest = float(digits)
    try:
        return nearest if Decimal(repr(nearest)) == Decimal(digits) else Decimal(digits)
    except InvalidOperation:  # `Decimal` takes no exponent of more than 18 digits
        return nearest


def is_transient(error: HookpostError) -> bool:
    """Return whether the call that raised this error may succeed if it is repeated later."""
    return not isinstance(error, ApiError) or error.status in _TRANSIENT_STATUSES


def pause(retry: int) -> None:
    """Sleep before a retry, with exponential backoff and jitter. The first retry is number 0."""
    time.sleep(random.uniform(0.5, 1) * min(0.25 * 2**retry, 8))  # noqa: S311
