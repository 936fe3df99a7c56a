"""Whether the work of each operation grows with what is stored."""

from collections.abc import Callable, Iterator

import boto3
from msgspec.structs import replace

from benchmarks.rig import Figure, Rig, metered, orders
from hookpost_core.manage import access, endpoint_actions
from hookpost_core.model import ids, times
from hookpost_core.model.access.credentials import Purpose
from hookpost_core.model.delivery.deliveries import Delivery, Schedule, Status
from hookpost_core.model.event.events import Event
from hookpost_core.runtime.concurrency import chunks
from hookpost_core.store import delivery_store, event_store
from hookpost_core.store.table import Item

SIZES = (2_000, 20_000)


def figures() -> Iterator[Figure]:
    with metered() as rig:
        tenant = ids.TenantId(rig.tenant())
        (endpoint,) = endpoint_actions.of_tenant(tenant)
        (first,) = rig.client.publish_batch(orders(tenant, 1))
        assert first.event is not None
        model = delivery_store.get(endpoint.id, ids.DeliveryId(first.event.deliveries[0].id))
        assert model is not None
        event = event_store.get(model.event)
        assert event is not None
        delivery_store.records.delete_if_unchanged(model)

        path = f"/tenants/{tenant}/endpoints/{endpoint.id}"

        # Without what this benchmark itself publishes, so that both sizes list the same rows.
        same = f"until={times.rfc3339(model.created_at)}"

        def dashboard() -> None:
            opener = access.authenticate(rig.local.admin_key)
            _, session = access.open_session(opener)
            access.authenticate(session, Purpose.SESSION)
            tab = "-operator000000"
            cookie = f"hookpost-session{tab}={session}"
            rig.request("Dashboard", "GET", f"/dashboard/s{tab}{path}?{same}", cookie=cookie)

        operations: dict[str, Callable[[], object]] = {
            "a publish": lambda: rig.publish(orders(tenant, 1), 1),
            "an attempt": lambda: rig.send(1),
            "a list page": lambda: rig.request("Api", "GET", f"/v1{path}/deliveries?{same}"),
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
            _store(rig, _deliveries(model, range(start, end)))
            _store(rig, _events(event, range(start, end)))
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


def _deliveries(model: Delivery, numbers: range) -> Iterator[Item]:
    """Six in ten are exhausted: even the smaller size has more than the dashboard counts."""
    for number in numbers:
        at = model.created_at - number
        status = Status.EXHAUSTED if number % 10 < 6 else Status.SUCCEEDED
        id = ids.delivery_id(model.event, model.endpoint, at, 0)
        ended = replace(model, id=id, created_at=at, status=status, schedule=Schedule())
        yield delivery_store.records.item(ended)


def _events(model: Event, numbers: range) -> Iterator[Item]:
    for number in numbers:
        id = ids.event_id(model.tenant, f"older-{number}")
        event = replace(model, id=id, created_at=model.created_at - number - 1)
        yield event_store.records.item(event)
        yield event_store.log_item(event)


def _store(rig: Rig, items: Iterator[Item]) -> None:
    dynamodb = boto3.client("dynamodb")
    for some in chunks(list(items), 25):
        writes = [{"PutRequest": {"Item": item}} for item in some]
        dynamodb.batch_write_item(RequestItems={rig.local.template.values["Table"]: writes})
