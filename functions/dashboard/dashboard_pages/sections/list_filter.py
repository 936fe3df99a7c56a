"""The filter above a list of deliveries or events."""

import re

from msgspec.structs import replace

from dashboard_pages.site.visits import Visit
from hookpost_core.manage.history import Filter
from hookpost_core.model import times
from hookpost_core.model.delivery.deliveries import Status
from hookpost_core.model.refusals import Invalid

RESEND_FAILED = "resendFailed"
# What the filter on status offers.
STATUSES = {
    **{status.value: status.capitalize() for status in Status},
    RESEND_FAILED: "Resend failed",
}


def wanted(visit: Visit) -> tuple[Filter, dict[str, str]]:
    """The filter, and what is wrong with it by field. A faulty part is left out."""
    query = visit.query
    status = Status(query["status"]) if query.get("status") in tuple(Status) else None
    chosen = Filter(
        type=query.get("type"),
        status=status,
        resend_failed=query.get("status") == RESEND_FAILED,
        text=query.get("q", "")[:256] or None,
    )
    try:
        span = times.span(_time(query.get("since"), ":00"), _time(query.get("until"), ":59.999"))
    except Invalid as refusal:
        reversed_span = refusal.code == "reversed_span"
        message = "Must come before the end." if reversed_span else "Give a date and a time."
        return chosen, {refusal.field or "": message}
    return replace(chosen, span=span), {}


def _time(typed: str | None, seconds: str) -> str | None:
    """Browsers send a minute with no zone. The form says that it is UTC."""
    minute = typed is not None and re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d", typed)
    return f"{typed}{seconds}Z" if minute else typed
