"""Measures what a company's month of traffic uses of AWS.

Each of its payloads goes through the real handlers in every way that matters: published, delivered,
refused eight times, and timed out eight times. The averages are then weighted by how often each
happens in the month. A sender is handed one message at a time, as on a stack with no backlog.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest import mock

from msgspec import Raw
from msgspec.structs import replace

from benchmarks import metering, prices
from benchmarks.company import Company
from benchmarks.metering import Units
from benchmarks.rig import Rig, configure
from hookpost import NewEvent
from hookpost_core.adapters.post import post
from hookpost_core.model.attempt.attempts import Outcome
from hookpost_core.model.delivery.signed_requests import SignedRequest
from hookpost_core.model.times import SECOND, Millis
from hookpost_core.runtime import clock
from hookpost_core.runtime.observability import FAILING_ALARM_PERIOD
from hookpost_core.store import stops_store


@dataclass(frozen=True)
class MonthlyUsage:
    """What a month uses, in three parts that add up to the whole."""

    first_attempts: Units  # publishing, and the deliveries as if all succeeded at once
    retries: Units  # what failing deliveries add, if each attempt is answered at once
    hangs: Units  # what they add to that by waiting for the timeout

    @property
    def total(self) -> Units:
        return _weighted((1, self.first_attempts), (1, self.retries), (1, self.hangs))


def measure(rig: Rig, company: Company) -> MonthlyUsage:
    configure(RETENTION_DAYS=str(company.retention_days))
    with _time_skipped() as time:
        publishing, success = _publishing(rig, company), _success(rig, company, time)
        refusal, hang = _failure(rig, company, "/down"), _failure(rig, company, "/hang")
    failing = company.deliveries * company.failing / 100
    hanging = failing * company.hanging / 100
    return MonthlyUsage(
        first_attempts=_weighted((company.events, publishing), (company.deliveries, success)),
        retries=_weighted((failing, refusal), (-failing, success)),
        hangs=_weighted((hanging, hang), (-hanging, refusal)),
    )


def _weighted(*parts: tuple[float, Units]) -> Units:
    total: Units = defaultdict(float)
    for weight, units in parts:
        for name, amount in units.items():
            total[name] += weight * amount
    return total


def _average(company: Company, usage_of: Callable[[bytes], Units]) -> Units:
    """Measure each of the company's payloads, and return the average for its events."""
    return _weighted(*((share, usage_of(data)) for share, data in company.payload_shares))


def _publishing(rig: Rig, company: Company) -> Units:
    """Return the usage of a publish. A fan-out of 1.3 is a mix of one endpoint and two."""
    fewer = math.floor(company.fan_out)
    shares = {fewer: fewer + 1 - company.fan_out, fewer + 1: company.fan_out - fewer}
    parts = []
    for endpoints, share in shares.items():
        if share:
            tenant = _known_tenant(rig, "/ok", endpoints)
            parts.append((share, _average(company, partial(_publish, rig, tenant))))
    rig.meter.outbox = []
    return _weighted(*parts)


def _success(rig: Rig, company: Company, time: "_SkippedTime") -> Units:
    """Return the usage of a delivery that succeeds at once.

    An endpoint's first success in each period of an alarm also logs a metric. The share of such
    first ones follows from the deliveries arriving at random, evenly over the tenants' endpoints.
    """
    deliver = partial(_deliver, rig, _known_tenant(rig, "/ok"))

    def deliver_in_the_next_period(payload: bytes) -> Units:
        time.skipped += FAILING_ALARM_PERIOD - clock.now() % FAILING_ALARM_PERIOD
        stops_store.get()  # a busy sender would have refreshed its copy meanwhile
        return deliver(payload)

    first = _average(company, deliver_in_the_next_period)
    further = _average(company, deliver)
    periods = prices.SECONDS_A_MONTH * SECOND / FAILING_ALARM_PERIOD
    in_a_period = company.events / company.tenants / periods
    share = -math.expm1(-in_a_period) / in_a_period
    return _weighted((share, first), (1 - share, further))


def _failure(rig: Rig, company: Company, path: str) -> Units:
    """Return the usage of a delivery whose attempts all fail, to an endpoint that was healthy."""
    return _average(company, lambda payload: _deliver(rig, _known_tenant(rig, path), payload))


def _known_tenant(rig: Rig, path: str, endpoints: int = 1) -> str:
    """Create a tenant, and publish its first event, which costs more than the later ones."""
    tenant = rig.tenant(path, endpoints)
    _publish(rig, tenant, b"{}")
    rig.meter.outbox = []
    return tenant


def _publish(rig: Rig, tenant: str, payload: bytes) -> Units:
    rig.publish([NewEvent(tenant, "order.paid", Raw(payload))], 1)
    return rig.meter.take().units


def _deliver(rig: Rig, tenant: str, payload: bytes) -> Units:
    """Publish the payload, and return the usage of the attempts alone."""
    _publish(rig, tenant, payload)
    rig.send(1)
    return rig.meter.take().units


class _SkippedTime:
    """A clock that can jump ahead, so that the benchmark need not wait for timeouts."""

    def __init__(self) -> None:
        self.skipped: Millis = 0
        self._real = clock.now

    def now(self) -> Millis:
        return self._real() + self.skipped

    def post(self, request: SignedRequest, timeout_seconds: float, *args: Any) -> Outcome:
        """Make the POST. If the receiver hangs, give up early and skip the rest of the timeout."""
        if not request.url.endswith("/hang"):
            return post(request, timeout_seconds, *args)
        self.skipped += (duration := round(timeout_seconds * SECOND))
        return replace(post(request, 0.01, *args), duration_ms=duration)


@contextmanager
def _time_skipped() -> Iterator[_SkippedTime]:
    time = _SkippedTime()
    with mock.patch.object(clock, "now", time.now), mock.patch.object(metering, "post", time.post):
        yield time
