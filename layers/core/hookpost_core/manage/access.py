"""Issuing, checking and revoking the credentials that say who is calling.

A credential is an API key, a portal link (a URL that signs a browser in to a tenant's pages), a
link in an email, or a dashboard session. Only its hash is stored, so the functions that create one
also return its secret text, which cannot be had later.
"""

import hmac
from collections.abc import Callable
from itertools import compress

from msgspec.structs import replace

from hookpost_core.adapters import admin_secret
from hookpost_core.model import ids, text
from hookpost_core.model.access import credentials
from hookpost_core.model.access.credentials import Credential, Purpose, Scope
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.ids import TenantId
from hookpost_core.model.refusals import Invalid, NotFound, TryAgain, Unauthorized
from hookpost_core.model.tenant.tenants import Tenant
from hookpost_core.model.times import DAY, HOUR, SECOND, Millis
from hookpost_core.runtime import clock
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.store import credential_store, tenant_store
from hookpost_core.store.table import Page

# How long a function instance may use a cached credential. A revoked key must stop working within
# 30 seconds.
CACHE_FOR = 25 * SECOND
CACHE_SIZE = 10_000
DEFAULT_LINK_SECONDS = 24 * 3600
MAX_LINK_SECONDS = 7 * 24 * 3600
SESSION_LENGTH = 12 * HOUR
MAIL_LINK_LENGTH = 14 * DAY

_REFUSAL_MESSAGES = {
    Purpose.API: "This key is not valid. It may have been revoked, or copied in part.",
    Purpose.LINK: "This link has expired or been revoked. Ask for a new one.",
    Purpose.MAIL: "This link has expired or been revoked.",
    Purpose.SESSION: "Your session has ended.",
}
_BROWSER_PREFIXES = tuple(f"{purpose}_" for purpose in Purpose if purpose is not Purpose.API)
_NOT_A_KEY = (
    "This is a portal's token, which only signs a browser in to the dashboard. "
    "The API takes an API key."
)

# Each cached credential, with the time until which it may be used.
_cache: dict[str, tuple[Millis, Credential]] = {}


def authenticate(credential: str, purpose: Purpose = Purpose.API) -> Credential:
    """Return the credential that this secret text stands for, or raise `Unauthorized`.

    The credential must have the given purpose, and must not have expired or been revoked.
    """
    id = credentials.id_of(credential)
    key = _load_credential(id) if credential.startswith(f"{purpose}_") else None
    if key is None and purpose is Purpose.API:
        key = _stack_admin_key()
    if key is None or not hmac.compare_digest(key.hash, ids.digest(credential)):
        meant_for_browser = purpose is Purpose.API and credential.startswith(_BROWSER_PREFIXES)
        raise Unauthorized(_NOT_A_KEY if meant_for_browser else _REFUSAL_MESSAGES[purpose])
    if _is_valid(key):
        return key
    if purpose is not Purpose.SESSION:
        raise Unauthorized(_REFUSAL_MESSAGES[purpose])
    cause = "expired" if _expired(key) else "ended: its link or key has been revoked"
    raise Unauthorized(f"Your session has {cause}.")


def create_key(
    scope: Scope, tenant: str | None, name: str | None, *, read_only: bool = False
) -> tuple[Credential, str]:
    """Create an API key. Return its record and its secret text."""
    if scope is Scope.TENANT and tenant is None:
        raise Invalid("tenant", "is required for the scope tenant.")
    if scope is not Scope.TENANT and tenant is not None:
        raise Invalid("tenant", f"does not go with the scope {scope}, which covers all tenants.")
    if scope is Scope.PUBLISH and read_only:
        raise Invalid("readOnly", "does not go with the scope publish, which reads nothing.")
    key = _draft(Purpose.API, scope, None if tenant is None else ids.tenant_id(tenant))
    return _issue(replace(key, name=text.optional("name", name, 256), read_only=read_only))


def create_link(
    tenant: TenantId,
    seconds: int,
    *,
    actor: str | None = None,
    read_only: bool = False,
    embedded: bool = False,
) -> tuple[Credential, str]:
    """Create a portal link, which signs a browser in to the tenant's pages of the dashboard.

    Return its record and its secret text. The change history names `actor` as the link's user.
    """
    if not 1 <= seconds <= MAX_LINK_SECONDS:
        raise Invalid("expiresInSeconds", f"must be from 1 to {MAX_LINK_SECONDS:,}, a week.")
    link = replace(
        _draft(Purpose.LINK, Scope.TENANT, tenant),
        expires_at=clock.now() + seconds * SECOND,
        name=text.optional("actor", actor, 256),
        read_only=read_only,
        embedded=embedded,
    )
    return _issue(link)


def create_mail_link(endpoint: Endpoint, recipient: str) -> str:
    """Create the token for an email's link, which opens one page about this endpoint."""
    link = replace(
        _draft(Purpose.MAIL, Scope.TENANT, endpoint.tenant),
        expires_at=clock.now() + MAIL_LINK_LENGTH,
        name=f"the link mailed to {recipient}",
        endpoint=endpoint.id,
    )
    return _issue(link)[1]


