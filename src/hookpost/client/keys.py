"""The client's methods for API keys."""

from collections.abc import Iterator
from types import NoneType

from hookpost.client.base import BaseClient, path_segment, without_none
from hookpost.resources import IssuedKey, Key, Page, Scope


class KeyMethods(BaseClient):
    def create_key(
        self,
        scope: Scope,
        *,
        tenant: str | None = None,
        name: str | None = None,
        read_only: bool = False,
    ) -> IssuedKey:
        body = without_none(scope=scope, tenant=tenant, name=name, readOnly=read_only)
        return self._call("POST", "/v1/keys", IssuedKey, body=body, repeatable=False)

    def keys(self) -> Iterator[Key]:
        return self._paginate("/v1/keys", Page[Key])

    def revoke_key(self, id: str) -> None:
        self._call("DELETE", f"/v1/keys/{path_segment(id)}", NoneType, repeatable=False)
