"""Copying the endpoints of one application.

Nothing here drops an event: disabling an endpoint holds its events, and enabling it sends them.
"""

from collections.abc import Callable

from hookpost import resources
from hookpost.cli.differences import Difference
from hookpost.cli.endpoint_updates import Updater
from hookpost.cli.from_svix import plans
from hookpost.cli.from_svix.plans import Plan
from hookpost.cli.from_svix.runs import Copied, Run, Verdict
from hookpost.cli.from_svix.source import Application, Endpoint
from hookpost.client import path
from hookpost.transport import ApiError
from hookpost_core.model.endpoints import MAX_PER_TENANT
from hookpost_core.model.refusals import Refusal
from hookpost_core.model.request import urls

# These concern one thing that is sent. After any other, the next would fail as well.
_REFUSALS = (400, 413, 422)
# What the customer reads on an endpoint that an update has disabled.
_GONE_NOTE = "It was deleted or renamed before your endpoints were moved here."
_REFUSED_NOTE = "Its latest settings could not be copied here. Check them."


class EndpointCopier:
    def __init__(self, run: Run, app: Application, copied: Copied) -> None:
        self._run, self._app, self._copied = run, app, copied
        self._tenant, self._updater = run.name(app), Updater(run.client)

    def copy_all(self) -> None:
        run, here = self._run, list(self._run.client.endpoints(self._tenant))
        ours = {endpoint.external_id: endpoint for endpoint in here if endpoint.external_id}
        listed = {run.name(theirs): theirs for theirs in run.source.endpoints(self._app)}
        gone = {
            name: endpoint
            for name, endpoint in sorted(ours.items())
            if name not in listed
            and endpoint.extra_signature == "svix"
            and endpoint.status == "enabled"
        }
        # First, or an endpoint whose uid has changed would get events twice for a moment.
        for name, endpoint in gone.items():
            self._note(name, "differs", "Svix does not have it, so --update disables it here.")
            self._disable(endpoint, _GONE_NOTE)
        still_sent_to = set() if run.update else {endpoint.url for endpoint in gone.values()}
        for name, theirs in listed.items():
            if name in ours:
                self._copy(name, theirs, ours[name])
            elif urls.masked(theirs.url) in still_sent_to:
                reason = "It may have had another uid, so only --update adds it, in place of that."
                self._note(name, "differs", reason)
            # The stack would say so too, but not in a dry run.
            elif len(here) + self._copied.added >= MAX_PER_TENANT:
                reason = f"Its application has the limit of {MAX_PER_TENANT} endpoints."
                self._note(name, "refused", reason)
            else:
                self._copy(name, theirs, None)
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
            if ours is None:
                _without_what_is_refused(plan, lambda: self._add(name, theirs, plan))
            else:
                _without_what_is_refused(plan, lambda: self._updater.check(ours, plan.row))
                self._compare(name, theirs, plan, ours)
        except (Refusal, ApiError) as refusal:
            if refusal.status not in _REFUSALS:
                raise
            if ours and ours.status == "enabled":  # it may be getting what it no longer should
                self._disable(ours, _REFUSED_NOTE)
            self._note(name, "refused", refusal.detail)
            return
        self._copied.added += ours is None
        self._copied.existing += ours is not None
        if plan.gaps and (ours is None or ours.status != "enabled" or self._run.update):
            self._note(name, "disabled", " ".join(plan.gaps))

    def _add(self, name: str, theirs: Endpoint, plan: Plan) -> None:
        state = {"disabled": bool(theirs.disabled or plan.gaps), "disabledNote": plan.note}
        route = f"{path(self._tenant)}/endpoints{'/check' if self._run.dry_run else ''}"
        self._run.client.transport.send("POST", route, body=plan.row | state | {"externalId": name})

    def _compare(self, name: str, theirs: Endpoint, plan: Plan, ours: resources.Endpoint) -> None:
        """Name each difference, and with `--update` apply it."""
        comparison = self._updater.compare(ours, plan.row)
        self._copied.not_compared += comparison.not_compared.values()
        for difference in comparison.differences:
            self._note(name, "differs", f"{difference.described('Svix')}.")
        disabled = bool(theirs.disabled or plan.gaps)
        # A lock, or a disable for failing, is this stack's own decision and stays.
        by_tenant = ours.disabled_reason == "tenant"
        if disabled and ours.status == "enabled":
            why = " ".join(plan.gaps) or "It is disabled at Svix."
            self._note(name, "differs", f"It is enabled here, and --update disables it. {why}")
            self._disable(ours, plan.note)
        elif disabled and by_tenant and ours.disabled_note != plan.note:
            changed = Difference("disabledNote", ours.disabled_note, plan.note)
            self._note(name, "differs", f"{changed.described('the import')}.")
            self._disable(ours, plan.note)
        if self._run.applies_differences:
            self._updater.apply(ours, plan.row, comparison)
        if not disabled and by_tenant:
            reason = "It is disabled here, and --update enables it and sends what is held."
            self._note(name, "differs", reason)
            if self._run.applies_differences:
                self._run.client.enable(ours.tenant, ours.id)
        elif not disabled and ours.status != "enabled":
            reason = f"It is enabled at Svix, but was disabled here ({ours.disabled_reason})."
            self._note(name, "disabled", reason)

    def _disable(self, ours: resources.Endpoint, note: str | None) -> None:
        if self._run.applies_differences:
            self._run.client.disable(ours.tenant, ours.id, lock=False, note=note or "")

    def _note(self, name: str, verdict: Verdict, reason: str) -> None:
        self._copied.note(f"endpoint {self._tenant}/{name}", verdict, reason)


def _without_what_is_refused(plan: Plan, send: Callable[[], None]) -> None:
    """Send the plan until the stack takes it, leaving out each refused field that can be spared."""
    while True:
        try:
            return send()
        except ApiError as refusal:
            if refusal.status != 422 or not plan.leave_out(refusal.field, refusal.detail):
                raise
