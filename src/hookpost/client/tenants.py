"""The client's methods for tenants, their portal links and their change history."""

from collections.abc import Iterator
from types import NoneType

from hookpost.client.base import BaseClient, path, without_none
from hookpost.resources import Change, Job, ListedLink, Page, PortalLink, Tenant


class TenantMethods(BaseClient):
    def tenants(self, *, search: str | None = None) -> Iterator[Tenant]:
        """List the tenants. `search` finds text in the id, the name or the email address."""
        return self._paginate("/v1/tenants", Page[Tenant], {"q": search})

    def tenant(self, tenant: str) -> Tenant:
        """Get a tenant's name, email address and metadata."""
        return self._call("GET", path(tenant), Tenant)

    def put_tenant(
        self,
        tenant: str,
        *,
        name: str | None = None,
        email: str | None = None,
        metadata: dict[str, str] | None = None,
    ) -> Tenant:
        """Register a tenant, or set its name, email address and metadata.

        Any of the three that is left out is cleared.
        """
        body = without_none(name=name, email=email, metadata=metadata)
        return self._call("PUT", path(tenant), Tenant, body=body)

    def erase_tenant(self, tenant: str) -> Job:
        """Erase all of a tenant's data, and return the job that deletes it."""
        return self._call("DELETE", path(tenant), Job)

    def portal_link(
        self,
        tenant: str,
        *,
        expires_in_seconds: int | None = None,
        actor: str | None = None,
        read_only: bool = False,
        embedded: bool = False,
    ) -> PortalLink:
        """Make a link that signs a browser in to the tenant's dashboard.

        `actor` names the link's user in the change history. `embedded` hides the header bar, for
        showing the dashboard in an iframe.
        """
        body = without_none(
            expiresInSeconds=expires_in_seconds, actor=actor, readOnly=read_only, embedded=embedded
        )
        return self._call("POST", path(tenant) + "/portal-links", PortalLink, body=body)

    def portal_links(self, tenant: str) -> Iterator[ListedLink]:
        """List a tenant's portal links that still work. To revoke one, call `revoke_key`."""
        return self._paginate(path(tenant) + "/portal-links", Page[ListedLink])

    def revoke_portal_links(self, tenant: str) -> None:
        """Revoke all of a tenant's portal links, and end the sessions that they opened."""
        self._call("DELETE", path(tenant) + "/portal-links", NoneType)

    def history(self, tenant: str, *, endpoint: str | None = None) -> Iterator[Change]:
        """List a tenant's change history, which says who changed what.

        `endpoint` limits the list to the changes of the endpoint with that id.
        """
        return self._paginate(path(tenant) + "/history", Page[Change], {"endpoint": endpoint})
