"""Taking a filter apart, to tell which of its requirements an event does not meet."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec import Raw

from hookpost_core.model.filtering.filter_patterns import Path
from hookpost_core.model.filtering.filters import Subject


class Requirement(NamedTuple):
    """One field with its conditions, or one `$or`."""

    path: Path | None  # of the field
    pattern: str  # a filter that has this requirement alone


def unmet(stored: str, subject: Subject) -> list[Requirement]:
    """There may be none although the filter does not match, because fields within an array must
    match in the same element."""
    return [one for one in _requirements(Raw(stored), ()) if not subject.matches(one.pattern)]


def _requirements(pattern: Raw, parent: Path) -> Iterator[Requirement]:
    for key, value in msgspec.json.decode(pattern, type=dict[str, Raw]).items():
        path = (*parent, *key.split("."))
        if key == "$or":
            yield Requirement(
                None, _json({".".join(parent): {key: value}} if parent else {key: value})
            )
        elif bytes(value).startswith(b"{"):
            yield from _requirements(value, path)
        else:
            yield Requirement(path, _json(_nested(path, value)))


def _nested(path: Path, value: object) -> object:
    return {path[0]: _nested(path[1:], value)} if path else value


def _json(pattern: object) -> str:
    return msgspec.json.encode(pattern).decode()
