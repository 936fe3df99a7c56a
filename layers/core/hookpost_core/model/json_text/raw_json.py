r"""Reading JSON that carries data to be passed on, whatever escapes that data holds.

Half of a surrogate pair, such as "\ud83d", is valid JSON, and JavaScript writes it for an emoji
that was cut in two. msgspec refuses it even where it only skips. So its backslash is swapped for a
byte that UTF-8 never has, and swapped back in whatever stays raw.

A body can hold millions of escapes or brackets, so nothing here keeps an object for each, as
`re.sub` and `split` would.
"""

import json
import re
from collections.abc import Callable, Iterator
from itertools import accumulate, compress, pairwise, starmap
from operator import mul, xor
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import asdict, replace

T = TypeVar("T")

_STAND_IN = b"\xff"
_ALSO_NOT_UTF_8 = b"\xfe"
_PAIR_OR_HALF = re.compile(rb"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)

_IS_QUOTE = bytes(byte == ord('"') for byte in range(256))
_STEP = bytes(1 if byte in b"[{" else 0xFF if byte in b"]}" else 0 for byte in range(256))  # signed
_STRING = re.compile(rb'"[^"]*"')
_as_json = json.JSONEncoder(ensure_ascii=False).encode
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


def decode(text: bytes | Raw, shape: type[T], number: Callable[[str], object] = float) -> T:
    """`number` reads each number with a fraction or an exponent whose type `shape` leaves open."""
    decoder = msgspec.json.Decoder(shape, float_hook=number)  # without the hook, 1e999 is refused
    try:
        return decoder.decode(text)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        shielded = _shielded(text)
    decoded: T = _restored_within(decoder.decode(shielded))
    return decoded


def has_half_a_character(text: bytes) -> bool:
    return _STAND_IN in _shielded(text)


def respaced(text: bytes | Raw, indent: int = 2) -> bytes:
    """With the same digits, order and escapes. An indent of -1 leaves no space at all."""
    return bytes(msgspec.json.format(_shielded(text), indent=indent)).replace(_STAND_IN, b"\\")


def plain(text: bytes) -> bytes:
    """With only the escapes that JSON requires."""
    if rb"\u" not in text and rb"\/" not in text:
        return text
    result, done = bytearray(), 0
    for string in _STRING.finditer(_without_escaped_quotes(text)):
        if b"\\" in string[0]:
            start, end = string.span()
            result += text[done:start] + quoted(json.loads(text[start:end].decode()))
            done = end
    return bytes(result + text[done:])


def quoted(text: str) -> bytes:
    # Half of a surrogate pair has no UTF-8, and this writes it as JSON's own escape.
    return _as_json(text).encode(errors="backslashreplace")


def compacted(text: bytes) -> Raw:
    """With no space between its parts, and safe for msgspec. Pass a part of it to `restored`."""
    return Raw(msgspec.json.format(_shielded(text), indent=-1))


def restored(value: Raw) -> bytes:
    return bytes(value).replace(_STAND_IN, b"\\")


def deeper_than(text: bytes, depth: int) -> bool:
    if text.count(b"[") + text.count(b"{") <= depth:
        return False
    structure = _without_escaped_quotes(text).translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    return max(_depths(structure)) > depth


def emptied_below(text: bytes, depth: int) -> bytes:
    """With nothing left in the lists and objects that are nested deeper than that."""
    around_each_byte = pairwise(_depths(_without_escaped_quotes(text)))
    return bytes(compress(text, map(depth.__ge__, starmap(min, around_each_byte))))


def _depths(text: bytes) -> Iterator[int]:
    """The depth at the start and after each byte, of text in which no quote is escaped."""
    outside_strings = accumulate(text.translate(_IS_QUOTE), xor, initial=1)
    steps = memoryview(text.translate(_STEP)).cast("b")
    return accumulate(map(mul, steps, outside_strings), initial=0)


def _without_escaped_quotes(text: bytes) -> bytes:
    return _without_escaped_backslashes(text).replace(rb"\"", b"__")


def _without_escaped_backslashes(text: bytes) -> bytes:
    """Of the same length, and each backslash that is left starts an escape."""
    return text.replace(rb"\\", b"__")


def _shielded(text: bytes | Raw) -> bytearray:
    # A stand-in that is there already must not come back as a backslash.
    original = bytes(text).replace(_STAND_IN, _ALSO_NOT_UTF_8)
    shielded = bytearray(original)
    for escape in _PAIR_OR_HALF.finditer(_without_escaped_backslashes(original)):
        if escape[1]:
            shielded[escape.start()] = _STAND_IN[0]
    return shielded


def _restored_within(value: Any) -> Any:
    match value:
        case Raw():
            return Raw(restored(value))
        case list():
            return [_restored_within(item) for item in value]
        case dict():
            return {name: _restored_within(item) for name, item in value.items()}
        case Struct():
            return replace(value, **_restored_within(asdict(value)))
    return value
