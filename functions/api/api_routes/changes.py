"""The route for a tenant's change history, which records who changed what."""

from api_routes.base import TENANT, Listing, Paging, Time, api, listing
from hookpost_core.manage import history
from hookpost_core.model.history.changes import Action, Difference
from hookpost_core.model.times import rfc3339
from hookpost_core.web.api import Call, Shape, Who


class HistoryFilter(Paging, frozen=True):
    endpoint: str | None = None


class Change(Shape, frozen=True):
    """One entry of the change history."""

    at: Time
    actor: str
    action: Action
    endpoint_id: str | None
    changes: dict[str, Difference]


@api.route("GET", TENANT + "/history", Who.TENANT)
def list_history(call: Call, query: HistoryFilter) -> Listing[Change]:
    """List a tenant's change history, which is its audit log.

    A page has at most 25 entries.
    """
    page = history.change_page(call.tenant, call.caller, query.endpoint, query.limit, query.after)
    shown = [Change(rfc3339(c.at), c.actor, c.action, c.endpoint, c.changes) for c in page.items]
    return listing(shown, page.cursor)
