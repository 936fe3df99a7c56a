"""Keeping a tenant from reaching, by another endpoint, a URL that the operator has shut off."""

import posixpath
from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from hookpost_core.model.access.callers import Caller
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.refusals import Forbidden


def locked_twin(endpoint: Endpoint, endpoints: Sequence[Endpoint]) -> Endpoint | None:
    """Another endpoint that is locked, and whose URL this one sends its events or its token
    requests to."""
    others = [other for other in endpoints if other.id != endpoint.id]
    twin = _locked_with(endpoint.config.url, others)
    if twin is None and endpoint.config.oauth2:
        return _locked_with(endpoint.config.oauth2.token_url, others)
    return twin


def require_no_locked_twin(endpoint: Endpoint, endpoints: Sequence[Endpoint]) -> None:
    _refuse(locked_twin(endpoint, endpoints), None)


def require_allowed_change(
    before: Endpoint, after: Endpoint, endpoints: Sequence[Endpoint], caller: Caller
) -> None:
    """Refuse settings that would lead to a locked URL, or would change what is sent there."""
    if caller.passes_locks:
        return
    if after.config.url != before.config.url:
        before.require_unlocked(caller)
        _refuse(_locked_with(after.config.url, endpoints), "url")
    if after.config.oauth2 and after.config.oauth2 != before.config.oauth2:
        _refuse(_locked_with(after.config.oauth2.token_url, endpoints), "oauth2.tokenUrl")
    if _what_is_sent(after) != _what_is_sent(before):
        require_no_locked_twin(after, endpoints)


def _what_is_sent(endpoint: Endpoint) -> object:
    routing = endpoint.config.event_types, endpoint.config.channels, endpoint.config.filter
    headers = endpoint.config.headers, endpoint.config.extra_signature, endpoint.config.oauth2
    return routing, headers, endpoint.config.body_template


def _refuse(locked: Endpoint | None, field: str | None) -> None:
    if locked is not None:
        detail = f"The URL is that of {locked.id}, which the operator has disabled."
        raise Forbidden(detail, field, code="locked")


def _locked_with(url: str, endpoints: Sequence[Endpoint]) -> Endpoint | None:
    locked = (endpoint for endpoint in endpoints if endpoint.locked)
    return next((e for e in locked if routed_as(e.config.url) == routed_as(url)), None)


def routed_as(url: str) -> tuple[str, int | None, str]:
    """What a server is likely to route by. A new query or password would reach the same code."""
    parts = urlsplit(url)
    port = None if parts.port in (80, 443) else parts.port
    path = posixpath.normpath("/" + unquote(parts.path).lstrip("/")).lower()
    return (parts.hostname or "").removesuffix("."), port, path
