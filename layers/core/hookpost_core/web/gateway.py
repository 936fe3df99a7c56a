"""Requests and responses in API Gateway's payload format 2.0, and a router for them.

Powertools' resolver is not used, for two reasons. It keeps the current request on a class, so it
cannot serve the concurrent requests of `hookpost dev`. And it would make the cold start of a
publish a fifth longer.
"""

import base64
import re
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar
from urllib.parse import parse_qsl

from hookpost_core.model.refusals import NotFound, Refusal

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # already percent-decoded by API Gateway
    query: list[tuple[str, str]]
    headers: dict[str, str]  # names in lower case
    cookies: dict[str, str]
    body: bytes
    origin: str  # the scheme and host that were called, such as "https://example.com"

    @classmethod
    def of(cls, event: dict[str, Any]) -> "Request":
        """Read the request from the event that API Gateway passes to Lambda."""
        context, headers = event["requestContext"], event.get("headers") or {}
        body = event.get("body") or ""
        # API Gateway passes cookies in a list of their own. Emulators leave them in the header.
        cookie_texts = event.get("cookies") or headers.get("cookie", "").split(";")
        cookies = (cookie.strip().partition("=") for cookie in cookie_texts)
        return cls(
            method=context["http"]["method"],
            path=event["rawPath"],
            query=parse_qsl(event.get("rawQueryString", ""), keep_blank_values=True),
            headers=headers,
            cookies={name: value for name, _, value in cookies},
            body=base64.b64decode(body) if event.get("isBase64Encoded") else body.encode(),
            origin=f"{headers.get('x-forwarded-proto', 'https')}://{context['domainName']}",
        )


@dataclass(frozen=True)
class Response:
    status: int
    body: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    cookies: list[str] = field(default_factory=list)

    @property
    def payload(self) -> dict[str, Any]:
        """The response in the form that a Lambda function returns to API Gateway."""
        return {
            "statusCode": self.status,
            "headers": self.headers,
            "cookies": self.cookies,
            "body": self.body,
            "isBase64Encoded": False,
        }


class WrongMethod(Refusal):
    """The refusal for a path that exists, but does not take the request's method."""

    status, code = 405, "wrong_method"

    def __init__(self, allowed: list[str]) -> None:
        self.allowed = ", ".join(allowed)
        super().__init__(f"This path takes {self.allowed}.")


class Routes(Generic[T]):
    """A router: it finds what was registered for a method and a path like `/tenants/{tenant}`.

    A last segment like `{name+}` matches the rest of the path, including slashes. That is for
    values that may contain a slash: API Gateway has already decoded `%2F`, so such a slash looks
    like a separator.
    """

    def __init__(self) -> None:
        self.paths: dict[str, dict[str, T]] = {}  # by path, then by method
        self._patterns: dict[str, str] = {}

    def add(self, method: str, path: str, target: T) -> None:
        path_without_plus = path.replace("+}", "}")
        self.paths.setdefault(path_without_plus, {})[method] = target
        pattern = path.replace("{", "(?P<").replace("+}", ">.+)").replace("}", ">[^/]+)")
        self._patterns[path_without_plus] = pattern + "/?"

    def find(self, request: Request) -> tuple[T, dict[str, str]]:
        """Return what was registered for the request, and the values of the path's placeholders.

        If several paths match, the one that was registered first is used.
        """
        for path, methods in self.paths.items():
            if match := re.fullmatch(self._patterns[path], request.path):
                if request.method not in methods:
                    raise WrongMethod(list(methods))
                return methods[request.method], match.groupdict()
        raise NotFound("There is nothing at this path.")
