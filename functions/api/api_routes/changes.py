"""A tenant's history."""

from api_routes.base import TENANT, Listing, Paging, Time, api, listing
from hookpost_core.manage import history
from hookpost_core.model.history.changes import Action, Difference
from hookpost_core.model.times import rfc3339
from hookpost_core.web.api import Call, Shape, Who


class HistoryFilter(Paging, frozen=True):
    endpoint: str | None = None


class Change(Shape, frozen=True):
    at: Time
    actor: str
    action: Action
    endpoint_id: str | None
    changes: dict[str, Difference]


@api.route("GET", TENANT + "/history", Who.TENANT)
def list_history(call: Call, query: HistoryFilter) -> Listing[Change]:
    """List who changed what, at most 25 to a page."""
    page = history.change_page(call.tenant, call.caller, query.endpoint, query.limit, query.after)
    shown = [Change(rfc3339(c.at), c.actor, c.action, c.endpoint, c.changes) for c in page.items]
    return listing(shown, page.cursor)
