"""Processor time, init time and memory."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import boto3
import requests
from msgspec import Raw

from benchmarks import certificates, receiver, samples
from benchmarks.metering import Meter
from benchmarks.rig import Figure, Rig, live, orders
from hookpost import NewEvent
from hookpost.local.template import ROOT
from hookpost_core.adapters import sockets
from hookpost_core.model.request import signatures

ROUNDS, DELIVERIES = 11, 100


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, live(Paused="true") as (local, client, _):
        # Both sides run from bytecode, as the built layer does. The first round writes it.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = folder
        yield from _init()
        issued = certificates.issue(Path(folder))
        # The sender trusts all the usual roots as well. The bare loop trusts ours alone.
        os.environ["REQUESTS_CA_BUNDLE"] = str(issued.all_roots)
        sockets.tls_context.cache_clear()
        with receiver.running(issued.server) as origin:
            rig = Rig(local, client, origin, Meter())
            yield from _processor(rig, issued.own_root)
            yield from _memory(rig)


def _python(code: str, folder: str = ".", stdin: str = "") -> float:
    """Run it in a fresh process, and give the number that it prints last."""
    command = [sys.executable, "-c", code]
    ran = subprocess.run(
        command, cwd=ROOT / folder, input=stdin, text=True, capture_output=True, check=True
    )
    return float(ran.stdout.split()[-1])


def _init() -> Iterator[Figure]:
    def seconds(statement: str, folder: str) -> float:
        return _python(
            f"import time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)",
            folder,
        )

    starts = {"bare": ("import boto3; boto3.client('dynamodb')", ".")}
    starts |= {
        name: (f"import {name}_function", f"functions/{name}") for name in ("ingest", "sender")
    }
    rounds = [{name: seconds(*start) for name, start in starts.items()} for _ in range(ROUNDS)]
    median = {name: statistics.median(times[name] for times in rounds) for name in starts}
    for name in ("ingest", "sender"):
        yield Figure.at_most(
            f"Init of {name}, against boto3 and one client", median[name] / median["bare"], 1.5, "×"
        )
    yield Figure("… which take", round(median["bare"] * 1000), "ms")


def _processor(rig: Rig, trusted: Path) -> Iterator[Figure]:
    tenant, handler = rig.tenant(), rig.functions["Sender"].load()
    dynamodb, secret, body = boto3.client("dynamodb"), signatures.new_secret(), samples.order(1)

    def bare() -> None:
        for number in range(DELIVERIES):
            headers = signatures.standard_headers([secret], f"evt_{number}", int(time.time()), body)
            status = requests.post(
                f"{rig.origin}/ok", body, headers=headers, verify=str(trusted), timeout=10
            ).status_code
            dynamodb.update_item(
                TableName=rig.local.template.values["Table"],
                Key={"pk": {"S": "bare"}, "sk": {"S": str(number)}},
                UpdateExpression="SET answer = :status",
                ExpressionAttributeValues={":status": {"N": str(status)}},
            )

    def each_ms(work: Callable[[], object]) -> float:
        started = time.process_time()
        work()
        return (time.process_time() - started) * 1000 / DELIVERIES

    ours, theirs = [], []
    for _ in range(ROUNDS):
        with rig.meter.attached():
            rig.publish(orders(tenant, DELIVERIES), 100)
        ours.append(each_ms(lambda: [handler(event, None) for event in rig.batches(10)]))
        theirs.append(each_ms(bare))
    (endpoint,) = rig.client.endpoints(tenant)
    assert (endpoint.delivery_stats.total_attempts, endpoint.success_rate) == (
        ROUNDS * DELIVERIES,
        1,
    )
    ratio = statistics.median(ours) / statistics.median(theirs)
    yield Figure.at_most("Sender CPU for an HTTPS delivery, against a bare loop", ratio, 1.3, "×")
    yield Figure("… which takes", round(statistics.median(theirs), 1), "ms")


def _memory(rig: Rig) -> Iterator[Figure]:
    """Each is one batch of ten events of 1 MiB."""
    noise = [f'"{random.Random(n).randbytes(2**19 - 1).hex()}"'.encode() for n in range(10)]
    digits = [b"[%s]" % b",".join([b"%d" % n] * (2**19 - 1)) for n in range(10)]
    rows = [samples.order(n, 2**20) for n in range(10)]
    escaped = [json.dumps([{"name": "Мария Иванова"}] * 11_000).encode()] * 10
    whole = {"body_template": {"payload": "{{ data }}"}}
    picking = {"body_template": {"last": "{{ data.524286 }}", "text": "-{{ data }}"}}
    cases: dict[str, tuple[list[bytes], dict[str, Any]]] = {
        "": (noise, {}),
        ", to endpoints at every limit": (noise, samples.large_endpoint(0)),
        ", through a template: order lines": (rows, whole),
        ", through a template: escaped names": (escaped, whole),
        ", through a template: single digits": (digits, whole),
        ", through a template that also picks the last digit": (digits, picking),
    }
    for name, (bodies, fields) in cases.items():
        peak = _peak_megabytes(rig, bodies, fields)
        yield Figure.at_most(
            f"Peak memory of a sender with ten 1 MiB bodies{name}", peak, 128, "MB"
        )


def _peak_megabytes(rig: Rig, bodies: list[bytes], fields: dict[str, Any]) -> int:
    tenants = [rig.tenant(**fields) for _ in bodies]
    events = [NewEvent(t, "order.paid", Raw(data)) for t, data in zip(tenants, bodies, strict=True)]
    with rig.meter.attached():
        rig.publish(events, 1)
    (event,) = rig.batches(10)
    code = (
        "import json, re, sys, sender_function; "
        "sender_function.handle(json.load(sys.stdin), None); "
        r"print(re.search(r'VmHWM:\s+(\d+)', open('/proc/self/status').read())[1])"
    )
    peak_kib = _python(code, "functions/sender", json.dumps(event))
    assert {next(rig.client.endpoints(tenant)).success_rate for tenant in tenants} == {1}
    return round(peak_kib / 1024)
