"""An endpoint's figures. They are kept apart from it, because every batch adds to them."""

from collections.abc import Sequence

from msgspec import Struct

from hookpost_core.model.attempt.attempts import Attempt, Trigger
from hookpost_core.model.times import DAY, Millis

WINDOW_DAYS = 7


class AttemptResult(Struct, frozen=True):
    """A recorded attempt, and what it meant for its delivery."""

    attempt: Attempt
    due_at: Millis  # when it should have started
    test: bool
    exhausted: bool  # it used up the delivery's retries
    blocks_line: bool = False  # it would have, but the delivery is the first in a line

    @property
    def starts_streak(self) -> bool:
        failed = not self.attempt.succeeded and not self.test
        return failed and self.attempt.trigger is Trigger.SCHEDULED


class Day(Struct, frozen=True):
    start: Millis
    succeeded: int
    failed: int


class Counters(Struct, frozen=True, kw_only=True):
    total_attempts: int = 0
    failed_deliveries: int = 0
    expired_deliveries: int = 0
    # By the number of the UTC day since the epoch.
    succeeded: dict[int, int] = {}
    failed: dict[int, int] = {}

    # Each of these times is the start of an attempt, and never moves backwards.
    last_attempt_at: Millis | None = None
    last_status: int | None = None
    last_success_at: Millis | None = None
    # So are these, but a test event does not move them.
    last_failure_at: Millis | None = None
    last_error: str | None = None
    last_exhausted_at: Millis | None = None

    @property
    def last_attempt_failed(self) -> bool:
        return (self.last_attempt_at or 0) > (self.last_success_at or 0)

    def week(self, now: Millis) -> list[Day]:
        days = range(first_day(now), first_day(now) + WINDOW_DAYS)
        return [Day(n * DAY, self.succeeded.get(n, 0), self.failed.get(n, 0)) for n in days]

    def success_rate(self, now: Millis) -> float | None:
        week = self.week(now)
        attempts = sum(day.succeeded + day.failed for day in week)
        return sum(day.succeeded for day in week) / attempts if attempts else None


def first_day(now: Millis) -> int:
    return now // DAY - WINDOW_DAYS + 1


def of(results: Sequence[AttemptResult]) -> Counters:
    """What these results add to an endpoint's counters."""
    ordered = sorted(results, key=lambda result: result.attempt.started_at)
    succeeded: dict[int, int] = {}
    failed: dict[int, int] = {}
    for result in ordered:
        days = succeeded if result.attempt.succeeded else failed
        day = result.attempt.started_at // DAY
        days[day] = days.get(day, 0) + 1
    successes = [r.attempt for r in ordered if r.attempt.succeeded]
    failures = [r.attempt for r in ordered if not r.test and not r.attempt.succeeded]
    exhaustions = [r.attempt for r in ordered if r.exhausted or r.blocks_line]
    return Counters(
        total_attempts=len(ordered),
        failed_deliveries=sum(result.exhausted for result in ordered),
        succeeded=succeeded,
        failed=failed,
        last_attempt_at=ordered[-1].attempt.started_at,
        last_status=ordered[-1].attempt.status_code,
        last_success_at=successes[-1].started_at if successes else None,
        last_failure_at=failures[-1].started_at if failures else None,
        last_error=_described(failures[-1]) if failures else None,
        last_exhausted_at=exhaustions[-1].started_at if exhaustions else None,
    )


def _described(attempt: Attempt) -> str:
    """A redirect's address is left out: it is part of a reply, which must be erasable."""
    detail = attempt.error_detail if attempt.error else None
    return f"{attempt.summary} ({detail[:160]})" if detail else attempt.summary
