"""Copying the endpoints of one application.

Nothing here drops an event: disabling an endpoint holds its events, and enabling it sends them.
"""

from collections.abc import Callable

from hookpost import resources
from hookpost.cli.endpoints.differences import Difference
from hookpost.cli.endpoints.updates import Updater
from hookpost.cli.from_svix import plans
from hookpost.cli.from_svix.plans import Plan
from hookpost.cli.from_svix.runs import Copied, Run, Verdict
from hookpost.cli.from_svix.svix_api import Application, Endpoint
from hookpost.client import path
from hookpost.transport import ApiError
from hookpost_core.model.endpoint import locks
from hookpost_core.model.endpoint.endpoints import MAX_PER_TENANT
from hookpost_core.model.refusals import Refusal
from hookpost_core.model.request import urls

# These concern one thing that is sent. After any other, the next would fail as well.
_REFUSALS = (400, 413, 422)
# What the customer reads on an endpoint that an update has disabled.
_GONE_NOTE = "It was deleted before your endpoints were moved here."
_REFUSED_NOTE = "Its latest settings could not be copied here. Check them."


class EndpointCopier:
    def __init__(self, run: Run, app: Application, copied: Copied) -> None:
        self._run, self._app, self._copied = run, app, copied
        self._tenant, self._updater = run.name(app), Updater(run.client)
        self._locked: list[resources.Endpoint] = []

    def copy_all(self) -> None:
        run, here = self._run, list(self._run.client.endpoints(self._tenant))
        listed = {run.name(theirs): theirs for theirs in run.source.endpoints(self._app)}
        ours, strays = _matched(listed, here)
        for stray in strays:
            if stray.external_id and stray.status == "enabled":
                reason = "Svix does not have it, so --update disables it here."
                self._note(stray.external_id, "differs", reason)
                self._disable(stray, _GONE_NOTE)
        self._locked = [endpoint for endpoint in here if endpoint.disabled_reason == "operator"]
        for name, theirs in listed.items():
            twin = next((stray for stray in strays if stray.url == urls.masked(theirs.url)), None)
            if name not in ours and twin:
                reason = f"It has the URL of {twin.id}, so only --update adds it beside that."
                self._note(name, "differs", reason)
                if not run.update:
                    continue
            # The stack would say so too, but not in a dry run.
            if name not in ours and len(here) + self._copied.added >= MAX_PER_TENANT:
                reason = f"Its application has the limit of {MAX_PER_TENANT} endpoints."
                self._note(name, "refused", reason)
            else:
                self._copy(name, theirs, ours.get(name))
        for other in run.source.other_destinations(self._app):
            if other.id not in (theirs.id for theirs in listed.values()):
                subject = f"destination {self._tenant}/{run.name(other)}"
                self._copied.note(subject, "refused", "It is not a plain HTTP endpoint.")

    def _copy(self, name: str, theirs: Endpoint, ours: resources.Endpoint | None) -> None:
        details = self._run.source.details(self._app, theirs)
        try:
            plan = plans.of(theirs, details, ours)
            if self._app.rate and not theirs.rate:  # a limit set here stands in for the app's
                del plan.row["rateLimit"]
            if self._run.keep_retries:
                plan.row["retryPolicy"] = plans.SVIX_RETRIES
            if not theirs.disabled and self._would_reach_a_locked_url(theirs.url, ours):
                plan.gaps.append("It has the URL of another endpoint, which is locked.")
            if ours is None:
                _without_what_is_refused(plan, lambda: self._add(name, theirs, plan))
            else:
                _without_what_is_refused(plan, lambda: self._updater.check(ours, plan.row))
                self._compare(name, theirs, plan, ours)
        except (Refusal, ApiError) as refusal:
            if refusal.status not in _REFUSALS:
                raise
            self._note(name, "refused", refusal.detail)
            if ours and ours.status == "enabled":  # it may be getting what it no longer should
                self._note(name, "differs", "It cannot match Svix, so --update disables it here.")
                self._disable(ours, _REFUSED_NOTE)
            return
        self._copied.added += ours is None
        self._copied.existing += ours is not None
        if plan.gaps and (ours is None or ours.status != "enabled" or self._run.update):
            self._note(name, "disabled", " ".join(plan.gaps))

    def _would_reach_a_locked_url(self, url: str, ours: resources.Endpoint | None) -> bool:
        """An endpoint that already sends there is left for the operator to lock too."""
        sends_there = ours and ours.status == "enabled" and ours.url == urls.masked(url)
        if sends_there or ours in self._locked:
            return False
        destination = locks.destination(urls.checked(url, allow_http=True, allowed=None))
        return any(destination == locks.destination(locked.url) for locked in self._locked)

    def _add(self, name: str, theirs: Endpoint, plan: Plan) -> None:
        state = {"disabled": bool(theirs.disabled or plan.gaps), "disabledNote": plan.note}
        route = f"{path(self._tenant)}/endpoints{'/check' if self._run.dry_run else ''}"
        self._run.client.transport.send("POST", route, body=plan.row | state | {"externalId": name})

    def _compare(self, name: str, theirs: Endpoint, plan: Plan, ours: resources.Endpoint) -> None:
        """Name each difference, and with `--update` apply it."""
        comparison = self._updater.compare(ours, plan.row)
        self._copied.not_compared += comparison.not_compared.values()
        differences = comparison.differences
        if ours.external_id != name:
            differences = [Difference("externalId", ours.external_id, name), *differences]
        for difference in differences:
            self._note(name, "differs", f"{difference.described('Svix')}.")
        # No event may go out between two steps, so disabling comes first and enabling last.
        if disabled := bool(theirs.disabled or plan.gaps):
            self._keep_disabled(name, plan, ours)
        if self._run.applies_differences:
            if ours.external_id != name:
                self._run.client.update_endpoint(ours.tenant, ours.id, external_id=name)
            self._updater.apply(ours, plan.row, comparison)
        if not disabled and ours.status != "enabled":
            self._enable(name, ours)

    def _keep_disabled(self, name: str, plan: Plan, ours: resources.Endpoint) -> None:
        if ours.status == "enabled":
            why = " ".join(plan.gaps) or "It is disabled at Svix."
            self._note(name, "differs", f"It is enabled here, and --update disables it. {why}")
            self._disable(ours, plan.note)
        elif ours.disabled_reason == "tenant" and ours.disabled_note != plan.note:
            changed = Difference("disabledNote", ours.disabled_note, plan.note)
            self._note(name, "differs", f"{changed.described('the import')}.")
            self._disable(ours, plan.note)

    def _enable(self, name: str, ours: resources.Endpoint) -> None:
        """A lock, or a disable for failing, is this stack's own decision and stays."""
        if ours.disabled_reason != "tenant":
            reason = f"It is enabled at Svix, but was disabled here ({ours.disabled_reason})."
            self._note(name, "disabled", reason)
            return
        note = f" Its note is: {ours.disabled_note}" if ours.disabled_note else ""
        reason = f"It is disabled here, and --update enables it and sends what is held.{note}"
        self._note(name, "differs", reason)
        if self._run.applies_differences:
            self._run.client.enable(ours.tenant, ours.id)

    def _disable(self, ours: resources.Endpoint, note: str | None) -> None:
        if self._run.applies_differences:
            self._run.client.disable(ours.tenant, ours.id, lock=False, note=note or "")

    def _note(self, name: str, verdict: Verdict, reason: str) -> None:
        self._copied.note(f"endpoint {self._tenant}/{name}", verdict, reason)


