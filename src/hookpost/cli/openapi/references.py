"""The `$ref`s of an OpenAPI document: following them, and making a schema stand alone."""

import re
from typing import Any
from urllib.parse import unquote

from msgspec import Raw

from hookpost.cli.input_files import json_documents

# Only these keywords hold schemas. Under any other, such as `example`, a `$ref` is mere data.
_SCHEMAS_BY_NAME = {"properties", "patternProperties", "dependentSchemas", "dependencies"}
_SCHEMAS = {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contentSchema"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
}
# Whatever is used of these moves to the top, and an `$id` would change what `#` means below it.
_DROPPED = {"$defs", "definitions", "$id"}
_COMPONENTS = "#/components/schemas/"


class BrokenReference(Exception):
    pass


class References:
    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._has_nullable = str(document.get("openapi")).startswith("3.0")
        self._names: dict[str, str] = {}  # in `$defs`, by reference
        self._definitions: dict[str, tuple[Raw, list[str]]] = {}  # with the references in each

    def followed(self, value: Any) -> Any:
        """What the value refers to, with any fields that stand beside the reference on top."""
        seen = set()
        while isinstance(value, dict) and isinstance(ref := value.get("$ref"), str):
            if ref in seen:
                raise BrokenReference(f"{ref} refers only to itself.")
            seen.add(ref)
            beside = {name: field for name, field in value.items() if name != "$ref"}
            target = self.target(ref)
            value = target | beside if isinstance(target, dict) else target
        return value

    def standalone(self, schema: Any) -> Raw:
        """With all that it refers to under its own `$defs`, once each, so cycles are no trouble."""
        if isinstance(schema, dict) and list(schema) == ["$ref"]:
            self.followed(schema)  # refuses a loop of bare references
            schema = self.target(schema["$ref"])
        needed: list[str] = []
        root = self._rewritten(schema, needed)
        definitions: dict[str, Raw] = {}
        while needed:
            if (name := self._name(ref := needed.pop())) not in definitions:
                definitions[name], further = self._definition(ref)
                needed += further
        if definitions:
            root["$defs"] = dict(sorted(definitions.items()))
        return json_documents.encoded(root)

    def target(self, ref: object) -> Any:
        if not isinstance(ref, str) or not ref.startswith("#/"):
            raise BrokenReference(f"{ref} is no path within this file. Bundle the document first.")
        value: Any = self._document
        for step in unquote(ref).split("/")[1:]:
            name = step.replace("~1", "/").replace("~0", "~")
            try:
                value = value[int(name) if isinstance(value, list) else name]
            except (LookupError, ValueError, TypeError):
                raise BrokenReference(f"{ref} is not in the document.") from None
        return value

    def _definition(self, ref: str) -> tuple[Raw, list[str]]:
        if ref not in self._definitions:
            needed: list[str] = []
            schema = self._rewritten(self.target(ref), needed)
            self._definitions[ref] = json_documents.encoded(schema), needed
        return self._definitions[ref]

    def _name(self, ref: str) -> str:
        if ref not in self._names:
            name = re.sub(r"[^A-Za-z0-9._-]+", ".", ref.removeprefix(_COMPONENTS)).strip(".")
            while name in self._names.values():
                name += "_"
            self._names[ref] = name
        return self._names[ref]

    def _local(self, ref: str, needed: list[str]) -> str:
        needed.append(ref)
        return f"#/$defs/{self._name(ref)}"

    def _rewritten(self, schema: Any, needed: list[str]) -> Any:
        """A copy whose references point into `$defs`. They are added to `needed`."""
        if isinstance(schema, list):
            return [self._rewritten(member, needed) for member in schema]
        if not isinstance(schema, dict):
            return schema
        copy = {keyword: value for keyword, value in schema.items() if keyword not in _DROPPED}
        for keyword, value in copy.items():
            if keyword == "$ref" and isinstance(value, str):
                copy[keyword] = self._local(value, needed)
            elif keyword in _SCHEMAS:
                copy[keyword] = self._rewritten(value, needed)
            elif keyword in _SCHEMAS_BY_NAME and isinstance(value, dict):
                copy[keyword] = {name: self._rewritten(s, needed) for name, s in value.items()}
        match copy:
            case {"discriminator": {"mapping": dict(mapping)} as discriminator}:
                refs = {k: v if "/" in str(v) else f"{_COMPONENTS}{v}" for k, v in mapping.items()}
                local = {kind: self._local(str(ref), needed) for kind, ref in refs.items()}
                copy["discriminator"] = {**discriminator, "mapping": local}
        match copy:
            # Outside OpenAPI 3.0 the keyword means nothing, and null would no longer be valid.
            case {"nullable": True, "type": str(kind)} if self._has_nullable:
                copy["type"] = [kind, "null"]
                del copy["nullable"]
        return copy
