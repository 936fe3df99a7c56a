"""Measures the functions' cold start, and the sender's CPU time and peak memory.

The times are compared with a baseline: the least code that could do the same work.
"""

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

from benchmarks import certificates, prices, receiver, samples
from benchmarks.metering import Meter
from benchmarks.rig import Figure, Rig, live, orders
from hookpost import NewEvent
from hookpost.local.template import ROOT
from hookpost_core.adapters import tls_contexts
from hookpost_core.model.attempt import retries
from hookpost_core.model.request import signatures

ROUNDS, DELIVERIES = 11, 100
# The time of one import varies so much that a median of fewer rounds is off by several percent.
INIT_ROUNDS = 101

_SEND_ONE_BATCH = r"""
import json, re, sys, time, sender_function
{first}
started = time.process_time()
sender_function.handle(json.load(sys.stdin), None)
peak = re.search(r"VmHWM:\s+(\d+)", open("/proc/self/status").read())[1]
print(peak, time.process_time() - started)
"""
# Loads what a sender keeps once it has served many endpoints of every kind.
_FILL_CACHES = """
import botocore.session, cryptography.x509, idna
from hookpost_core.adapters import customer_aws, tls_contexts
from hookpost_core.model.request.tls import Tls
from hookpost_core.runtime import aws
aws.client("scheduler")
contexts = [tls_contexts._verifying(Tls()) for _ in range(tls_contexts.KEPT)]
regions = botocore.session.get_session().get_available_regions("sqs")
for number in range(customer_aws._KEPT_CLIENTS):
    service = ("sts", "sqs", "sns", "events")[number % 4]
    customer_aws._client(service, regions[number], own_role=False)
"""


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, live(Paused="true") as (local, client, _):
        # The functions and the baseline both run from bytecode, as the built layer does. The first
        # round writes the bytecode.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = folder
        yield from _init_times()
        issued = certificates.issue(Path(folder))
        # The sender loads all the public root certificates as well as the receiver's. The baseline
        # loads only the receiver's.
        os.environ["REQUESTS_CA_BUNDLE"] = str(issued.all_roots)
        tls_contexts.default.cache_clear()
        with receiver.running(issued.server) as origin:
            rig = Rig(local, client, origin, Meter())
            yield from _sender_cpu(rig, issued.own_root)
            yield from _memory(rig)


def _last_line_of(code: str, folder: str = ".", stdin: str = "") -> list[float]:
    """Run Python code in a new process, and return the numbers on the last line that it prints."""
    command = [sys.executable, "-c", code]
    ran = subprocess.run(
        command, cwd=ROOT / folder, input=stdin, text=True, capture_output=True, check=True
    )
    return list(map(float, ran.stdout.splitlines()[-1].split()))


def _init_times() -> Iterator[Figure]:
    """Compare the time to import each handler with that to import boto3 and create one client."""

    def seconds(statement: str, folder: str) -> float:
        code = f"import time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
        return _last_line_of(code, folder)[0]

    starts = {"bare": ("import boto3; boto3.client('dynamodb')", ".")}
    starts |= {
        name: (f"import {name}_function", f"functions/{name}") for name in ("ingest", "sender")
    }
    rounds = [{name: seconds(*start) for name, start in starts.items()} for _ in range(INIT_ROUNDS)]
    median = {name: statistics.median(times[name] for times in rounds) for name in starts}
    for name in ("ingest", "sender"):
        yield Figure.at_most(
            f"Init of {name}, against boto3 and one client", median[name] / median["bare"], 1.5, "×"
        )
    yield Figure("… which take", round(median["bare"] * 1000), "ms")


def _sender_cpu(rig: Rig, trusted: Path) -> Iterator[Figure]:
    """Compare the sender's CPU time with that of a loop that only signs, POSTs and writes once."""
    tenant, handler = rig.tenant(), rig.functions["Sender"].load()
    dynamodb, secret, body = boto3.client("dynamodb"), signatures.new_secret(), samples.order(1)

    def baseline() -> None:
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

    def cpu_ms_per_delivery(work: Callable[[], object]) -> float:
        started = time.process_time()
        work()
        return (time.process_time() - started) * 1000 / DELIVERIES

    sender_ms, baseline_ms = [], []
    for _ in range(ROUNDS):
        with rig.meter.attached():
            rig.publish(orders(tenant, DELIVERIES), 100)
        sender_ms.append(
            cpu_ms_per_delivery(lambda: [handler(event, None) for event in rig.batches(10)])
        )
        baseline_ms.append(cpu_ms_per_delivery(baseline))
    (endpoint,) = rig.client.endpoints(tenant)
    assert (endpoint.delivery_stats.total_attempts, endpoint.success_rate) == (
        ROUNDS * DELIVERIES,
        1,
    )
    ratio = statistics.median(sender_ms) / statistics.median(baseline_ms)
    yield Figure.at_most("Sender CPU for an HTTPS delivery, against a bare loop", ratio, 1.3, "×")
    yield Figure("… which takes", round(statistics.median(baseline_ms), 1), "ms")


def _memory(rig: Rig) -> Iterator[Figure]:
    """Yield the sender's peak memory for one batch of ten events of 1 MiB, in several cases."""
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
    longest_seconds = 0.0
    for case, (bodies, fields) in cases.items():
        peak, seconds = _run_new_sender(rig, bodies, fields)
        longest_seconds = max(longest_seconds, seconds)
        name = f"Peak memory of a sender with ten 1 MiB bodies{case}"
        yield Figure.at_most(name, peak, 96, "MB")
    peak, _ = _run_new_sender(rig, rows, whole, first=_FILL_CACHES)
    yield Figure.at_most("… order lines again, with every cache full", peak, 128, "MB")

    # The attempts must still have time for the longest timeout, and a few seconds for AWS calls.
    smaller = rig.functions["RetrySender"].properties
    seconds_left = smaller["Timeout"] - retries.MAX_TIMEOUT_SECONDS - 3
    limit = round(seconds_left * smaller["MemorySize"] / prices.FULL_PROCESSOR_MB, 1)
    yield Figure.at_most("CPU of the slowest of those batches", longest_seconds, limit, "s")


def _run_new_sender(
    rig: Rig, bodies: list[bytes], fields: dict[str, Any], first: str = ""
) -> tuple[int, float]:
    """Run a new sender process on these bodies, and return its peak MB and the batch's CPU seconds.

    Each body goes to an endpoint of its own, which is created with `fields`. The code `first` runs
    before the batch.
    """
    tenants = [rig.tenant(**fields) for _ in bodies]
    events = [NewEvent(t, "order.paid", Raw(data)) for t, data in zip(tenants, bodies, strict=True)]
    with rig.meter.attached():
        rig.publish(events, 1)
    (event,) = rig.batches(10)
    code = _SEND_ONE_BATCH.format(first=first)
    peak_kib, seconds = _last_line_of(code, "functions/sender", json.dumps(event))
    assert {next(rig.client.endpoints(tenant)).success_rate for tenant in tenants} == {1}
    return round(peak_kib / 1024), seconds
