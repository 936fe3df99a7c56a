"""Measures how long a quiet tenant is delayed by a noisy one, whose receivers are slow or hang.

The emulator has no SQS fair queues, so only Hookpost's own slow lane protects the quiet tenant.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import boto3
import requests

from benchmarks.rig import Figure, live, orders
from hookpost import Client
from hookpost.local.stack import LocalStack
from hookpost_core.runtime.concurrency import chunks

# The size of the noise in the scenarios: how many slow endpoints there are, how many tests and
# resends flood a hanging endpoint, and how many events are published to a hanging endpoint.
ENDPOINTS, FLOOD, HANGING = 50, 120, 500
# The quiet tenant is measured as the noise begins, and again once the stack knows of the noisy
# tenant. The first period is long enough for every blocked sender to return, and for the noisy
# tenant's wake-ups to be moved to the slow lane.
ONSET_SECONDS, KNOWN_SECONDS = 14, 4
PROBE_EVERY_SECONDS, RETRY_SECONDS = 0.5, 1


@dataclass(frozen=True)
class Waits:
    """The longest delay, in seconds, of a first attempt, of a retry, and of a backlog job."""

    first_attempt: float
    retry: float
    job: float


class QuietTenant:
    """A tenant with little traffic, whose delays are measured.

    It publishes to a healthy endpoint and to a failing one, whose events are retried. It also
    enables disabled endpoints, each of which starts a job that sends the held event.
    """

    def __init__(self, local: LocalStack, origin: str) -> None:
        self.client, self.origin = Client(local.url, local.admin_key), origin
        policy = {"delays": [RETRY_SECONDS], "maxAttempts": 2}
        self.client.create_endpoint("quiet", f"{origin}/ok", event_types=["first"])
        self.client.create_endpoint(
            "quiet", f"{origin}/down", event_types=["retried"], retry_policy=policy
        )
        self._backlogs = 0

    def hold(self, count: int) -> list[tuple[str, str, str]]:
        """Create `count` disabled endpoints with one held event each.

        Return the ids of the tenant, the endpoint and the event for each.
        """
        held = []
        for _ in range(count):
            self._backlogs += 1
            tenant = f"quiet-{self._backlogs}"
            endpoint = self.client.create_endpoint(tenant, f"{self.origin}/ok")
            self.client.disable(tenant, endpoint.id)
            held.append((tenant, endpoint.id, self.client.publish(tenant, "held", 1).id))
        return held

    def probe(self, seconds: int, held: list[tuple[str, str, str]]) -> Waits:
        """Publish and enable `held` endpoints for `seconds`, and return the worst delays."""
        first, released, retried = {}, {}, []
        rounds = round(seconds / PROBE_EVERY_SECONDS)
        for number in range(rounds):
            began = time.time()
            first[self.client.publish("quiet", "first", 1).id] = time.time()
            retried.append(self.client.publish("quiet", "retried", 1).id)
            if held and number % 4 == 0:
                tenant, endpoint, event = held.pop()
                self.client.enable(tenant, endpoint)
                released[event] = time.time()
            time.sleep(max(began + PROBE_EVERY_SECONDS - time.time(), 0))
        ok, down = (
            self._arrivals("/ok", [*first, *released], 1),
            self._arrivals("/down", retried, 2),
        )
        return Waits(
            first_attempt=max(ok[id][0] - at for id, at in first.items()),
            retry=max(down[id][1] - down[id][0] - RETRY_SECONDS for id in retried),
            job=max(ok[id][0] - at for id, at in released.items()),
        )

    def _arrivals(self, path: str, ids: list[str], attempts: int) -> dict[str, list[float]]:
        """Wait until each event has arrived `attempts` times, and return its times of arrival."""
        for _ in range(4000):
            times: dict[str, list[float]] = {id: [] for id in ids}
            for id, _status, at in requests.get(self.origin + path, timeout=10).json():
                times.get(id, []).append(at)
            if all(len(arrived) >= attempts for arrived in times.values()):
                return times
            time.sleep(0.5)
        raise TimeoutError("the quiet tenant's events did not arrive")


def figures() -> Iterator[Figure]:
    with live(SendersPerLane="5") as (local, client, origin):
        quiet = QuietTenant(local, origin)
        quiet.probe(1, quiet.hold(1))  # warms everything up
        alone = quiet.probe(KNOWN_SECONDS, quiet.hold(2)).first_attempt
        yield Figure("A quiet tenant's worst wait for a first attempt, alone", round(alone, 2), "s")

        def slow_events(count: int, tenant: str) -> None:
            results = client.publish_batch(orders(tenant, count))
            assert {result.status for result in results} == {202}

        def flood(tenant: str) -> None:
            """Send many tests and resends. This uses an admin key, which has no limit on them."""
            (endpoint,) = client.endpoints(tenant)
            for _ in range(FLOOD):
                client.resend(tenant, endpoint.id, client.send_test(tenant, endpoint.id).id)

        slow = f"{ENDPOINTS} endpoints that answer after 9.5 s"
        scenarios: dict[str, tuple[str, int, Callable[[str], None]]] = {
            f"10 events to {slow}": ("/slow", ENDPOINTS, partial(slow_events, 10)),
            f"100 events to {slow}": ("/slow", ENDPOINTS, partial(slow_events, 100)),
            f"{HANGING} events to one that hangs": ("/hang", 1, partial(slow_events, HANGING)),
            f"{FLOOD} tests and resends to one that hangs": ("/hang", 1, flood),
        }
        for number, (name, (path, endpoints, make_noise)) in enumerate(scenarios.items()):
            tenant = f"trouble-{number}"
            for _ in range(endpoints):
                client.create_endpoint(tenant, origin + path)
            yield from _delays_beside_noise(name, quiet, partial(make_noise, tenant))
            _clear_noise(local)


def _delays_beside_noise(
    name: str, quiet: QuietTenant, make_noise: Callable[[], None]
) -> Iterator[Figure]:
    held = quiet.hold((ONSET_SECONDS + KNOWN_SECONDS) // 2)
    # The noisy tenant publishes before each probe and not during it. Here, unlike on AWS,
    # publishing shares one process with the senders and would slow them down.
    make_noise()
    onset = quiet.probe(ONSET_SECONDS, held)
    make_noise()
    known = quiet.probe(KNOWN_SECONDS, held)
    yield Figure.at_most(f"… beside {name}, as that begins", onset.first_attempt, 15, "s")
    yield Figure.at_most("… … once it is known, with as many again", known.first_attempt, 1, "s")
    yield Figure.at_most("… … its retries start late by", max(onset.retry, known.retry), 2, "s")
    yield Figure.at_most("… … its backlog jobs start late by", max(onset.job, known.job), 2, "s")


def _clear_noise(local: LocalStack) -> None:
    """Empty the queues, and delete all work in the `due` index so that the monitor wakes none."""
    sqs, dynamodb = boto3.client("sqs"), boto3.client("dynamodb")
    table = local.template.values["Table"]
    for name, _ in local.template.resources("AWS::SQS::Queue"):
        sqs.purge_queue(QueueUrl=local.template.values[name])
    for page in dynamodb.get_paginator("scan").paginate(TableName=table, IndexName="due"):
        for chunk in chunks(page["Items"], 25):
            keys = [{"DeleteRequest": {"Key": {k: i[k] for k in ("pk", "sk")}}} for i in chunk]
            dynamodb.batch_write_item(RequestItems={table: keys})
    time.sleep(10)  # let the attempts that are under way finish
