"""Pacing a job that sends deliveries, so that it keeps to a steady rate.

A job runs in turns, normally one a second. In each turn it queues one second's worth of deliveries
for the senders, less what is still queued from earlier turns. So if the senders fall behind, no
pile builds up that would hit the receiver all at once, and new events wait behind one second's
worth at most.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from hookpost_core.adapters import queues
from hookpost_core.model import wakeups
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.job import jobs
from hookpost_core.model.job.jobs import InFlight, Job
from hookpost_core.model.times import MINUTE, SECOND, Millis
from hookpost_core.model.wakeups import Lane
from hookpost_core.runtime import clock
from hookpost_core.store import delivery_store

# Deliveries a second, for an endpoint that has no rate limit.
DEFAULT_RATE = 50
# A delivery is in flight from when the job queues it until its attempt has ended. The ids of these
# deliveries are stored in the endpoint's item, which must stay small.
MOST_IN_FLIGHT = 250


class Window(Struct, frozen=True):
    """What has become of the deliveries that the job queued."""

    in_flight: list[Delivery]
    delivered: list[Delivery]
    failed: list[Delivery]
    dropped: int  # how many were cancelled or deleted before their attempt
    room: int  # how many more the job may queue now


def window(endpoint: Endpoint, job: Job) -> Window:
    """Read the deliveries that the job had in flight at the end of its last turn."""
    keys = (delivery_store.key(endpoint.id, id) for id in job.in_flight.ids)
    sent = delivery_store.records.load_many(keys)
    now = clock.now()
    in_flight = [delivery for delivery in sent if _still_in_flight(delivery, now)]
    queued = sum(delivery.lease is None for delivery in in_flight)
    rate = endpoint.config.rate_limit or DEFAULT_RATE
    room = min(rate - queued, MOST_IN_FLIGHT - len(in_flight))

    delivered: list[Delivery] = []
    failed: list[Delivery] = []
    waiting = len(in_flight)
    for delivery in (delivery for delivery in sent if delivery not in in_flight):
        last = delivery.last_attempt
        if last and last.started_at >= (job.request.asked_at or job.started_at):
            (delivered if last.succeeded else failed).append(delivery)
        else:
            # It has had no attempt since the job was asked for. If it is still pending or held, it
            # has not been dropped: it may be a retry that must wait for its scheduled time, or its
            # endpoint may have been disabled again.
            waiting += delivery.open
    dropped = len(job.in_flight.ids) - len(delivered) - len(failed) - waiting
    return Window(in_flight, delivered, failed, dropped, max(room, 0))


def _still_in_flight(delivery: Delivery, now: Millis) -> bool:
    """Whether the delivery's attempt is under way, or waits only for a sender or a rate limit.

    A delivery that waits in an ordered endpoint's line has no due time, and does not count. The job
    must not wait for it, because the deliveries ahead of it in the line may be waiting for the job.
    """
    if delivery.lease is not None:
        return True
    return delivery.due_at is not None and (delivery.due_at <= now or delivery.slot_at is not None)


def with_results(job: Job, window: Window) -> Job:
    """Add the deliveries that have finished since the last turn to the job's results."""
    results = replace(
        jobs.with_failures(job.results, [delivery.id for delivery in window.failed]),
        delivered=(job.results.delivered or 0) + len(window.delivered),
        dropped=job.results.dropped + window.dropped,
    )
    return replace(job, results=results)


def hand_over(job: Job, window: Window, deliveries: Sequence[Delivery]) -> Job:
    """Wake the senders for these deliveries, note them as in flight, and set the job's next
    turn."""
    now = clock.now()
    to_send = wakeups.for_deliveries(deliveries, Lane.RETRY)
    queues.wake([wakeup for wakeup in to_send if wakeup.due_at <= now], in_order=True)
    changed = deliveries or len(window.in_flight) < len(job.in_flight.ids)
    in_flight = InFlight(
        ids=tuple(dict.fromkeys(delivery.id for delivery in (*window.in_flight, *deliveries))),
        changed_at=now if changed else job.in_flight.changed_at or now,
    )
    job = replace(job, in_flight=in_flight)
    return replace(job, due_at=next_turn(job, now))


def next_turn(job: Job, now: Millis) -> Millis:
    """Return the time of the job's next turn. That is in one second, or in up to a minute if the
    job has made no progress lately, as when all sending is paused."""
    idle_for = now - (job.in_flight.changed_at or now)
    return now + min(max(idle_for // 10, SECOND), MINUTE)
