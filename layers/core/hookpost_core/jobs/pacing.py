"""Pacing a job that sends, by what the senders have done with its deliveries so far.

At each turn a job hands the senders one second's worth, less what is still queued from earlier
turns. So a lane that is behind never builds up a pile that would hit the receiver all at once, and
new events wait behind one second's worth at most.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from hookpost_core.adapters import queues
from hookpost_core.model import wakeups
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.job import jobs
from hookpost_core.model.job.jobs import Job
from hookpost_core.model.times import MINUTE, SECOND, Millis
from hookpost_core.model.wakeups import Lane
from hookpost_core.runtime import clock
from hookpost_core.store import delivery_store

DEFAULT_RATE = 50
# The ids in flight are stored on the endpoint's record, which must stay small.
MOST_IN_FLIGHT = 250


class Window(Struct, frozen=True):
    """What has become of the deliveries that the job handed over, and how many more it may."""

    in_flight: list[Delivery]
    delivered: list[Delivery]
    failed: list[Delivery]
    dropped: int  # cancelled, or gone, before their attempt
    room: int


def window(endpoint: Endpoint, job: Job) -> Window:
    sent = delivery_store.records.load_many(delivery_store.key(endpoint.id, id) for id in job.sent)
    now = clock.now()
    in_flight = [delivery for delivery in sent if _with_the_senders(delivery, now)]
    queued = sum(delivery.lease is None for delivery in in_flight)
    room = min((endpoint.rate_limit or DEFAULT_RATE) - queued, MOST_IN_FLIGHT - len(in_flight))

    delivered: list[Delivery] = []
    failed: list[Delivery] = []
    waiting = len(in_flight)
    for delivery in (delivery for delivery in sent if delivery not in in_flight):
        last = delivery.last_attempt
        if last and last.started_at >= (job.asked_at or job.started_at):
            (delivered if last.succeeded else failed).append(delivery)
        else:  # such as a retry that keeps its time, or one that is held again
            waiting += delivery.open
    dropped = len(job.sent) - len(delivered) - len(failed) - waiting
    return Window(in_flight, delivered, failed, dropped, max(room, 0))


def _with_the_senders(delivery: Delivery, now: Millis) -> bool:
    """Whether its attempt is under way, or needs nothing but a sender and its rate limit.

    One that waits in line has no due time. The job must not wait for it, because the deliveries
    ahead of it may be waiting for the job.
    """
    if delivery.lease is not None:
        return True
    return delivery.due_at is not None and (delivery.due_at <= now or delivery.slot_at is not None)


def with_results(job: Job, window: Window) -> Job:
    return replace(
        jobs.with_failures(job, [delivery.id for delivery in window.failed]),
        delivered=(job.delivered or 0) + len(window.delivered),
        dropped=job.dropped + window.dropped,
    )


def hand_over(job: Job, window: Window, deliveries: Sequence[Delivery]) -> Job:
    """Wake the senders, and return the job with its next turn set."""
    now = clock.now()
    owed = wakeups.for_deliveries(deliveries, Lane.RETRY)
    queues.wake([wakeup for wakeup in owed if wakeup.due_at <= now], in_order=True)
    moved_at = now if deliveries or len(window.in_flight) < len(job.sent) else job.moved_at or now
    sent = dict.fromkeys(delivery.id for delivery in (*window.in_flight, *deliveries))
    job = replace(job, sent=tuple(sent), moved_at=moved_at)
    return replace(job, due_at=next_turn(job, now))


def next_turn(job: Job, now: Millis) -> Millis:
    """In a second, or up to a minute if the job has made no progress lately, as during a pause."""
    return now + min(max((now - (job.moved_at or now)) // 10, SECOND), MINUTE)
