r"""Reading and reformatting JSON text without changing the data that it carries.

Half of a surrogate pair, such as "\ud83d", is valid JSON, and JavaScript writes it for an emoji
that was cut in two. msgspec refuses it, even in a value that it only skips. So text is "shielded"
before msgspec reads it: the backslash of each such escape is replaced by a byte that never occurs
in UTF-8. Whatever comes back as raw JSON is "restored", which puts the backslash back.

A body can hold millions of escapes or brackets. So nothing here keeps a Python object for each of
them, as `re.sub` and `split` would. The work is done with `bytes` methods and lazy iterators.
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

# The byte that replaces a backslash in shielded text.
_STAND_IN = b"\xff"
_ALSO_NOT_UTF_8 = b"\xfe"
# Matches a whole surrogate pair, or else half of one. Only a half sets the group.
_PAIR_OR_HALF = re.compile(rb"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)

# A table for `bytes.translate` that gives 1 for a quote, and 0 for any other byte.
_IS_QUOTE = bytes(byte == ord('"') for byte in range(256))
# A table for `bytes.translate` that gives the change of depth: 1 for an opening bracket, and 0xFF,
# which is -1 as a signed byte, for a closing one.
_DEPTH_CHANGE = bytes(1 if byte in b"[{" else 0xFF if byte in b"]}" else 0 for byte in range(256))
_STRING = re.compile(rb'"[^"]*"')
_as_json = json.JSONEncoder(ensure_ascii=False).encode
# Every byte except brackets and quotes.
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


def decode(text: bytes | Raw, shape: type[T], number: Callable[[str], object] = float) -> T:
    """Decode JSON into `shape` as msgspec does, but allow half a surrogate pair in `Raw` values.

    `number` converts each number that has a fraction or an exponent, where `shape` does not give
    the number's type.
    """
    # Without a `float_hook`, msgspec refuses a number that is too large for a float, like 1e999.
    decoder = msgspec.json.Decoder(shape, float_hook=number)
    try:
        return decoder.decode(text)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        shielded = _shielded(text)
    decoded: T = _restored_within(decoder.decode(shielded))
    return decoded


def has_unpaired_surrogate(text: bytes) -> bool:
    """Return whether the JSON has an escape for half of a surrogate pair without the other half."""
    return _STAND_IN in _shielded(text)


def respaced(text: bytes | Raw, indent: int = 2) -> bytes:
    """Return the JSON with new spacing, and with its digits, order and escapes unchanged.

    An indent of -1 leaves no space at all.
    """
    return bytes(msgspec.json.format(_shielded(text), indent=indent)).replace(_STAND_IN, b"\\")


def with_minimal_escapes(text: bytes) -> bytes:
    r"""Return the JSON with only the escapes that JSON requires, so that "\u00e9" becomes "é"."""
    if rb"\u" not in text and rb"\/" not in text:
        return text
    result, copied_until = bytearray(), 0
    for string in _STRING.finditer(_without_escaped_quotes(text)):
        if b"\\" in string[0]:
            start, end = string.span()
            result += text[copied_until:start] + quoted(json.loads(text[start:end].decode()))
            copied_until = end
    return bytes(result + text[copied_until:])


def quoted(text: str) -> bytes:
    """Return the text as a JSON string in UTF-8, with only the escapes that JSON requires."""
    # Half of a surrogate pair cannot be encoded in UTF-8. `backslashreplace` writes it as \ud83d,
    # for example, which is also its escape in JSON.
    return _as_json(text).encode(errors="backslashreplace")


def compacted(text: bytes) -> Raw:
    """Return the JSON shielded, so that msgspec can read it, and with no space between tokens.

    Pass any value that is taken from the result to `restored`.
    """
    return Raw(msgspec.json.format(_shielded(text), indent=-1))


def restored(value: Raw) -> bytes:
    """Return the JSON of a value from shielded text, with its backslashes put back."""
    return bytes(value).replace(_STAND_IN, b"\\")


def deeper_than(text: bytes, depth: int) -> bool:
    """Return whether the JSON nests arrays and objects more than `depth` levels deep."""
    if text.count(b"[") + text.count(b"{") <= depth:
        return False
    # Only brackets and quotes matter, so the rest is dropped to shorten the scan. Dropping two
    # adjacent quotes does not change which brackets are inside strings.
    structure = _without_escaped_quotes(text).translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    return max(_depths(structure)) > depth


def emptied_below(text: bytes, depth: int) -> bytes:
    """Return the JSON with every array and object that is deeper than `depth` made empty.

    With a depth of 1, `[1,[2,[3]]]` becomes `[1,[]]`.
    """
    # A byte is kept if the depth before it or after it is within the limit. That keeps the brackets
    # of an emptied array or object, but nothing between them.
    depths_around_each_byte = pairwise(_depths(_without_escaped_quotes(text)))
    return bytes(compress(text, map(depth.__ge__, starmap(min, depths_around_each_byte))))


def _depths(text: bytes) -> Iterator[int]:
    """Yield the nesting depth at the start of the text, and then after each byte.

    The text must have no escaped quotes, so that each quote either starts or ends a string.
    """
    # This is 1 outside strings and 0 inside them, so multiplying by it ignores brackets in strings.
    outside_strings = accumulate(text.translate(_IS_QUOTE), xor, initial=1)
    steps = memoryview(text.translate(_DEPTH_CHANGE)).cast("b")
    return accumulate(map(mul, steps, outside_strings), initial=0)


def _without_escaped_quotes(text: bytes) -> bytes:
    """Overwrite each escaped quote and backslash with underscores, so that no offset moves."""
    return _without_escaped_backslashes(text).replace(rb"\"", b"__")


def _without_escaped_backslashes(text: bytes) -> bytes:
    """Overwrite each escaped backslash with underscores, keeping every offset the same.

    Each backslash that is left starts an escape.
    """
    return text.replace(rb"\\", b"__")


def _shielded(text: bytes | Raw) -> bytearray:
    """Return the JSON with `_STAND_IN` for the backslash of each unpaired surrogate."""
    # Invalid text may already hold the stand-in byte, which restoring would turn into a backslash.
    # It is replaced by another byte that is just as invalid.
    original = bytes(text).replace(_STAND_IN, _ALSO_NOT_UTF_8)
    shielded = bytearray(original)
    for escape in _PAIR_OR_HALF.finditer(_without_escaped_backslashes(original)):
        if escape[1]:
            shielded[escape.start()] = _STAND_IN[0]
    return shielded


def _restored_within(value: Any) -> Any:
    """Return a decoded value with every `Raw` in it restored, at any depth."""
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
