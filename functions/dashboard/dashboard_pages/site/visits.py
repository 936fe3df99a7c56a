"""One request to the dashboard: who asks, what they sent, and how to answer with a page."""

import hmac
import secrets
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import parse_qsl, quote, urlencode

from dashboard_pages.site import rendering, sessions
from dashboard_pages.site.sessions import Session
from hookpost_core.manage import endpoint_actions, search
from hookpost_core.model import ids
from hookpost_core.model.access.callers import Caller
from hookpost_core.model.access.credentials import Credential
from hookpost_core.model.endpoint import locks
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.history import read_only
from hookpost_core.model.ids import TenantId
from hookpost_core.model.refusals import Forbidden
from hookpost_core.store import event_type_store, tenant_store
from hookpost_core.web.gateway import Request, Response

_NONCE_LENGTH = 16
# Query values that no link passes on: the message to show, the row to scroll to, and the rows to
# refresh.
_FOR_ONE_VIEW = ("done", "row", "only")


@dataclass(frozen=True)
class Visit:
    request: Request  # its path has no tab in it
    tab: str  # "" if the address has none
    path: dict[str, str] = field(default_factory=dict)
    session: Session | None = None

    @cached_property
    def query(self) -> dict[str, str]:
        return {name: value.strip() for name, value in self.request.query if value.strip()}

    @cached_property
    def form(self) -> dict[str, str]:
        sent = parse_qsl(self.request.body.decode(errors="replace"), keep_blank_values=True)
        return {name: value.replace("\r\n", "\n") for name, value in sent}

    @property
    def key(self) -> Credential:
        assert self.session is not None  # only the public pages have none
        return self.session.key

    @cached_property
    def cookie(self) -> str:
        """The text of this tab's session, also if that has ended. "" if the browser has none."""
        return sessions.cookie(self.request, self.tab)

    @cached_property
    def csrf_token(self) -> str:
        """New for each page, so that it also tells a form sent twice from one opened twice."""
        return self._signed(secrets.token_hex(_NONCE_LENGTH // 2))

    def require_own_token(self) -> None:
        token = self.form.get("csrf", "")
        expected = self._signed(token[:_NONCE_LENGTH])
        if not self.cookie or not hmac.compare_digest(token.encode(), expected.encode()):
            raise Forbidden("This form was opened in another session, so nothing was done.")

    def _signed(self, nonce: str) -> str:
        return nonce + ids.digest("csrf", self.cookie, nonce)

    @property
    def caller(self) -> Caller:
        return self.key.caller(self.request_token())

    def request_token(self, what: str | None = None) -> str:
        """The same for a form that is sent twice. It goes by `what` is asked, or by all fields."""
        asked = urlencode(sorted(self.form.items())) if what is None else what
        return ids.digest(self.request.path, self.form.get("csrf", ""), asked)[:12]

    @property
    def by_operator(self) -> bool:
        return self.session is not None and self.key.admin

    @property
    def framed(self) -> bool:
        return sessions.framed(self.request)

    @property
    def may_change(self) -> bool:
        return not self.key.read_only

    def url(self, saved: str) -> str:
        """As much of an endpoint's URL as this visitor may see."""
        return read_only.url(self.caller, saved)

    def last_error(self, text: str | None) -> str:
        return read_only.error(self.caller, text or "")

    def may_send(self, endpoint: Endpoint) -> bool:
        """Whether this visitor may have anything sent there."""
        if not self.may_change or endpoint.deleted:
            return False
        return self.by_operator or not (endpoint.locked or self.has_locked_twin(endpoint))

    def has_locked_twin(self, endpoint: Endpoint) -> bool:
        return locks.locked_twin(endpoint, self.endpoints) is not None

    @cached_property
    def endpoints(self) -> list[Endpoint]:
        """The tenant's, newest first."""
        return endpoint_actions.of_tenant(self.tenant)

    @property
    def tenant(self) -> TenantId:
        return ids.tenant_id(self.path["tenant"])

    def endpoint(self, *, or_deleted: bool = False) -> Endpoint:
        return endpoint_actions.get(self.tenant, self.path["endpoint"], or_deleted=or_deleted)

    def own(self, path: str) -> str:
        """That path, in this visit's tab."""
        return sessions.in_tab(self.tab, path)

    @property
    def here(self) -> str:
        return self.own(quote(self.request.path))

    def query_with(self, **changes: str | None) -> str:
        query = self.query | dict.fromkeys(_FOR_ONE_VIEW) | changes
        return urlencode({name: value for name, value in query.items() if value})

    def link(self, **changes: str | None) -> str:
        """This page with other query values."""
        return f"{self.here}?{self.query_with(**changes)}".removesuffix("?")

    def as_back(self, **changes: str | None) -> str:
        """The query of a link from this list, whose page then leads back here. See `ways_back`."""
        here = quote(self.request.path.removeprefix(sessions.HOME).rstrip("/"))
        return "?" + urlencode({"back": f"{here}?{self.query_with(**changes)}"})

    def carrying_back(self, path: str) -> str:
        """That path, with the way back that this page was given."""
        return f"{path}?{urlencode({'back': self.query['back']})}" if "back" in self.query else path

    def show(self, template: str, status: int = 200, **context: object) -> Response:
        if self.session and "tenant" in self.path and "tenant" not in context:
            context["tenant"] = tenant = tenant_store.get(self.tenant)
            context["has_catalogue"] = bool(event_type_store.summaries(1, None).items)
            context["unknown_tenant"] = self.by_operator and not search.is_known(tenant)
        html = rendering.render(template, self.own, visit=self, **context)
        return Response(status, html, {"content-type": "text/html; charset=utf-8"})
