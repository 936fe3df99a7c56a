"""Edit conflicts: settings that the visitor changed, and that someone else changed meanwhile.

The form asks about each conflict, and saves only once every question has an answer. "Mine" is the
visitor's change, and "theirs" is the other person's. `shown` holds the form's inputs as it first
showed them, and `typed` holds them as they were submitted.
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

# The answer that keeps the other person's change.
THEIRS = "theirs"


class EditConflict(NamedTuple):
    """One setting that both people have changed, with the question about it and any answer."""

    name: str  # the field's name in the API, or a header's, like `headers.authorization`
    question: str
    # The answer that replaces their change with the visitor's. It includes the time of the
    # endpoint's last change, so after a further change an earlier answer no longer matches, and the
    # question is asked again.
    mine: str
    answer: str | None  # what the visitor has submitted, if anything
    has_their_secret: bool  # their change has also set a secret, which the form masks

    @property
    def answered(self) -> bool:
        return self.answer in (self.mine, THEIRS)


def find(shown: Typed, typed: Typed, endpoint: Endpoint) -> list[EditConflict]:
    """Return the conflicts between the submitted form and the endpoint as it is saved now."""
    saved = inputs.as_typed(endpoint)
    if shown.get(CHANGED_AT) == saved[CHANGED_AT]:
        return []
    try:
        mine, theirs = inputs.changes(shown, typed), inputs.changes(shown, saved)
    except Invalid:  # the form reports invalid inputs before it asks about conflicts
        return []
    replaced = _secrets_replaced_since(shown.get(CHANGED_AT, ""), endpoint)
    questions = (
        *_field_questions(mine, theirs, replaced, endpoint),
        *_header_questions(mine, theirs, replaced),
    )
    keep_mine = f"mine.{saved[CHANGED_AT]}"
    return [
        EditConflict(name, text, keep_mine, typed.get(f"clash.{name}"), name in replaced)
        for name, text in questions
    ]


def secrets_to_retype(conflicts: Sequence[EditConflict], typed: Typed) -> dict[str, str]:
    """Return an error for each input in which the visitor must type their secret again.

    The form shows a mask in place of a secret, and submitting the mask keeps the saved secret. If
    the other person has replaced that secret, it belongs to their URL or OAuth 2 client, and must
    not be saved with the visitor's URL or client.
    """
    overridden = {
        conflict.name
        for conflict in conflicts
        if conflict.has_their_secret and conflict.answer == conflict.mine
    }
    return {
        input_name: f"The saved secret is now theirs. Type yours in place of {MASK}."
        for name, input_name in (("url", "url"), ("oauth2", "oauth2.clientSecret"))
        if name in overridden and MASK in typed[input_name]
    }


def resolved(mine: EndpointFields, conflicts: Sequence[EditConflict]) -> EndpointFields:
    """Return the visitor's changes, leaving out each one whose conflict was answered `THEIRS`."""
    left_to_them = {conflict.name for conflict in conflicts if conflict.answer == THEIRS}
    dropped = {
        f.name: UNSET for f in structs.fields(EndpointFields) if f.encode_name in left_to_them
    }
    if isinstance(mine.headers, dict):
        headers = {
            k: v for k, v in mine.headers.items() if f"headers.{k.lower()}" not in left_to_them
        }
        mine = structs.replace(mine, headers=headers)
    return structs.replace(mine, **dropped)


def _secrets_replaced_since(changed_at: str, endpoint: Endpoint) -> set[str]:
    """Return the names, in lower case, of the endpoint's secrets that were set after `changed_at`.

    The form shows the same mask for any secret, so only the change history can tell.
    """
    if not re.fullmatch("[0-9]{1,13}", changed_at):
        return set()
    later = change_store.later_than(endpoint.tenant, int(changed_at))
    return {
        name.lower()
        for change in later
        if change.endpoint == endpoint.id
        for name in change.new_secrets
    }


def _field_questions(
    mine: EndpointFields, theirs: EndpointFields, replaced: set[str], endpoint: Endpoint
) -> Iterator[tuple[str, str]]:
    """Yield the name and the question for each conflicting field other than the headers."""
    masked = endpoint_fields.shown(endpoint, "")  # "" leaves the default retry policy unnamed
    for field in structs.fields(EndpointFields):
        name, my_value = field.encode_name, getattr(mine, field.name)
        if (
            name == "headers"
            or my_value is UNSET
            or _is_already_saved(endpoint, field.name, my_value)
        ):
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


def _is_already_saved(endpoint: Endpoint, name: str, value: Any) -> bool:
    """Return whether the endpoint already has this value, even if it was written differently."""
    try:
        fields = EndpointFields(**{name: value})
        # The result is not saved, so 0 will do for the present time.
        return endpoint_fields.edited(endpoint, fields, settings().constraints, 0) == endpoint
    except Invalid:
        return False


def _header_questions(
    mine: EndpointFields, theirs: EndpointFields, replaced: set[str]
) -> Iterator[tuple[str, str]]:
    """Yield the name and the question for each conflicting header.

    Saving merges headers by name, so changes to different headers do not conflict.
    """
    their_values = {name.lower(): value for name, value in (theirs.headers or {}).items()}
    for name, my_value in (mine.headers or {}).items():
        key = f"headers.{name.lower()}"
        # None means that they removed the header. `MASK` is only a default that is not None.
        if their_values.get(name.lower(), MASK) is None:
            if my_value is not None:
                yield key, f"Someone else has removed the header {name}."
        elif name.lower() in their_values or key in replaced:
            yield key, f"Someone else has given the header {name} a new value."
