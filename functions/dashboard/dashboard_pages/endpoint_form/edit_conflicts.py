"""Settings that the edit form, and someone else since it was opened, changed in different ways.

The form asks about each, and saves only once every question has an answer.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET, Raw, structs

from dashboard_pages.endpoint_form import inputs
from dashboard_pages.endpoint_form.inputs import CHANGED_AT, Typed
from dashboard_pages.sections import change_descriptions
from hookpost_core.manage import endpoint_fields
from hookpost_core.manage.endpoint_fields import EndpointFields
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.refusals import Invalid
from hookpost_core.model.request.headers import MASK
from hookpost_core.runtime.settings import settings
from hookpost_core.store import change_store

THEIRS = "theirs"


class Clash(NamedTuple):
    name: str  # of the field, or like `headers.authorization`
    question: str
    # The answer that replaces their change. It names the endpoint's version, so that it does not
    # also replace a change that came after the question.
    mine: str
    answer: str | None
    has_their_secret: bool  # their change has also set a masked value

    @property
    def answered(self) -> bool:
        return self.answer in (self.mine, THEIRS)


def find(shown: Typed, typed: Typed, endpoint: Endpoint) -> list[Clash]:
    saved = inputs.as_typed(endpoint)
    if shown.get(CHANGED_AT) == saved[CHANGED_AT]:
        return []
    try:
        mine, theirs = inputs.changes(shown, typed), inputs.changes(shown, saved)
    except Invalid:  # the form reports that first
        return []
    replaced = _replaced_since(shown.get(CHANGED_AT, ""), endpoint)
    questions = (*_fields(mine, theirs, replaced, endpoint), *_headers(mine, theirs, replaced))
    replacing = f"mine.{saved[CHANGED_AT]}"
    return [
        Clash(name, text, replacing, typed.get(f"clash.{name}"), name in replaced)
        for name, text in questions
    ]


def secrets_to_retype(clashes: Sequence[Clash], typed: Typed) -> dict[str, str]:
    """Errors by input. A mask keeps the saved secret, and that now belongs with their change."""
    mine = {c.name for c in clashes if c.has_their_secret and c.answer == c.mine}
    return {
        input_name: f"The saved secret is now theirs. Type yours in place of {MASK}."
        for name, input_name in (("url", "url"), ("oauth2", "oauth2.clientSecret"))
        if name in mine and MASK in typed[input_name]
    }


def settled(mine: EndpointFields, clashes: Sequence[Clash]) -> EndpointFields:
    """The form's changes, without those for which the other person's were chosen."""
    kept = {clash.name for clash in clashes if clash.answer == THEIRS}
    dropped = {f.name: UNSET for f in structs.fields(EndpointFields) if f.encode_name in kept}
    if isinstance(mine.headers, dict):
        headers = {k: v for k, v in mine.headers.items() if f"headers.{k.lower()}" not in kept}
        mine = structs.replace(mine, headers=headers)
    return structs.replace(mine, **dropped)


def _replaced_since(changed_at: str, endpoint: Endpoint) -> set[str]:
    """The form shows masks, so only the history can tell that a masked value has been replaced."""
    if not re.fullmatch("[0-9]{1,13}", changed_at):
        return set()
    later = change_store.later_than(endpoint.tenant, int(changed_at))
    return {name.lower() for c in later if c.endpoint == endpoint.id for name in c.new_secrets}


def _fields(
    mine: EndpointFields, theirs: EndpointFields, replaced: set[str], endpoint: Endpoint
) -> Iterator[tuple[str, str]]:
    masked = endpoint_fields.shown(endpoint, "")
    for field in structs.fields(EndpointFields):
        name, my_value = field.encode_name, getattr(mine, field.name)
        if name == "headers" or my_value is UNSET or _is_saved(endpoint, field.name, my_value):
            continue
        if getattr(theirs, field.name) is not UNSET:
            value = change_descriptions.value(
                name, Raw(msgspec.json.encode(getattr(masked, field.name)))
            )
            yield name, f"Someone else has changed “{change_descriptions.label(name)}” to: {value}"
        elif name in replaced:
            yield (
                name,
                "Someone else has replaced the credentials in "
                f"“{change_descriptions.label(name)}”.",
            )


def _is_saved(endpoint: Endpoint, name: str, value: Any) -> bool:
    """Whether the endpoint has this value already, however it was spelt."""
    try:
        fields = EndpointFields(**{name: value})
        return endpoint_fields.edited(endpoint, fields, settings().constraints, 0) == endpoint
    except Invalid:
        return False


def _headers(
    mine: EndpointFields, theirs: EndpointFields, replaced: set[str]
) -> Iterator[tuple[str, str]]:
    """Headers merge by name, so each can clash by itself."""
    their_values = {name.lower(): value for name, value in (theirs.headers or {}).items()}
    for name, my_value in (mine.headers or {}).items():
        key = f"headers.{name.lower()}"
        if their_values.get(name.lower(), MASK) is None:
            if my_value is not None:
                yield key, f"Someone else has removed the header {name}."
        elif name.lower() in their_values or key in replaced:
            yield key, f"Someone else has given the header {name} a new value."
