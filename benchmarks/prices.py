"""AWS's prices in USD, for us-east-1 in December 2026, with no free tier."""

import math
from dataclasses import dataclass

from benchmarks.metering import Units, Usage
from hookpost.local.template import Template

MILLION = 1_000_000
DAYS_A_MONTH = 30
MINUTES_A_MONTH = DAYS_A_MONTH * 24 * 60
SECONDS_A_MONTH = MINUTES_A_MONTH * 60
# The memory at which Lambda gives a function one whole processor.
FULL_PROCESSOR_MB = 1769
_GB = 2**30


@dataclass(frozen=True)
class TableClass:
    """The prices that depend on the class of the DynamoDB table."""

    write_unit: float
    read_unit: float
    # These two are for one unit of provisioned capacity for an hour.
    write_capacity: float
    read_capacity: float
    stored_gb: float  # for a month


STANDARD = TableClass(0.625e-6, 0.125e-6, 0.00065, 0.00013, 0.25)
INFREQUENT_ACCESS = TableClass(0.78e-6, 0.155e-6, 0.00081, 0.00016, 0.10)

PER_UNIT = {
    "write units": STANDARD.write_unit,
    "read units": STANDARD.read_unit,
    "queue requests": 0.50e-6,  # the price for messages with a group id, as fair queues need
    "invocations": 0.20e-6,
    "GB-seconds": 0.0000133334,
    "API requests": 1.00e-6,
    "schedules": 1.00e-6,
    "S3 puts": 5.00e-6,
    "S3 gets": 0.40e-6,
    "log bytes": 0.50 / _GB,
    "bytes out": 0.09 / _GB,
}
EMPTY_RECEIVE = 0.40e-6
# These are prices for a month.
BACKUP_GB, BUCKET_GB = 0.20, 0.023
SECRET, ALARM, METRIC = 0.40, 0.10, 0.30

# The share of provisioned capacity that auto scaling keeps in use.
_UTILIZATION = 0.7


def bill(usage: Usage) -> dict[str, float]:
    """Return the cost in USD of each thing in `PER_UNIT` that was used."""
    return on_demand(usage.units)


def on_demand(units: Units, table: TableClass = STANDARD) -> dict[str, float]:
    """Return the cost of each thing in `PER_UNIT` that was used, with a table of this class."""
    unit_prices = PER_UNIT | {"write units": table.write_unit, "read units": table.read_unit}
    return {name: units[name] * price for name, price in unit_prices.items() if units.get(name)}


def provisioned(
    units: Units, seconds: float, template: Template, table: TableClass = STANDARD
) -> float:
    """Return the cost of using `units` evenly over `seconds`, with the template's `SteadyRate`.

    The table and its two indexes each have read and write capacity. Each of these six is what the
    load needs, or the template's minimum if that is more. The cost is infinite if the load needs
    more than the template's maximum.
    """
    due, listed = units["due write units"], units["list write units"]
    used = {
        "TableWrites": units["write units"] - due - listed,
        "TableReads": units["read units"],
        "DueWrites": due,
        "ListWrites": listed,
    }
    hourly = 0.0
    for name, target in template.resources("AWS::ApplicationAutoScaling::ScalableTarget"):
        needed = used.get(name, 0) / seconds / _UTILIZATION
        price = table.write_capacity if name.endswith("Writes") else table.read_capacity
        limits = template.resolve(target)
        if needed > limits["MaxCapacity"]:
            return math.inf
        hourly += max(needed, limits["MinCapacity"]) * price
    others = on_demand(units | {"write units": 0, "read units": 0})
    return hourly * seconds / 3600 + sum(others.values())


def storage(units: Units, table: TableClass = STANDARD) -> float:
    """Return the cost of keeping for a month what was stored, with the table's backups."""
    in_table = units["table bytes"] * (table.stored_gb + BACKUP_GB)
    return (in_table + units.get("bucket bytes", 0) * BUCKET_GB) / _GB
