"""A browser's sessions, and which of them a request belongs to.

A browser can hold several sessions, of the operator and of tenants. Each has a *tab*: a name that
is no secret, and that stands both in its cookie's name and in the paths of its pages. A request
gets the session that its path names, or none. Another session never stands in for it.
"""

import re
import secrets
from dataclasses import dataclass

from hookpost_core.manage import access
from hookpost_core.model import ids
from hookpost_core.model.access.credentials import Credential, Purpose
from hookpost_core.model.ids import TenantId
from hookpost_core.model.refusals import Unauthorized
from hookpost_core.model.times import DAY, SECOND
from hookpost_core.runtime import clock
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.web.gateway import Request

HOME = "/dashboard"
# API Gateway refuses a request whose headers pass 10 KB. So a browser keeps the cookies of at most
# this many live and ended sessions of tenants, and as many of the operator.
MOST_TABS, _MOST_ENDED = 20, 5
# A cookie outlasts its session, so that the session's pages can say that it has ended.
_COOKIE_OUTLASTS = 7 * DAY

# A tab is its owner's tag, and then random digits.
_OPERATOR, _RANDOM_DIGITS = "-operator", 6
_TAB = f"(?:{_OPERATOR}|-[0-9a-f]{{{ids.TENANT_TAG_LENGTH}}})[0-9a-f]{{{_RANDOM_DIGITS}}}"
_IN_PATH = re.compile(f"{HOME}/s({_TAB})(?=[/?#]|$)")


class SignedOut(Unauthorized):
    """The address has no tab, or one that this browser has no cookie for."""

    def __init__(self) -> None:
        super().__init__("Sign in to see this page.")


@dataclass(frozen=True)
class Session:
    key: Credential
    tab: str


def split(path: str) -> tuple[str, str]:
    """The path's tab, or "" if it has none, and the path without it."""
    match = _IN_PATH.match(path)
    return (match[1], HOME + path[match.end() :]) if match else ("", path)


def in_tab(tab: str, path: str) -> str:
    """The path with that tab in it, unless it has a tab already."""
    return f"{HOME}/s{tab}{path.removeprefix(HOME)}" if tab and not _IN_PATH.match(path) else path


def cookie(request: Request, tab: str) -> str:
    """The text of the tab's session, whether or not that has ended, or ""."""
    return _held(request).get(tab, "")


def find(request: Request, tab: str) -> Session:
    if not (text := cookie(request, tab)):
        raise SignedOut
    return Session(access.authenticate(text, Purpose.SESSION), tab)


def tab_to_enter(request: Request, tenant: str | None) -> str | None:
    """Where an address without a tab leads, such as a bookmark. None if the visitor must choose.

    Ended sessions count, so that an operator whose session has ended is not led into a customer's.
    """
    if of_operator := _tabs(request, _OPERATOR):
        return of_operator[0]
    of_tenant = _tabs(request, _tag(tenant)) if tenant else []
    return of_tenant[0] if len(of_tenant) == 1 else None


def to_choose_from(request: Request, tenant: str | None) -> list[Session]:
    """The newest session of each person who may see that tenant's pages, or any pages."""
    tabs = _tabs(request, _OPERATOR) + _tabs(request, _tag(tenant)) if tenant else _tabs(request)
    newest: dict[object, Session] = {}
    for session in _live(request, tabs):
        newest.setdefault((session.key.tenant, session.key.name, session.key.read_only), session)
    return list(newest.values())


def of_same_owner(request: Request, tab: str) -> list[Session]:
    """This browser's live sessions of the tab's tenant, or of the operator. Newest first."""
    return _live(request, _tabs(request, tab[:-_RANDOM_DIGITS]))


def start(request: Request, opener: Credential) -> tuple[str, list[str]]:
    """Open a session. Returns its tab, and the cookies to set."""
    key, text = access.open_session(opener)
    tab = _tag(key.tenant) + secrets.token_hex(_RANDOM_DIGITS // 2)
    seconds = ((key.expires_at or 0) - clock.now() + _COOKIE_OUTLASTS) // SECOND
    partitioned = framed(request) or (key.embedded and _https(request))
    removals = (
        _set_cookie(request, surplus, "", 0, partitioned=kind)
        for surplus in _surplus(request, of_operator=key.admin)
        for kind in (False, True)  # a request does not say which kind a cookie is
    )
    return tab, [_set_cookie(request, tab, text, seconds, partitioned=partitioned), *removals]


def _surplus(request: Request, *, of_operator: bool) -> list[str]:
    """The oldest tabs, which must make room for a new one. Ended ones never push out a live one."""
    alike = [tab for tab in _tabs(request) if tab.startswith(_OPERATOR) == of_operator]
    if len(alike) < MOST_TABS:
        return []
    live = [session.tab for session in _live(request, alike)]
    ended = [tab for tab in alike if tab not in live]
    return live[MOST_TABS - 1 :] + ended[_MOST_ENDED:]


def end(request: Request, tab: str) -> None:
    """End all the sessions that the tab's owner has in this browser."""
    for session in of_same_owner(request, tab):
        access.revoke(session.key)


def framed(request: Request) -> bool:
    return request.headers.get("sec-fetch-dest") == "iframe"


def _tag(tenant: str | None) -> str:
    return _OPERATOR if tenant is None else f"-{ids.tenant_tag(TenantId(tenant))}"


def _held(request: Request) -> dict[str, str]:
    """The sessions in the cookies, by tab. Browsers send the oldest first."""
    name = re.compile(f"{_cookie_name(request)}({_TAB})")
    found = ((name.fullmatch(cookie), text) for cookie, text in request.cookies.items())
    return dict([(match[1], text) for match, text in found if match and text][-3 * MOST_TABS :])


def _tabs(request: Request, tag: str = "") -> list[str]:
    """Newest first."""
    return [tab for tab in reversed(_held(request)) if tab.startswith(tag)]


def _live(request: Request, tabs: list[str]) -> list[Session]:
    def unless_ended(tab: str) -> Session | None:
        try:
            return find(request, tab)
        except Unauthorized:
            return None

    return [session for session in map_concurrently(unless_ended, tabs) if session]


def _https(request: Request) -> bool:
    return request.origin.startswith("https:")


def _cookie_name(request: Request) -> str:
    # The prefix keeps sibling hosts from setting it. Browsers take it over https only.
    return "__Host-session" if _https(request) else "hookpost-session"


def _set_cookie(request: Request, tab: str, value: str, seconds: int, *, partitioned: bool) -> str:
    """A browser that blocks third-party cookies still keeps a partitioned one for a frame."""
    if partitioned:
        reach = "SameSite=None; Secure; Partitioned"
    else:
        reach = "SameSite=Lax; Secure" if _https(request) else "SameSite=Lax"
    return f"{_cookie_name(request)}{tab}={value}; Max-Age={seconds}; Path=/; HttpOnly; {reach}"
