"""Failure streaks: when one starts and ends, and when it calls for a warning or for disabling."""

from collections.abc import Sequence

from msgspec.structs import replace

from hookpost_core.model.access.callers import MONITOR
from hookpost_core.model.attempt.counters import Counters, Result
from hookpost_core.model.endpoint import endpoints
from hookpost_core.model.endpoint.endpoints import DisabledReason, Endpoint, Notice, NoticeKind
from hookpost_core.model.job.jobs import OVERDUE_AFTER
from hookpost_core.model.times import MINUTE, Millis, Span

# A gap between attempts can be a stall if it is longer than this share of the time to disabling:
# 90 minutes of three days. Noting one costs a write, which hourly retries should not pay.
LONG_SILENCE = 1 / 48
# After a shorter streak, too few retries have built up to need a ramp.
LONG_STREAK = 5 * MINUTE


def after_attempts(
    endpoint: Endpoint, before: Counters, results: Sequence[Result], limit: Millis
) -> Endpoint:
    """The endpoint with its streak started, ended or restarted. `before` lacks these results."""
    counted = [result for result in results if result.attempt.succeeded or not result.test]
    if not counted or endpoint.deleted:
        return endpoint
    successes = [result.attempt.started_at for result in counted if result.attempt.succeeded]
    last_success = max([before.last_success_at or 0, *successes])
    first = min(result.attempt.started_at for result in counted)
    if _lasts(endpoint, last_success, before.last_failure_at, first, limit):
        gap = Span(since=max(before.last_failure_at or 0, endpoint.failing_since or 0), until=first)
        return _stalled(endpoint, gap, min(result.due_at for result in counted), limit)
    starts = [result.attempt.started_at for result in results if result.starts_streak]
    starts = [time for time in starts if time > last_success and time >= endpoint.fresh_since]
    return endpoints.with_streak(_back(endpoint, last_success), min(starts, default=None))


def _back(endpoint: Endpoint, last_success: Millis) -> Endpoint:
    since = endpoint.failing_since
    after_outage = since is not None and last_success - since >= LONG_STREAK
    return replace(endpoint, back_since=last_success) if after_outage else endpoint


def _stalled(endpoint: Endpoint, gap: Span, due_at: Millis, limit: Millis) -> Endpoint:
    """Time in which an attempt was due and none was made, as in a pause, is not the receiver's.

    The gap is kept, because the attempt that ends it need not be the one that waited longest.
    """
    silence = endpoint.silence
    long = gap.until - gap.since > max(limit * LONG_SILENCE, OVERDUE_AFTER)
    if long and (silence is None or silence.since < gap.since):
        silence = gap
    if silence is None:
        return endpoint
    rest = Span(since=silence.since, until=min(max(due_at, silence.since), silence.until))
    stalled_for = endpoint.stalled_for + silence.until - rest.until
    return replace(endpoint, stalled_for=stalled_for, silence=rest)


def reviewed(endpoint: Endpoint, counters: Counters, limit: Millis, now: Millis) -> Endpoint:
    """The monitor's verdict: the endpoint as it was, or cleared, warned or disabled."""
    since = endpoint.failing_since
    if since is None or not endpoint.enabled:
        return endpoint
    if not _lasts(endpoint, counters.last_success_at or 0, counters.last_failure_at, now, limit):
        return endpoints.with_streak(_back(endpoint, counters.last_success_at or 0), None)

    def with_notice(subject: Endpoint, kind: NoticeKind) -> Endpoint:
        notice = Notice(
            kind=kind,
            raised_at=now,
            due_at=now,
            failing_since=since,
            last_error=counters.last_error or "unknown",
        )
        return endpoints.with_notice(subject, notice)

    length = (counters.last_failure_at or since) - since - endpoint.stalled_for
    if length >= limit:
        disabled = endpoints.disabled(endpoint, DisabledReason.FAILING, MONITOR, now)
        return with_notice(disabled, NoticeKind.DISABLED)
    serious = (counters.last_exhausted_at or 0) >= since or length * 3 >= limit
    warned = endpoint.warned_at
    if serious and (warned is None or (warned < since and (now - warned) * 3 >= limit)):
        return with_notice(replace(endpoint, warned_at=now), NoticeKind.FAILING)
    return endpoint


def still_true(notice: Notice, endpoint: Endpoint) -> bool:
    """False once the trouble is over: an email that SES held up must not be a false alarm."""
    if notice.kind is NoticeKind.LOCKED:
        return endpoint.locked
    if notice.kind is NoticeKind.DISABLED:
        return not endpoint.enabled
    return endpoint.failing_since == notice.failing_since


def _lasts(
    endpoint: Endpoint, last_success: Millis, last_failure: Millis | None, at: Millis, limit: Millis
) -> bool:
    since = endpoint.failing_since
    return since is not None and last_success < since and at - max(since, last_failure or 0) < limit
