"""The actions that the link in an email about a failing or disabled endpoint allows.

Whoever has the link can ask for the events that the endpoint has not received. Nothing here acts on
an endpoint that a person has disabled, whether with a tenant's rights or an admin's.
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
    """Enable the endpoint, send its held deliveries, and resend all of its exhausted ones.

    Held deliveries are those that waited while the endpoint was disabled. The exhausted ones
    include those of earlier outages, because the email counts them too.
    """

    def enabled(current: Endpoint) -> Endpoint:
        return lifecycle.enabled(current, caller, clock.now(), drop=None, recover=True)

    return _change(endpoint, caller, enabled, AuditInfo(caller.actor, Action.ENABLED))


def recover(endpoint: Endpoint, caller: Caller, include: Include) -> Endpoint:
    """Start a recovery of the endpoint's deliveries of the kind `include`, whatever their age."""
    asked = [Replay(include=include)]
    audit = AuditInfo(caller.actor, Action.RECOVERY_STARTED, replays.described(asked))
    return _change(
        endpoint, caller, lambda e: lifecycle.recovering(e, caller, asked, clock.now()), audit
    )


def _change(
    endpoint: Endpoint, caller: Caller, rule: Callable[[Endpoint], Endpoint], audit: AuditInfo
) -> Endpoint:
    """Apply the rule within the tenant's request limits, unless a person disabled the endpoint."""
    if endpoint.disabled_by_a_person:
        return endpoint
    request_limits.admit(endpoint, caller)
    guarded = once(caller, lambda e: e if e.disabled_by_a_person else rule(e))
    return endpoint_writes.change(endpoint, guarded, audit)
