"""Publishing a batch of events.

Each event gets its own result. If a batch is repeated, the events that are already completely
stored are not written again.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from hookpost_core.adapters import queues
from hookpost_core.fairness import lanes
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.event.events import Draft, Event
from hookpost_core.model.ids import TenantId
from hookpost_core.model.refusals import Conflict, Refusal, TryAgain
from hookpost_core.model.times import SECOND
from hookpost_core.publish import publishing
from hookpost_core.publish.batch_runs import BatchRun, or_refusal
from hookpost_core.publish.publishing import Published
from hookpost_core.runtime import clock
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.runtime.settings import settings
from hookpost_core.store import batch_store, event_store, tenant_store
from hookpost_core.store.tenant_store import TenantSnapshot


def reserve(key: str, fingerprint: str) -> None:
    """Tie an `Idempotency-Key` header to this batch, or refuse it if it is tied to another.

    An event without an idempotency key of its own gets one from the header and its position in the
    batch. If a different batch came with the same header, a new event would be taken for a repeat
    of the event that had its position.
    """
    kept_for = settings().retention
    if not batch_store.reserve(key, fingerprint, kept_for and clock.now() + kept_for):
        raise Conflict(
            "The Idempotency-Key header belongs to another batch. Repeat that batch whole, or send "
            "some of its events without the header, each with the idempotencyKey that its result "
            "named. Use a new key for a new batch.",
            "Idempotency-Key",
            code="key_in_use",
        )


def publish(drafts: Sequence[Draft]) -> list[Published | Refusal]:
    """Publish the events, and return a result or a refusal for each, in the same order.

    A refusal is returned and not raised, so that one event's failure does not fail the whole batch.
    """
    now = clock.now()
    snapshots: dict[TenantId, TenantSnapshot] = {}
    earlier: list[Event] = []

    def read_snapshot(tenant: TenantId) -> None:
        snapshots[tenant] = publishing.with_tenant_listed(tenant_store.routing_snapshot(tenant))

    reads: list[Callable[[], None]] = [lambda: earlier.extend(_earlier_events(drafts))]
    reads += (partial(read_snapshot, tenant) for tenant in {draft.tenant for draft in drafts})
    map_concurrently(or_refusal, reads)
    with_snapshot = {
        position: draft for position, draft in enumerate(drafts) if draft.tenant in snapshots
    }
    finished = or_refusal(lambda: _results_of_finished(with_snapshot, earlier, snapshots))
    results = {} if isinstance(finished, Refusal) else finished

    wakeups = BatchRun(drafts, snapshots, results, now).run()
    # Each message's lane (one of the sender's queues) was chosen from what was read of its tenant
    # at the start. If the batch has taken a while, the endpoint may belong in the slow lane by now.
    if clock.now() - now > SECOND:
        rerouted = or_refusal(lambda: lanes.with_slow_lane(wakeups))
        wakeups = wakeups if isinstance(rerouted, Refusal) else rerouted
    queues.wake(wakeups)
    unreached = TryAgain("The batch did not get as far as this event.")
    return [results.get(position, unreached) for position in range(len(drafts))]


def _earlier_events(drafts: Sequence[Draft]) -> list[Event]:
    """Return the batch's events that an earlier publish has stored, as far as is cheap to find.

    So that a new batch costs only one extra read, the first event with an idempotency key is looked
    up alone, and the others only if it is found. Overlooking an event is harmless, because trying
    to store it again shows that it is a repeat.
    """
    ids = [draft.event_id for draft in drafts if draft.idempotency_key is not None]
    if len(ids) < 2 or event_store.get(ids[0]) is None:
        return []
    return event_store.records.load_many(map(event_store.key, ids))


def _results_of_finished(
    drafts: Mapping[int, Draft],
    earlier: Sequence[Event],
    snapshots: Mapping[TenantId, TenantSnapshot],
) -> dict[int, Published | Refusal]:
    """Return the results, by position, for the events that an earlier publish stored completely.

    Reading those events takes a fraction of the time that writing them again would. So the repeat
    of a batch that ran out of time gets further than the first try did.
    """
    complete = batch_store.completely_stored(earlier)

    def repeated(draft: Draft, event: Event, deliveries: list[Delivery]) -> Published:
        publishing.require_same(event, draft)
        return publishing.result_for(event, deliveries, snapshots[draft.tenant], repeat=True)

    repeats = {
        position: partial(repeated, draft, *earlier_publish)
        for position, draft in drafts.items()
        if (earlier_publish := complete.get(draft.event_id))
        and publishing.visible(earlier_publish[0], snapshots[draft.tenant].tenant)
    }
    return dict(zip(repeats, map_concurrently(or_refusal, repeats.values()), strict=True))
