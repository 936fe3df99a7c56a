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

from hookpost_core.model import events, json_paths, raw_json
from hookpost_core.model.events import Event
from hookpost_core.model.json_paths import Path
from hookpost_core.model.refusals import Conflict, Invalid

MAX_BYTES = 16 * 1024
MAX_BODY_BYTES = 2 * events.MAX_DATA_BYTES

_FIELD = "bodyTemplate"
_STRING = re.compile(r'("(?:[^"\\]|\\.)*")')
_PLACEHOLDER = re.compile(r"\{\{([^{}]*)\}\}")
_PATH = re.compile(r"id|type|timestamp|data(\.[\w$@:/#+-]+( [\w$@:/#]+)*)*")


class Overgrown(Conflict):
    def __init__(self) -> None:
        super().__init__(
            f"The body template makes more than the limit of {MAX_BODY_BYTES:,} bytes of this "
            "event. Mend the template."
        )


def checked(given: bytes) -> str:
    """The template as it is stored. `given` has been through a JSON parser."""
    if raw_json.deeper_than(given, events.MAX_DEPTH):
        raise Invalid(_FIELD, f"is nested deeper than the limit of {events.MAX_DEPTH} levels.")
    if len(compact := raw_json.respaced(given, -1)) > MAX_BYTES:
        raise Invalid(_FIELD, f"is larger than the limit of {MAX_BYTES:,} bytes.")
    pieces = _STRING.split(template := compact.decode())
    for string, after in zip(pieces[1::2], pieces[2::2], strict=True):
        for path in _PLACEHOLDER.findall(json.loads(string)):
            if after.startswith(":"):  # data could then choose a name, and replace another's value
                raise Invalid(_FIELD, "has a placeholder in a name. Only values are filled in.")
            if not _PATH.fullmatch(path.strip()):
                raise Invalid(
                    _FIELD,
                    f"has the placeholder {path.strip()[:60]!r}. "
                    "Use id, type, timestamp, or a path like data.lines.0.id.",
                )
    return template


def render(template: str, event: Event, body: bytes) -> bytes:
    """`body` is what would be sent without a template."""
    pieces = _STRING.split(template)
    texts = [json.loads(string) for string in pieces[1::2]]
    paths = {_path(written) for text in texts for written in _PLACEHOLDER.findall(text)}
    enveloped = body if event.envelope else events.body(replace(event, envelope=True), body)
    values = json_paths.values_at(enveloped, paths)

    @cache
    def value_of(path: Path) -> bytes:
        return raw_json.plain(raw_json.restored(values[path])) if path in values else b"null"

    rendered = bytearray()
    for number, piece in enumerate(pieces):
        for part in _filled(texts[number // 2], value_of) if number % 2 else [piece.encode()]:
            rendered += part
            if len(rendered) > MAX_BODY_BYTES:
                raise Overgrown
    return bytes(rendered)


def _path(written: str) -> Path:
    return tuple(written.strip().split("."))


def _filled(text: str, value_of: Callable[[Path], bytes]) -> Iterator[bytes]:
    """The JSON that one string of the template becomes."""
    if whole := _PLACEHOLDER.fullmatch(text):
        yield value_of(_path(whole[1]))
        return
    yield b'"'
    for number, piece in enumerate(_PLACEHOLDER.split(text)):
        if number % 2 == 0:
            yield raw_json.quoted(piece)[1:-1]
        elif (value := value_of(_path(piece))).startswith(b'"'):
            yield value[1:-1]
        elif value != b"null":
            yield value.replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    yield b'"'
