"""Who is calling: API keys, portal links and dashboard sessions."""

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

# A revoked key must stop within 30 s.
CACHE_FOR = 25 * SECOND
CACHE_SIZE = 10_000
DEFAULT_LINK_SECONDS = 24 * 3600
MAX_LINK_SECONDS = 7 * 24 * 3600
SESSION_LENGTH = 12 * HOUR
MAIL_LINK_LENGTH = 14 * DAY

_REFUSALS = {
    Purpose.API: "This key is not valid. It may have been revoked, or copied in part.",
    Purpose.LINK: "This link has expired or been revoked. Ask for a new one.",
    Purpose.MAIL: "This link has expired or been revoked.",
    Purpose.SESSION: "Your session has ended.",
}
_FOR_BROWSERS = tuple(f"{purpose}_" for purpose in Purpose if purpose is not Purpose.API)
_NOT_A_KEY = (
    "This is a portal's token, which only signs a browser in to the dashboard. "
    "The API takes an API key."
)

_cache: dict[str, tuple[Millis, Credential]] = {}


def authenticate(credential: str, purpose: Purpose = Purpose.API) -> Credential:
    id = credentials.id_of(credential)
    key = _stored(id) if credential.startswith(f"{purpose}_") else None
    if key is None and purpose is Purpose.API:
        key = _first_key()
    if key is None or not hmac.compare_digest(key.hash, ids.digest(credential)):
        mistaken = purpose is Purpose.API and credential.startswith(_FOR_BROWSERS)
        raise Unauthorized(_NOT_A_KEY if mistaken else _REFUSALS[purpose])
    if _live(key):
        return key
    if purpose is not Purpose.SESSION:
        raise Unauthorized(_REFUSALS[purpose])
    cause = "expired" if _expired(key) else "ended: its link or key has been revoked"
    raise Unauthorized(f"Your session has {cause}.")


def create_key(
    scope: Scope, tenant: str | None, name: str | None, *, read_only: bool = False
) -> tuple[Credential, str]:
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
    link = replace(
        _draft(Purpose.MAIL, Scope.TENANT, endpoint.tenant),
        expires_at=clock.now() + MAIL_LINK_LENGTH,
        name=f"the link mailed to {recipient}",
        endpoint=endpoint.id,
    )
    return _issue(link)[1]


def open_session(opener: Credential) -> tuple[Credential, str]:
    """A credential for a cookie, so that the key itself never sits in a browser.

    It takes its opener's time of creation, so that erasing the tenant ends both.
    """
    opener.require_reader()
    expires_at = opener.expires_at or clock.now() + SESSION_LENGTH
    copy = replace(opener, version="", source=None, purpose=Purpose.SESSION)
    return _issue(replace(copy, expires_at=expires_at, parent=opener.id, opened_at=clock.now()))


def link_page(tenant: TenantId, limit: int, after: str | None) -> Page[Credential]:
    """The portal links that still work, newest first. A page may be short."""
    page, owner = credential_store.page_of_tenant(tenant, limit, after), tenant_store.get(tenant)
    links = (key for key in page.items if key.purpose is Purpose.LINK)
    return Page([key for key in links if not _expired(key) and _stands(key, owner)], page.cursor)


def revoke_links(tenant: TenantId) -> None:
    """All that have been made so far, in emails too, however many they are."""

    def revoked(owner: Tenant) -> Tenant:
        return replace(owner, links_revoked_at=_creation_time(owner))

    if tenant_store.records.update(tenant_store.get(tenant), revoked) is None:
        raise TryAgain("An erasure of this tenant ended at the same moment. Try again.")


def key_page(limit: int, after: str | None) -> Page[Credential]:
    page = credential_store.page(limit, after)
    return Page(list(compress(page.items, map_concurrently(_live, page.items))), page.cursor)


def get_key(id: str) -> Credential:
    key = credential_store.get(id) if credentials.KEY_ID.fullmatch(id) else None
    if key is None:
        raise NotFound("There is no key with that id.")
    return key


def revoke(key: Credential) -> None:
    credential_store.remove(key)
    _cache.pop(key.id, None)


def _draft(purpose: Purpose, scope: Scope, tenant: TenantId | None) -> Credential:
    at = clock.now() if tenant is None else _creation_time(tenant_store.get(tenant))
    return Credential(id="", hash="", purpose=purpose, scope=scope, tenant=tenant, created_at=at)


def _creation_time(owner: Tenant) -> Millis:
    """Later than whatever has ended the tenant's earlier credentials."""
    return max(owner.creation_time(clock.now()), owner.links_revoked_at + 1)


def _issue(draft: Credential) -> tuple[Credential, str]:
    credential = credentials.new_text(draft.purpose)
    key = replace(draft, id=credentials.id_of(credential), hash=ids.digest(credential))
    credential_store.add(key)
    return key, credential


def _expired(key: Credential) -> bool:
    return key.expires_at is not None and key.expires_at <= clock.now()


def _live(key: Credential) -> bool:
    if _expired(key):
        return False
    if key.parent is None:
        return key.tenant is None or _stands(key, tenant_store.get(key.tenant))
    parent = _stored(key.parent) or _first_key()
    return parent is not None and parent.id == key.parent and _live(parent)


def _stands(key: Credential, owner: Tenant) -> bool:
    revoked_at = 0 if key.purpose is Purpose.API else owner.links_revoked_at
    return key.created_at > max(owner.erased_at, revoked_at)


def _stored(id: str) -> Credential | None:
    return _cached(id, lambda: credential_store.get(id))


def _first_key() -> Credential | None:
    def load() -> Credential | None:
        secret = admin_secret.text()
        key = Credential(
            id=credentials.id_of(secret), hash=ids.digest(secret), scope=Scope.ADMIN, created_at=0
        )
        return key if secret else None

    return _cached("first", load)


def _cached(name: str, load: Callable[[], Credential | None]) -> Credential | None:
    now = clock.now()
    until, key = _cache.get(name, (0, None))
    if now < until:
        return key
    if len(_cache) >= CACHE_SIZE:
        _cache.clear()
    # A tenant's key is never cached. A finished erasure leaves no record that could show a cached
    # copy to be invalid.
    if (key := load()) and key.tenant is None:
        _cache[name] = (now + CACHE_FOR, key)
    return key
