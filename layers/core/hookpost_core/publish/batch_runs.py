"""Storing the events of one batch within a time limit.

A delivery to an ordered endpoint must also be lined up, which means added to the end of that
endpoint's line of waiting deliveries. Lining up is sequential and therefore slow. So the batch is
divided into sections, and each section is stored and lined up before the next begins. Within a
section, events are stored in concurrent groups. The time is checked before each section and after
each group.

An event's position is its index in the batch. A snapshot is a tenant with its endpoints, as read at
the start of the batch. A wake-up is an SQS message that tells a sender to look at a delivery or a
line.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from hookpost_core.model.delivery.deliveries import Delivery, LineState
from hookpost_core.model.endpoint import routing
from hookpost_core.model.event.events import Draft
from hookpost_core.model.ids import EndpointId, TenantId
from hookpost_core.model.refusals import Refusal, TryAgain
from hookpost_core.model.times import SECOND, Millis
from hookpost_core.model.wakeups import SenderWakeup
from hookpost_core.ordering import joining
from hookpost_core.publish import publishing
from hookpost_core.publish.publishing import Published
from hookpost_core.runtime import clock
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.runtime.observability import report_fault
from hookpost_core.store.tenant_store import TenantSnapshot

T = TypeVar("T")

# No new work starts once a batch has taken this long, unless the batch has made no progress yet.
# That leaves time to finish the work in hand within API Gateway's limit of 30 seconds.
BATCH_BUDGET = 18 * SECOND
# The most writes in one concurrent group, counting one for each event and one for each of its
# deliveries. Each write takes a thread and a connection.
MOST_CONCURRENT_WRITES = 100
# The most deliveries to ordered endpoints in one section of a batch, assuming that each event
# matches all of its tenant's ordered endpoints.
MOST_ORDERED_PER_SECTION = 250


class BatchRun:
    """The work of storing a batch's events and lining up their ordered deliveries.

    `results` holds each event's result by its position, and is changed in place. An event that
    already has a result is not stored again. An event that is not reached in time gets no result.
    """

    def __init__(
        self,
        drafts: Sequence[Draft],
        snapshots: Mapping[TenantId, TenantSnapshot],
        results: dict[int, Published | Refusal],
        began_at: Millis,
    ) -> None:
        self.drafts, self.snapshots, self.results, self.began_at = (
            drafts,
            snapshots,
            results,
            began_at,
        )
        self.made_progress = False
        # The tenants that have an event which the caller must publish again. Their later events for
        # ordered endpoints must be published again too, or they would overtake that event.
        self.interrupted_tenants: set[TenantId] = set()

    def run(self) -> list[SenderWakeup]:
        """Store and line up the events. Return the wake-ups, which the caller must send."""
        line_wakeups: list[SenderWakeup] = []
        for positions in _sections(self.drafts, self.snapshots):
            if self._out_of_time():
                self.interrupted_tenants.update(self.snapshots)
            else:
                self._store(positions)
            line_wakeups += self._line_up(positions)
        stored = (result for result in self.results.values() if isinstance(result, Published))
        return [w for result in stored for w in result.wakeups] + list(dict.fromkeys(line_wakeups))

    def _out_of_time(self) -> bool:
        return self.made_progress and clock.now() - self.began_at > BATCH_BUDGET

    def _store(self, positions: Sequence[int]) -> None:
        def result(position: int, matched: tuple[EndpointId, ...]) -> Published | Refusal:
            draft = self.drafts[position]
            snapshot = self.snapshots[draft.tenant]
            return or_refusal(
                lambda: publishing.store(draft, snapshot, matched, self.began_at, position)
            )

        unstored = {p: self.drafts[p] for p in positions if p not in self.results}
        for group in _concurrent_groups(unstored, self.snapshots):
            stored = map_concurrently(lambda routed: result(*routed), group.items())
            self.results.update(zip(group, stored, strict=True))
            self.made_progress = True
            if self._out_of_time():
                break

    def _line_up(self, positions: Sequence[int]) -> list[SenderWakeup]:
        """Add these events' ordered deliveries to their lines, and return the lines' wake-ups.

        An event that cannot be lined up, or would overtake an earlier one, has its result replaced
        by a refusal.
        """
        ready: dict[TenantId, dict[int, list[Delivery]]] = {}
        for position in positions:
            result, tenant = self.results.get(position), self.drafts[position].tenant
            if result is None or isinstance(result, TryAgain):
                self.interrupted_tenants.add(tenant)
            elif isinstance(result, Published) and result.to_line_up:
                if tenant in self.interrupted_tenants:
                    self.results[position] = TryAgain("It has no place in line yet.")
                else:
                    ready.setdefault(tenant, {})[position] = result.to_line_up

        def line_up_tenant(tenant: TenantId) -> list[SenderWakeup]:
            deliveries = [delivery for of_event in ready[tenant].values() for delivery in of_event]
            if any(delivery.line_state is LineState.ARRIVING for delivery in deliveries):
                self.made_progress = True
            wakeups = or_refusal(lambda: joining.line_up(deliveries, self.snapshots[tenant]))
            if isinstance(wakeups, Refusal):
                self.results.update(dict.fromkeys(ready[tenant], wakeups))
                self.interrupted_tenants.add(tenant)
                return []
            return wakeups

        return [wakeup for wakeups in map_concurrently(line_up_tenant, ready) for wakeup in wakeups]


def _sections(
    drafts: Sequence[Draft], snapshots: Mapping[TenantId, TenantSnapshot]
) -> Iterable[list[int]]:
    """Divide the batch into sections, and yield the positions of each, in order.

    A batch with few ordered endpoints is one section. An event whose tenant has no snapshot,
    because reading it failed, is left out.
    """
    ordered_endpoints = {
        id: sum(e.config.ordered for e in snapshot.endpoints) for id, snapshot in snapshots.items()
    }
    positions: list[int] = []
    deliveries = 0
    for position, draft in enumerate(drafts):
        if draft.tenant in snapshots:
            if deliveries + ordered_endpoints[draft.tenant] > MOST_ORDERED_PER_SECTION:
                yield positions
                positions, deliveries = [], 0
            positions.append(position)
            deliveries += ordered_endpoints[draft.tenant]
    yield positions


def _concurrent_groups(
    drafts: Mapping[int, Draft], snapshots: Mapping[TenantId, TenantSnapshot]
) -> Iterable[dict[int, tuple[EndpointId, ...]]]:
    """Yield groups of events to store concurrently, each mapping positions to matched endpoints.

    Two events of one tenant with the same idempotency key are never in one group. That way the
    earlier is stored first, and the later is treated as its repeat.
    """
    group: dict[int, tuple[EndpointId, ...]] = {}
    keys: set[tuple[TenantId, str]] = set()
    writes = 0
    for position, draft in drafts.items():
        matched = routing.matching(draft, snapshots[draft.tenant].endpoints)
        if group and (
            writes + 1 + len(matched) > MOST_CONCURRENT_WRITES or (draft.tenant, draft.key) in keys
        ):
            yield group
            group, keys, writes = {}, set(), 0
        group[position] = matched
        writes += 1 + len(matched)
        keys.add((draft.tenant, draft.key))
    if group:
        yield group


def or_refusal(work: Callable[[], T]) -> T | Refusal:
    """Call `work`, and return its result or the refusal that it raises.

    Any other exception is logged as an internal error, and returned as `TryAgain`.
    """
    try:
        return work()
    except Refusal as refusal:
        return refusal
    except Exception:  # noqa: BLE001
        report_fault("publishing")
        return TryAgain("This event may be stored in part.")
