"""Where a page's link back leads.

A row's link carries the address of its list in the query value `back`. The pages of events and
deliveries pass it on to each other, so the way back leads to the list as it was left.
"""

import re
from typing import NamedTuple
from urllib.parse import quote, urlencode

from dashboard_pages.site.rendering import tenant_path
from dashboard_pages.site.sessions import HOME
from dashboard_pages.site.visits import Visit
from hookpost_core.model.refusals import NotFound, Refusal

_QUERY = r"(\?[\w.~%+&=*-]*)?"
_LISTS = {
    "Search results": re.compile(f"/search{_QUERY}"),
    "Events": re.compile(rf"/tenants/[\w.~%-]+/events{_QUERY}"),
    "Deliveries": re.compile(rf"/tenants/[\w.~%-]+/endpoints/\w+{_QUERY}"),
}


class Way(NamedTuple):
    label: str
    address: str


def to_list(visit: Visit, path: str, row: str) -> Way:
    """The list that the visitor came from, or else the one at that path with this row in view."""
    usual = f"{path.removeprefix(HOME)}?{urlencode({'row': row})}"
    return next(
        Way(label, f"{visit.own(HOME + address)}#place")
        for address in (visit.query.get("back", ""), usual)
        for label, pattern in _LISTS.items()
        if pattern.fullmatch(address)
    )


def from_refusal(visit: Visit, refusal: Refusal) -> Way:
    """The nearest page above the refused one that the visitor can open."""
    if visit.session is None and visit.request.method == "POST" and "token" in visit.query:
        return Way("the endpoint", visit.link())
    tenant = visit.path.get("tenant")
    if visit.session is None or tenant is None or visit.key.tenant not in (None, tenant):
        return Way("the dashboard", visit.own(HOME))
    endpoint, delivery, event = (
        quote(visit.path.get(name, "")) for name in ("endpoint", "delivery", "event")
    )
    ways = [("the endpoints", "")]
    if endpoint:
        ways.append(("the endpoint", f"/endpoints/{endpoint}"))
    if delivery:
        ways.append(("the delivery", f"/endpoints/{endpoint}/deliveries/{delivery}"))
    if event:
        ways += [("the events", "/events"), ("the event", f"/events/{event}")]
    # What was not found is most likely the last thing that the path names.
    too_deep = isinstance(refusal, NotFound) and len(ways) > 1
    label, path = ways[-2 if too_deep else -1]
    return Way(label, visit.carrying_back(visit.own(tenant_path(tenant) + path)))
