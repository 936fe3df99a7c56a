"""Checks that an operation makes no more calls and reads when ten times as much is stored."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from benchmarks.rig import Figure, metered, orders
from hookpost_core.access import authentication, dashboard_sessions
from hookpost_core.manage import endpoint_actions
from hookpost_core.model import ids, times
from hookpost_core.model.access.credentials import Purpose
from hookpost_core.model.delivery.deliveries import Delivery, Schedule, Status
from hookpost_core.model.event.events import Event
from hookpost_core.store import delivery_store, event_store
from hookpost_core.store.table import Item

# Each operation is measured with this many deliveries, and as many events, in the table.
SIZES = (2_000, 20_000)


def figures() -> Iterator[Figure]:
    with metered() as rig:
        tenant = ids.TenantId(rig.tenant())
        (endpoint,) = endpoint_actions.of_tenant(tenant)
        (first,) = rig.client.publish_batch(orders(tenant, 1))
        assert first.event is not None
        original = delivery_store.get(endpoint.id, ids.DeliveryId(first.event.deliveries[0].id))
        assert original is not None
        event = event_store.get(original.event)
        assert event is not None
        delivery_store.records.delete_if_unchanged(original)

        path = f"/tenants/{tenant}/endpoints/{endpoint.id}"

        # Leave out the events that this benchmark publishes, so that both sizes list the same rows.
        until_query = f"until={times.rfc3339(original.created_at)}"

        def dashboard() -> None:
            opener = authentication.authenticate(rig.local.admin_key)
            _, session = dashboard_sessions.open_with(opener)
            authentication.authenticate(session, Purpose.SESSION)
            tab = "-operator000000"
            cookie = f"hookpost-session{tab}={session}"
            rig.request("Dashboard", "GET", f"/dashboard/s{tab}{path}?{until_query}", cookie=cookie)

        operations: dict[str, Callable[[], object]] = {
            "a publish": lambda: rig.publish(orders(tenant, 1), 1),
            "an attempt": lambda: rig.send(1),
            "a list page": lambda: rig.request("Api", "GET", f"/v1{path}/deliveries?{until_query}"),
            "a list page of exhausted": lambda: rig.request(
                "Api", "GET", f"/v1{path}/deliveries?status=exhausted"
            ),
            "a search page that finds nothing": lambda: rig.request(
                "Api", "GET", f"/v1/tenants/{tenant}/events?q=nowhere"
            ),
            "a dashboard page": dashboard,
            "a monitor run": lambda: rig.invoke("Monitor", {}),
        }
        work: dict[str, list[tuple[int, float]]] = {name: [] for name in operations}
        for start, end in zip((0, *SIZES), SIZES, strict=False):
            rig.store(_deliveries(original, range(start, end)))
            rig.store(_events(event, range(start, end)))
            for name, operation in operations.items():
                operation()
                usage = rig.meter.take()
                work[name].append((usage.calls.total(), usage.read_units))
        for name, (small, large) in work.items():
            shown = " and ".join(f"{calls} / {units:g}" for calls, units in (small, large))
            flat = large[0] <= small[0] and large[1] <= small[1]
            yield Figure(
                f"Calls / read units of {name}, at {SIZES[0]:,} and {SIZES[1]:,}",
                shown,
                "",
                "flat",
                flat,
            )


def _deliveries(original: Delivery, numbers: range) -> Iterator[Item]:
    """Yield table items for finished copies of a delivery, each a millisecond older than the last.

    Six in ten are exhausted, so that even the smaller size has more of those than the dashboard is
    willing to count.
    """
    for number in numbers:
        at = original.created_at - number
        status = Status.EXHAUSTED if number % 10 < 6 else Status.SUCCEEDED
        id = ids.delivery_id(original.event, original.endpoint, at, 0)
        ended = replace(original, id=id, created_at=at, status=status, schedule=Schedule())
        yield delivery_store.records.put_request(ended, "")[1]["Item"]


def _events(original: Event, numbers: range) -> Iterator[Item]:
    """Yield the table items for older copies of an event: each one's record and its log entry."""
    for number in numbers:
        id = ids.event_id(original.tenant, f"older-{number}")
        event = replace(original, id=id, created_at=original.created_at - number - 1)
        yield event_store.records.item(event)
        yield event_store.log_item(event)
