"""Where the back link at the top of a page leads.

The link in a list's row carries the list's address in the query value `back`. The pages of events
and deliveries pass that value on to each other, so the back link leads to the list as it was left.
"""

import re
from typing import NamedTuple
from urllib.parse import quote, urlencode

from dashboard_pages.site.rendering import tenant_path
from dashboard_pages.site.sessions import HOME
from dashboard_pages.site.visits import Visit
from hookpost_core.model.refusals import NotFound, Refusal

_QUERY = r"(\?[\w.~%+&=*-]*)?"
# The addresses that `back` may hold, by the label of the link. Any other address is ignored,
# because anyone can put a value into a query.
_LIST_ADDRESSES = {
    "Search results": re.compile(f"/search{_QUERY}"),
    "Events": re.compile(rf"/tenants/[\w.~%-]+/events{_QUERY}"),
    "Deliveries": re.compile(rf"/tenants/[\w.~%-]+/endpoints/\w+{_QUERY}"),
}


class BackLink(NamedTuple):
    label: str
    address: str


def to_list(visit: Visit, path: str, row: str) -> BackLink:
    """Return a link to the list that the visitor came from.

    If that list is unknown, link to the list at `path`, scrolled to the row whose cursor is `row`.
    """
    default_address = f"{path.removeprefix(HOME)}?{urlencode({'row': row})}"
    return next(
        BackLink(label, f"{visit.in_tab(HOME + address)}#place")
        for address in (visit.query.get("back", ""), default_address)
        for label, pattern in _LIST_ADDRESSES.items()
        if pattern.fullmatch(address)
    )


def from_refusal(visit: Visit, refusal: Refusal) -> BackLink:
    """Return a link from an error page to the nearest page above it that the visitor can open."""
    # A form on the page that an email links to has a token in its address, and no session.
    if visit.session is None and visit.request.method == "POST" and "token" in visit.query:
        return BackLink("the endpoint", visit.link())
    tenant = visit.path.get("tenant")
    if visit.session is None or tenant is None or visit.key.tenant not in (None, tenant):
        return BackLink("the dashboard", visit.in_tab(HOME))
    endpoint, delivery, event = (
        quote(visit.path.get(name, "")) for name in ("endpoint", "delivery", "event")
    )
    ancestors = [("the endpoints", "")]
    if endpoint:
        ancestors.append(("the endpoint", f"/endpoints/{endpoint}"))
    if delivery:
        ancestors.append(("the delivery", f"/endpoints/{endpoint}/deliveries/{delivery}"))
    if event:
        ancestors += [("the events", "/events"), ("the event", f"/events/{event}")]
    # After a 404, the missing thing is most likely the last one that the path names, so the link
    # leads one level higher.
    last_is_missing = isinstance(refusal, NotFound) and len(ancestors) > 1
    label, path = ancestors[-2 if last_is_missing else -1]
    return BackLink(label, visit.carrying_back(visit.in_tab(tenant_path(tenant) + path)))
