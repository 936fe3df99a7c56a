"""Getting in and out, and the assets, which need no session."""

import mimetypes
import re
from dataclasses import replace
from urllib.parse import quote

from dashboard_pages.site import rendering, sessions
from dashboard_pages.site.routing import page, redirect, signed_out
from dashboard_pages.site.sessions import HOME
from dashboard_pages.site.visits import Visit
from hookpost_core.manage import access
from hookpost_core.model.access.credentials import Credential, Purpose
from hookpost_core.model.refusals import Forbidden, NotFound, Unauthorized
from hookpost_core.web.gateway import Response


@page("/", public=True)
def root(_visit: Visit) -> Response:
    return redirect(HOME)


@page(HOME + "/assets/{name}", public=True)
def asset(visit: Visit) -> Response:
    if (text := rendering.assets().get(name := visit.path["name"])) is None:
        raise NotFound("There is no such file.")
    headers = {
        "content-type": f"{mimetypes.guess_type(name)[0]}; charset=utf-8",
        "cache-control": "public, max-age=31536000, immutable",  # its address holds its checksum
    }
    return Response(200, text, headers)


@page(HOME + "/enter", public=True)
def enter(visit: Visit) -> Response:
    link = access.authenticate(visit.query.get("token", ""), Purpose.LINK)
    return _signed_in(visit, link, visit.query.get("next", ""))


@page(HOME + "/sign-in", public=True)
def sign_in_form(visit: Visit) -> Response:
    return signed_out(visit, 200, wanted=HOME)


@page(HOME + "/sign-in", "POST", public=True)
def sign_in(visit: Visit) -> Response:
    wanted = visit.form.get("next", "")
    try:
        return _signed_in(visit, access.authenticate(visit.form.get("key", "").strip()), wanted)
    except (Unauthorized, Forbidden) as refusal:
        return signed_out(visit, refusal.status, wanted=wanted, error=refusal.detail)


@page(HOME + "/sign-out", "POST", public=True)
def sign_out(visit: Visit) -> Response:
    """It also works in a tab whose own session has ended, because other tabs may still be open."""
    visit.require_own_token()
    sessions.end(visit.request, visit.tab)
    return redirect(HOME + "/signed-out", tenant=visit.query.get("tenant"))


@page(HOME + "/signed-out", public=True)
def after_signing_out(visit: Visit) -> Response:
    return signed_out(visit, 200, wanted=HOME, message="You have signed out.")


def _signed_in(visit: Visit, opener: Credential, wanted: str) -> Response:
    tab, cookies = sessions.start(visit.request, opener)
    # A `next` in a link has been decoded once, so the tenant id in it may need its escapes again.
    _, path = sessions.split(quote(wanted, safe="/%?=&+*:@#"))
    ours = re.fullmatch(rf"{HOME}(?!/s-)(/[^/?#]+)*/?([?#].*)?", path)
    return replace(redirect(sessions.in_tab(tab, path if ours else HOME)), cookies=cookies)