def _matched(
    listed: dict[str, Endpoint], here: list[resources.Endpoint]
) -> tuple[dict[str, resources.Endpoint], list[resources.Endpoint]]:
    """Our endpoint for each name of Svix's that has one, and our others that Svix might have had.

    An endpoint is matched by its name, or else by getting the same events at the same URL: its uid
    may have changed, or its customer may have added it here again. A second copy would get each
    event twice.
    """
    ours = {e.external_id: e for e in here if e.external_id and e.external_id in listed}
    # One that has another name, and that no import has made, is the operator's own.
    strays = [
        endpoint
        for endpoint in here
        if endpoint.external_id not in listed
        and (endpoint.external_id is None or endpoint.extra_signature == "svix")
    ]
    for name, theirs in listed.items():
        same = next((stray for stray in strays if _gets_the_same(stray, theirs)), None)
        if name not in ours and same:
            ours[name] = same
            strays.remove(same)
    return ours, strays


def _gets_the_same(ours: resources.Endpoint, theirs: Endpoint) -> bool:
    return (
        ours.url == urls.masked(theirs.url)
        and ours.filter is None
        and set(ours.event_types) == set(theirs.types or ())
        and set(ours.channels) == set(theirs.channels or ())
    )


def _without_what_is_refused(plan: Plan, send: Callable[[], None]) -> None:
    """Send the plan until the stack takes it, leaving out each refused field that can be spared."""
    while True:
        try:
            return send()
        except ApiError as refusal:
            if refusal.status != 422 or not plan.leave_out(refusal.field, refusal.detail):
                raise
