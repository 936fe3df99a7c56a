"""A local stack whose functions the benchmark invokes itself, under the meter."""

import importlib
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import msgspec

from benchmarks import receiver, samples
from benchmarks.metering import Meter
from hookpost import Client, NewEvent
from hookpost.local import gateway, stack
from hookpost.local.stack import LocalStack
from hookpost.publishing import encoded
from hookpost_core.adapters import queues
from hookpost_core.model.wakeups import read_for_sender
from hookpost_core.runtime import clock
from hookpost_core.runtime.concurrency import chunks


@dataclass(frozen=True)
class Figure:
    name: str
    value: float | str
    unit: str = ""
    target: str = ""
    met: bool | None = None

    @classmethod
    def at_most(cls, name: str, value: float, limit: float, unit: str = "") -> "Figure":
        return cls(name, round(value, 2), unit, f"≤ {cls(name, limit, unit).shown}", value <= limit)

    @property
    def shown(self) -> str:
        if isinstance(self.value, str):
            return self.value
        return (
            f"${self.value:.2f}" if self.unit == "USD" else f"{self.value:,g} {self.unit}".strip()
        )


@contextmanager
def live(**parameters: str) -> Iterator[tuple[LocalStack, Client, str]]:
    """A stack that runs by itself, a client for it, and the receivers' origin."""
    with (
        tempfile.TemporaryDirectory() as data,
        receiver.running() as origin,
        stack.running(Path(data), 0, parameters) as local,
    ):
        yield local, Client(local.url, local.admin_key), origin


def orders(tenant: str, count: int, size: int = 1024) -> list[NewEvent]:
    return [NewEvent(tenant, "order.paid", samples.order(n, size)) for n in range(count)]


class Rig:
    def __init__(self, local: LocalStack, client: Client, origin: str, meter: Meter) -> None:
        self.local, self.client, self.origin, self.meter = local, client, origin, meter
        self.functions = {f.name.removesuffix("Function"): f for f in local.template.functions()}
        self.key = client.create_key("admin").key

    def tenant(self, path: str = "/ok", endpoints: int = 1, **fields: Any) -> str:
        tenant = str(uuid.uuid4())
        for _ in range(endpoints):
            self.client.create_endpoint(tenant, self.origin + path, **fields)
        return tenant

    def invoke(self, name: str, event: dict[str, Any]) -> Any:
        return self.meter.invoke(self.functions[name], self.functions[name].load(), event)

    def request(
        self, name: str, method: str, path: str, body: object = None, cookie: str = ""
    ) -> Any:
        headers = {
            "authorization": f"Bearer {self.key}",
            "content-type": "application/json",
            "cookie": cookie,
        }
        event = gateway.event(
            method, path, headers, b"" if body is None else msgspec.json.encode(body)
        )
        # The key cache is warm: this unmetered call fills it if need be.
        self.functions["Api"].load()(gateway.event("GET", "/v1/retry-policies", headers, b""), None)
        answer = self.invoke(name, event)
        assert answer["statusCode"] < 300, answer
        return answer

    def publish(self, events: list[NewEvent], batch: int) -> None:
        for some in chunks(map(encoded, events), batch):
            if batch == 1:
                self.request("Ingest", "POST", "/v1/events", some[0])
            else:
                self.request("Batch", "POST", "/v1/events/batch", {"events": some})

    def enqueue(self, events: list[NewEvent], batch: int) -> None:
        """Publish through the intake queue. Each message is a request of its own to SQS."""
        for some in chunks(map(encoded, events), batch):
            self.meter.usage.billed["queue requests"] += len(some)
            records = [
                {"messageId": str(uuid.uuid4()), "body": msgspec.json.encode(event).decode()}
                for event in some
            ]
            assert not self.invoke("Intake", {"Records": records})["batchItemFailures"]

    def batches(self, size: int) -> list[dict[str, Any]]:
        """The sender's events for the wake-ups sent so far."""
        records = [{"messageId": str(n), "body": body} for n, body in enumerate(self.meter.outbox)]
        self.meter.outbox = []
        return [{"Records": some} for some in chunks(records, size)]

    def send(self, batch: int) -> None:
        """Serve all wake-ups, moving the clock to each. Scheduler's come early, as they do."""
        now, real = clock.now(), clock.now
        while self.meter.outbox:
            due = max(read_for_sender(body).due_at for body in self.meter.outbox)
            now = due - queues.SCHEDULER_LEAD if due - now > queues.LONGEST_DELAY else due
            with mock.patch.object(clock, "now", partial(_ahead, real, max(now - real(), 0))):
                for event in self.batches(batch):
                    assert not self.invoke("Sender", event)["batchItemFailures"]


def _ahead(real: Callable[[], int], by: int) -> int:
    return real() + by


@contextmanager
def metered() -> Iterator[Rig]:
    with live(Paused="true") as (local, client, origin), Meter().attached() as meter:
        yield Rig(local, client, origin, meter)


def run_section(name: str) -> list[Figure]:
    return list(importlib.import_module(f"benchmarks.{name}").figures())
