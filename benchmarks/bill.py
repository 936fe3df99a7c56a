"""Works out a company's monthly bill from its measured usage, and what other settings would cost.

The bill grows with the stored history, so it is given for the first month and for the twelfth.
"""

import math
import statistics
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from benchmarks import cost, monthly_usage, prices
from benchmarks.company import Company
from benchmarks.monthly_usage import MonthlyUsage
from benchmarks.prices import DAYS_A_MONTH, INFREQUENT_ACCESS, SECONDS_A_MONTH, STANDARD
from benchmarks.rig import Figure, metered
from hookpost.local.template import Template, document

MONTHS = (1, 12)
# The retention that is tried for a company that keeps everything.
SHORT_RETENTION_DAYS = 30
# DynamoDB's TTL deletes an item some days after it has expired. This many are assumed.
DELETION_LAG_DAYS = 2
# Auto scaling creates this many alarms for each capacity that it scales.
SCALING_ALARMS = 4

_LINES = {
    "Writes": ("write units", "S3 puts"),
    "SQS, Lambda and the API": ("queue requests", "invocations", "GB-seconds", "API requests"),
    "Bytes out": ("bytes out",),
    "Reads": ("read units", "S3 gets"),
    "Logs": ("log bytes",),
}
# The most that the model company may pay, by its settings and the month.
_TARGETS = {
    ("defaults", 1): 350,
    ("defaults", 12): 580,
    ("SteadyRate=10, RetentionDays=30", 12): 290,
}


@dataclass(frozen=True)
class Plan:
    """A company's traffic on a stack with certain parameters."""

    usage: MonthlyUsage
    fixed_usd: float
    retention_days: int
    steady: Template | None = None  # the template with a `SteadyRate`, unless it is on demand
    table: prices.TableClass = STANDARD

    @property
    def name(self) -> str:
        settings = [
            self.steady and f"SteadyRate={self.steady.values['SteadyRate']}",
            self.table is INFREQUENT_ACCESS and "TableClass=STANDARD_INFREQUENT_ACCESS",
            self.retention_days and f"RetentionDays={self.retention_days}",
        ]
        return ", ".join(str(setting) for setting in settings if setting) or "defaults"

    def storage_usd(self, month: int) -> float:
        months = months_stored(month, self.retention_days)
        return prices.storage(self.usage.total, self.table) * months

    def usd(self, month: int) -> float:
        if self.steady is None:
            traffic = sum(prices.on_demand(self.usage.total, self.table).values())
        else:
            scaled = list(self.steady.resources("AWS::ApplicationAutoScaling::ScalingPolicy"))
            traffic = prices.provisioned(self.usage.total, SECONDS_A_MONTH, self.steady, self.table)
            traffic += len(scaled) * SCALING_ALARMS * prices.ALARM
        return traffic + self.fixed_usd + self.storage_usd(month)


def months_stored(month: int, retention_days: int) -> float:
    """Return how many months of events the table holds, on average over this month."""
    most = retention_days + DELETION_LAG_DAYS if retention_days else math.inf
    days = range((month - 1) * DAYS_A_MONTH, month * DAYS_A_MONTH)
    return statistics.mean(min(day + 0.5, most) for day in days) / DAYS_A_MONTH


def steady_rate(deliveries_a_month: float) -> str:
    """Return the highest `SteadyRate` that this traffic fills, or else the lowest.

    A higher one would pay for idle capacity, whereas auto scaling adds what a lower one lacks.
    """
    allowed: list[str] = document()["Parameters"]["SteadyRate"]["AllowedValues"][1:]
    filled = [value for value in allowed if int(value) <= deliveries_a_month / SECONDS_A_MONTH]
    return filled[-1] if filled else allowed[0]


def figures(company: Company) -> Iterator[Figure]:
    retentions = [company.retention_days] if company.retention_days else [0, SHORT_RETENTION_DAYS]
    with metered() as rig:
        template = rig.local.template
        # With traffic, each metric filter's metric has data, and so has `FailingLead`.
        metrics = len(list(template.resources("AWS::Logs::MetricFilter"))) + 1
        fixed_usd = sum(cost.idle_cost(rig).values()) + metrics * prices.METRIC
        on_demand = [
            Plan(monthly_usage.measure(rig, replace(company, retention_days=days)), fixed_usd, days)
            for days in retentions
        ]
    steady = Template(template.values | {"SteadyRate": steady_rate(company.deliveries)})
    plans = [
        replace(plan, steady=capacity, table=table)
        for plan in on_demand
        for capacity in (None, steady)
        for table in (STANDARD, INFREQUENT_ACCESS)
    ]
    plans = [plan for plan in plans if plan.usd(1) < math.inf]
    yield from _describe(company)
    yield from _lines(plans[0])
    targets = _TARGETS if company == Company() else {}
    for plan in plans:
        for month in MONTHS:
            name, usd = f"Month {month} on {plan.name}", plan.usd(month)
            limit = targets.get((plan.name, month))
            yield Figure.at_most(name, usd, limit, "USD") if limit else _usd(name, usd)
    yield from _advice([plan for plan in plans if plan.retention_days == company.retention_days])


def _advice(plans: list[Plan]) -> Iterator[Figure]:
    for month in MONTHS:
        cheapest = min(plans, key=lambda plan: plan.usd(month))
        yield Figure(f"The cheapest settings for this retention in month {month}", cheapest.name)
    for plan in plans:
        if plan.table is STANDARD:
            other = replace(plan, table=INFREQUENT_ACCESS)
            cheaper = (f"month {n}" for n in range(1, 121) if other.usd(n) < plan.usd(n))
            name = f"With {plan.name}, Standard-Infrequent Access is cheaper from"
            yield Figure(name, next(cheaper, "no month in ten years"))
    yield Figure("The figures with SteadyRate assume", "traffic that is even all day")


def _describe(company: Company) -> Iterator[Figure]:
    yield Figure("Events a month", f"{company.events:,.0f}")
    yield Figure("Tenants, and the fan-out", f"{company.tenants:,.0f} and {company.fan_out:g}")
    name = "Deliveries that use all attempts, and those of them that hang"
    yield Figure(name, f"{company.failing:g}% and {company.hanging:g}%")
    raw = sum(share * len(data) for share, data in company.payload_shares)
    packed = sum(share * len(zlib.compress(data)) for share, data in company.payload_shares)
    name = "The average payload, as published and compressed"
    yield Figure(name, f"{raw:,.0f} and {packed:,.0f} bytes")


def _lines(plan: Plan) -> Iterator[Figure]:
    """Yield the lines of an on-demand bill."""
    first_attempts = prices.on_demand(plan.usage.first_attempts)
    for name, parts in _LINES.items():
        yield _usd(name, sum(first_attempts.get(part, 0) for part in parts))
    yield _usd("Alarms, metrics and the idle stack", plan.fixed_usd)
    yield _usd("Retries", sum(prices.on_demand(plan.usage.retries).values()))
    yield _usd("Lambda waiting on hangs", sum(prices.on_demand(plan.usage.hangs).values()))
    for month in MONTHS:
        yield _usd(f"Storage and backups in month {month}", plan.storage_usd(month))


def _usd(name: str, usd: float) -> Figure:
    return Figure(name, round(usd, 2), "USD")
