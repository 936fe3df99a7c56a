"""Replays: the descriptions of which earlier events a recovery job is asked to send again."""

from collections.abc import Sequence
from enum import StrEnum

from hookpost_core.model.filtering import type_patterns
from hookpost_core.model.structs import Value
from hookpost_core.model.times import Millis, Span, rfc3339


class Include(StrEnum):
    """Which events to send again.

    - `exhausted`: those whose delivery has used up its retries.
    - `missed`: those that the endpoint matches now, but has no delivery of.
    - `all`: both of these, and those whose delivery has succeeded.
    - `pending`: those whose delivery is waiting for a retry. The retry keeps its time.
    - `resendFailed`: those whose delivery once succeeded, but whose latest resend or replay failed.
    """

    EXHAUSTED = "exhausted"
    MISSED = "missed"
    ALL = "all"
    PENDING = "pending"
    RESEND_FAILED = "resendFailed"


class Replay(Value, frozen=True, kw_only=True):
    """One selection of events to send again: by time, by type, and by what became of them."""

    span: Span = Span()  # when the events were published
    type: str | None = None  # a pattern of event types, such as `invoice.*`
    include: Include = Include.EXHAUSTED
    asked_at: Millis = 0  # when it was asked for; set when a job takes it on

    def covers(self, type: str, published_at: Millis) -> bool:
        """Return whether an event of this type and time is within the selection."""
        patterns = () if self.type is None else (self.type,)
        return published_at in self.span and type_patterns.matches(patterns, type)


def checked(span: Span, type: str | None, include: Include) -> Replay:
    pattern = type_patterns.checked([type], "type")[0] if type is not None else None
    return Replay(span=span, type=pattern, include=include)


def described(asked: Sequence[Replay]) -> dict[str, object]:
    """Summarize the replays of one request, under the API's field names.

    The replays of one request all have the same `include`, so that of the first is used.
    """
    since, until = min(r.span.since for r in asked), max(r.span.until for r in asked)
    fields = {
        "include": asked[0].include,
        "type": ", ".join(dict.fromkeys(replay.type or "" for replay in asked)),
        "since": rfc3339(since) if since != Span().since else None,
        "until": rfc3339(until) if until != Span().until else None,
    }
    return {name: value for name, value in fields.items() if value}
