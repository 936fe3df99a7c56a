"""Choosing the event types of an OpenAPI webhook, whose key is often only a label for tools."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from hookpost.cli.input_files.records import plain
from hookpost.cli.openapi import envelopes
from hookpost_core.model.event.event_types import is_name

_DOTTED = re.compile(r"[A-Za-z][\w-]*(\.[\w-]+)+")
_JOINED = re.compile(r"[A-Za-z][\w-]*([.:/][\w-]+)+")
# Keys such as onOrderPaid and OrderPaidEvent add these words to the type.
_FILLER = {"on", "post", "event", "webhook", "hook", "notification"}


@dataclass(frozen=True)
class TypeField:
    """A field of a webhook's body that may hold the event's type."""

    name: str
    allowed: list[str]  # by the schema; empty if it allows any text
    shown: list[str]  # in examples
    in_envelope: bool  # as far as the other fields of the body tell

    @property
    def values(self) -> list[str]:
        return self.allowed or self.shown

    def may_be_a_type(self, value: str) -> bool:
        """`x.paid` and `x/paid` may in any field, `x_paid` in one like `eventType`, and `card` in
        none."""
        explicit = plain(self.name) in envelopes.EVENT_TYPE_FIELDS
        return bool(_JOINED.fullmatch(value)) or (explicit and len(envelopes.words(value)) > 1)

    def is_surely_a_type(self, value: str) -> bool:
        """`x.paid` is, except in a `topic`. Any other must be fixed by the schema of an envelope,
        or be the one value of a field like `eventType`."""
        if _DOTTED.fullmatch(value) and plain(self.name) != "topic":
            return True
        alone = len(self.allowed) == 1 and plain(self.name) in envelopes.EVENT_TYPE_FIELDS
        return self.may_be_a_type(value) and (alone or (self.in_envelope and bool(self.allowed)))


@dataclass(frozen=True)
class Naming:
    names: list[str]
    field: TypeField | None = None  # set if the body is seen to hold an event's type
    note: str | None = None


def spells(key: str, value: str) -> bool:
    """Whether the two differ only in case and punctuation. A key that is no type itself may also
    add filler, or swap two words."""
    if plain(key) == plain(value):
        return True
    if _DOTTED.fullmatch(key):
        return False
    ours, theirs = ([w for w in envelopes.words(text) if w not in _FILLER] for text in (key, value))
    swapped = len(ours) == 2 and ours[::-1] == theirs
    # In postCreated the filler is the subject, and `created` alone is not the type.
    loses_its_subject = len(ours) < 2 and envelopes.words(key)[:1] not in (ours, ["on"])
    return bool(ours) and not loses_its_subject and (ours == theirs or swapped)


class Names:
    """Knows all webhooks of a document, because a value that several share says less about each."""

    def __init__(self, webhooks: Iterable[tuple[str, list[TypeField]]]) -> None:
        self._allowed_by: dict[str, set[str]] = defaultdict(set)
        self._shown_by: dict[str, set[str]] = defaultdict(set)
        for key, fields in webhooks:
            self._shown_by[key].add(key)
            for field in fields:
                for value in field.allowed:
                    self._allowed_by[value].add(key)
                for value in field.shown:
                    self._shown_by[value].add(key)

    def of(self, key: str, fields: list[TypeField]) -> Naming:
        if exact := next((field for field in fields if key in field.values), None):
            return Naming([key], exact)
        found = [(field, _spelled_by(key, field)) for field in fields]
        found += [(field, self._stated_by(key, field)) for field in fields]
        for field, names in found:
            if names and all(map(is_name, names)):
                return Naming(names, field, f"The name is taken from the body's {field.name}.")
        for field, names in found:
            typelike = bool(names) or any(map(field.may_be_a_type, field.values))
            if typelike or (len(field.allowed) == 1 and self._is_alone(key, field)):
                values = " or ".join(field.values[:3]) + " or others" * (len(field.values) > 3)
                note = (
                    f"The key is kept as the name, though the body's {field.name} is "
                    f"{values[:200]}. Change the key if you publish another type."
                )
                return Naming([key], field if typelike and field.in_envelope else None, note)
        return Naming([key])

    def _stated_by(self, key: str, field: TypeField) -> list[str]:
        """The field's values, if they are surely event types although the key spells none."""
        if self._is_alone(key, field) or self._is_second_key(key, field):
            names = field.values
        else:
            # Examples get copied between webhooks, so one counts only if no other webhook has it.
            names = [v for v in field.shown if v in field.values and self._shown_by[v] == {key}]
        if len(names) > 1 and _DOTTED.fullmatch(key):  # a list that lacks it may be out of date
            return []
        # Any one of these signs may be chance.
        signs = [bool(field.allowed), field.in_envelope, not _DOTTED.fullmatch(key)]
        return names if sum(signs) >= 2 and all(map(field.is_surely_a_type, names)) else []

    def _is_alone(self, key: str, field: TypeField) -> bool:
        """Whether no other webhook's schema allows any value that this field's schema does."""
        return bool(field.allowed) and all(self._allowed_by[v] == {key} for v in field.allowed)

    def _is_second_key(self, key: str, field: TypeField) -> bool:
        """Whether the key is one more label for a type, and not one of many that share a value."""
        match field.allowed:
            case [value] if _DOTTED.fullmatch(value) and not _DOTTED.fullmatch(key):
                keys = self._allowed_by[value]
                return len(keys) == 2 or any(spells(other, value) for other in keys)
        return False


def _spelled_by(key: str, field: TypeField) -> list[str]:
    alike = [v for v in field.values if spells(key, v)]
    return alike if len(alike) == 1 else []
