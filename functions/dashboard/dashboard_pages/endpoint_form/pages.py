"""The pages that add and edit an endpoint."""

from dataclasses import dataclass, field, replace
from urllib.parse import urlencode

import msgspec
from msgspec.structs import asdict

from dashboard_pages import event_types
from dashboard_pages.endpoint_form import body_template, edit_conflicts, filter_rows, inputs
from dashboard_pages.endpoint_form.edit_conflicts import Clash
from dashboard_pages.endpoint_form.inputs import Typed, as_typed, words
from dashboard_pages.site import form_tickets
from dashboard_pages.site.rendering import endpoint_path
from dashboard_pages.site.routing import ENDPOINT, TENANT, page, redirect
from dashboard_pages.site.sessions import HOME, Session
from dashboard_pages.site.visits import Visit
from hookpost_core.manage import endpoint_actions, endpoint_fields, trials
from hookpost_core.manage.endpoint_fields import NewEndpoint
from hookpost_core.model import ids
from hookpost_core.model.attempt.retries import POLICIES
from hookpost_core.model.endpoint import endpoints
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.refusals import Conflict, Forbidden, Invalid, Refusal, Unauthorized
from hookpost_core.model.request.headers import MASK
from hookpost_core.model.tenant.tenants import Tenant
from hookpost_core.runtime.settings import settings
from hookpost_core.web.gateway import Response


@dataclass(frozen=True)
class Form:
    typed: Typed
    shown: Typed  # the endpoint as the form first showed it; the form carries that along
    errors: dict[str, str] = field(default_factory=dict)
    unmatched: list[str] = field(default_factory=list)  # patterns that match no known type
    unmatched_kept: bool = False  # the visitor has said to keep those
    clashes: list[Clash] = field(default_factory=list)
    save_as: list[Session] = field(default_factory=list)  # if its own session has ended
    trial: tuple[int, int] | None = None
    preview: trials.Preview | None = None

    @classmethod
    def sent(cls, visit: Visit) -> "Form":
        prefixed = (name for name in visit.form if name.startswith("shown."))
        shown = {name.removeprefix("shown."): visit.form[name] for name in prefixed}
        return cls(inputs.as_sent(visit.form), shown and inputs.as_sent(shown))


def _retyped(visit: Visit, refusal: Refusal) -> Response:
    cure, save_as = "Your typing is kept here.", []
    ticket = visit.form.get("resume")
    if isinstance(refusal, Unauthorized):
        if (ticket := form_tickets.ticket_after_the_end(visit)) is None:
            cure = "This form can no longer be saved. Your typing is kept here, for you to copy."
        else:
            cure += " Sign in again in another tab, then come back and save."
            save_as = form_tickets.candidates(visit)
    form = replace(Form.sent(visit), errors={"form": f"{refusal.detail} {cure}"}, save_as=save_as)
    # After a fault the save may have taken effect. The same token makes the next one a repeat.
    tokens = {"csrf": visit.form.get("csrf", ""), "resume": ticket or ""}
    tenant = Tenant(id=ids.TenantId(visit.path["tenant"]))
    return _page(visit, form, refusal.status, tokens=tokens, groups={}, tenant=tenant)


@page(TENANT + "/new-endpoint", full_access=True)
def new(visit: Visit) -> Response:
    return _show(visit, Form(as_typed(None), {}))


@page(TENANT + "/new-endpoint", "POST", retyper=_retyped)
def create(visit: Visit) -> Response:
    form = replace(Form.sent(visit), shown={})
    blank = endpoints.blank(visit.tenant)
    if "preview" in visit.form:
        return _preview(visit, form, blank)
    try:
        form = _checked(visit, form, blank)
        if question := _question(visit, form, blank):
            return question
        fields = NewEndpoint(**asdict(inputs.fields(form.typed)))
        # By what it asks for: a form that came back after a fault has other inputs for the same.
        caller = visit.key.caller(visit.request_token(msgspec.json.encode(fields).decode()))
        endpoint, _ = endpoint_actions.create(visit.tenant, caller, fields)
    except (Invalid, Forbidden) as refusal:
        return _show(visit, replace(form, errors=inputs.placed(refusal)), refusal.status)
    return redirect(endpoint_path(endpoint), done="added")


@page(ENDPOINT + "/edit", full_access=True)
def edit(visit: Visit) -> Response:
    saved = as_typed(visit.endpoint())
    return _show(visit, Form(saved, saved))


