"""Applying a placeholder's modifiers to its value.

A template may cut hundreds of short texts out of values of 1 MiB. So each modifier reads only as
much of its value as can reach the body, and the work grows with the body and not with the event.
"""

import html
import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from msgspec import Raw

from hookpost_core.model.json_text import raw_json
from hookpost_core.model.json_text.json_paths import Path
from hookpost_core.model.templating.placeholders import (
    Default,
    Escape,
    Modifier,
    Placeholder,
    Truncate,
    Value,
)

_NULL, _FALSE = Raw(b"null"), Raw(b"false")
_BLANK = (_NULL, "", Raw(b"[]"), Raw(b"{}"))
_MOST_BYTES_IN_A_CHARACTER = 4  # in UTF-8


def reader(values: Mapping[Path, Raw]) -> Callable[[Path], Value]:
    """Gives the value at a path. `values` must have only the escapes that JSON requires.

    Texts do not overlap in the event, so keeping them all is cheap. Lists and objects can lie
    within each other, so they stay views of the event.
    """

    @cache
    def value_at(path: Path) -> Value:
        value = values.get(path, _NULL)
        is_text = bytes(memoryview(value)[:1]) == b'"'
        return str(json.loads(raw_json.restored(value).decode())) if is_text else value

    return value_at


def applied(placeholder: Placeholder, value_at: Callable[[Path], Value], most: int) -> bytes:
    """The JSON of the modified value. Only its first `most` characters are sure to be there."""
    value = value_at(placeholder.path)
    for number, modifier in enumerate(placeholder.modifiers):
        needed = _characters_needed(placeholder.modifiers[number:], most)
        match modifier:
            case Default(fallback, allow_false):
                if value in _BLANK or (value == _FALSE and not allow_false):
                    value = value_at(fallback) if isinstance(fallback, tuple) else fallback
            case Truncate(length, ending) if value != _NULL:
                value = _start_of(value, needed)
                if len(value) > length:
                    value = value[: max(length - len(ending), 0)] + ending
            case Escape() if value != _NULL:
                # Slack decodes only &amp;, &lt; and &gt;, and would show an escaped quote as it is.
                value = html.escape(_start_of(value, needed), quote=False)
    return raw_json.quoted(value[:most]) if isinstance(value, str) else raw_json.restored(value)


def _characters_needed(modifiers: Sequence[Modifier], wanted: int) -> int:
    """How many characters of a text decide the first `wanted` that these modifiers make of it."""
    for modifier in reversed(modifiers):
        if isinstance(modifier, Truncate):
            # One character more than the length shows that the text must be cut.
            wanted = min(modifier.length, wanted + len(modifier.ending)) + 1
    return wanted


def _start_of(value: Value, characters: int) -> str:
    if isinstance(value, Raw):
        start = Raw(memoryview(value)[: characters * _MOST_BYTES_IN_A_CHARACTER])
        value = raw_json.restored(start).decode(errors="ignore")  # the last character may be cut
    return value[:characters]
