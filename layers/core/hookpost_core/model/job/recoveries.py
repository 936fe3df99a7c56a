"""Starting a recovery, and merging a new request into one that is under way."""

from collections.abc import Sequence

from msgspec.structs import replace

from hookpost_core.model.ids import DeliveryId
from hookpost_core.model.job import jobs
from hookpost_core.model.job.jobs import Job, JobKind
from hookpost_core.model.job.replays import Include, Replay
from hookpost_core.model.refusals import Conflict
from hookpost_core.model.times import SECOND, Millis, Span, earliest

# They are stored on the endpoint's record, which must stay small.
MOST_REPLAYS = 10
# A sender normally claims a delivery within this time of reading its endpoint, even if it waits for
# a rate limit. So an attempt that begins this long after a change has the new settings.
READ_TO_CLAIM = 2 * SECOND


def start(
    previous: Job | None,
    asked: Sequence[Replay],
    now: Millis,
    *,
    by_operator: bool,
    exhausted_since: Millis | None = None,
    changed_at: Millis | None = None,
) -> Job:
    """A recovery of what is asked for, and of what a running `previous` has left or failed.

    `changed_at` is when the endpoint was last changed. What a replay delivered before that, say to
    another URL, does not satisfy a new request for the same replay.
    """
    start_at = now
    if changed_at and any(replay.include is Include.ALL for replay in asked):
        start_at = max(now, changed_at + READ_TO_CLAIM)
    job = replace(jobs.start(JobKind.RECOVER, start_at), asked_at=start_at, delivered=0)
    if previous is not None and previous.running:
        job = _taken_over(previous, job)
    for replay in asked:
        span = Span(since=min(replay.span.since, now + 1), until=min(replay.span.until, now))
        job = _with_replay(job, replace(replay, span=span), changed_at or 0)
    if any(r.include is Include.ALL and r.asked_at == start_at for r in job.replays):
        # It may send again what the earlier figures count, so they start anew.
        job = replace(job, asked_at=start_at, delivered=0, failed=0, failed_ids=(), dropped=0)
        job = replace(job, done=len(job.sent), counted=len(job.sent))
    exhausted_since = earliest(exhausted_since, job.exhausted_since)
    return replace(job, by_operator=by_operator, exhausted_since=exhausted_since)


def _taken_over(previous: Job, new: Job) -> Job:
    job = replace(
        new,
        due_at=max(new.started_at, previous.due_at or 0),  # a turn under way keeps its lease
        spans=previous.spans,
        replays=previous.replays,
        exhausted_since=previous.exhausted_since,
        sent=previous.sent,
        asked_at=previous.asked_at,
        done=previous.done,
        counted=previous.done,
        delivered=previous.delivered,
        failed=previous.failed,
        failed_ids=previous.failed_ids,
        dropped=previous.dropped,
    )
    # A failure leaves the count only if it is sure to be tried again, as an exhausted delivery is.
    only_exhausted = all(replay.include is Include.EXHAUSTED for replay in previous.replays)
    return replace(_with_fewer_failures(job, job.failed), failed_ids=()) if only_exhausted else job


def without_failures(job: Job, retried: Sequence[DeliveryId]) -> Job:
    """With these failed deliveries taken out of its figures."""
    others = tuple(id for id in job.failed_ids if id not in retried)
    return replace(_with_fewer_failures(job, len(retried)), failed_ids=others)


def _with_fewer_failures(job: Job, count: int) -> Job:
    return replace(
        job, done=job.done - count, counted=job.counted - count, failed=job.failed - count
    )


def _with_replay(job: Job, replay: Replay, changed_at: Millis) -> Job:
    if replay == Replay(span=replay.span):
        return replace(job, spans=_joined((*job.spans, replay.span)))
    alike = [old for old in job.replays if (old.type, old.include) == (replay.type, replay.include)]
    first_asked_at = min((asked_at(job, old) for old in alike), default=0)
    repeat = bool(alike) and first_asked_at >= changed_at
    replay = replace(replay, asked_at=first_asked_at if repeat else job.started_at)
    spans = _joined((replay.span, *(old.span for old in alike)))
    others = (old for old in job.replays if old not in alike)
    replays = (*others, *(replace(replay, span=span) for span in spans))
    if len(replays) > MOST_REPLAYS:
        raise Conflict(f"{MOST_REPLAYS} different recoveries are under way. Wait until they end.")
    return replace(job, replays=replays)


def asked_at(job: Job, replay: Replay) -> Millis:
    """Format 2 stored this time on the job alone."""
    return replay.asked_at or job.asked_at


def _joined(spans: tuple[Span, ...]) -> tuple[Span, ...]:
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: span.since):
        if joined and span.since <= joined[-1].until:
            joined[-1] = Span(since=joined[-1].since, until=max(joined[-1].until, span.until))
        else:
            joined.append(span)
    return tuple(joined)


def covers(spans: tuple[Span, ...], others: tuple[Span, ...]) -> bool:
    return _joined(spans + others) == _joined(spans)


def covering_span(spans: tuple[Span, ...]) -> Span:
    return Span(since=min(s.since for s in spans), until=max(s.until for s in spans))
