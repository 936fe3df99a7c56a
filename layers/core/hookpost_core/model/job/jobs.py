"""Jobs: work of any size, done a page at a turn, with its place kept in the table."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec.structs import replace

from hookpost_core.model import ids
from hookpost_core.model.ids import DeliveryId
from hookpost_core.model.job.replays import Replay
from hookpost_core.model.structs import Record, Value
from hookpost_core.model.times import HOUR, MINUTE, SECOND, Millis, Span

# How long after its time a wake-up counts as lost. It is longer than any lease.
OVERDUE_AFTER = 2 * MINUTE
# Longer than the backlog function can run.
TURN_LEASE = 35 * SECOND
# A publish or an attempt that began before a job can still write after its start, and the index
# shows that write later still. After this long, neither can happen.
SETTLED_AFTER = 2 * MINUTE
# An index is seldom further behind the table than this.
USUAL_INDEX_LAG = 2 * SECOND
_LONGEST_SNOOZE = 6 * HOUR
# A job is stored on its endpoint's record, which every publish reads, so it names only this many.
MOST_FAILURES_NAMED = 20

# The stages of a hold, a release or a cancel: which deliveries it is going through.
NEWEST, HELD, RETRIES = 0, 1, 2


class JobKind(StrEnum):
    HOLD = "hold"
    RELEASE = "release"
    RECOVER = "recover"
    CANCEL = "cancel"
    ERASE = "erase"
    EXPIRE = "expire"


class JobState(StrEnum):
    RUNNING = "running"
    DONE = "done"
    STOPPED = "stopped"


class Job(Value, frozen=True, kw_only=True):
    id: str
    kind: JobKind
    started_at: Millis
    due_at: Millis | None  # of its next turn; a job that shows as done may still have one
    state: JobState = JobState.RUNNING
    done: int = 0
    stage: int = 0
    cursor: str | None = None
    # A pass goes once through all that the job looks at. See `after_pass`.
    pass_started_at: Millis | None = None
    pass_found_work: bool = False
    spans: tuple[Span, ...] = ()  # when the events to recover, or to cancel, were published
    exhausted_since: Millis | None = None  # a recovery also takes what was exhausted from then on
    # What else a recovery takes: these name a type, or more than what is exhausted.
    replays: tuple[Replay, ...] = ()
    asked_at: Millis = 0  # a recovery counts the attempts that began from this time on
    by_operator: bool = False
    actor: str = "operator"  # of the recovery of all endpoints, for their histories
    sent: tuple[DeliveryId, ...] = ()  # handed to the senders, and not seen to finish
    moved_at: Millis | None = None  # when `sent` last changed
    # What became of the deliveries that it handed to the senders, which `done` counts. `delivered`
    # is None for a job that sends nothing, and for one that release 0.1.0 ran.
    delivered: int | None = None
    failed: int = 0
    failed_ids: tuple[DeliveryId, ...] = ()  # all of those, or none; see `with_failures`
    dropped: int = 0  # cancelled before their attempt
    failures_in_a_row: int = 0
    # A job that sends counts its work ahead of doing it, a page in each turn.
    counted: int = 0
    count_cursor: str | None = None
    all_counted: bool = False

    @property
    def running(self) -> bool:
        return self.state is JobState.RUNNING

    @property
    def pass_start(self) -> Millis:
        return self.pass_started_at or self.started_at

    @property
    def total(self) -> int | None:
        """How many it sends in all, once that is known."""
        known = self.delivered is not None and (self.all_counted or self.state is JobState.DONE)
        return self._found if known else None

    @property
    def waiting(self) -> int | None:
        """How many of those found so far have had no attempt yet."""
        return None if self.delivered is None else self._found - self.delivered - self.failed

    @property
    def _found(self) -> int:
        found = self.done if self.state is JobState.DONE else max(self.counted, self.done)
        return found - self.dropped


class StackJobs(Record, frozen=True, kw_only=True):
    job: Job | None = None  # starts a recovery on every endpoint
    sweep: Job | None = None  # deletes expired data from the bucket


def start(kind: JobKind, now: Millis) -> Job:
    return Job(id=ids.token(), kind=kind, started_at=now, due_at=now)


def start_release(now: Millis) -> Job:
    return replace(start(JobKind.RELEASE, now), stage=HELD, delivered=0)


def ended(job: Job, state: JobState = JobState.DONE) -> Job:
    return replace(job, state=state, due_at=None, cursor=None, sent=())


def stopped(job: Job) -> Job:
    """Stopped from outside. It keeps its turns until it has counted the results of the deliveries
    that it has handed to the senders."""
    return ended(job) if job.state is JobState.DONE else replace(job, state=JobState.STOPPED)


def after_turn(current: Job | None, leased: Job, after: Job | None, now: Millis) -> Job | None:
    """What a slot holds once a turn has made `after` of `leased`. `current` is what it holds now.

    A job that was replaced during the turn stays as it is. One that was stopped or taken over still
    has the turn's lease. It keeps nothing of the turn but the deliveries that were handed over.
    """
    if current == leased:
        return after
    if current is None or current.due_at != leased.due_at:
        return current
    new = tuple(id for id in (after.sent if after else ()) if id not in leased.sent)
    # A job that has taken over counts its work anew, and will not find these any more.
    uncounted = len(new) if current.id != leased.id else 0
    return replace(
        current,
        sent=current.sent + new,
        done=current.done + len(new),
        counted=current.counted + uncounted,
        due_at=max(now, current.started_at),
    )


def progressed(job: Job, count: int) -> Job:
    if not count:
        return job
    return replace(job, done=job.done + count, state=JobState.RUNNING, pass_found_work=True)


def with_failures(job: Job, failed: Sequence[DeliveryId]) -> Job:
    """While the failures are few it names them, so that a page can tell what became of each."""
    count, names = job.failed + len(failed), (*job.failed_ids, *failed)
    complete = len(names) == count <= MOST_FAILURES_NAMED
    return replace(job, failed=count, failed_ids=names if complete else ())


def counted(job: Job, count: int, cursor: str | None) -> Job:
    return replace(job, counted=job.counted + count, count_cursor=cursor, all_counted=not cursor)


def settled(job: Job) -> bool:
    """Whether the current pass began so late that it sees every write that raced with the job."""
    return job.pass_start >= job.started_at + SETTLED_AFTER


def after_pass(job: Job, now: Millis) -> Job:
    """The job shows as done after a pass that found nothing, and that began late enough for the
    index to have caught up. It still makes more passes, ever less often, until one is `settled`.
    """
    if job.pass_found_work:
        return replace(job, cursor=None, pass_started_at=now, pass_found_work=False)
    if settled(job):
        return ended(job)
    if job.pass_start < job.started_at + USUAL_INDEX_LAG:
        again = max(job.started_at + USUAL_INDEX_LAG, now)
    else:
        job = replace(job, state=JobState.DONE)
        again = max(min(now + (now - job.started_at), job.started_at + SETTLED_AFTER), now)
    return replace(job, cursor=None, pass_started_at=again, due_at=again)


def snooze_length(snoozes: int) -> Millis:
    """How long the monitor leaves work alone after waking it, if it has done so `snoozes` times
    before. It cannot tell a lost wake-up from one that is still queued, so each wait doubles."""
    return min(OVERDUE_AFTER << min(snoozes + 1, 16), _LONGEST_SNOOZE)


def check_at(*jobs: Job | None) -> Millis | None:
    """When the monitor should look whether one of these jobs has lost its wake-up."""
    due = [job.due_at + OVERDUE_AFTER for job in jobs if job and job.due_at is not None]
    return min(due, default=None)