def open_session(opener: Credential) -> tuple[Credential, str]:
    """Open a dashboard session with a key or a link. Return its record and its secret text.

    The session is a new credential for the cookie, so that the key itself is never kept in a
    browser. It copies its opener's rights, and its expiry if the opener has one. It also copies the
    time of creation, so that erasing the tenant, which ends the credentials created up to then,
    ends both.
    """
    opener.require_reader()
    expires_at = opener.expires_at or clock.now() + SESSION_LENGTH
    copy = replace(opener, version="", source=None, purpose=Purpose.SESSION)
    return _issue(replace(copy, expires_at=expires_at, parent=opener.id, opened_at=clock.now()))


def link_page(tenant: TenantId, limit: int, after: str | None) -> Page[Credential]:
    """Return a page of the tenant's portal links that still work, newest first.

    Other credentials are filtered out after the read, so a page can be short without being the
    last.
    """
    page, owner = credential_store.page_of_tenant(tenant, limit, after), tenant_store.get(tenant)
    links = (key for key in page.items if key.purpose is Purpose.LINK)
    return Page(
        [key for key in links if not _expired(key) and _postdates_revocation(key, owner)],
        page.cursor,
    )


def revoke_links(tenant: TenantId) -> None:
    """Revoke every portal link and email link that has been made for the tenant so far.

    The links are not touched. The tenant's record gets the time up to which they are invalid, so
    this takes one write however many links there are.
    """

    def revoked(owner: Tenant) -> Tenant:
        return replace(owner, links_revoked_at=_creation_time(owner))

    if tenant_store.records.update(tenant_store.get(tenant), revoked) is None:
        raise TryAgain("An erasure of this tenant ended at the same moment. Try again.")


def key_page(limit: int, after: str | None) -> Page[Credential]:
    """Return a page of the API keys that still work, newest first."""
    page = credential_store.page(limit, after)
    return Page(list(compress(page.items, map_concurrently(_is_valid, page.items))), page.cursor)


def get_key(id: str) -> Credential:
    key = credential_store.get(id) if credentials.KEY_ID.fullmatch(id) else None
    if key is None:
        raise NotFound("There is no key with that id.")
    return key


def revoke(key: Credential) -> None:
    credential_store.remove(key)
    _cache.pop(key.id, None)


def _draft(purpose: Purpose, scope: Scope, tenant: TenantId | None) -> Credential:
    """Return a new credential without its id and hash, which `_issue` fills in."""
    created_at = clock.now() if tenant is None else _creation_time(tenant_store.get(tenant))
    return Credential(
        id="", hash="", purpose=purpose, scope=scope, tenant=tenant, created_at=created_at
    )


def _creation_time(owner: Tenant) -> Millis:
    """Return the time of creation for a new credential of this tenant.

    It is always later than the tenant's latest erasure and the latest revocation of its links,
    because those invalidate what was created up to their time.
    """
    return max(owner.creation_time(clock.now()), owner.links_revoked_at + 1)


def _issue(draft: Credential) -> tuple[Credential, str]:
    """Give the draft a new secret text and store it. Return its record and that text."""
    credential = credentials.new_text(draft.purpose)
    key = replace(draft, id=credentials.id_of(credential), hash=ids.digest(credential))
    credential_store.add(key)
    return key, credential


def _expired(key: Credential) -> bool:
    return key.expires_at is not None and key.expires_at <= clock.now()


def _is_valid(key: Credential) -> bool:
    """Whether the credential still works. A session works only while its opener does."""
    if _expired(key):
        return False
    if key.parent is None:
        return key.tenant is None or _postdates_revocation(key, tenant_store.get(key.tenant))
    parent = _load_credential(key.parent) or _stack_admin_key()
    return parent is not None and parent.id == key.parent and _is_valid(parent)


def _postdates_revocation(key: Credential, owner: Tenant) -> bool:
    """Whether the credential was created after its tenant's credentials were last invalidated.

    An erasure of the tenant invalidates all of them, and `revoke_links` all but the API keys.
    """
    revoked_at = 0 if key.purpose is Purpose.API else owner.links_revoked_at
    return key.created_at > max(owner.erased_at, revoked_at)


def _load_credential(id: str) -> Credential | None:
    return _cached(id, lambda: credential_store.get(id))


def _stack_admin_key() -> Credential | None:
    """Return the admin key that CloudFormation generated in Secrets Manager on deployment."""

    def load() -> Credential | None:
        secret = admin_secret.text()
        key = Credential(
            id=credentials.id_of(secret), hash=ids.digest(secret), scope=Scope.ADMIN, created_at=0
        )
        return key if secret else None

    return _cached("first", load)  # any name that is not a credential's id would do


def _cached(name: str, load: Callable[[], Credential | None]) -> Credential | None:
    now = clock.now()
    until, key = _cache.get(name, (0, None))
    if now < until:
        return key
    if len(_cache) >= CACHE_SIZE:
        _cache.clear()
    # A tenant's credential is never cached. An erasure ends by deleting the tenant's record, and
    # with it the `erased_at` that `_is_valid` checks, so a cached copy would become valid again.
    if (key := load()) and key.tenant is None:
        _cache[name] = (now + CACHE_FOR, key)
    return key
