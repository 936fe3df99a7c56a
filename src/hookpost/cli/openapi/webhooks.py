"""Converting the webhooks of an OpenAPI document into event types.

An "envelope" is a request body that wraps the event's data in metadata; see the module `envelopes`.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from msgspec import UNSET

from hookpost.cli.input_files import json_documents
from hookpost.cli.input_files.records import normalized_name
from hookpost.cli.openapi import envelopes
from hookpost.cli.openapi.naming import NameChooser, Naming, TypeField, is_spelling_of
from hookpost.cli.openapi.references import BrokenReference, References
from hookpost.cli.openapi.schema_fields import SchemaFields
from hookpost.cli.output import Failure
from hookpost_core.model.event.event_types import EventTypeFields

SECTIONS = ("webhooks", "x-webhooks")

_METHODS = ("post", "put", "patch", "get", "delete")


@dataclass
class Entry:
    """An event type as read from a file.

    `where` is its line, or its webhook's key. `fields` is None if it could not be read, and `notes`
    then say why. `unwrapped` is true if only the data within an envelope was taken.
    """

    where: str
    fields: EventTypeFields | None = None
    notes: list[str] = field(default_factory=list)
    unwrapped: bool = False


def entries(document: dict[str, Any], *, whole_body: bool) -> Iterator[Entry]:
    """Yield an entry for each event type of each webhook, and for each unreadable webhook."""
    references = References(document)
    found = []
    for section in SECTIONS:
        try:
            webhooks = references.followed(document.get(section) or {})
        except BrokenReference as broken:
            raise Failure(f"{section}: {broken}") from None
        if not isinstance(webhooks, dict):
            raise Failure(f"{section} must map each event type's name to its operation.")
        for key, path_item in webhooks.items():
            try:
                found.append(_Webhook(key, path_item, references))
            except (BrokenReference, _NoOperation) as fault:
                yield Entry(key, notes=[str(fault)])
    chooser = NameChooser((webhook.key, webhook.type_fields) for webhook in found)
    named = [(webhook, chooser.choose(webhook.key, webhook.type_fields)) for webhook in found]
    # When two entries have the same name, the import keeps the first. A webhook whose key is a
    # spelling of that name is most likely the right one, so such webhooks go first.
    named.sort(key=lambda pair: not is_spelling_of(pair[0].key, pair[1].names[0]))
    for webhook, naming in named:
        for name in naming.names:
            yield webhook.entry(name, naming, whole_body=whole_body)


def _as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


class _NoOperation(Exception):
    pass


class _Webhook:
    """One webhook of the document. `key` is the name under which the document lists it."""

    def __init__(self, key: str, path_item: object, references: References) -> None:
        self.key = key
        self._references, self._schemas = references, SchemaFields(references)
        self._notes: list[str] = []
        item = _as_dict(references.followed(path_item))
        operation = next((_as_dict(item[method]) for method in _METHODS if method in item), None)
        if operation is None:
            raise _NoOperation("This has no operation. Describe it under post.")
        texts = (part.get(key) for part in (operation, item) for key in ("description", "summary"))
        self._description = next((text for text in texts if text and isinstance(text, str)), None)
        self._deprecated = str(operation.get("deprecated")).lower() in ("true", "yes")
        body = _read_or_leave_out("body", self._notes, lambda: self._json_body(operation)) or {}
        self._schema = body.get("schema", UNSET)
        self._properties = self._schemas.properties(self._schema)
        examples = _read_or_leave_out("example", self._notes, lambda: self._examples_of(body)) or [
            UNSET
        ]
        self._examples = [self._parse_if_json(example) for example in examples]
        self._fields = list(self._properties | _as_dict(self._examples[0]))
        self._branches = cache(lambda name: self._schemas.branches_by_value(self._schema, name))
        usual_type_fields = [
            n
            for wanted in envelopes.TYPE_FIELDS
            for n in self._fields
            if normalized_name(n) == wanted
        ]
        self.type_fields = list(
            map(self._type_field, usual_type_fields or self._fields_fixed_to_the_key())
        )

    def entry(self, name: str, naming: Naming, *, whole_body: bool) -> Entry:
        """Return the entry for `name`, which is one of the event types that this webhook sends."""
        notes = [*self._notes, *filter(None, [naming.note])]
        schema, example = self._schema, self._example_of(name, naming)
        data = None if whole_body else self._field_to_unwrap(naming, notes)
        if data:
            branches = self._branches(naming.field.name) if naming.field else {}
            properties = branches.get(name, self._properties)
            if schema is not UNSET and data not in properties:
                notes.append("The schema is left out: it does not describe the envelope's data.")
            schema = properties.get(data, UNSET)
            example = _as_dict(example).get(data, self._schemas.example(schema))
        if schema is not UNSET:
            schema = _read_or_leave_out(
                "schema", notes, lambda: self._references.standalone(schema)
            )
        fields = EventTypeFields(
            name=name,
            description=self._description,
            schema=schema,
            example=UNSET if example is UNSET else json_documents.encoded(example),
            deprecated=self._deprecated,
        )
        return Entry(self.key, fields, notes, unwrapped=bool(data))

    def _fields_fixed_to_the_key(self) -> list[str]:
        """Return the fields whose only allowed value is a spelling of the webhook's key.

        Such a field holds the event's type, whatever the field is called. A key of one word could
        match by chance, so it gives no fields.
        """
        allowed = {name: self._schemas.allowed_strings(s) for name, s in self._properties.items()}
        fixed = {name: texts[0] for name, texts in allowed.items() if len(texts) == 1}
        several_words = len(envelopes.words(self.key)) > 1
        return [
            name for name, text in fixed.items() if several_words and is_spelling_of(self.key, text)
        ]

    def _type_field(self, name: str) -> TypeField:
        schema = self._properties.get(name)
        in_examples = [_as_dict(example).get(name) for example in self._examples]
        if not any(in_examples):
            in_examples = [
                self._schemas.example(schema) or self._schemas.followed(schema).get("default")
            ]
        return TypeField(
            name,
            allowed=self._schemas.allowed_strings(schema),
            in_examples=list(
                dict.fromkeys(value for value in in_examples if value and isinstance(value, str))
            ),
            in_envelope=self._is_shaped_like_an_envelope(name),
        )

    def _is_shaped_like_an_envelope(self, type_field: str) -> bool:
        data = envelopes.data_field(self._fields)
        non_envelope = set(envelopes.non_envelope_fields(self._fields)) - {type_field}
        return data is not None and not non_envelope and not self._is_string_field(data)

    def _is_string_field(self, data: str) -> bool:
        """Return whether the body's data field is a string, by its schema or its first example.

        Such a body is more likely a file, with its content beside its `type`, than an envelope.
        """
        declared = self._schemas.followed(self._properties.get(data)).get("type")
        return declared == "string" or isinstance(_as_dict(self._examples[0]).get(data), str)

    def _example_of(self, name: str, naming: Naming) -> Any:
        """Return the first example in which the type field has the value `name`.

        If there is none, a webhook that sends a single type uses its first example.
        """
        for example in self._examples:
            if naming.field and _as_dict(example).get(naming.field.name) == name:
                return example
        return self._examples[0] if len(naming.names) == 1 else UNSET

    def _field_to_unwrap(self, naming: Naming, notes: list[str]) -> str | None:
        """Return the field that holds the event's data if the body is an envelope, or else None.

        A note is added to `notes` when the decision is doubtful, whichever way it goes.
        """
        data = envelopes.data_field(self._fields)
        others = [name for name in self._fields if not naming.field or name != naming.field.name]
        non_envelope = envelopes.non_envelope_fields(others)
        if data is None or (not self.type_fields and (non_envelope or len(others) == 1)):
            return None
        if non_envelope:
            doubt = f"it also has {', '.join(non_envelope)[:200]}"
        elif envelopes.is_hookpost_envelope(self._fields) or (
            naming.field and not self._is_string_field(data)
        ):
            if doubtful := ", ".join(envelopes.doubtful_fields(others))[:200]:
                notes.append(f"Its {doubtful} stood beside its {data}, and will not be sent.")
            return data
        elif naming.field:
            doubt = "that is a text"
        elif self.type_fields:
            doubt = f"its {self.type_fields[0].name} does not name the event"
        else:
            doubt = "none of its fields names the event"
        notes.append(f"The whole body is taken, and not only its {data}, because {doubt}.")
        return None

    def _json_body(self, operation: dict[str, Any]) -> dict[str, Any]:
        """Return the part of an operation that has its JSON body's `schema` and examples."""
        request = _as_dict(self._references.followed(operation.get("requestBody")))
        content = _as_dict(request.get("content"))
        for media_type, body in content.items():
            if "json" in media_type.lower() or media_type == "*/*":
                return _as_dict(self._references.followed(body))
        if content:
            self._notes.append(f"The body is left out: {', '.join(content)} is not JSON.")
        match operation:
            case {"parameters": list(parameters)}:  # where Swagger 2 has the body
                return next((p for p in map(_as_dict, parameters) if p.get("in") == "body"), {})
        return {}

    def _examples_of(self, body: dict[str, Any]) -> list[Any]:
        """Return the body's examples, or else its schema's example, which may be `UNSET`."""
        match body:
            # A `$ref` under `example` is not valid OpenAPI. But it is common, and one that points
            # at shared examples is surely not meant as literal data.
            case {"example": {"$ref": str(ref)} as given} if "/examples/" in ref:
                examples = [given]
            case {"example": given}:
                return [given]
            case _:
                examples = list(_as_dict(body.get("examples")).values())
        values = []
        for example in examples:
            try:
                match self._references.followed(example):
                    case {"value": value} | {"dataValue": value}:
                        values.append(value)
            except BrokenReference:
                if not values:
                    raise
        if not values and (examples or body.get("examples")):
            self._notes.append("The example is left out: none has a value in this file.")
        return values or [self._schemas.example(self._schema)]

    def _parse_if_json(self, example: Any) -> Any:
        """Parse an example that is an object or list written as a string of JSON, as many are."""
        if (
            isinstance(example, str)
            and self._schemas.followed(self._schema).get("type") != "string"
        ):
            with suppress(ValueError):
                if isinstance(parsed := json_documents.from_json(example), dict | list):
                    return parsed
        return example


def _read_or_leave_out(part: str, notes: list[str], read: Callable[[], Any]) -> Any:
    """Return `read()`. If it meets a broken reference, add a note and return `UNSET`."""
    try:
        return read()
    except BrokenReference as broken:
        notes.append(f"The {part} is left out: {broken}")
        return UNSET
