"""Registering tenants, and changing their name, email and metadata."""

from msgspec.structs import replace

from hookpost_core.model import labels, text
from hookpost_core.model.ids import TenantId
from hookpost_core.model.refusals import NotFound, TryAgain
from hookpost_core.model.tenant import tenants
from hookpost_core.model.tenant.tenants import Tenant
from hookpost_core.runtime import clock
from hookpost_core.store import tenant_store


def get(id: TenantId) -> Tenant:
    tenant = tenant_store.get(id)
    if tenant.created_at is None:
        raise NotFound(
            f"The tenant {id} is not known. PUT it, give it an endpoint, or publish to it."
        )
    return tenant


def put(
    id: TenantId, name: str | None, email: str | None, metadata: dict[str, str] | None
) -> Tenant:
    name, email = text.optional("name", name, 256), text.email(email)
    checked = labels.metadata(metadata)

    def named(tenant: Tenant) -> Tenant:
        return replace(
            tenants.registered(tenant, clock.now()), name=name, email=email, metadata=checked
        )

    return require_written(tenant_store.records.update(tenant_store.get(id), named))


def register(
    tenant: Tenant, name: str, metadata: dict[str, str] | None, request: str | None = None
) -> Tenant:
    """Unlike `put`, this leaves a tenant that is registered as it is."""
    checked_name, checked = text.optional("name", name, 256), labels.metadata(metadata)

    def registered(current: Tenant) -> Tenant:
        if current.is_registered:
            return current
        new = tenants.registered(current, clock.now())
        return replace(new, name=checked_name, metadata=checked, registered_by=request)

    return require_written(tenant_store.records.update(tenant, registered))


def require_written(tenant: Tenant | None) -> Tenant:
    if tenant is None:
        raise TryAgain("An earlier erasure of this tenant ended at the same moment. Try again.")
    return tenant
