"""Choosing the names of the event types that an OpenAPI webhook describes.

A webhook's key is its name under `webhooks` in the document. The key is often only a label for
tools, such as `onInvoicePaid`, while the request body holds the real type, `invoice.paid`. The
rules here decide when a value in the body replaces the key. `docs/event-types.md` has examples.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from hookpost.cli.input_files.records import normalized_name
from hookpost.cli.openapi import envelopes
from hookpost_core.model.event.event_types import is_name

# Names like `invoice.paid`, which is how event types are usually written.
_DOTTED = re.compile(r"[A-Za-z][\w-]*(\.[\w-]+)+")
# Names like `invoice.paid`, `invoice:paid` or `invoice/paid`.
_JOINED = re.compile(r"[A-Za-z][\w-]*([.:/][\w-]+)+")
# Keys such as onOrderPaid and OrderPaidEvent add these words to the type.
_FILLER_WORDS = {"on", "post", "event", "webhook", "hook", "notification"}


@dataclass(frozen=True)
class TypeField:
    """A field of a webhook's body that may hold the event's type."""

    name: str
    allowed: list[str]  # the values that the schema allows; empty if it allows any text
    in_examples: list[str]  # the values that the field has in the webhook's examples
    in_envelope: bool  # whether the body looks like an envelope: metadata around a `data` field

    @property
    def values(self) -> list[str]:
        return self.allowed or self.in_examples

    def may_be_a_type(self, value: str) -> bool:
        """Return whether a value of this field looks as if it could be an event type.

        `x.paid` and `x/paid` do in any field. `x_paid` does only in a field whose name is explicit,
        such as `eventType`, and a single word such as `card` never does.
        """
        explicit = normalized_name(self.name) in envelopes.EXPLICIT_TYPE_FIELDS
        return bool(_JOINED.fullmatch(value)) or (explicit and len(envelopes.words(value)) > 1)

    def is_surely_a_type(self, value: str) -> bool:
        """Return whether a value of this field can safely be taken as an event type.

        A dotted name such as `x.paid` can, unless the field is `topic`. Any other value must pass
        `may_be_a_type`, and one of two things must be true: the body is an envelope and the schema
        lists the field's values, or the field's name is explicit and the schema allows one value.
        """
        if _DOTTED.fullmatch(value) and normalized_name(self.name) != "topic":
            return True
        is_only_value = (
            len(self.allowed) == 1 and normalized_name(self.name) in envelopes.EXPLICIT_TYPE_FIELDS
        )
        return self.may_be_a_type(value) and (
            is_only_value or (self.in_envelope and bool(self.allowed))
        )


@dataclass(frozen=True)
class Naming:
    """The event type names chosen for one webhook, with a note for the user if one is needed."""

    names: list[str]
    field: TypeField | None = None  # the body's field that holds the event's type, if known
    note: str | None = None


def is_spelling_of(key: str, value: str) -> bool:
    """Return whether a webhook's key is another spelling of an event type.

    The two may differ in case and punctuation. A key that is not itself a dotted name may also add
    filler words, as in `onOrderPaid`, or swap two words, as in `paidOrder`.
    """
    if normalized_name(key) == normalized_name(value):
        return True
    if _DOTTED.fullmatch(key):
        return False
    key_words, value_words = (
        [w for w in envelopes.words(text) if w not in _FILLER_WORDS] for text in (key, value)
    )
    swapped = len(key_words) == 2 and key_words[::-1] == value_words
    # If removing filler leaves only one word, the removed word was probably the subject, as "post"
    # is in `postCreated`. That key must not match the type `created`, although `onCreated` may.
    loses_its_subject = len(key_words) < 2 and envelopes.words(key)[:1] not in (key_words, ["on"])
    return bool(key_words) and not loses_its_subject and (key_words == value_words or swapped)


class NameChooser:
    """Chooses each webhook's event type names, knowing all the webhooks of the document.

    The others matter because a value that several webhooks share is weak evidence for any one of
    them.
    """

    def __init__(self, webhooks: Iterable[tuple[str, list[TypeField]]]) -> None:
        # For each value, the keys of the webhooks whose schema allows it.
        self._allowed_by: dict[str, set[str]] = defaultdict(set)
        # For each value, the keys of the webhooks that have it in an example or as their key.
        self._in_examples_of: dict[str, set[str]] = defaultdict(set)
        for key, fields in webhooks:
            self._in_examples_of[key].add(key)
            for field in fields:
                for value in field.allowed:
                    self._allowed_by[value].add(key)
                for value in field.in_examples:
                    self._in_examples_of[value].add(key)

    def choose(self, key: str, fields: list[TypeField]) -> Naming:
        """Choose the names for the webhook with this key, given the fields that may hold its type.

        The key is kept if the body has it as a value. Next best is a value of which the key is
        another spelling, and then values that are surely types. Otherwise the key is kept, with a
        note if the body suggests another name.
        """
        if exact := next((field for field in fields if key in field.values), None):
            return Naming([key], exact)
        candidates = [(field, _value_spelled_by(key, field)) for field in fields]
        candidates += [(field, self._types_stated_in(key, field)) for field in fields]
        for field, names in candidates:
            if names and all(map(is_name, names)):
                return Naming(names, field, f"The name is taken from the body's {field.name}.")
        for field, names in candidates:
            typelike = bool(names) or any(map(field.may_be_a_type, field.values))
            if typelike or (len(field.allowed) == 1 and self._has_unshared_values(key, field)):
                values = " or ".join(field.values[:3]) + " or others" * (len(field.values) > 3)
                note = (
                    f"The key is kept as the name, though the body's {field.name} is "
                    f"{values[:200]}. Change the key if you publish another type."
                )
                return Naming([key], field if typelike and field.in_envelope else None, note)
        return Naming([key])

    def _types_stated_in(self, key: str, field: TypeField) -> list[str]:
        """Return the field's values that are surely this webhook's types, whatever its key says."""
        if self._has_unshared_values(key, field) or self._is_alias(key, field):
            names = field.values
        else:
            # Authors copy examples between webhooks, so a value from an example counts only if no
            # other webhook has it.
            names = [
                v
                for v in field.in_examples
                if v in field.values and self._in_examples_of[v] == {key}
            ]
        # A dotted key looks like a type itself. A list of types that lacks the key may be out of
        # date, so the key is kept.
        if len(names) > 1 and _DOTTED.fullmatch(key):
            return []
        # These are signs that the field holds the event's type. Any one of them could be chance, so
        # two are required.
        signs = [bool(field.allowed), field.in_envelope, not _DOTTED.fullmatch(key)]
        return names if sum(signs) >= 2 and all(map(field.is_surely_a_type, names)) else []

    def _has_unshared_values(self, key: str, field: TypeField) -> bool:
        """Return whether the schema limits the field to values that no other webhook allows."""
        return bool(field.allowed) and all(self._allowed_by[v] == {key} for v in field.allowed)

    def _is_alias(self, key: str, field: TypeField) -> bool:
        """Return whether the key is a second label for the one dotted type that the field allows.

        The key counts as such a label if exactly two webhooks allow the type, or if one of the
        webhooks that allow it has a key that spells it. Otherwise the value may be a category that
        many webhooks share.
        """
        match field.allowed:
            case [value] if _DOTTED.fullmatch(value) and not _DOTTED.fullmatch(key):
                keys = self._allowed_by[value]
                return len(keys) == 2 or any(is_spelling_of(other, value) for other in keys)
        return False


def _value_spelled_by(key: str, field: TypeField) -> list[str]:
    """Return `[value]` if the key spells exactly one of the field's values, and otherwise `[]`."""
    alike = [v for v in field.values if is_spelling_of(key, v)]
    return alike if len(alike) == 1 else []
