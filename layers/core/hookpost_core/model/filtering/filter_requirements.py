"""Explaining why an event does not match a filter, by testing each part of the filter alone."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec import Raw

from hookpost_core.model.filtering.filter_patterns import LITERAL, Path
from hookpost_core.model.filtering.filters import FilterableEvent


class Requirement(NamedTuple):
    """One part of a filter: a field with its conditions, or a whole `$or`."""

    path: Path | None  # the field's path, or None for an `$or`
    pattern: str  # the JSON of a filter that has only this requirement


def unmet(stored: str, subject: FilterableEvent) -> list[Requirement]:
    """Return the requirements of a stored filter that the event does not meet.

    The list can be empty although the filter does not match. Fields within an array must match in
    the same element, but here each is tested alone and may match in a different one.
    """
    return [
        requirement
        for requirement in _requirements(Raw(stored), ())
        if not subject.matches(requirement.pattern)
    ]


def _requirements(pattern: Raw, outer_keys: tuple[str, ...]) -> Iterator[Requirement]:
    """Yield the requirements in one object of a filter, which lies under `outer_keys`."""
    for key, value in msgspec.json.decode(pattern, type=dict[str, Raw]).items():
        keys = (*outer_keys, key)
        if bytes(value).startswith(b"{"):
            yield from _requirements(value, keys)
        elif keys != (LITERAL,):
            path = None if key == "$or" else tuple(".".join(keys).split("."))
            yield Requirement(path, msgspec.json.encode(_nested(keys, value)).decode())


def _nested(keys: tuple[str, ...], value: Raw) -> object:
    """Wrap the value in an object for each key: `("a", "b")` gives `{"a": {"b": value}}`."""
    return {keys[0]: _nested(keys[1:], value)} if keys else value
