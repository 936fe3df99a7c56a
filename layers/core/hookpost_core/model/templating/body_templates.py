"""Body templates: JSON whose strings are filled in from the event.

A template is read once, from left to right, and every value is written as JSON. So nothing in an
event's data can end a string, or be taken for a placeholder.

The data is never parsed into objects, which would take fifty times its size: a sender may be
rendering for ten events of 1 MiB. Values are cut out of its text instead.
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

MAX_BYTES = 16 * 1024
MAX_BODY_BYTES = 2 * events.MAX_DATA_BYTES

_STRING = re.compile(r'("(?:[^"\\]|\\.)*")')


class Overgrown(Conflict):
    def __init__(self) -> None:
        super().__init__(
            f"The body template makes more than the limit of {MAX_BODY_BYTES:,} bytes of this "
            "event. Mend the template."
        )


def checked(given: bytes, current: str | None = None) -> str:
    """The template as it is stored. `given` has been through a JSON parser.

    `current` is the endpoint's template. It may be saved again even if it looks like a mistake.
    """
    if raw_json.deeper_than(given, events.MAX_DEPTH):
        raise Invalid(FIELD, f"is nested deeper than the limit of {events.MAX_DEPTH} levels.")
    if len(compact := raw_json.respaced(given, -1)) > MAX_BYTES:
        raise Invalid(FIELD, f"is larger than the limit of {MAX_BYTES:,} bytes.")
    pieces = _STRING.split(template := compact.decode())
    is_new = current is None or _parsed(template) != _parsed(current)
    for string, after in zip(pieces[1::2], pieces[2::2], strict=True):
        for written in PATTERN.findall(text := json.loads(string)):
            if after.startswith(":"):  # data could then choose a name, and replace another's value
                raise Invalid(FIELD, "has a placeholder in a name. Only values are filled in.")
            placeholders.read(written)
        if is_new:
            template_mistakes.refuse(text)
    return template


def _parsed(template: str) -> object:
    """For comparing. `int` would refuse a number of thousands of digits."""
    return json.loads(template, parse_int=float)


def render(template: str, event: Event, body: bytes) -> bytes:
    """`body` is what would be sent without a template."""
    pieces = _STRING.split(template)
    texts = [json.loads(string) for string in pieces[1::2]]
    used = {each: placeholders.read(each) for text in texts for each in PATTERN.findall(text)}
    enveloped = body if event.envelope else events.body(replace(event, envelope=True), body)
    if any(one.modifiers for one in used.values()):  # they count characters, and not escapes
        enveloped = raw_json.plain(enveloped)
    values = json_paths.values_at(enveloped, {path for one in used.values() for path in one.paths})
    value_at = modifiers.reader(values)

    @cache
    def json_of(written: str) -> bytes:
        placeholder = used[written]
        if placeholder.modifiers:
            return modifiers.applied(placeholder, value_at, MAX_BODY_BYTES)
        value = values.get(placeholder.path)
        return b"null" if value is None else raw_json.plain(raw_json.restored(value))

    rendered = bytearray()
    for number, piece in enumerate(pieces):
        for part in _filled(texts[number // 2], json_of) if number % 2 else [piece.encode()]:
            rendered += part
            if len(rendered) > MAX_BODY_BYTES:
                raise Overgrown
    return bytes(rendered)


def _filled(text: str, json_of: Callable[[str], bytes]) -> Iterator[bytes]:
    """The JSON that one string of the template becomes."""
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
