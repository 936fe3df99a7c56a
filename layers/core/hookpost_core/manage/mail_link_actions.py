"""What the holder of an email's link may do: get the events that an endpoint has missed.

Nothing here acts on an endpoint that a person has disabled.
"""

from collections.abc import Callable

from hookpost_core.manage import endpoint_writes, request_limits
from hookpost_core.model.access.callers import Caller
from hookpost_core.model.delivery.repeats import once
from hookpost_core.model.endpoint import lifecycle
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.history.changes import Action, AuditInfo
from hookpost_core.model.job import replays
from hookpost_core.model.job.replays import Include, Replay
from hookpost_core.runtime import clock


def enable(endpoint: Endpoint, caller: Caller) -> Endpoint:
    """It also recovers what earlier outages exhausted, because the email counts that too."""

    def enabled(current: Endpoint) -> Endpoint:
        return lifecycle.enabled(current, caller, clock.now(), drop=None, recover=True)

    return _change(endpoint, caller, enabled, AuditInfo(caller.actor, Action.ENABLED))


def recover(endpoint: Endpoint, caller: Caller, include: Include) -> Endpoint:
    asked = [Replay(include=include)]
    audit = AuditInfo(caller.actor, Action.RECOVERY_STARTED, replays.described(asked))
    return _change(
        endpoint, caller, lambda e: lifecycle.recovering(e, caller, asked, clock.now()), audit
    )


def _change(
    endpoint: Endpoint, caller: Caller, rule: Callable[[Endpoint], Endpoint], audit: AuditInfo
) -> Endpoint:
    if endpoint.disabled_by_a_person:
        return endpoint
    request_limits.admit(endpoint, caller)
    guarded = once(caller, lambda e: e if e.disabled_by_a_person else rule(e))
    return endpoint_writes.change(endpoint, guarded, audit)
