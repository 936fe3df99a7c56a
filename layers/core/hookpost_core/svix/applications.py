"""An application is a tenant. Its id is the application's uid, or else one that we make."""

import re
import secrets

from msgspec import UNSET, UnsetType

from hookpost_core.manage import tenant_actions
from hookpost_core.model import ids
from hookpost_core.model.ids import TenantId
from hookpost_core.model.refusals import Invalid, NotFound
from hookpost_core.model.structs import Input
from hookpost_core.model.tenant.tenants import Tenant
from hookpost_core.model.times import rfc3339
from hookpost_core.store import tenant_store
from hookpost_core.svix import dialect
from hookpost_core.web.api import Call, Shape

# Those that we make, and those that an import brings from Svix.
_MADE_ID = re.compile("app_[0-9A-Za-z]{27}")


class ApplicationPatch(Input, frozen=True, kw_only=True):
    name: str | UnsetType | None = UNSET
    uid: str | None = None
    metadata: dict[str, str] | UnsetType | None = UNSET
    throttle_rate: int | None = None
    rate_limit: int | None = None

    def check(self, id: TenantId) -> None:
        dialect.refuse_given(
            "Set it on the endpoints.", throttleRate=self.throttle_rate, rateLimit=self.rate_limit
        )
        if self.uid not in (None, id):
            raise Invalid("uid", f"is the application's id here, so it can only be {id}.")


class ApplicationIn(ApplicationPatch, frozen=True, kw_only=True):
    name: str
    metadata: dict[str, str] | None = None


class ApplicationOut(Shape, frozen=True):
    id: str
    uid: str | None
    name: str
    metadata: dict[str, str]
    created_at: str
    updated_at: str

    @classmethod
    def of(cls, tenant: Tenant) -> "ApplicationOut":
        uid = None if _MADE_ID.fullmatch(tenant.id) else tenant.id
        created_at = rfc3339(tenant.created_at or 0)
        return cls(
            tenant.id, uid, tenant.name or tenant.id, tenant.metadata, created_at, created_at
        )


def checked_id(text: str) -> TenantId:
    try:
        return ids.tenant_id(text, or_operator=False)
    except Invalid as refusal:
        raise Invalid("uid", refusal.cure) from None


def made_id(call: Call) -> TenantId:
    """Derived from the idempotency key, so that a repeat finds the same application."""
    key = call.request.headers.get("idempotency-key") or secrets.token_hex(16)
    return TenantId(f"app_{ids.digest(key)[:27]}")


def id_in_path(call: Call) -> TenantId:
    """The stack's own tenant is no application."""
    if not ids.is_tenant_id(call.path["tenant"]) or call.path["tenant"] == ids.OPERATOR:
        raise _missing()
    return call.tenant


def of(call: Call, brought: ApplicationIn | None = None) -> Tenant:
    return existing(tenant_store.get(id_in_path(call)), brought)


def existing(tenant: Tenant, brought: ApplicationIn | None) -> Tenant:
    """What a request has brought makes an application that is missing, and changes no other."""
    if tenant.is_registered or (tenant.events_only and brought is None):
        return tenant
    if brought is None:
        raise _missing()
    brought.check(tenant.id)
    return tenant_actions.register(tenant, brought.name, brought.metadata)


def _missing() -> NotFound:
    return NotFound("There is no application with that id or uid.")
