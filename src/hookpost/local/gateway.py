"""The stand-in for API Gateway, which turns HTTP requests into events for the functions."""

import base64
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote
from wsgiref.types import StartResponse, WSGIEnvironment

from hookpost.local.template import Function
from hookpost_core.runtime.observability import logger

Handler = Callable[[Any, object], Any]


def event(method: str, target: str, headers: Mapping[str, str], body: bytes) -> dict[str, Any]:
    """Build the Lambda event for an HTTP request, in API Gateway's payload format 2.0."""
    encoded, _, query = target.partition("?")
    path = unquote(encoded)  # API Gateway decodes even `rawPath`
    headers = {name.lower(): value for name, value in headers.items()}
    # The header is kept if it is there, because a proxy in front of this server may serve https.
    headers.setdefault("x-forwarded-proto", "http")
    cookies = headers.pop("cookie", "")
    text = None
    if re.match("text/|application/json", headers.get("content-type", "")):
        with suppress(UnicodeDecodeError):
            text = body.decode()
    return {
        "version": "2.0",
        "rawPath": path,
        "rawQueryString": query,
        "headers": headers,
        "cookies": cookies.split("; ") if cookies else [],
        "requestContext": {
            "domainName": headers.get("host", ""),
            "http": {"method": method, "path": path},
        },
        "body": base64.b64encode(body).decode() if text is None else text,
        "isBase64Encoded": text is None,
    }


class Gateway:
    """A WSGI application that passes each request to the Lambda handler of its route."""

    def __init__(self) -> None:
        self._routes: list[tuple[str, str, Handler]] = []

    def add(self, method: str, path: str, handler: Handler) -> None:
        self._routes.append((method, path, handler))
        # A greedy route such as `/{proxy+}` is tried last, so that more specific routes win.
        self._routes.sort(key=lambda route: "+}" in route[1])

    def add_function(self, function: Function, handler: Handler) -> None:
        for route in function.events("HttpApi"):
            self.add(route["Method"], route["Path"], handler)

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        """Invoke the handler whose route matches the event, and return its answer, or a 404."""
        for method, path, handler in self._routes:
            pattern = re.sub(r"\{\w+\}", "[^/]+", re.sub(r"\{\w+\+\}", ".*", path))
            fits = re.fullmatch(pattern, request["rawPath"], re.DOTALL)
            if fits and method in ("ANY", request["requestContext"]["http"]["method"]):
                answer: dict[str, Any] = handler(request, None)
                return answer
        return _error_answer(HTTPStatus.NOT_FOUND)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        headers = {
            name.removeprefix("HTTP_").replace("_", "-"): value
            for name, value in environ.items()
            if name.startswith(("HTTP_", "CONTENT_"))
        }
        method, body = environ["REQUEST_METHOD"], environ["wsgi.input"].read()
        try:
            answer = self.answer(event(method, environ["REQUEST_URI"], headers, body))
        except Exception:
            logger.exception("a function crashed")
            answer = _error_answer(HTTPStatus.INTERNAL_SERVER_ERROR)
        status = HTTPStatus(answer["statusCode"])
        cookies = [("set-cookie", cookie) for cookie in answer.get("cookies", ())]
        start_response(f"{status.value} {status.phrase}", [*answer["headers"].items(), *cookies])
        return [b"" if method == "HEAD" else answer["body"].encode()]


def _error_answer(status: HTTPStatus) -> dict[str, Any]:
    body = f'{{"message":"{status.phrase}"}}'
    return {"statusCode": status, "headers": {"content-type": "application/json"}, "body": body}
