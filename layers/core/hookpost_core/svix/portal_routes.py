"""Svix's routes for creating and revoking portal links, which sign in to a tenant's dashboard."""

from hookpost_core.manage import access
from hookpost_core.model.access.credentials import Purpose
from hookpost_core.model.refusals import Forbidden
from hookpost_core.model.structs import Input
from hookpost_core.svix import applications, dialect
from hookpost_core.svix.applications import ApplicationIn
from hookpost_core.svix.dialect import api
from hookpost_core.web.api import Call, Shape, Who, bearer

# A portal link of ours has either full or read-only access. A request that lists fewer than all of
# these capabilities gets a read-only link.
_ALL_CAPABILITIES = {
    *("ViewBase", "ViewEndpointSecret", "CreateAttempts"),
    *("ManageEndpoint", "ManageEndpointSecret", "ManageTransformations"),
}


class PortalAccessIn(Input, frozen=True):
    application: ApplicationIn | None = None
    read_only: bool | None = None
    capabilities: list[str] | None = None
    expiry: int | None = None
    # These two fields are accepted and ignored. Every tenant sees every event type, whatever its
    # feature flags, and links cannot be revoked by session.
    feature_flags: list[str] | None = None
    session_id: str | None = None


class PortalAccessOut(Shape, frozen=True):
    url: str
    token: str


class ExpireIn(Input, frozen=True):
    expiry: int | None = None
    session_ids: list[str] | None = None


@api.route("POST", "/api/v1/auth/app-portal-access/{tenant}", Who.ADMIN)
@api.route("POST", "/api/v1/auth/dashboard-access/{tenant}", Who.ADMIN)  # Svix's older path
def app_portal_access(call: Call, body: PortalAccessIn) -> PortalAccessOut:
    limited = body.capabilities is not None and not _ALL_CAPABILITIES.issubset(body.capabilities)
    _, token = access.create_link(
        applications.from_path(call, body.application).id,
        access.MAX_LINK_SECONDS if body.expiry is None else body.expiry,
        read_only=bool(body.read_only) or limited,
    )
    return PortalAccessOut(f"{call.request.origin}/dashboard/enter?token={token}", token)


@api.route("POST", "/api/v1/auth/app/{tenant}/expire-all", Who.ADMIN, 204)
def expire_all(call: Call, body: ExpireIn) -> None:
    dialect.refuse_if_given(
        "Leave it out to end all of the application's links now.",
        expiry=body.expiry or None,
        sessionIds=body.session_ids,
    )
    access.revoke_links(applications.from_path(call).id)


@api.route("POST", "/api/v1/auth/logout", Who.ANYONE, 204)
def logout(call: Call) -> None:
    """Revoke the portal link whose token is in the request's Authorization header.

    No other route of the API accepts such a token, so this handler authenticates it itself.
    """
    token = bearer(call.request)
    if not token.startswith(f"{Purpose.LINK}_"):
        # Authenticate first, so that an invalid key gets a 401 and only a valid one the 403.
        access.authenticate(token)
        raise Forbidden("Only a portal's token can log out. To end an API key, revoke it.")
    access.revoke(access.authenticate(token, Purpose.LINK))
