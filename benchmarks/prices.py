"""AWS's prices in USD, for us-east-1 in December 2026, with no free tier."""

from benchmarks.metering import Usage

_GB = 2**30

PER_UNIT = {
    "write units": 0.625e-6,
    "read units": 0.125e-6,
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
# The price of one unit of provisioned capacity for an hour.
WRITE_CAPACITY, READ_CAPACITY = 0.00065, 0.00013
# These are prices for a month.
STORED_BYTE = (0.25 + 0.20) / _GB  # in the table, and again in its point-in-time backups
SECRET = 0.40
ALARM = 0.10


def bill(usage: Usage) -> dict[str, float]:
    """Return the cost in USD of each thing in `PER_UNIT` that was used."""
    used = {**usage.billed, "read units": usage.read_units, "GB-seconds": usage.gb_seconds}
    return {name: used[name] * price for name, price in PER_UNIT.items() if used.get(name)}
