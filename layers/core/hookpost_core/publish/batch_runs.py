"""Storing a batch's events and lining them up, a part at a time, until the time is up."""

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
from hookpost_core.runtime.observability import fault
from hookpost_core.store.tenant_store import TenantSnapshot

T = TypeVar("T")

# No more work starts after this, once some has been done. That leaves time to finish the work that
# has started within API Gateway's 30 s.
BATCH_BUDGET = 18 * SECOND
# Writes in flight in one wave. Each takes a thread and a connection.
WAVE_WRITES = 100
# A batch is stored and lined up in rounds, each with about this many ordered deliveries at most.
ROUND_DELIVERIES = 250


class BatchRun:
    """Stores and lines up the events that have no result yet, and adds theirs to `results`."""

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
        self.got_further = False
        # Tenants with an event that must be tried again. Their later events for ordered endpoints
        # must be too, or they would overtake that one.
        self.broken_off: set[TenantId] = set()

    def run(self) -> list[SenderWakeup]:
        for_lines: list[SenderWakeup] = []
        for positions in _rounds(self.drafts, self.snapshots):
            if self._out_of_time():
                self.broken_off.update(self.snapshots)
            else:
                self._store(positions)
            for_lines += self._line_up(positions)
        stored = (result for result in self.results.values() if isinstance(result, Published))
        return [w for result in stored for w in result.wakeups] + list(dict.fromkeys(for_lines))

    def _out_of_time(self) -> bool:
        return self.got_further and clock.now() - self.began_at > BATCH_BUDGET

    def _store(self, positions: Sequence[int]) -> None:
        def result(position: int, matched: tuple[EndpointId, ...]) -> Published | Refusal:
            draft = self.drafts[position]
            snapshot = self.snapshots[draft.tenant]
            return or_refusal(
                lambda: publishing.store(draft, snapshot, matched, self.began_at, position)
            )

        left = {p: self.drafts[p] for p in positions if p not in self.results}
        for wave in _waves(left, self.snapshots):
            stored = map_concurrently(lambda routed: result(*routed), wave.items())
            self.results.update(zip(wave, stored, strict=True))
            self.got_further = True
            if self._out_of_time():
                break

    def _line_up(self, positions: Sequence[int]) -> list[SenderWakeup]:
        ready: dict[TenantId, dict[int, list[Delivery]]] = {}
        for position in positions:
            result, tenant = self.results.get(position), self.drafts[position].tenant
            if result is None or isinstance(result, TryAgain):
                self.broken_off.add(tenant)
            elif isinstance(result, Published) and result.to_line_up:
                if tenant in self.broken_off:
                    self.results[position] = TryAgain("It has no place in line yet.")
                else:
                    ready.setdefault(tenant, {})[position] = result.to_line_up

        def of_tenant(tenant: TenantId) -> list[SenderWakeup]:
            deliveries = [delivery for some in ready[tenant].values() for delivery in some]
            if any(delivery.line_state is LineState.ARRIVING for delivery in deliveries):
                self.got_further = True
            wakeups = or_refusal(lambda: joining.line_up(deliveries, self.snapshots[tenant]))
            if isinstance(wakeups, Refusal):
                self.results.update(dict.fromkeys(ready[tenant], wakeups))
                self.broken_off.add(tenant)
                return []
            return wakeups

        return [wakeup for some in map_concurrently(of_tenant, ready) for wakeup in some]


def _rounds(
    drafts: Sequence[Draft], snapshots: Mapping[TenantId, TenantSnapshot]
) -> Iterable[list[int]]:
    """Groups of positions, in order. A batch with few ordered endpoints is one round."""
    ordered = {
        id: sum(e.config.ordered for e in snapshot.endpoints) for id, snapshot in snapshots.items()
    }
    positions: list[int] = []
    deliveries = 0
    for position, draft in enumerate(drafts):
        if draft.tenant in snapshots:
            if deliveries + ordered[draft.tenant] > ROUND_DELIVERIES:
                yield positions
                positions, deliveries = [], 0
            positions.append(position)
            deliveries += ordered[draft.tenant]
    yield positions


def _waves(
    drafts: Mapping[int, Draft], snapshots: Mapping[TenantId, TenantSnapshot]
) -> Iterable[dict[int, tuple[EndpointId, ...]]]:
    """Groups of positions to store concurrently, each with the endpoints that its event matches.

    Of two events with one key, the earlier goes first.
    """
    wave: dict[int, tuple[EndpointId, ...]] = {}
    keys: set[tuple[TenantId, str]] = set()
    writes = 0
    for position, draft in drafts.items():
        matched = routing.matching(draft, snapshots[draft.tenant].endpoints)
        if wave and (writes + 1 + len(matched) > WAVE_WRITES or (draft.tenant, draft.key) in keys):
            yield wave
            wave, keys, writes = {}, set(), 0
        wave[position] = matched
        writes += 1 + len(matched)
        keys.add((draft.tenant, draft.key))
    if wave:
        yield wave


def or_refusal(work: Callable[[], T]) -> T | Refusal:
    try:
        return work()
    except Refusal as refusal:
        return refusal
    except Exception:  # noqa: BLE001
        fault("publishing")
        return TryAgain("This event may be stored in part.")
