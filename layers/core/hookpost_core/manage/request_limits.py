"""What a tenant's own keys may have sent: nothing to a locked URL, and only so many tests, resends
and recoveries."""

from hookpost_core.model.access.callers import Caller
from hookpost_core.model.endpoint import locks
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.tenant import loads
from hookpost_core.model.tenant.loads import TenantLoad
from hookpost_core.runtime import clock
from hookpost_core.store import load_store, tenant_store
from hookpost_core.store.tenant_store import TenantSnapshot


def require_unlocked(endpoint: Endpoint, caller: Caller) -> None:
    """Refuse a tenant's request if the operator has locked this endpoint, or one with its URL."""
    if not caller.passes_locks:
        _snapshot_unless_locked(endpoint, caller)


def admit(endpoint: Endpoint, caller: Caller) -> TenantLoad:
    """Refuse a request to send there if the endpoint is locked or the tenant is over its limit."""
    if caller.passes_locks:
        return load_store.get(endpoint.tenant)
    load = _snapshot_unless_locked(endpoint, caller).load
    if caller.operator:
        return load
    return load_store.records.update(load, lambda old: loads.requested(old, clock.now())) or load


def _snapshot_unless_locked(endpoint: Endpoint, caller: Caller) -> TenantSnapshot:
    endpoint.require_unlocked(caller)
    snapshot = tenant_store.snapshot(endpoint.tenant)
    locks.require_no_locked_twin(endpoint, snapshot.endpoints)
    return snapshot
