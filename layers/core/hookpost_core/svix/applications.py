"""Svix's applications, which are our tenants: their JSON shapes, and finding them.

The tenant's id is the application's `uid`. For an application without a `uid`, we generate an id in
Svix's format.
"""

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

# The form of the ids that we generate, and of the Svix ids that `hookpost import svix` keeps. An
# application with such an id is shown as having no `uid`.
_GENERATED_ID = re.compile("app_[0-9A-Za-z]{27}")


class ApplicationPatch(Input, frozen=True, kw_only=True):
    name: str | UnsetType | None = UNSET
    uid: str | None = None
    metadata: dict[str, str] | UnsetType | None = UNSET
    throttle_rate: int | None = None
    rate_limit: int | None = None

    def check(self, id: TenantId) -> None:
        """Refuse a rate limit for the whole application, and a `uid` other than the tenant's id."""
        dialect.refuse_if_given(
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
        uid = None if _GENERATED_ID.fullmatch(tenant.id) else tenant.id
        created_at = rfc3339(tenant.created_at or 0)
        return cls(
            tenant.id, uid, tenant.name or tenant.id, tenant.metadata, created_at, created_at
        )


def checked_id(text: str) -> TenantId:
    """Return the text as a tenant id, or raise a refusal that names Svix's field `uid`."""
    try:
        return ids.tenant_id(text, or_operator=False)
    except Invalid as refusal:
        raise Invalid("uid", refusal.cure) from None


def generated_id(call: Call) -> TenantId:
    """Generate the id of an application that has no `uid`.

    The id is derived from the request's idempotency key, if it has one, so that a retry finds the
    same application.
    """
    key = call.request.headers.get("idempotency-key") or secrets.token_hex(16)
    return TenantId(f"app_{ids.digest(key)[:27]}")


def id_in_path(call: Call) -> TenantId:
    """Return the tenant id in the request's path, or refuse with a 404 if it is not valid.

    The reserved tenant for Hookpost's own events also gets a 404, because it is not an application.
    """
    if not ids.is_tenant_id(call.path["tenant"]) or call.path["tenant"] == ids.OPERATOR:
        raise _not_found()
    return call.tenant


def from_path(call: Call, create_from: ApplicationIn | None = None) -> Tenant:
    """Return the tenant that the request's path names, as `existing_or_created` does."""
    return existing_or_created(tenant_store.get(id_in_path(call)), create_from)


def existing_or_created(tenant: Tenant, create_from: ApplicationIn | None) -> Tenant:
    """Return the tenant if it exists. Otherwise create it from `create_from`, or answer 404.

    `create_from` is the application that some requests carry, to be created if it is missing. It
    also gives its name and metadata to a tenant that exists only because events were published to
    it, but never changes any other tenant.
    """
    if tenant.is_registered or (tenant.events_only and create_from is None):
        return tenant
    if create_from is None:
        raise _not_found()
    create_from.check(tenant.id)
    return tenant_actions.register(tenant, create_from.name, create_from.metadata)


def _not_found() -> NotFound:
    return NotFound("There is no application with that id or uid.")
