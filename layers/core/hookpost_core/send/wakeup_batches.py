"""Serving one batch of wake-ups: one read for all, then their attempts concurrently."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from hookpost_core.adapters import queues
from hookpost_core.model.attempt.counters import Result
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.delivery.token_bucket import Permit
from hookpost_core.model.ids import DeliveryId
from hookpost_core.model.times import Millis
from hookpost_core.model.wakeups import Wakeup
from hookpost_core.runtime import clock
from hookpost_core.runtime.concurrency import run_concurrently
from hookpost_core.runtime.observability import fault
from hookpost_core.send import attempt, endings, faults, health, lanes, rate_limits
from hookpost_core.send.attempt import Due
from hookpost_core.store import work_store
from hookpost_core.store.work_store import EndpointWork


def serve(batch: Sequence[Wakeup]) -> set[DeliveryId]:
    """Return the deliveries that a fault kept from being served. SQS brings those back."""
    now = clock.now()
    on_time = {wakeup.delivery: wakeup for wakeup in batch if wakeup.due_at <= now}
    ours = lanes.move_slow(list(on_time.values()))
    groups, unserved = work_store.load([wakeup for wakeup in ours if not wakeup.for_line])
    durations: dict[Wakeup, Millis] = {}
    calls: list[Callable[[], None]] = [
        partial(_serve_endpoint, group, unserved, durations) for group in groups
    ]
    calls += (partial(_serve_line, w, [], unserved, durations) for w in ours if w.for_line)
    # Scheduler wakes us two minutes early on purpose. An SQS delay waits out the rest.
    if early := [wakeup for wakeup in batch if wakeup.due_at > now]:
        calls.append(partial(queues.wake, early))
    run_concurrently(*calls)
    lanes.charge(durations, now)
    return unserved


def _serve_line(
    wakeup: Wakeup,
    woken: list[Delivery],
    unserved: set[DeliveryId],
    durations: dict[Wakeup, Millis],
) -> None:
    from hookpost_core.send import line_runs  # noqa: PLC0415 - few use it

    began_at = clock.now()
    try:
        if woken:
            line_runs.hand_over(wakeup, woken)
        else:
            line_runs.serve(wakeup)
    except Exception:  # noqa: BLE001 - it must not fail the rest of the batch
        fault("serving a line", endpoint=wakeup.endpoint)
        unserved.add(wakeup.delivery)
    durations[wakeup] = clock.now() - began_at


def _serve_endpoint(
    group: EndpointWork, unserved: set[DeliveryId], durations: dict[Wakeup, Millis]
) -> None:
    """Adds to `unserved` and `durations`, which the endpoints of a batch share."""

    @contextmanager
    def contained(*deliveries: Delivery) -> Iterator[None]:
        """A fault in the block fails these deliveries, and not the rest of the batch."""
        try:
            yield
        except Exception:  # noqa: BLE001
            failed = [delivery.id for delivery in deliveries]
            fault("sending", endpoint=group.work[0].wakeup.endpoint, deliveries=failed)
            unserved.update(failed)

    endpoint = group.endpoint
    woken: list[tuple[Wakeup, Due]] = []
    in_line: list[Delivery] = []
    for work in group.work:
        with contained(work.delivery):
            due = attempt.prepare(work.delivery, endpoint, work.event)
            if due and due.delivery.in_line:
                in_line.append(due.delivery)
            elif due and due.delivery.traits.pushed:
                woken.append((work.wakeup, due))
    if endpoint is None:
        return

    results: list[Result] = []

    def run(wakeup: Wakeup, due: Due, permit: Permit) -> None:
        lane = lanes.next_lane(wakeup)
        with contained(due.delivery):
            may_start = rate_limits.wait_for(permit, due.delivery, lane)
            if may_start and (recorded := attempt.run(due, lane)):
                results.append(recorded.result)
                durations[wakeup] = clock.now() - recorded.result.attempt.started_at
                endings.announce(recorded.delivery)

    ours = lanes.move_failing(endpoint, woken)
    deliveries = [due.delivery for _, due in ours]
    # Beside the other attempts, because after them it could outlast the function.
    line = partial(_serve_line, group.work[0].wakeup, in_line, unserved, durations)
    with contained(*deliveries):
        with faults.giving_up_if_lasting(endpoint, deliveries):
            permits = rate_limits.permits(endpoint, deliveries)
        attempts = (partial(run, w, due, permits[due.delivery.id]) for w, due in ours)
        run_concurrently(*attempts, *([line] if in_line else []))
    with contained():  # the attempts are recorded, so a fault here fails none of them
        health.update(endpoint, results)
