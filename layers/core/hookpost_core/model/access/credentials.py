"""Credentials: API keys, portal links and dashboard sessions. Only their hashes are stored."""

import re
import secrets
from enum import StrEnum

from hookpost_core.model import ids
from hookpost_core.model.access.callers import Caller
from hookpost_core.model.ids import EndpointId, TenantId
from hookpost_core.model.refusals import Forbidden
from hookpost_core.model.structs import Record
from hookpost_core.model.times import Millis

KEY_ID = re.compile(r"key_[0-9a-f]{24}")


class Scope(StrEnum):
    ADMIN = "admin"
    PUBLISH = "publish"
    TENANT = "tenant"


class Purpose(StrEnum):
    """What kind of credential it is. The value is the prefix of the credential's text."""

    API = "hpk"
    LINK = "hpl"
    SESSION = "hps"
    MAIL = "hpm"  # an email's link, to one page about one endpoint


class Credential(Record, frozen=True, kw_only=True):
    id: str
    hash: str
    scope: Scope
    created_at: Millis
    purpose: Purpose = Purpose.API
    tenant: TenantId | None = None
    name: str | None = None  # a key's name, or a link's actor
    read_only: bool = False
    embedded: bool = False
    endpoint: EndpointId | None = None  # of an email's link
    expires_at: Millis | None = None
    parent: str | None = None  # a session ends with the key or link that opened it
    opened_at: Millis = 0  # of a session, whose `created_at` is that of its parent

    @property
    def admin(self) -> bool:
        return self.scope is Scope.ADMIN

    @property
    def actor(self) -> str:
        """As the history names its holder."""
        return self.name or self.parent or self.id

    def caller(self, request: str) -> Caller:
        return Caller(
            operator=self.admin,
            actor=self.actor,
            read_only=self.read_only,
            key_created_at=self.created_at,
            request=request,
        )

    def require_admin(self) -> None:
        if not self.admin:
            raise Forbidden(f"This needs an admin key. Yours has the scope {self.scope}.")

    def require_publisher(self) -> None:
        if self.scope is Scope.TENANT:
            raise Forbidden("A tenant key cannot publish. Use a publish or admin key.")

    def require_reader(self) -> None:
        if self.scope is Scope.PUBLISH:
            raise Forbidden("A publish key can only publish. Use an admin or tenant key.")

    def require_tenant(self, tenant: str) -> None:
        self.require_reader()
        if not self.admin and self.tenant != tenant:
            raise Forbidden("This belongs to another tenant.")


def new_text(purpose: Purpose) -> str:
    return f"{purpose}_{secrets.token_hex(24)}"


def id_of(text: str) -> str:
    return f"key_{ids.digest(text)[:24]}"
