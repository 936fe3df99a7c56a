"""The `$ref`s of an OpenAPI document: following them, and making a schema stand alone."""

import re
from typing import Any
from urllib.parse import unquote

from msgspec import Raw

from hookpost.cli.input_files import json_documents

# Only the keywords in these two sets hold schemas. Under any other keyword, such as `example`, a
# `$ref` is just data and is not followed.
_KEYWORDS_WITH_NAMED_SCHEMAS = {
    "properties",
    "patternProperties",
    "dependentSchemas",
    "dependencies",
}
_KEYWORDS_WITH_SCHEMAS = {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contentSchema"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
}
# These keywords are removed from a copied schema. The definitions that are used move to the
# top-level `$defs`, and an `$id` would change what `#` refers to below it.
_DROPPED_KEYWORDS = {"$defs", "definitions", "$id"}
_COMPONENTS = "#/components/schemas/"


class BrokenReference(Exception):
    """A `$ref` points outside the document, at nothing, or in a loop."""


class References:
    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._has_nullable = str(document.get("openapi")).startswith("3.0")
        # For each reference, the name that its target gets in `$defs`.
        self._names: dict[str, str] = {}
        # For each reference, its target as rewritten JSON, and the references within that target.
        self._definitions: dict[str, tuple[Raw, list[str]]] = {}

    def followed(self, value: Any) -> Any:
        """Follow a value's `$ref`s to their end. Fields beside a `$ref` override the target's."""
        seen = set()
        while isinstance(value, dict) and isinstance(ref := value.get("$ref"), str):
            if ref in seen:
                raise BrokenReference(f"{ref} refers only to itself.")
            seen.add(ref)
            siblings = {name: field for name, field in value.items() if name != "$ref"}
            target = self.target(ref)
            value = target | siblings if isinstance(target, dict) else target
        return value

    def standalone(self, schema: Any) -> Raw:
        """Return a schema as JSON that needs nothing else from the document.

        Every schema that it refers to is copied once under its `$defs`, so cycles need no special
        care.
        """
        if isinstance(schema, dict) and list(schema) == ["$ref"]:
            self.followed(schema)  # raises if the references only lead round in a loop
            schema = self.target(schema["$ref"])
        needed: list[str] = []
        root = self._rewritten(schema, needed)
        definitions: dict[str, Raw] = {}
        while needed:
            if (name := self._definition_name(ref := needed.pop())) not in definitions:
                definitions[name], further = self._definition(ref)
                needed += further
        if definitions:
            root["$defs"] = dict(sorted(definitions.items()))
        return json_documents.encoded(root)

    def target(self, ref: object) -> Any:
        """Return the part of the document that a reference points at, following only that one."""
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

    def _definition_name(self, ref: str) -> str:
        """Return the unique name under which a reference's target is stored in `$defs`."""
        if ref not in self._names:
            name = re.sub(r"[^A-Za-z0-9._-]+", ".", ref.removeprefix(_COMPONENTS)).strip(".")
            while name in self._names.values():
                name += "_"
            self._names[ref] = name
        return self._names[ref]

    def _local_ref(self, ref: str, needed: list[str]) -> str:
        """Add a reference to `needed`, and return the reference into `$defs` that replaces it."""
        needed.append(ref)
        return f"#/$defs/{self._definition_name(ref)}"

    def _rewritten(self, schema: Any, needed: list[str]) -> Any:
        """Return a copy of a schema whose references point into `$defs`.

        The original references are added to `needed`, so that the caller can copy their targets.
        """
        if isinstance(schema, list):
            return [self._rewritten(member, needed) for member in schema]
        if not isinstance(schema, dict):
            return schema
        copy = {
            keyword: value for keyword, value in schema.items() if keyword not in _DROPPED_KEYWORDS
        }
        for keyword, value in copy.items():
            if keyword == "$ref" and isinstance(value, str):
                copy[keyword] = self._local_ref(value, needed)
            elif keyword in _KEYWORDS_WITH_SCHEMAS:
                copy[keyword] = self._rewritten(value, needed)
            elif keyword in _KEYWORDS_WITH_NAMED_SCHEMAS and isinstance(value, dict):
                copy[keyword] = {name: self._rewritten(s, needed) for name, s in value.items()}
        match copy:
            case {"discriminator": {"mapping": dict(mapping)} as discriminator}:
                refs = {k: v if "/" in str(v) else f"{_COMPONENTS}{v}" for k, v in mapping.items()}
                local = {kind: self._local_ref(str(ref), needed) for kind, ref in refs.items()}
                copy["discriminator"] = {**discriminator, "mapping": local}
        match copy:
            # `nullable` exists only in OpenAPI 3.0. JSON Schema ignores it and would reject null,
            # so it becomes a list of types.
            case {"nullable": True, "type": str(kind)} if self._has_nullable:
                copy["type"] = [kind, "null"]
                del copy["nullable"]
        return copy