@page(ENDPOINT + "/edit", "POST", retyper=_retyped)
def update(visit: Visit) -> Response:
    endpoint, form = visit.endpoint(), Form.sent(visit)
    form = replace(form, shown=form.shown or as_typed(endpoint))
    if "preview" in visit.form:
        return _preview(visit, form, endpoint)
    try:
        if visit.caller.request not in endpoint.requests:
            form = _checked(visit, form, endpoint)
            if question := _question(visit, form, endpoint):
                return question
            changes = edit_conflicts.settled(inputs.changes(form.shown, form.typed), form.clashes)
            endpoint_actions.update(endpoint, visit.caller, changes)
    except (Invalid, Forbidden) as refusal:
        return _show(visit, replace(form, errors=inputs.placed(refusal)), refusal.status)
    return redirect(endpoint_path(endpoint), done="saved")


def _checked(visit: Visit, form: Form, endpoint: Endpoint) -> Form:
    """The form with its mistakes, and with the questions that must be answered to save it."""
    found = edit_conflicts.find(form.shown, form.typed, endpoint) if form.shown else []
    given_up = {clash.name for clash in found if clash.answer == edit_conflicts.THEIRS}
    mistakes = inputs.mistakes(form.shown, form.typed, endpoint)
    errors = {name: text for name, text in mistakes.items() if _field_of(name) not in given_up}
    errors |= edit_conflicts.secrets_to_retype(found, form.typed)
    new_patterns = [
        p for p in words(form.typed["eventTypes"]) if p not in endpoint.config.event_types
    ]
    # The operator's own events are not in the catalogue.
    to_check = new_patterns and visit.tenant != ids.OPERATOR and "eventTypes" not in given_up
    unmatched = event_types.unmatched(new_patterns) if to_check else []
    return replace(
        form,
        errors=errors,
        unmatched=unmatched,
        unmatched_kept=set(unmatched) <= set(words(visit.form.get("unmatched", ""))),
        clashes=found,
    )


def _field_of(input_name: str) -> str:
    return input_name.partition(".")[0]


def _question(visit: Visit, form: Form, endpoint: Endpoint) -> Response | None:
    """The form once more, with a trial or its problems, if it is not to be saved yet."""
    routing_is_sound = {"eventTypes", "channels", "filter"}.isdisjoint(map(_field_of, form.errors))
    if "trial" in visit.form and routing_is_sound:
        routing = inputs.routing(form.typed)
        tried = endpoint_fields.edited(endpoint, routing, settings().constraints, 0)
        trial = trials.would_take(tried)
        # Trying one part does not complain of the others.
        return _show(visit, Form(form.typed, form.shown, unmatched=form.unmatched, trial=trial))
    if form.errors:
        return _show(visit, form, 422)
    if not all(clash.answered for clash in form.clashes):
        return _show(visit, form, 409)
    return None if form.unmatched_kept else _show(visit, form)


def _preview(visit: Visit, form: Form, endpoint: Endpoint) -> Response:
    form = replace(form, typed=body_template.after_pressing(visit.form["preview"], form.typed))
    try:
        fields = inputs.routing(form.typed, "body_template")
        tried = endpoint_fields.edited(endpoint, fields, settings().constraints, 0)
        return _show(visit, replace(form, preview=trials.preview(tried)))
    except Invalid as refusal:
        return _show(visit, replace(form, errors=inputs.placed(refusal)), 422)
    except Conflict as refusal:
        return _show(visit, replace(form, errors={"bodyTemplate": refusal.detail}), 422)


def _show(visit: Visit, form: Form, status: int = 200) -> Response:
    known = [] if visit.tenant == ids.OPERATOR else event_types.summaries()
    ticked = words(form.typed["eventTypes"])
    groups = event_types.grouped(one for one in known if not one.deprecated or one.name in ticked)
    tokens = {"csrf": visit.csrf_token, "resume": form_tickets.ticket(visit)}
    return _page(visit, form, status, tokens=tokens, groups=groups)


def _page(visit: Visit, form: Form, status: int, **context: object) -> Response:
    rows = [*filter_rows.rows(form.typed), filter_rows.Row(), filter_rows.Row()]
    if form.typed["oauth2.clientSecret"] not in ("", MASK):  # no page holds a secret
        again = {
            "oauth2.clientSecret": "Enter the client secret again. It is never sent back to a page."
        }
        typed = {**form.typed, "oauth2.clientSecret": ""}
        form = replace(form, typed=typed, errors=again | form.errors)
    return visit.show(
        "endpoint_form",
        status,
        form=form,
        patterns=words(form.typed["eventTypes"]),
        rows=rows[: filter_rows.MOST_ROWS],
        operators=filter_rows.OPERATORS,
        policies=POLICIES,
        mask=MASK,
        theirs=edit_conflicts.THEIRS,
        sign_in_path=f"{HOME}/sign-in?{urlencode({'tenant': visit.path['tenant']})}",
        replaced_templates=body_template.replaced(form.typed),
        starters=body_template.STARTERS,
        **context,
    )
