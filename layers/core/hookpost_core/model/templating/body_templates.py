"""Checking and rendering body templates. A template is JSON with placeholders in its strings.

A string that is exactly one placeholder is replaced by the value, whatever its type. In any other
string, the value is written as text. If the event's data is `{"total": 5}`:

    template: {"sum": "{{ data.total }}", "text": "Paid {{ data.total }} EUR"}
    body:     {"sum": 5, "text": "Paid 5 EUR"}

A template is filled in once, from left to right, and every value is written as JSON. So nothing in
an event's data can end a string, or be taken for a placeholder.

The data is never parsed into Python objects. Those can take fifty times the memory of the text, and
a sender may be handling ten events of 1 MiB. Values are cut out of the data's text instead.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache

from msgspec.structs import replace

from hookpost_core.model.event import events
from hookpost_core.model.event.events import Event
from hookpost_core.model.json_text import json_paths, raw_json
from hookpost_core.model.refusals import Conflict, Invalid
from hookpost_core.model.templating import modifiers, placeholders, template_mistakes
from hookpost_core.model.templating.placeholders import FIELD, PATTERN

MAX_BYTES = 16 * 1024  # of a template
MAX_BODY_BYTES = 2 * events.MAX_DATA_BYTES  # of what a template renders

# A JSON string with its quotes. Splitting a template by this pattern gives its strings at the odd
# indexes, and the JSON between them at the even ones.
_STRING = re.compile(r'("(?:[^"\\]|\\.)*")')


class BodyTooLarge(Conflict):
    """The body that a template renders for an event is larger than `MAX_BODY_BYTES`."""

    def __init__(self) -> None:
        super().__init__(
            f"The body template makes more than the limit of {MAX_BODY_BYTES:,} bytes of this "
            "event. Mend the template."
        )


def checked(given: bytes, current: str | None = None) -> str:
    """Check a template, and return it as it is stored, with no space between its JSON tokens.

    `given` must already be valid JSON. `current` is the template that the endpoint has now, which
    may be saved again even if the module `template_mistakes` would refuse it as a new one.
    """
    if raw_json.deeper_than(given, events.MAX_DEPTH):
        raise Invalid(FIELD, f"is nested deeper than the limit of {events.MAX_DEPTH} levels.")
    if len(compact := raw_json.respaced(given, -1)) > MAX_BYTES:
        raise Invalid(FIELD, f"is larger than the limit of {MAX_BYTES:,} bytes.")
    pieces = _STRING.split(template := compact.decode())
    is_new = current is None or _parsed(template) != _parsed(current)
    for string, following_json in zip(pieces[1::2], pieces[2::2], strict=True):
        for source in PATTERN.findall(text := json.loads(string)):
            # A string before a colon is a member's name. With a placeholder there, an event's data
            # could choose the name, and so replace the value of another member.
            if following_json.startswith(":"):
                raise Invalid(FIELD, "has a placeholder in a name. Only values are filled in.")
            placeholders.read(source)
        if is_new:
            template_mistakes.refuse_mistakes(text)
    return template


def _parsed(template: str) -> object:
    """Parse a template so that it can be compared with another.

    Integers are read as floats, because `int` refuses a number with thousands of digits.
    """
    return json.loads(template, parse_int=float)


def render(template: str, event: Event, body: bytes) -> bytes:
    """Return the body that the template makes of an event, or raise `BodyTooLarge`.

    `body` is what would be sent without a template.
    """
    pieces = _STRING.split(template)
    texts = [json.loads(string) for string in pieces[1::2]]
    placeholder_by_source = {
        source: placeholders.read(source) for text in texts for source in PATTERN.findall(text)
    }
    # Paths start at the envelope, the object with `id`, `type`, `timestamp` and `data`, even for an
    # event whose data is sent without one.
    enveloped = body if event.envelope else events.body(replace(event, envelope=True), body)
    # Modifiers count characters, so an escape like \u00e9 must first become the character itself.
    if any(parsed.modifiers for parsed in placeholder_by_source.values()):
        enveloped = raw_json.with_minimal_escapes(enveloped)
    values = json_paths.values_at(
        enveloped, {path for parsed in placeholder_by_source.values() for path in parsed.paths}
    )
    value_at = modifiers.value_reader(values)

    @cache
    def json_of(source_text: str) -> bytes:
        placeholder = placeholder_by_source[source_text]
        if placeholder.modifiers:
            return modifiers.applied(placeholder, value_at, MAX_BODY_BYTES)
        value = values.get(placeholder.path)
        return b"null" if value is None else raw_json.with_minimal_escapes(raw_json.restored(value))

    rendered = bytearray()
    for number, piece in enumerate(pieces):
        for part in (
            _rendered_string(texts[number // 2], json_of) if number % 2 else [piece.encode()]
        ):
            rendered += part
            if len(rendered) > MAX_BODY_BYTES:
                raise BodyTooLarge
    return bytes(rendered)


def _rendered_string(text: str, json_of: Callable[[str], bytes]) -> Iterator[bytes]:
    """Yield, in pieces, the JSON that one string of the template becomes.

    `json_of` takes the text between a placeholder's braces, and returns the JSON of its value.
    Within a longer string, a string value loses its quotes, null leaves nothing, and any other
    value is written as its JSON text.
    """
    if whole := PATTERN.fullmatch(text):
        yield json_of(whole[1])
        return
    yield b'"'
    for number, piece in enumerate(PATTERN.split(text)):
        if number % 2 == 0:
            yield raw_json.quoted(piece)[1:-1]
        elif (value := json_of(piece)).startswith(b'"'):
            yield value[1:-1]
        elif value != b"null":
            yield value.replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    yield b'"'
