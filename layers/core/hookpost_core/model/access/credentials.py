"""Credentials: API keys, portal links, the links in emails, and dashboard sessions.

A credential's secret text is never stored. Its record has only a hash of that text.
"""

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
    """The kind of a credential. The value is the prefix of the credential's secret text."""

    API = "hpk"
    LINK = "hpl"  # a portal link, which opens the dashboard for one tenant
    SESSION = "hps"
    MAIL = "hpm"  # a link in an email, which opens one page about one endpoint


class Credential(Record, frozen=True, kw_only=True):
    """The record of a key, a link or a session, and what its holder may do."""

    id: str
    hash: str
    scope: Scope
    created_at: Millis
    purpose: Purpose = Purpose.API
    tenant: TenantId | None = None
    # For a key, its name. For a link, the name under which the change history records its user.
    name: str | None = None
    read_only: bool = False
    embedded: bool = False  # whether a portal link is meant to be opened in another site's iframe
    endpoint: EndpointId | None = None  # the endpoint that a link in an email is about
    expires_at: Millis | None = None
    # For a session, the id of the key or link that opened it. The session ends when that one does.
    parent: str | None = None
    # For a session, when it was opened. Its `created_at` is copied from its parent.
    opened_at: Millis = 0

    @property
    def admin(self) -> bool:
        return self.scope is Scope.ADMIN

    @property
    def actor(self) -> str:
        """The name under which the change history records the holder of this credential."""
        return self.name or self.parent or self.id

    def caller(self, request: str) -> Caller:
        """Return the caller of a request with this credential. `request` is the request's id."""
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
        """Raise `Forbidden` for a publish key, which may do nothing but publish."""
        if self.scope is Scope.PUBLISH:
            raise Forbidden("A publish key can only publish. Use an admin or tenant key.")

    def require_tenant(self, tenant: str) -> None:
        """Raise `Forbidden` unless this is an admin's credential or one of this tenant."""
        self.require_reader()
        if not self.admin and self.tenant != tenant:
            raise Forbidden("This belongs to another tenant.")


def new_text(purpose: Purpose) -> str:
    """Generate the secret text of a new credential."""
    return f"{purpose}_{secrets.token_hex(24)}"


def id_of(text: str) -> str:
    """Derive a credential's id from its secret text, so that the text alone finds the record."""
    return f"key_{ids.digest(text)[:24]}"
