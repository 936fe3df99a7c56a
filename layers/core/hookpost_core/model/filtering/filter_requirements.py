"""Taking a filter apart, to tell which of its requirements an event does not meet."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec import Raw

from hookpost_core.model.filtering.filter_patterns import LITERAL, Path
from hookpost_core.model.filtering.filters import Subject


class Requirement(NamedTuple):
    """One field with its conditions, or one `$or`."""

    path: Path | None  # of the field
    pattern: str  # a filter that has this requirement alone


def unmet(stored: str, subject: Subject) -> list[Requirement]:
    """There may be none although the filter does not match, because fields within an array must
    match in the same element."""
    return [one for one in _requirements(Raw(stored), ()) if not subject.matches(one.pattern)]


def _requirements(pattern: Raw, outer_keys: tuple[str, ...]) -> Iterator[Requirement]:
    for key, value in msgspec.json.decode(pattern, type=dict[str, Raw]).items():
        keys = (*outer_keys, key)
        if bytes(value).startswith(b"{"):
            yield from _requirements(value, keys)
        elif keys != (LITERAL,):
            path = None if key == "$or" else tuple(".".join(keys).split("."))
            yield Requirement(path, msgspec.json.encode(_nested(keys, value)).decode())


def _nested(keys: tuple[str, ...], value: Raw) -> object:
    return {keys[0]: _nested(keys[1:], value)} if keys else value
