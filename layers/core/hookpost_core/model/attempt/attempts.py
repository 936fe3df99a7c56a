"""What came of one POST, and what is kept of it."""

import re
from collections.abc import Mapping, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from hookpost_core.model.request.headers import MASK
from hookpost_core.model.structs import Value
from hookpost_core.model.text import printable
from hookpost_core.model.times import Millis

FAILURE_EXCERPT_BYTES = 2048
SUCCESS_EXCERPT_BYTES = 256
DETAIL_BYTES = 512
REDIRECT_DETAIL = "Redirects are not followed. This one pointed to "
REPLY_HEADER_BYTES, REPLY_HEADERS_BYTES = 256, 1024  # one value, and all
MOST_REPLY_HEADERS = 100  # Python's HTTP client refuses a reply with more

_TELLING = ("www-authenticate", "retry-after", "location", "allow", "content-type", "server")
_PRIVATE = re.compile("cookie|authorization|token|secret|password|session|key", re.IGNORECASE)


class Trigger(StrEnum):
    SCHEDULED = "scheduled"
    MANUAL = "manual"


class AttemptError(StrEnum):
    TIMEOUT = "timeout"
    CONNECTION = "connection"
    DNS = "dns"
    TLS = "tls"
    BLOCKED = "blocked"
    AUTH = "auth"
    TEMPLATE = "template"
    INTERRUPTED = "interrupted"


_PLAIN_WORDS = {
    AttemptError.TIMEOUT: "No answer in time",
    AttemptError.CONNECTION: "Connection failed",
    AttemptError.DNS: "Host name not found",
    AttemptError.TLS: "TLS handshake failed",
    AttemptError.BLOCKED: "Address is not public",
    AttemptError.AUTH: "No OAuth token",
    AttemptError.TEMPLATE: "Body too large",
    AttemptError.INTERRUPTED: "Interrupted on our side",
}


class Outcome(Value, frozen=True, kw_only=True):
    """A status code or an error. A receiver's failure is an outcome, never an exception."""

    duration_ms: Millis = 0
    status_code: int | None = None
    error: AttemptError | None = None
    error_detail: str | None = None
    reply: bytes = b""
    reply_headers: dict[str, str] = {}
    retry_after: str | None = None

    @property
    def unsent(self) -> bool:
        return self.error in (AttemptError.AUTH, AttemptError.TEMPLATE)


class Sent(Struct, frozen=True):
    """An outcome, with what must be known of its request in order to record the attempt."""

    outcome: Outcome
    headers: dict[str, str] = {}  # of the request, with credentials masked
    credentials: Sequence[str] = ()  # the texts to mask if the reply repeats them


class Attempt(Value, frozen=True, kw_only=True):
    number: int
    trigger: Trigger
    started_at: Millis
    url: str
    duration_ms: Millis | None = None
    status_code: int | None = None
    error: AttemptError | None = None
    error_detail: str | None = None
    request_headers: dict[str, str] = {}
    response_headers: dict[str, str] = {}  # of a failure
    response_body: str | None = None
    response_cut: bool = False
    templated: bool = False  # its body was made by a template, and is not kept

    @property
    def succeeded(self) -> bool:
        return is_success(self.status_code)

    @property
    def ended_at(self) -> Millis:
        return self.started_at + (self.duration_ms or 0)

    @property
    def summary(self) -> str:
        return f"HTTP {self.status_code}" if self.error is None else _PLAIN_WORDS[self.error]


def of(
    sent: Sent, *, number: int, trigger: Trigger, started_at: Millis, address: str, templated: bool
) -> Attempt:
    """Make the record of an attempt, with the reply cut short and its credentials masked."""
    outcome, credentials = sent.outcome, sent.credentials
    succeeded = is_success(outcome.status_code)
    limit = SUCCESS_EXCERPT_BYTES if succeeded else FAILURE_EXCERPT_BYTES
    detail = outcome.error_detail and masked(outcome.error_detail.encode(), credentials)
    reply = masked(outcome.reply, credentials)
    return Attempt(
        number=number,
        trigger=trigger,
        started_at=started_at,
        duration_ms=outcome.duration_ms,
        url=address,
        status_code=outcome.status_code,
        error=outcome.error,
        error_detail=detail and cut(detail, DETAIL_BYTES),
        request_headers={} if outcome.unsent else sent.headers,
        response_headers=kept_headers({} if succeeded else outcome.reply_headers, credentials),
        response_body=None if outcome.error else cut(reply, limit),
        response_cut=len(reply.encode()) > limit,
        templated=templated,
    )


def without_reply(attempt: Attempt) -> Attempt:
    """Receivers repeat what they were sent, in a reply or in the address of a redirect."""
    detail = attempt.error_detail if attempt.error else None
    return replace(attempt, response_headers={}, response_body=None, error_detail=detail)


def is_success(status_code: int | None) -> bool:
    return status_code is not None and 200 <= status_code < 300


def masked(reply: bytes, credentials: Sequence[str]) -> str:
    """A reply as text that is safe to keep: receivers echo request headers."""
    text = reply.decode(errors="replace")
    for credential in credentials:
        text = text.replace(credential, MASK)
    return printable(text)


def cut(text: str, limit: int) -> str:
    return text.encode()[:limit].decode(errors="ignore")


def kept_headers(headers: Mapping[str, str], credentials: Sequence[str]) -> dict[str, str]:
    """As many as fit, with those first that say why a request was refused."""
    kept: dict[str, str] = {}
    room = REPLY_HEADERS_BYTES
    for name, value in sorted(headers.items(), key=lambda pair: pair[0].lower() not in _TELLING):
        shown = MASK if _PRIVATE.search(name) else masked(value.encode(), credentials)
        if (start := cut(shown, REPLY_HEADER_BYTES)) != shown:
            shown = f"{start}…"
        shown_name = masked(name.encode(), credentials).lower()
        if (size := len((shown_name + shown).encode())) <= room:
            kept[shown_name], room = shown, room - size
    return kept
