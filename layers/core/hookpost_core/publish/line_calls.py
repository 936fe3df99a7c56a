"""Telling an ordered endpoint's line that something has changed, so that a sender looks at it.

A change that may unblock the line is made between `call` and `wake`. If the request breaks off in
between, a repeat of it must still use `wake`. If it is not repeated, `call` has left the line due,
where the monitor finds it.
"""

from hookpost_core.adapters import queues
from hookpost_core.model import lines
from hookpost_core.model.ids import EndpointId, TenantId
from hookpost_core.model.lines import Line
from hookpost_core.model.wakeups import Lane, Wakeup
from hookpost_core.runtime import clock
from hookpost_core.store import line_store


def call(tenant: TenantId, endpoint: EndpointId) -> Line:
    return _called(line_store.get(tenant, endpoint))


def wake(tenant: TenantId, endpoint: EndpointId) -> None:
    """Call the line and wake a sender for it, unless it is empty."""
    if (line := line_store.get(tenant, endpoint)).due_at is not None:
        queues.wake(wakeups_for(_called(line), Lane.RETRY))


def _called(line: Line) -> Line:
    return line_store.records.update(line, lambda found: lines.called(found, clock.now())) or line


def wakeups_for(line: Line, lane: Lane) -> list[Wakeup]:
    """A locked line needs no wake-up: the sender that has the lock sees the call as it unlocks."""
    return [] if clock.now() < line.locked_until else lines.wakeup(line, lane)
