"""The client's methods for tenants, their portal links and their change history."""

from collections.abc import Iterator
from types import NoneType

from hookpost.client.base import BaseClient, path, without_none
from hookpost.resources import Change, Job, ListedLink, Page, PortalLink, Tenant


class TenantMethods(BaseClient):
    def tenants(self, *, search: str | None = None) -> Iterator[Tenant]:
        return self._paginate("/v1/tenants", Page[Tenant], {"q": search})

    def tenant(self, tenant: str) -> Tenant:
        return self._call("GET", path(tenant), Tenant)

    def put_tenant(
        self,
        tenant: str,
        *,
        name: str | None = None,
        email: str | None = None,
        metadata: dict[str, str] | None = None,
    ) -> Tenant:
        """Sets all three: one that is left out is cleared."""
        body = without_none(name=name, email=email, metadata=metadata)
        return self._call("PUT", path(tenant), Tenant, body=body)

    def erase_tenant(self, tenant: str) -> Job:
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
        body = without_none(
            expiresInSeconds=expires_in_seconds, actor=actor, readOnly=read_only, embedded=embedded
        )
        return self._call("POST", path(tenant) + "/portal-links", PortalLink, body=body)

    def portal_links(self, tenant: str) -> Iterator[ListedLink]:
        """Those that still work. `revoke_key` takes the id of one."""
        return self._paginate(path(tenant) + "/portal-links", Page[ListedLink])

    def revoke_portal_links(self, tenant: str) -> None:
        self._call("DELETE", path(tenant) + "/portal-links", NoneType)

    def history(self, tenant: str, *, endpoint: str | None = None) -> Iterator[Change]:
        return self._paginate(path(tenant) + "/history", Page[Change], {"endpoint": endpoint})
