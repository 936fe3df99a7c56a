"""The webhooks of an OpenAPI document, as event types."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from msgspec import UNSET

from hookpost.cli.input_files import json_documents
from hookpost.cli.input_files.records import plain
from hookpost.cli.openapi import envelopes
from hookpost.cli.openapi.naming import Names, Naming, TypeField, spells
from hookpost.cli.openapi.references import BrokenReference, References
from hookpost.cli.openapi.schema_fields import SchemaFields
from hookpost.cli.output import Failure
from hookpost_core.model.event.event_types import EventTypeFields

SECTIONS = ("webhooks", "x-webhooks")

_METHODS = ("post", "put", "patch", "get", "delete")


@dataclass
class Entry:
    """An event type as a file gives it. Without `fields` it could not be read; `notes` say why."""

    where: str
    fields: EventTypeFields | None = None
    notes: list[str] = field(default_factory=list)
    unwrapped: bool = False


def entries(document: dict[str, Any], *, whole_body: bool) -> Iterator[Entry]:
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
    names = Names((webhook.key, webhook.type_fields) for webhook in found)
    named = [(webhook, names.of(webhook.key, webhook.type_fields)) for webhook in found]
    # The first entry of a name counts, so webhooks whose key agrees with their name go first.
    named.sort(key=lambda pair: not spells(pair[0].key, pair[1].names[0]))
    for webhook, naming in named:
        for name in naming.names:
            yield webhook.entry(name, naming, whole_body=whole_body)


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


class _NoOperation(Exception):
    pass


class _Webhook:
    def __init__(self, key: str, path_item: object, references: References) -> None:
        self.key = key
        self._references, self._schemas = references, SchemaFields(references)
        self._notes: list[str] = []
        item = _object(references.followed(path_item))
        operation = next((_object(item[method]) for method in _METHODS if method in item), None)
        if operation is None:
            raise _NoOperation("This has no operation. Describe it under post.")
        texts = (part.get(key) for part in (operation, item) for key in ("description", "summary"))
        self._description = next((text for text in texts if text and isinstance(text, str)), None)
        self._deprecated = str(operation.get("deprecated")).lower() in ("true", "yes")
        body = _or_left_out("body", self._notes, lambda: self._json_body(operation)) or {}
        self._schema = body.get("schema", UNSET)
        self._properties = self._schemas.properties(self._schema)
        examples = _or_left_out("example", self._notes, lambda: self._examples_of(body)) or [UNSET]
        self._examples = [self._parsed(example) for example in examples]
        self._fields = list(self._properties | _object(self._examples[0]))
        self._branches = cache(lambda name: self._schemas.branches_by_text(self._schema, name))
        usual = [n for wanted in envelopes.TYPE_FIELDS for n in self._fields if plain(n) == wanted]
        self.type_fields = list(map(self._type_field, usual or self._fields_fixed_to_the_key()))

    def entry(self, name: str, naming: Naming, *, whole_body: bool) -> Entry:
        notes = [*self._notes, *filter(None, [naming.note])]
        schema, example = self._schema, self._example_of(name, naming)
        data = None if whole_body else self._envelopes_data_field(naming, notes)
        if data:
            branches = self._branches(naming.field.name) if naming.field else {}
            properties = branches.get(name, self._properties)
            if schema is not UNSET and data not in properties:
                notes.append("The schema is left out: it does not describe the envelope's data.")
            schema = properties.get(data, UNSET)
            example = _object(example).get(data, self._schemas.example(schema))
        if schema is not UNSET:
            schema = _or_left_out("schema", notes, lambda: self._references.standalone(schema))
        fields = EventTypeFields(
            name=name,
            description=self._description,
            schema=schema,
            example=UNSET if example is UNSET else json_documents.encoded(example),
            deprecated=self._deprecated,
        )
        return Entry(self.key, fields, notes, unwrapped=bool(data))

    def _fields_fixed_to_the_key(self) -> list[str]:
        """A field of any name holds the type if the schema fixes it to a spelling of the key."""
        allowed = {name: self._schemas.allowed_texts(s) for name, s in self._properties.items()}
        fixed = {name: texts[0] for name, texts in allowed.items() if len(texts) == 1}
        several_words = len(envelopes.words(self.key)) > 1
        return [name for name, text in fixed.items() if several_words and spells(self.key, text)]

    def _type_field(self, name: str) -> TypeField:
        schema = self._properties.get(name)
        shown = [_object(example).get(name) for example in self._examples]
        if not any(shown):
            shown = [self._schemas.example(schema) or self._schemas.followed(schema).get("default")]
        return TypeField(
            name,
            allowed=self._schemas.allowed_texts(schema),
            shown=list(dict.fromkeys(value for value in shown if value and isinstance(value, str))),
            in_envelope=self._is_shaped_like_an_envelope(name),
        )

    def _is_shaped_like_an_envelope(self, type_field: str) -> bool:
        data = envelopes.data_field(self._fields)
        foreign = set(envelopes.foreign_fields(self._fields)) - {type_field}
        return data is not None and not foreign and not self._is_text(data)

    def _is_text(self, data: str) -> bool:
        """A `data` of text is more likely the content of a file, beside the file's `type`."""
        declared = self._schemas.followed(self._properties.get(data)).get("type")
        return declared == "string" or isinstance(_object(self._examples[0]).get(data), str)

    def _example_of(self, name: str, naming: Naming) -> Any:
        """The first example of this type. A webhook of one type falls back on its first."""
        for example in self._examples:
            if naming.field and _object(example).get(naming.field.name) == name:
                return example
        return self._examples[0] if len(naming.names) == 1 else UNSET

    def _envelopes_data_field(self, naming: Naming, notes: list[str]) -> str | None:
        """The field that holds the event's data, if the body is an envelope."""
        data = envelopes.data_field(self._fields)
        others = [name for name in self._fields if not naming.field or name != naming.field.name]
        foreign = envelopes.foreign_fields(others)
        if data is None or (not self.type_fields and (foreign or len(others) == 1)):
            return None
        if foreign:
            doubt = f"it also has {', '.join(foreign)[:200]}"
        elif envelopes.is_own(self._fields) or (naming.field and not self._is_text(data)):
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
        request = _object(self._references.followed(operation.get("requestBody")))
        content = _object(request.get("content"))
        for media_type, body in content.items():
            if "json" in media_type.lower() or media_type == "*/*":
                return _object(self._references.followed(body))
        if content:
            self._notes.append(f"The body is left out: {', '.join(content)} is not JSON.")
        match operation:
            case {"parameters": list(parameters)}:  # where Swagger 2 has the body
                return next((p for p in map(_object, parameters) if p.get("in") == "body"), {})
        return {}

    def _examples_of(self, body: dict[str, Any]) -> list[Any]:
        """The examples of the body, or else the one of its schema."""
        match body:
            # Not valid OpenAPI, but common, and surely not meant as data.
            case {"example": {"$ref": str(ref)} as given} if "/examples/" in ref:
                examples = [given]
            case {"example": given}:
                return [given]
            case _:
                examples = list(_object(body.get("examples")).values())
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

    def _parsed(self, example: Any) -> Any:
        """Documents often give the example of an object as a string of JSON."""
        if (
            isinstance(example, str)
            and self._schemas.followed(self._schema).get("type") != "string"
        ):
            with suppress(ValueError):
                if isinstance(parsed := json_documents.from_json(example), dict | list):
                    return parsed
        return example


def _or_left_out(part: str, notes: list[str], read: Callable[[], Any]) -> Any:
    try:
        return read()
    except BrokenReference as broken:
        notes.append(f"The {part} is left out: {broken}")
        return UNSET
