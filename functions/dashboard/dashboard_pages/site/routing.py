"""What every page goes through: its route, the session, the CSRF check, and safety headers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from urllib.parse import quote, urlencode, urlsplit

from dashboard_pages.site import back_links, form_tickets, sessions
from dashboard_pages.site.sessions import HOME, SignedOut
from dashboard_pages.site.visits import Visit
from hookpost_core.model.refusals import Forbidden, Refusal, TooLarge, TryAgain, Unauthorized
from hookpost_core.runtime.observability import logger
from hookpost_core.runtime.settings import settings
from hookpost_core.web.api import MAX_BODY_BYTES, PASSING_FAULTS
from hookpost_core.web.gateway import Request, Response, Routes, WrongMethod

TENANT = HOME + "/tenants/{tenant}"
ENDPOINT = TENANT + "/endpoints/{endpoint}"
DELIVERY = ENDPOINT + "/deliveries/{delivery}"

Handler = Callable[[Visit], Response]
Retyper = Callable[[Visit, Refusal], Response]


class Moved(Exception):
    """Raised while a page is being made, if it is better shown at another address."""

    def __init__(self, address: str) -> None:
        self.address = address


@dataclass(frozen=True)
class Page:
    handler: Handler
    public: bool
    full_access: bool
    retyper: Retyper | None


_routes: Routes[Page] = Routes()


def page(
    path: str,
    method: str = "GET",
    *,
    public: bool = False,
    full_access: bool = False,
    retyper: Retyper | None = None,
) -> Callable[[Handler], Handler]:
    """A path with `{tenant}` is for that tenant and the operator. Others check for themselves.

    A POST needs full access unless it is public. A `retyper` shows the form again, as it was
    typed, after a fault or the end of its session. It must read nothing.
    """

    def register(handler: Handler) -> Handler:
        _routes.add(method, path, Page(handler, public, full_access or method == "POST", retyper))
        return handler

    return register


def redirect(path: str, **query: str | None) -> Response:
    """`done` in the query picks the message that the next page shows."""
    given = urlencode({name: value for name, value in query.items() if value})
    return Response(303, headers={"location": f"{path}?{given}" if given else path})


def plain_text(text: str) -> Response:
    return Response(200, text, {"content-type": "text/plain; charset=utf-8"})


def signed_out(
    visit: Visit, status: int, *, wanted: str, offer_sessions: bool = False, **context: object
) -> Response:
    """The sign-in page. `wanted` is the page to go on to."""
    about = (visit.path.get(name) or visit.query.get(name, "") for name in ("tenant", "endpoint"))
    offered = offer_sessions and not visit.framed
    open_ones = sessions.to_choose_from(visit.request, visit.path.get("tenant")) if offered else []
    choices = [(one.key, sessions.in_tab(one.tab, sessions.split(wanted)[1])) for one in open_ones]
    portal = settings().portal_page(*about)
    return visit.show("sign_in", status, next=wanted, portal=portal, choices=choices, **context)


def serve(request: Request) -> Response:
    tab, path = sessions.split(request.path)
    visit, retyper = Visit(replace(request, path=path), tab), None
    try:
        found, values = _routes.find(visit.request)
        visit = replace(visit, path=values)
        if request.method == "POST":
            _check_form(request)
            retyper = found.retyper
        if not found.public:
            visit = _with_session(visit, found)
            _check_rights(visit, found)
        response = found.handler(visit)
    except Moved as moved:
        response = redirect(moved.address)
    except WrongMethod as refusal:  # such as a reload from the address bar after a refused form
        parent = quote(path.rstrip("/").rpartition("/")[0])
        response = redirect(parent) if request.method == "GET" else _refused(visit, refusal, None)
    except Refusal as refusal:
        response = _refused(visit, refusal, retyper)
    except PASSING_FAULTS:
        logger.exception("request failed", extra={"path": path})
        busy = TryAgain("A service behind this page did not answer. Try again.")
        response = _refused(visit, busy, retyper)
    if location := response.headers.get("location"):
        response.headers["location"] = visit.own(location)
    return replace(response, headers=_safety_headers(visit) | response.headers)


def _check_form(request: Request) -> None:
    if len(request.body) > MAX_BODY_BYTES:
        raise TooLarge(f"The form is larger than the limit of {MAX_BODY_BYTES:,} bytes.")
    # This also covers signing in, where there is no session to tie a token to. Behind a proxy with
    # a name of its own, only the browser knows that the origin is ours.
    same_origin = request.headers.get("sec-fetch-site") == "same-origin"
    if not same_origin and request.headers.get("origin", request.origin) != request.origin:
        raise Forbidden("This form came from another site.")


def _with_session(visit: Visit, found: Page) -> Visit:
    """The visit with its tab's session. A form must prove that it was opened in that session."""
    try:
        visit = replace(visit, session=sessions.find(visit.request, visit.tab))
    except Unauthorized:
        if found.retyper and (successor := form_tickets.successor(visit)):
            return replace(visit, tab=successor.tab, session=successor)
        raise
    if visit.request.method == "POST":
        visit.require_own_token()
    return visit


def _check_rights(visit: Visit, found: Page) -> None:
    if "tenant" in visit.path:
        visit.key.require_tenant(visit.path["tenant"])
    if found.full_access:
        visit.caller.require_full_access()


def _refused(visit: Visit, refusal: Refusal, retyper: Retyper | None) -> Response:
    if retyper and isinstance(refusal, Unauthorized | TryAgain):
        return retyper(visit, refusal)
    if isinstance(refusal, SignedOut):
        return _entrance(visit)
    if not isinstance(refusal, Unauthorized):
        back = back_links.from_refusal(visit, refusal)
        return visit.show("refusal", refusal.status, refusal=refusal, back=back, tenant=None)
    visit = replace(visit, session=None)
    return signed_out(visit, 401, wanted=_wanted(visit), message=refusal.detail)


def _entrance(visit: Visit) -> Response:
    """Answer an address that names none of this browser's sessions."""
    bookmarked = visit.request.method == "GET" and not visit.tab
    if bookmarked and (tab := sessions.tab_to_enter(visit.request, visit.path.get("tenant"))):
        return redirect(replace(visit, tab=tab).link())
    return signed_out(visit, 401, wanted=_wanted(visit), offer_sessions=True)


def _wanted(visit: Visit) -> str:
    if "token" in visit.query:
        return visit.query.get("next") or visit.here.rpartition("/")[0]
    return visit.link() if visit.request.method == "GET" else visit.here


def _safety_headers(visit: Visit) -> dict[str, str]:
    # A signed-out page that is asked for as a frame has no field for a key.
    frameable = not visit.by_operator if visit.session else visit.framed
    ancestors = " ".join(settings().portal_origins if frameable else ()) or "'none'"
    logo = urlsplit(settings().brand_logo_url)
    images = f"'self' https://{logo.netloc}" if logo.netloc else "'self'"
    return {
        "content-security-policy": (
            f"default-src 'none'; style-src 'self'; script-src 'self'; img-src {images}; "
            f"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors {ancestors}"
        ),
        "x-content-type-options": "nosniff",
        "referrer-policy": "same-origin",
        "cache-control": "no-store",
    }
