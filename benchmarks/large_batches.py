"""Processor time of the batch route: on a cold function over https, and at the largest fan-out."""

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
from urllib.parse import urlsplit

import msgspec

from benchmarks import certificates
from benchmarks.metering import Meter
from benchmarks.rig import Figure, Rig, live, orders
from hookpost.local import gateway
from hookpost.local.template import ROOT
from hookpost.publishing import encoded
from hookpost_core.publish.batch_runs import BATCH_BUDGET

ROUNDS = 5
FULL_PROCESSOR_MB = 1769

_EACH_CALL = """
import json, sys, time, ingest_function
for event in json.load(sys.stdin):
    started = time.process_time()
    answer = ingest_function.handle(event, None)
    print(time.process_time() - started)
    assert {result["status"] for result in json.loads(answer["body"])["results"]} == {202}
"""


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, live(Paused="true") as (local, client, origin):
        rig = Rig(local, client, origin, Meter())
        issued = certificates.issue(Path(folder))
        with _behind_tls(local.emulator_url, issued.server) as url:
            environment = {"LOCAL_AWS_URL": url, "AWS_CA_BUNDLE": str(issued.all_roots)}
            rounds = [_seconds(rig, rig.tenant(), 4, environment) for _ in range(ROUNDS)]
            (largest,) = _seconds(rig, rig.tenant(endpoints=50), 1, environment)
    cold = statistics.median(seconds[0] for seconds in rounds)
    warm = statistics.median(each for seconds in rounds for each in seconds[1:])
    name = "CPU of a first batch of 100 over https, against a warm one"
    yield Figure.at_most(name, cold / warm, 1.5, "×")
    yield Figure("… which takes", round(warm, 2), "s")
    share = min(rig.functions["Batch"].properties["MemorySize"] / FULL_PROCESSOR_MB, 1)
    name = "A batch of 100 to 50 endpoints: its CPU time at the function's share of a core"
    yield Figure.at_most(name, largest / share, BATCH_BUDGET // 1000, "s")


def _seconds(rig: Rig, tenant: str, calls: int, environment: dict[str, str]) -> list[float]:
    """The processor time of each of that many batches, in one new process."""
    headers = {"authorization": f"Bearer {rig.key}", "content-type": "application/json"}
    bodies = ({"events": list(map(encoded, orders(tenant, 100)))} for _ in range(calls))
    events = [
        gateway.event("POST", "/v1/events/batch", headers, msgspec.json.encode(body))
        for body in bodies
    ]
    ran = subprocess.run(
        [sys.executable, "-c", _EACH_CALL],
        cwd=ROOT / "functions/ingest",
        env=os.environ | environment,
        input=json.dumps(events),
        text=True,
        stdout=subprocess.PIPE,
        check=True,
    )
    return list(map(float, ran.stdout.split()))


@contextmanager
def _behind_tls(plain_url: str, certificate: Path) -> Iterator[str]:
    """Yield an https URL that passes each connection on to the emulator."""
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
