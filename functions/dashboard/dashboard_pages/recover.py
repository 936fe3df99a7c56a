"""Recover: first what it would send, then the job, which can be stopped."""

from urllib.parse import urlencode

from msgspec.structs import replace

from dashboard_pages.sections import list_filter
from dashboard_pages.site.rendering import MOST_COUNTED, endpoint_path
from dashboard_pages.site.routing import ENDPOINT, page, redirect
from dashboard_pages.site.visits import Visit
from hookpost_core.manage import endpoint_actions, recoverable, request_limits
from hookpost_core.model import times
from hookpost_core.model.job import replays
from hookpost_core.model.job.replays import Include, Replay
from hookpost_core.model.refusals import Invalid
from hookpost_core.runtime import clock
from hookpost_core.web.gateway import Response

# In the order in which the page offers them.
_CHOICES = (Include.EXHAUSTED, Include.RESEND_FAILED, Include.MISSED, Include.PENDING, Include.ALL)
# What is meant by someone who comes from a list that is filtered by this status.
_FOR_STATUS = {
    "exhausted": Include.EXHAUSTED,
    "pending": Include.PENDING,
    "succeeded": Include.ALL,
    list_filter.RESEND_FAILED: Include.RESEND_FAILED,
}
_FILTER_FIELDS = ("type", "since", "until")


@page(ENDPOINT + "/recover", full_access=True)
def confirm(visit: Visit) -> Response:
    endpoint = visit.endpoint()
    request_limits.require_unlocked(endpoint, visit.caller)
    wanted, errors = list_filter.wanted(visit)
    # It ends now, so that the job sends what was counted, however long the page stays open.
    span = replace(wanted.span, until=max(min(wanted.span.until, clock.now()), wanted.span.since))
    try:
        replay = replays.checked(span, wanted.type, Include.EXHAUSTED)
    except Invalid as refusal:
        replay, errors = Replay(), errors | {"type": f"The type {refusal.cure}"}
    counts = {
        include: recoverable.count(endpoint, replace(replay, include=include), MOST_COUNTED)
        for include in (() if errors else _CHOICES)
    }
    return visit.show(
        "recover",
        endpoint=endpoint,
        replay=replay,
        counts=counts,
        counted=urlencode(_typed_filter(visit.query)),
        chosen=_chosen(visit, counts),
        errors=errors,
    )


def _chosen(visit: Visit, counts: dict[Include, tuple[int, bool]]) -> str | None:
    """What the visitor has chosen, or else the first that has something to send, but never all."""
    given = visit.query.get("include") or _FOR_STATUS.get(visit.query.get("status", ""))
    found = (include for include, (count, _) in counts.items() if count)
    return given or next((include for include in found if include is not Include.ALL), None)


@page(ENDPOINT + "/recover", "POST")
def recover(visit: Visit) -> Response:
    """It starts only what the page has counted. If the filter has been changed, it counts again."""
    endpoint, form = visit.endpoint(), visit.form
    typed, include = _typed_filter(form), form.get("include", "")
    again = endpoint_path(endpoint) + "/recover"
    if "count" in form:
        return redirect(again, **typed, include=include)
    if urlencode(typed) != form.get("counted"):
        return redirect(again, **typed, include=include, done="counted-again")
    if include not in _CHOICES:
        return redirect(again, **typed, done="nothing-chosen")
    span = times.span(form.get("countedSince") or None, form.get("countedUntil") or None)
    asked = replays.checked(span, typed.get("type"), Include(include))
    return redirect(endpoint_path(endpoint_actions.recover(endpoint, visit.caller, [asked])))


def _typed_filter(fields: dict[str, str]) -> dict[str, str]:
    return {name: text for name in _FILTER_FIELDS if (text := fields.get(name, "").strip())}


@page(ENDPOINT + "/stop", "POST")
def stop(visit: Visit) -> Response:
    """It names the job, so an old page does not stop a later one."""
    job_id = visit.query.get("job", "")
    return redirect(
        endpoint_path(endpoint_actions.stop_recovery(visit.endpoint(), visit.caller, job_id))
    )
