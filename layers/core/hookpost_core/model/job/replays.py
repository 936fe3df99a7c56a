"""Which events a recovery is asked to send again."""

from collections.abc import Sequence
from enum import StrEnum

from hookpost_core.model.filtering import type_patterns
from hookpost_core.model.structs import Value
from hookpost_core.model.times import Millis, Span, rfc3339


class Include(StrEnum):
    EXHAUSTED = "exhausted"
    MISSED = "missed"  # the endpoint matches the event now, and has no delivery of it
    ALL = "all"  # both, and those that succeeded
    PENDING = "pending"  # those that wait for a retry, which keeps its time
    RESEND_FAILED = "resendFailed"  # those that succeeded, and whose latest resend or replay failed


class Replay(Value, frozen=True, kw_only=True):
    span: Span = Span()  # when the events were published
    type: str | None = None  # a pattern
    include: Include = Include.EXHAUSTED
    asked_at: Millis = 0  # set by the job that takes it on

    def covers(self, type: str, published_at: Millis) -> bool:
        patterns = () if self.type is None else (self.type,)
        return published_at in self.span and type_patterns.matches(patterns, type)


def checked(span: Span, type: str | None, include: Include) -> Replay:
    pattern = type_patterns.checked([type], "type")[0] if type is not None else None
    return Replay(span=span, type=pattern, include=include)


def described(asked: Sequence[Replay]) -> dict[str, object]:
    """In the API's words. Replays that are asked for together include the same."""
    since, until = min(r.span.since for r in asked), max(r.span.until for r in asked)
    found = {
        "include": asked[0].include,
        "type": ", ".join(dict.fromkeys(replay.type or "" for replay in asked)),
        "since": rfc3339(since) if since != Span().since else None,
        "until": rfc3339(until) if until != Span().until else None,
    }
    return {name: value for name, value in found.items() if value}
