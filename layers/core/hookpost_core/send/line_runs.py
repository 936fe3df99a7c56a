"""Serving an ordered endpoint's line: lock it, make one attempt after another, unlock it."""

from collections.abc import Sequence

from msgspec import Struct

from hookpost_core.adapters import queues
from hookpost_core.model import ids, lines, wakeups
from hookpost_core.model.attempt.counters import Result
from hookpost_core.model.delivery.deliveries import LEASE, Delivery, Place
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.lines import Entry, Line
from hookpost_core.model.times import HOUR, MINUTE, SECOND, Millis
from hookpost_core.model.wakeups import Lane, Wakeup
from hookpost_core.publish import lining_up
from hookpost_core.runtime import clock
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.runtime.observability import fault
from hookpost_core.send import attempt, faults, health, lanes, rate_limits
from hookpost_core.send.attempt import Due
from hookpost_core.store import delivery_store, endpoint_store, event_store, line_store, table

PAGE = 10
# No attempt starts later than this into a run. The line then queues again, behind other tenants.
RUN_LENGTH = 5 * SECOND
# Every change that unblocks a line also wakes it. As a last resort, it is looked at this often.
RECHECK, RECHECK_DISABLED = 10 * MINUTE, HOUR
# How many leave the line each second once its endpoint is no longer ordered.
LET_GO = 50
# No publish takes this long.
PUBLISH_OVER = MINUTE


class Stop(Struct, frozen=True):
    """When the line is next due, and whether that needs a wake-up or is left to the monitor."""

    due_at: Millis | None
    wake: bool = False


def hand_over(wakeup: Wakeup, woken: Sequence[Delivery]) -> None:
    """For deliveries of one line that were woken by themselves, as for a retry or a resend."""
    # A publish that is still running will line its deliveries up itself, in their order.
    before = clock.now() - PUBLISH_OVER
    ours = [d for d in woken if d.place is not Place.ARRIVING or d.created_at < before]
    if ours:
        lining_up.join(sorted(ours, key=lambda delivery: delivery.id))
        serve(wakeup)


def serve(wakeup: Wakeup) -> None:
    """After a fault the lock stays until it expires, and the monitor wakes the line again."""
    token, lane = ids.token(), lanes.next_lane(wakeup)
    line = line_store.records.update(
        line_store.get(wakeup.tenant, wakeup.endpoint),
        lambda found: lines.locked(found, token, clock.now()),
    )
    if line is None:
        return
    run = _Run(line, lane)
    try:
        stop = run.until_stopped()
    finally:
        run.count_results()
    after = line_store.records.update(line, lambda found: lines.unlocked(found, token, stop.due_at))
    if after and (after.called or stop.wake):
        queues.wake(lines.wakeup(after, lane))


class _Run:
    def __init__(self, line: Line, lane: Lane) -> None:
        self.line, self.lane = line, lane
        self.ends_at = line.locked_until - LEASE + RUN_LENGTH
        self.endpoint: Endpoint | None = None
        self.results: list[Result] = []

    def until_stopped(self) -> Stop:
        while page := line_store.entries(self.line.endpoint, PAGE):
            standing = {delivery.id for delivery in self._deliveries(page) if delivery.in_line}
            for position, entry in enumerate(page):
                if clock.now() >= self.ends_at:
                    stop: Stop | None = Stop(clock.now(), wake=True)
                else:
                    stop = self._serve_first(entry) if entry.delivery in standing else None
                if stop:
                    self._remove(page[:position])
                    return stop
            self._remove(page)
        return Stop(None)

    def count_results(self) -> None:
        try:
            if self.endpoint:
                health.update(self.endpoint, self.results)
        except Exception:  # noqa: BLE001 - the attempts are recorded, and the line must go on
            fault("counting attempts", endpoint=self.line.endpoint)

    def _serve_first(self, entry: Entry) -> Stop | None:
        """None once it has left the line. All is read afresh, so that disabling stops a run."""
        keys = (
            endpoint_store.key(self.line.tenant, self.line.endpoint),
            delivery_store.key(self.line.endpoint, entry.delivery),
            event_store.key(entry.event),
        )
        items = table.get_many(keys)
        self.endpoint = endpoint = endpoint_store.records.pick(items, keys[0])
        delivery = delivery_store.records.pick(items, keys[1])
        if delivery is None or not delivery.in_line:
            return None
        if endpoint and not endpoint.deleted and not endpoint.ordered:
            return self._let_go()
        # The claim stores that it is awake, which saves a write.
        event = event_store.records.pick(items, keys[2])
        due = attempt.prepare(lines.awake(delivery, clock.now()), endpoint, event)
        after = (due and self._attempt(due)) or delivery_store.records.load(keys[1])
        return self._blocked_by(after) if after and after.in_line else None

    def _attempt(self, due: Due) -> Delivery | None:
        with faults.giving_up_if_lasting(due.endpoint, [due.delivery]):
            (permit,) = rate_limits.permits(due.endpoint, [due.delivery]).values()
        may_start = rate_limits.wait_for(permit, due.delivery, self.lane)
        if not may_start or (recorded := attempt.run(due, self.lane)) is None:
            return None
        self.results.append(recorded.result)
        return recorded.delivery

    def _blocked_by(self, first: Delivery) -> Stop | None:
        """The first in line has wake-ups of its own, like any delivery. None if it has ended."""
        now = clock.now()
        woken = delivery_store.records.update_all([first], lambda d: lines.awake(d, now))
        if woken and not woken[0].in_line:
            return None
        queues.wake(wakeups.for_deliveries(woken, self.lane))
        if first.lease is not None:
            return Stop(max(first.lease.started_at + LEASE, now + SECOND), wake=True)
        return Stop(
            now + (RECHECK if self.endpoint and self.endpoint.enabled else RECHECK_DISABLED)
        )

    def _let_go(self) -> Stop:
        page, now = line_store.entries(self.line.endpoint, LET_GO), clock.now()
        # Read after the page, which may have gained entries if `ordered` has just come back on.
        endpoint = endpoint_store.get(self.line.tenant, self.line.endpoint)
        if endpoint and endpoint.ordered:
            return Stop(now, wake=True)
        freed = delivery_store.records.update_all(
            self._deliveries(page), lambda d: lines.let_go(d, now)
        )
        queues.wake(wakeups.for_deliveries(freed, self.lane))
        self._remove(page)
        return Stop(now + SECOND, wake=True)

    def _deliveries(self, page: Sequence[Entry]) -> list[Delivery]:
        keys = dict.fromkeys(delivery_store.key(self.line.endpoint, e.delivery) for e in page)
        return delivery_store.records.load_many(keys)

    def _remove(self, entries: Sequence[Entry]) -> None:
        map_concurrently(lambda entry: line_store.remove(self.line.endpoint, entry), entries)
