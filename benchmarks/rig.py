"""What the benchmarks share: a local stack, a way to drive it, and the rows of the report.

`live` gives a stack that runs by itself. `metered` gives a `Rig`, with which a benchmark invokes
the functions one at a time and counts what they use.
"""

import importlib
import os
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import boto3
import msgspec

from benchmarks import receiver, samples
from benchmarks.metering import Meter
from hookpost import Client, NewEvent
from hookpost.local import gateway, stack
from hookpost.local.stack import LocalStack
from hookpost.publishing import encoded
from hookpost_core.adapters import queues
from hookpost_core.model.wakeups import Lane, read_for_sender
from hookpost_core.runtime import clock
from hookpost_core.runtime.concurrency import chunks
from hookpost_core.runtime.settings import settings
from hookpost_core.store.table import Item


@dataclass(frozen=True)
class Figure:
    """One row of the report: a result and, if it has one, its target."""

    name: str
    value: float | str
    unit: str = ""
    target: str = ""
    met: bool | None = None  # whether the target was met, or None if there is none

    @classmethod
    def at_most(cls, name: str, value: float, limit: float, unit: str = "") -> "Figure":
        """Create a figure whose target is to stay at or below `limit`."""
        return cls(name, round(value, 2), unit, f"≤ {cls(name, limit, unit).shown}", value <= limit)

    @property
    def shown(self) -> str:
        if isinstance(self.value, str):
            return self.value
        return (
            f"${self.value:,.2f}" if self.unit == "USD" else f"{self.value:,g} {self.unit}".strip()
        )


@contextmanager
def live(**parameters: str) -> Iterator[tuple[LocalStack, Client, str]]:
    """Start a stack with these parameters. Yield it, a client, and the receivers' origin."""
    with (
        tempfile.TemporaryDirectory() as data,
        receiver.running() as origin,
        stack.running(Path(data), 0, parameters) as local,
    ):
        yield local, Client(local.url, local.admin_key), origin


def orders(tenant: str, count: int, size: int = 1024) -> list[NewEvent]:
    return [NewEvent(tenant, "order.paid", samples.order(n, size)) for n in range(count)]


class Rig:
    """Invokes a local stack's functions directly, under a `Meter`.

    The stack must be paused, so that its own triggers do not serve the queues as well.
    """

    def __init__(self, local: LocalStack, client: Client, origin: str, meter: Meter) -> None:
        self.local, self.client, self.origin, self.meter = local, client, origin, meter
        self.functions = {f.name.removesuffix("Function"): f for f in local.template.functions()}
        self.key = client.create_key("admin").key

    def tenant(self, path: str = "/ok", endpoints: int = 1, **fields: Any) -> str:
        """Create a tenant whose endpoints all point at this path of the receiver. Return its id."""
        tenant = str(uuid.uuid4())
        for _ in range(endpoints):
            self.client.create_endpoint(tenant, self.origin + path, **fields)
        return tenant

    def invoke(self, name: str, event: dict[str, Any]) -> Any:
        return self.meter.invoke(self.functions[name], self.functions[name].load(), event)

    def request(
        self,
        name: str,
        method: str,
        path: str,
        body: object = None,
        cookie: str = "",
        *,
        key: str = "",
    ) -> Any:
        """Invoke the function `name` with an HTTP request, which must succeed."""
        headers = {
            "authorization": f"Bearer {key or self.key}",
            "content-type": "application/json",
            "cookie": cookie,
        }
        event = gateway.event(
            method, path, headers, b"" if body is None else msgspec.json.encode(body)
        )
        # The figures assume that the API key is cached. This unmetered call makes sure that it is.
        self.functions["Api"].load()(gateway.event("GET", "/v1/retry-policies", headers, b""), None)
        answer = self.invoke(name, event)
        assert answer["statusCode"] < 300, answer
        return answer

    def publish(self, events: list[NewEvent], batch: int) -> None:
        """Publish over HTTP, with `batch` events in each request."""
        for chunk in chunks(map(encoded, events), batch):
            if batch == 1:
                self.request("Ingest", "POST", "/v1/events", chunk[0])
            else:
                self.request("Batch", "POST", "/v1/events/batch", {"events": chunk})

    def enqueue(self, events: list[NewEvent], batch: int) -> None:
        """Publish through the intake queue, invoking its function with `batch` messages at a time.

        Each message is billed as one request from the publisher to SQS.
        """
        for chunk in chunks(map(encoded, events), batch):
            self.meter.usage.billed["queue requests"] += len(chunk)
            records = [
                {"messageId": str(uuid.uuid4()), "body": msgspec.json.encode(event).decode()}
                for event in chunk
            ]
            assert not self.invoke("Intake", {"Records": records})["batchItemFailures"]

    def store(self, items: Iterable[Item]) -> None:
        """Write these items straight into the table, unmetered."""
        dynamodb = boto3.client("dynamodb")
        for chunk in chunks(items, 25):
            writes = [{"PutRequest": {"Item": item}} for item in chunk]
            dynamodb.batch_write_item(RequestItems={self.local.template.values["Table"]: writes})

    def batches(self, size: int) -> list[dict[str, Any]]:
        """Take the wake-ups sent so far, and return them as Lambda events of `size` records."""
        records = [{"messageId": str(n), "body": body} for n, body in enumerate(self.meter.outbox)]
        self.meter.outbox = []
        return [{"Records": chunk} for chunk in chunks(records, size)]

    def send(self, batch: int) -> None:
        """Invoke the sender until no wake-up is left, moving the clock on to when they are due.

        A wake-up that is too far ahead for an SQS delay goes through Scheduler. As on AWS, it
        arrives early, and the sender queues it again for the rest of the time.
        """
        now, real = clock.now(), clock.now
        while self.meter.outbox:
            due = max(read_for_sender(body).due_at for body in self.meter.outbox)
            now = due - queues.SCHEDULER_LEAD if due - now > queues.LONGEST_DELAY else due
            with mock.patch.object(clock, "now", partial(_time_ahead, real, max(now - real(), 0))):
                for event in self.batches(batch):
                    # The benchmarks never have wake-ups of both functions in one batch.
                    first = read_for_sender(event["Records"][0]["body"]).lane is Lane.FIRST
                    answer = self.invoke("Sender" if first else "RetrySender", event)
                    assert not answer["batchItemFailures"]


def _time_ahead(real: Callable[[], int], by: int) -> int:
    return real() + by


@contextmanager
def metered() -> Iterator[Rig]:
    """Start a paused stack, and yield a `Rig` for it with the meter attached."""
    with live(Paused="true") as (local, client, origin), Meter().attached() as meter:
        # The parameter only serves to switch the triggers off. The functions must not act on it.
        configure(PAUSED="false")
        yield Rig(local, client, origin, meter)


def configure(**variables: str) -> None:
    """Change environment variables of the functions, as a deploy with other parameters would."""
    os.environ.update(variables)
    settings.cache_clear()


def run_section(name: str, *arguments: object) -> list[Figure]:
    return list(importlib.import_module(f"benchmarks.{name}").figures(*arguments))
