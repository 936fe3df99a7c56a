"""The source of the current time.

Call these functions through the module, as in `clock.now()`, so that tests can replace them with a
clock that they move.
"""

import time

from hookpost_core.model.times import SECOND, Millis


def now() -> Millis:
    return time.time_ns() // 1_000_000


def sleep(duration: float) -> None:
    """Wait for `duration` milliseconds."""
    time.sleep(max(duration, 0) / SECOND)
