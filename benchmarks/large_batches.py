"""Measures the time and threads that `POST /v1/events/batch` takes.

It does so on a cold function that reaches AWS over HTTPS, and with 50 endpoints, the most that a
tenant can have.
"""

import asyncio
import json
import os
import ssl
import statistics
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec

from benchmarks import certificates
from benchmarks.metering import Meter
from benchmarks.prices import FULL_PROCESSOR_MB
from benchmarks.rig import Figure, Rig, live, orders
from hookpost.local import gateway
from hookpost.local.template import ROOT
from hookpost.publishing import encoded
from hookpost_core.publish.batch_runs import BATCH_BUDGET

ROUNDS = 5

# This script handles each Lambda event from stdin, and prints the fields of a `Measurement` for it.
_MEASURING_SCRIPT = """
import json, sys, threading, time, ingest_function

threads, start = 0, threading.Thread.start

def counted_start(thread):
    global threads
    start(thread)
    threads = max(threads, threading.active_count())

threading.Thread.start = counted_start
for event in json.load(sys.stdin):
    cpu, wall = time.process_time(), time.monotonic()
    answer = ingest_function.handle(event, None)
    cpu, wall = time.process_time() - cpu, time.monotonic() - wall
    statuses = [result["status"] for result in json.loads(answer["body"])["results"]]
    assert set(statuses) <= {202, 503}
    print(json.dumps([cpu, wall, threads, statuses.count(202)]))
"""


class Measurement(NamedTuple):
    """What one request with a batch took."""

    cpu_seconds: float
    seconds: float
    threads: int  # the most that the process has had at once
    accepted: int  # how many of the batch's events got a 202


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, live(Paused="true") as (local, client, origin):
        rig = Rig(local, client, origin, Meter())
        issued = certificates.issue(Path(folder))
        with _behind_tls(local.emulator_url, issued.server) as url:
            environment = {"LOCAL_AWS_URL": url, "AWS_CA_BUNDLE": str(issued.all_roots)}
            rounds = [_measure_batches(rig, rig.tenant(), 4, environment) for _ in range(ROUNDS)]
            (largest,) = _measure_batches(rig, rig.tenant(endpoints=50), 1, environment)
            (ordered,) = _measure_batches(
                rig, rig.tenant(endpoints=50, ordered=True), 1, environment
            )

    assert {call.accepted for calls in (*rounds, [largest]) for call in calls} == {100}
    cold = statistics.median(calls[0].cpu_seconds for calls in rounds)
    warm = statistics.median(call.cpu_seconds for calls in rounds for call in calls[1:])
    name = "CPU of a first batch of 100 over https, against a warm one"
    yield Figure.at_most(name, cold / warm, 1.5, "×")
    yield Figure("… which takes", round(warm, 2), "s")

    name = f"CPU of a batch of 100 to 50 endpoints: its time with BatchMemory={FULL_PROCESSOR_MB}"
    yield Figure.at_most(name, largest.cpu_seconds, BATCH_BUDGET // 1000, "s")
    share = int(rig.functions["Batch"].properties["MemorySize"]) / FULL_PROCESSOR_MB
    fitting = 100 * 50 * BATCH_BUDGET / 1000 * share / largest.cpu_seconds
    yield Figure("… so the deliveries that fit in one call with the default", round(fitting, -2))

    name = "A batch of 100 to 50 ordered endpoints"
    yield Figure.at_most(f"{name}: its threads at the peak", ordered.threads, 256)
    yield Figure.at_most(f"{name}: its time until the answer", ordered.seconds, 25, "s")
    yield Figure("… by which it has accepted", ordered.accepted, "events")


def _measure_batches(
    rig: Rig, tenant: str, calls: int, environment: dict[str, str]
) -> list[Measurement]:
    """Publish `calls` batches of 100 events in one new process, of which the first is cold."""
    headers = {"authorization": f"Bearer {rig.key}", "content-type": "application/json"}
    bodies = ({"events": list(map(encoded, orders(tenant, 100)))} for _ in range(calls))
    events = [
        gateway.event("POST", "/v1/events/batch", headers, msgspec.json.encode(body))
        for body in bodies
    ]
    ran = subprocess.run(
        [sys.executable, "-c", _MEASURING_SCRIPT],
        cwd=ROOT / "functions/ingest",
        env=os.environ | environment,
        input=json.dumps(events),
        text=True,
        stdout=subprocess.PIPE,
        check=True,
    )
    return [Measurement(*json.loads(line)) for line in ran.stdout.splitlines()]


@contextmanager
def _behind_tls(plain_url: str, certificate: Path) -> Iterator[str]:
    """Yield the HTTPS URL of a proxy that passes each connection on to the emulator."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    loop = asyncio.new_event_loop()

    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        upstream = await asyncio.open_connection("127.0.0.1", urlsplit(plain_url).port)
        await asyncio.gather(copy(reader, upstream[1]), copy(upstream[0], writer))

    server = loop.run_until_complete(
        asyncio.start_server(relay, "127.0.0.1", 0, ssl=context, backlog=1024)
    )
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        loop.call_soon_threadsafe(server.close)
