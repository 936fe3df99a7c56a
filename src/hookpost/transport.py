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

_PASSING = {429, 500, 502, 503, 504}


class HookpostError(Exception):
    pass


class Unreachable(HookpostError):
    pass


class ApiError(HookpostError):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.detail)
        self.status, self.detail, self.field = problem.status, problem.detail, problem.field
        self.code = problem.code


class Transport:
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
        self.session.auth = self._authorize  # as `auth`, so that a .netrc cannot replace it

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["authorization"] = f"Bearer {self._key}"
        return request

    def call(
        self,
        method: str,
        path: str,
        gives: type[T],
        *,
        body: object = None,
        query: Mapping[str, object] | None = None,
        repeatable: bool = True,
    ) -> T:
        response = self.send(method, path, body=body, query=query, repeatable=repeatable)
        try:
            return raw_json.decode(response.content or b"null", gives, exact_number)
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
        """A call that is not `repeatable` would do its work twice, so it is repeated only after
        a 429, which means that nothing was done."""
        request: dict[str, Any] = {
            "params": {
                k: v.isoformat() if isinstance(v, datetime) else v for k, v in (query or {}).items()
            },
            "data": None if body is None else encoder.encode(body),
            "headers": {"content-type": "application/json"},
        }
        for number in range(self.retries):
            try:
                return self._once(method, path, request)
            except (Unreachable, ApiError) as error:
                too_soon = isinstance(error, ApiError) and error.status == 429
                if not (passing(error) if repeatable else too_soon):
                    raise
            pause(number)
        return self._once(method, path, request)

    def _once(self, method: str, path: str, request: dict[str, Any]) -> requests.Response:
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
    """A float, unless that would round it. A filter that is sent back must not change."""
    nearest = float(digits)
    try:
        return nearest if Decimal(repr(nearest)) == Decimal(digits) else Decimal(digits)
    except InvalidOperation:  # its exponent has more than 18 digits
        return nearest


def passing(error: HookpostError) -> bool:
    """Whether the same call may go through later."""
    return not isinstance(error, ApiError) or error.status in _PASSING


def pause(number: int) -> None:
    time.sleep(random.uniform(0.5, 1) * min(0.25 * 2**number, 8))  # noqa: S311
