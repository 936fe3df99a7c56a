"""What a tenant's own keys may have sent: nothing to a locked URL, and only so many tests, resends
and recoveries."""

from hookpost_core.model import loads, locks
from hookpost_core.model.callers import Caller
from hookpost_core.model.endpoints import Endpoint
from hookpost_core.model.loads import Load
from hookpost_core.runtime import clock
from hookpost_core.store import load_store, tenant_store


def require_unlocked(endpoint: Endpoint, caller: Caller) -> None:
    """Refuse a tenant's request if the operator has locked this endpoint, or one with its URL."""
    endpoint.require_unlocked(caller)
    if not caller.operator:
        locks.require_no_locked_twin(endpoint, tenant_store.roster(endpoint.tenant).endpoints)


def admit(endpoint: Endpoint, caller: Caller) -> Load:
    """Refuse a request to send there if the endpoint is locked or the tenant is over its limit."""
    require_unlocked(endpoint, caller)
    load = load_store.get(endpoint.tenant)
    if caller.operator:
        return load
    return load_store.records.update(load, lambda old: loads.requested(old, clock.now())) or load
