"""Telling an ordered endpoint's line that something has changed, so that a sender looks at it.

A change that may unblock the line is made between `call` and `call_and_wake`. If the request breaks
off in between, a repeat of it uses `wake`. If it is not repeated, the first call has left the line
due, where the monitor finds it.
"""

from hookpost_core.adapters import queues
from hookpost_core.model import lines
from hookpost_core.model.ids import EndpointId, TenantId
from hookpost_core.model.lines import Line
from hookpost_core.model.wakeups import Lane, Wakeup
from hookpost_core.runtime import clock
from hookpost_core.store import line_store


def call(tenant: TenantId, endpoint: EndpointId) -> Line:
    line = line_store.get(tenant, endpoint)
    return line_store.records.update(line, lambda found: lines.called(found, clock.now())) or line


def call_and_wake(tenant: TenantId, endpoint: EndpointId) -> None:
    queues.wake(wakeups_for(call(tenant, endpoint), Lane.RETRY))


def wake(tenant: TenantId, endpoint: EndpointId) -> None:
    """Like `call_and_wake`, but it writes nothing for an endpoint that has nothing in line."""
    if line_store.get(tenant, endpoint).due_at is not None:
        call_and_wake(tenant, endpoint)


def wakeups_for(line: Line, lane: Lane) -> list[Wakeup]:
    """A locked line needs no wake-up: the sender that has the lock sees the call as it unlocks."""
    return [] if clock.now() < line.locked_until else lines.wakeup(line, lane)
