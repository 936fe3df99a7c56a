"""What a JSON Schema says about the fields of an object, through references and combinations."""

from collections.abc import Iterator
from typing import Any

from msgspec import UNSET

from hookpost.cli.openapi.references import BrokenReference, References


class SchemaFields:
    def __init__(self, references: References) -> None:
        self._references = references
        # By the `id` of a schema. Each entry also holds its schema, so that no other gets that id.
        self._texts: dict[int, tuple[Any, list[str]]] = {}

    def parts(self, schema: Any, seen: set[int] | None = None) -> Iterator[dict[str, Any]]:
        """The schema and all that it includes with `$ref` and `allOf`.

        A broken reference is passed over. It is reported when the schema is made standalone.
        """
        seen = set() if seen is None else seen
        if not isinstance(schema, dict) or id(schema) in seen:
            return
        seen.add(id(schema))
        yield schema
        for member in _listed(schema.get("allOf")):
            yield from self.parts(member, seen)
        if "$ref" in schema:
            try:
                target = self._references.target(schema["$ref"])
            except BrokenReference:
                return
            yield from self.parts(target, seen)

    def properties(self, schema: Any) -> dict[str, Any]:
        """The schema of each field. For one that only branches of a `oneOf` or `anyOf` have, that
        is any of theirs."""
        own = self._own_properties(schema)
        of_branches = _joined("anyOf", list(map(self._own_properties, self._all_branches(schema))))
        # A base schema often leaves the type open, and each branch fixes it.
        narrowed = {
            name: field
            for name, field in of_branches.items()
            if self.allowed_texts(field) and not self.allowed_texts(own.get(name))
        }
        return of_branches | own | narrowed

    def branches_by_text(self, schema: Any, field: str) -> dict[str, dict[str, Any]]:
        """The fields of each branch of a `oneOf` or `anyOf`, by the texts that it allows there."""
        own = self._own_properties(schema)
        found: dict[str, dict[str, Any]] = {}
        for fields in map(self._own_properties, self._all_branches(schema)):
            found |= dict.fromkeys(self.allowed_texts(fields.get(field)), own | fields)
        return found

    def _all_branches(self, schema: Any) -> list[Any]:
        return [branch for part in self.parts(schema) for branch in _branches(part)]

    def _own_properties(self, schema: Any) -> dict[str, Any]:
        listed = (part.get("properties") for part in self.parts(schema))
        return _joined("allOf", [fields for fields in listed if isinstance(fields, dict)])

    def allowed_texts(self, schema: Any) -> list[str]:
        """The texts to which `const` and `enum` limit a value. Empty if there is no such limit."""
        if id(schema) not in self._texts:
            self._texts[id(schema)] = schema, []  # what a schema that refers to itself finds
            self._texts[id(schema)] = schema, self._find_allowed_texts(schema)
        return self._texts[id(schema)][1]

    def _find_allowed_texts(self, schema: Any) -> list[str]:
        limits = []
        for part in self.parts(schema):
            limits.append([part["const"]] if "const" in part else _listed(part.get("enum")))
            branches = list(map(self.allowed_texts, _branches(part)))
            if all(branches):
                limits.append([text for branch in branches for text in branch])
        texts = [dict.fromkeys(v for v in limit if isinstance(v, str)) for limit in limits if limit]
        return [text for text in texts[0] if all(text in each for each in texts)] if texts else []

    def example(self, schema: Any) -> Any:
        """The schema's own first example, or `UNSET`."""
        match self.followed(schema):
            case {"example": value} | {"examples": [value, *_]}:
                return value
        return UNSET

    def followed(self, schema: Any) -> dict[str, Any]:
        """Empty for a broken reference."""
        try:
            found = self._references.followed(schema)
        except BrokenReference:
            return {}
        return found if isinstance(found, dict) else {}


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _branches(schema: dict[str, Any]) -> list[Any]:
    return _listed(schema.get("oneOf")) + _listed(schema.get("anyOf"))


def _joined(keyword: str, objects: list[dict[str, Any]]) -> dict[str, Any]:
    """The fields of all the objects. Different schemas of one field are put under `keyword`."""
    schemas: dict[str, list[Any]] = {}
    for fields in objects:
        for name, schema in fields.items():
            if schema not in schemas.setdefault(name, []):
                schemas[name].append(schema)
    return {
        name: found[0] if len(found) == 1 else {keyword: found} for name, found in schemas.items()
    }
