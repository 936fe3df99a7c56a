"""Reading an object's fields from a JSON Schema, through `$ref`, `allOf`, `oneOf` and `anyOf`.

A branch is one of the alternatives that a `oneOf` or an `anyOf` lists.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import UNSET

from hookpost.cli.openapi.references import BrokenReference, References


class SchemaFields:
    def __init__(self, references: References) -> None:
        self._references = references
        # The results of `allowed_strings`, by the `id()` of the schema. Each entry also keeps its
        # schema alive, so that Python cannot reuse that id for another object.
        self._allowed_cache: dict[int, tuple[Any, list[str]]] = {}

    def parts(self, schema: Any, seen: set[int] | None = None) -> Iterator[dict[str, Any]]:
        """Yield the schema and every schema that it includes through `$ref` and `allOf`.

        A broken reference is skipped here. `References.standalone` reports it later.
        """
        seen = set() if seen is None else seen
        if not isinstance(schema, dict) or id(schema) in seen:
            return
        seen.add(id(schema))
        yield schema
        for member in _as_list(schema.get("allOf")):
            yield from self.parts(member, seen)
        if "$ref" in schema:
            try:
                target = self._references.target(schema["$ref"])
            except BrokenReference:
                return
            yield from self.parts(target, seen)

    def properties(self, schema: Any) -> dict[str, Any]:
        """Return the schema of each of the object's fields, by name.

        If only the branches declare a field, its schema is an `anyOf` of what they declare.
        """
        own = self._own_properties(schema)
        of_branches = _merged_properties(
            "anyOf", list(map(self._own_properties, self._all_branches(schema)))
        )
        # A base schema often allows any string in a field such as `type`, while each branch fixes
        # the value. For such a field the branches' schemas win.
        narrowed = {
            name: field
            for name, field in of_branches.items()
            if self.allowed_strings(field) and not self.allowed_strings(own.get(name))
        }
        return of_branches | own | narrowed

    def branches_by_value(self, schema: Any, field: str) -> dict[str, dict[str, Any]]:
        """Map each string that a branch allows in `field` to the fields of that branch.

        A branch's fields include those of the base schema.
        """
        own = self._own_properties(schema)
        found: dict[str, dict[str, Any]] = {}
        for fields in map(self._own_properties, self._all_branches(schema)):
            found |= dict.fromkeys(self.allowed_strings(fields.get(field)), own | fields)
        return found

    def _all_branches(self, schema: Any) -> list[Any]:
        return [branch for part in self.parts(schema) for branch in _branches(part)]

    def _own_properties(self, schema: Any) -> dict[str, Any]:
        """Return the fields that a schema and its `parts` declare, without those of branches."""
        listed = (part.get("properties") for part in self.parts(schema))
        return _merged_properties(
            "allOf", [fields for fields in listed if isinstance(fields, dict)]
        )

    def allowed_strings(self, schema: Any) -> list[str]:
        """Return the strings to which `const` and `enum` limit a value, or [] for no such limit."""
        if id(schema) not in self._allowed_cache:
            # This placeholder ends the recursion if the schema refers to itself.
            self._allowed_cache[id(schema)] = schema, []
            self._allowed_cache[id(schema)] = schema, self._find_allowed_strings(schema)
        return self._allowed_cache[id(schema)][1]

    def _find_allowed_strings(self, schema: Any) -> list[str]:
        limits = []
        for part in self.parts(schema):
            limits.append([part["const"]] if "const" in part else _as_list(part.get("enum")))
            branches = list(map(self.allowed_strings, _branches(part)))
            if all(branches):
                limits.append([text for branch in branches for text in branch])
        texts = [dict.fromkeys(v for v in limit if isinstance(v, str)) for limit in limits if limit]
        return [text for text in texts[0] if all(text in each for each in texts)] if texts else []

    def example(self, schema: Any) -> Any:
        """Return the schema's own first example, or `UNSET` if it has none."""
        match self.followed(schema):
            case {"example": value} | {"examples": [value, *_]}:
                return value
        return UNSET

    def followed(self, schema: Any) -> dict[str, Any]:
        """Follow a schema's `$ref`s. Return {} if one is broken or the result is not an object."""
        try:
            found = self._references.followed(schema)
        except BrokenReference:
            return {}
        return found if isinstance(found, dict) else {}


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _branches(schema: dict[str, Any]) -> list[Any]:
    return _as_list(schema.get("oneOf")) + _as_list(schema.get("anyOf"))


def _merged_properties(keyword: str, objects: list[dict[str, Any]]) -> dict[str, Any]:
    """Merge several objects' fields. Differing schemas of one field are listed under `keyword`."""
    schemas: dict[str, list[Any]] = {}
    for fields in objects:
        for name, schema in fields.items():
            if schema not in schemas.setdefault(name, []):
                schemas[name].append(schema)
    return {
        name: found[0] if len(found) == 1 else {keyword: found} for name, found in schemas.items()
    }
