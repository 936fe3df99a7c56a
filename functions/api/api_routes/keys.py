"""The routes for API keys, and for portal links, which sign a browser in to the dashboard."""

from msgspec.structs import asdict

from api_routes.base import TENANT, Listing, Paging, Time, api, listing
from hookpost_core.manage import access
from hookpost_core.model.access import credentials
from hookpost_core.model.access.credentials import Scope
from hookpost_core.model.structs import Input
from hookpost_core.model.times import rfc3339
from hookpost_core.web.api import Call, Shape, Who


class NewKey(Input, frozen=True):
    scope: Scope
    tenant: str | None = None
    name: str | None = None
    read_only: bool = False


class Key(Shape, frozen=True):
    id: str
    scope: Scope
    tenant: str | None
    name: str | None
    read_only: bool
    created_at: Time

    @classmethod
    def of(cls, key: credentials.Credential) -> "Key":
        return cls(key.id, key.scope, key.tenant, key.name, key.read_only, rfc3339(key.created_at))


class IssuedKey(Key, frozen=True):
    """A new API key. `key` is the value to send as the bearer token, and is never shown again."""

    key: str


class NewPortalLink(Input, frozen=True):
    expires_in_seconds: int = access.DEFAULT_LINK_SECONDS
    actor: str | None = None
    read_only: bool = False
    embedded: bool = False


class ListedLink(Shape, frozen=True):
    """A portal link without its URL, which is shown only when the link is created."""

    id: str
    actor: str | None
    read_only: bool
    embedded: bool
    created_at: Time
    expires_at: Time

    @classmethod
    def of(cls, link: credentials.Credential) -> "ListedLink":
        times = rfc3339(link.created_at), rfc3339(link.expires_at or 0)
        return cls(link.id, link.name, link.read_only, link.embedded, *times)


class PortalLink(ListedLink, frozen=True):
    """A new portal link. Its `url` signs a browser in to the tenant's dashboard."""

    url: str


@api.route("POST", "/v1/keys", Who.ADMIN, 201)
def create_key(_call: Call, body: NewKey) -> IssuedKey:
    """Create an API key.

    The key is shown only in this response.
    """
    key, text = access.create_key(body.scope, body.tenant, body.name, read_only=body.read_only)
    return IssuedKey(**asdict(Key.of(key)), key=text)


@api.route("GET", "/v1/keys", Who.ADMIN)
def list_keys(_call: Call, query: Paging) -> Listing[Key]:
    """List the API keys that were created through this API."""
    page = access.key_page(query.limit, query.after)
    return listing([Key.of(key) for key in page.items], page.cursor)


@api.route("DELETE", "/v1/keys/{key}", Who.ADMIN, 204)
def revoke_key(call: Call) -> None:
    """Revoke an API key or a portal link.

    It stops working within 30 s, and so do the dashboard sessions that it opened.
    """
    access.revoke(access.get_key(call.path["key"]))


@api.route("POST", TENANT + "/portal-links", Who.ADMIN, 201)
def create_portal_link(call: Call, body: NewPortalLink) -> PortalLink:
    """Create a portal link, which signs a browser in to this tenant's dashboard."""
    link, text = access.create_link(
        call.tenant,
        body.expires_in_seconds,
        actor=body.actor,
        read_only=body.read_only,
        embedded=body.embedded,
    )
    url = f"{call.request.origin}/dashboard/enter?token={text}"
    return PortalLink(**asdict(ListedLink.of(link)), url=url)


@api.route("GET", TENANT + "/portal-links", Who.ADMIN)
def list_portal_links(call: Call, query: Paging) -> Listing[ListedLink]:
    """List a tenant's portal links that still work."""
    page = access.link_page(call.tenant, query.limit, query.after)
    return listing([ListedLink.of(link) for link in page.items], page.cursor)


@api.route("DELETE", TENANT + "/portal-links", Who.ADMIN, 204)
def revoke_portal_links(call: Call) -> None:
    """Revoke all of a tenant's portal links and the links in its emails, and end their sessions."""
    access.revoke_links(call.tenant)
