"""Applying a placeholder's modifiers (`default`, `truncate` and `escape`) to its value.

A template may cut hundreds of short strings out of values of 1 MiB. So each modifier reads only as
much of its value as can reach the body. In `{{ data.text | escape | truncate: 20 }}`, for example,
only the first 21 characters are escaped. The work then grows with the size of the body, and not
with that of the event.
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
# The values that `default` always replaces.
_BLANK_VALUES = (_NULL, "", Raw(b"[]"), Raw(b"{}"))
_MOST_BYTES_IN_A_CHARACTER = 4  # in UTF-8


def value_reader(values: Mapping[Path, Raw]) -> Callable[[Path], Value]:
    """Return a function that gives the value at a path, or null if the event has none there.

    `values` must have only the escapes that JSON requires. Modifiers cut an array or an object as
    JSON text, where a needless escape would count as several characters.

    The values come from `json_paths.values_at`, which disguises escapes that msgspec cannot read.
    `raw_json.restored` undoes that, so each value passes through it before it is used as text.

    A string is decoded once and kept. Strings cannot overlap in the event, so all of them together
    are no longer than the event. Arrays and objects can lie within each other, so they are not
    copied, and stay views of the event's text.
    """

    @cache
    def value_at(path: Path) -> Value:
        value = values.get(path, _NULL)
        is_text = bytes(memoryview(value)[:1]) == b'"'
        return str(json.loads(raw_json.restored(value).decode())) if is_text else value

    return value_at


def applied(
    placeholder: Placeholder, value_at: Callable[[Path], Value], max_characters: int
) -> bytes:
    """Return the JSON of a placeholder's value after its modifiers.

    `max_characters` is the most that the caller can use. Of a longer value, only that many
    characters are sure to be in the result.
    """
    value = value_at(placeholder.path)
    for number, modifier in enumerate(placeholder.modifiers):
        needed = _characters_needed(placeholder.modifiers[number:], max_characters)
        match modifier:
            case Default(fallback, allow_false):
                if value in _BLANK_VALUES or (value == _FALSE and not allow_false):
                    value = value_at(fallback) if isinstance(fallback, tuple) else fallback
            case Truncate(length, ending) if value != _NULL:
                value = _start_of(value, needed)
                if len(value) > length:
                    value = value[: max(length - len(ending), 0)] + ending
            case Escape() if value != _NULL:
                # Slack decodes only &amp;, &lt; and &gt;, and would show an escaped quote as it is.
                value = html.escape(_start_of(value, needed), quote=False)
    return (
        raw_json.quoted(value[:max_characters])
        if isinstance(value, str)
        else raw_json.restored(value)
    )


def _characters_needed(modifiers: Sequence[Modifier], wanted: int) -> int:
    """Return how many characters of input decide the first `wanted` characters of the output.

    Only `truncate` can lower the number: `escape` never makes a string shorter.
    """
    for modifier in reversed(modifiers):
        if isinstance(modifier, Truncate):
            # The one extra character shows whether the string is too long and must be cut.
            wanted = min(modifier.length, wanted + len(modifier.ending)) + 1
    return wanted


def _start_of(value: Value, characters: int) -> str:
    """Return the first characters of a string, or of the JSON text of any other value."""
    if isinstance(value, Raw):
        start = Raw(memoryview(value)[: characters * _MOST_BYTES_IN_A_CHARACTER])
        value = raw_json.restored(start).decode(errors="ignore")  # the last character may be cut
    return value[:characters]
