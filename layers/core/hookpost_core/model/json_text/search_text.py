"""Finding text as a person sees it: in any letter case and spacing, and escaped in JSON or not."""

import json
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

# How many characters an excerpt has on each side of its match.
CONTEXT = 50
# A text is looked through in pieces, which overlap by more than a match can be long.
_PIECE, _OVERLAP = 8192, 1024

# JSON means the same with and without space around these marks.
_PUNCTUATION = "{}[]:,"
# Every byte that UTF-8 uses in some kind of space. The last kind is U+3000.
_SPACE_BYTES = "".join(filter(str.isspace, map(chr, range(0x3001)))).encode()
_LOOKALIKES = {
    # Turkish pairs İ with i, and I with a dotless i. Case folding leaves the dot of İ behind.
    "i\N{COMBINING DOT ABOVE}": "i",
    "\N{LATIN SMALL LETTER DOTLESS I}": "i",
    # Phones turn straight quotes into curly ones.
    **dict.fromkeys("\u2018\u2019", "'"),
    **dict.fromkeys("“”„", '"'),
}


class Excerpt(NamedTuple):
    before: str
    match: str
    after: str


class Needle:
    def __init__(self, text: str) -> None:
        self._sought = _squeezed(_folded(text))
        self._has_gaps = any(mark in self._sought for mark in f" {_PUNCTUATION}")

    def in_any(self, texts: Iterable[str | None]) -> bool:
        return any(self._in(_folded(text)) for text in texts if text)

    def _in(self, folded: str) -> bool:
        if self._sought in folded:
            return True
        # Squeezing is slow, so a quick comparison without any space rules out most texts first.
        return (
            self._has_gaps
            and _spaceless(self._sought) in _spaceless(folded)
            and self._sought in _squeezed(folded)
        )

    def in_json(self, data: bytes) -> bool:
        text = data.decode()
        return self.in_any([text]) or ("\\" in text and self.in_any([_unescaped(text)]))

    def excerpt(self, data: bytes, labels: Iterable[tuple[str, str]]) -> Excerpt | None:
        """The first match with the text around it: in the data, or else in a label.

        A label is a caption, which is shown but not searched, and a text.
        """
        text = data.decode()
        spellings = (_unescaped(text), text) if "\\" in text else (text,)
        for candidate in spellings:
            if place := self._place_in(candidate):
                return _around(candidate, *place)
        for caption, label in labels:
            if place := self._place_in(label):
                excerpt = _around(label, *place)
                return excerpt._replace(before=f"{caption} {excerpt.before}")
        return None

    def _place_in(self, text: str) -> tuple[int, int] | None:
        """Where the first match starts and ends. Finding that in a short piece is much cheaper."""
        for offset in range(0, len(text), _PIECE):
            piece = text[offset : offset + _PIECE + _OVERLAP]
            if self._in(folded := _folded(piece)):
                found_at = _squeezed(folded).find(self._sought)
                start, end = (_original(piece, found_at + n) for n in (0, len(self._sought)))
                return offset + start, offset + start + len(piece[start:end].rstrip())
        return None


def _around(text: str, start: int, end: int) -> Excerpt:
    before = ("…" if start > CONTEXT else "") + text[max(start - CONTEXT, 0) : start]
    after = text[end : end + CONTEXT] + ("…" if len(text) > end + CONTEXT else "")
    # Unescaping can leave half of a surrogate pair, which no page could encode.
    parts = (before, text[start:end], after)
    return Excerpt(*(part.encode(errors="replace").decode() for part in parts))


def _original(text: str, position: int) -> int:
    """Where a position in the folded and squeezed text lies in the text itself."""
    ends = range(len(text) + 1)
    return bisect_right(ends, position, key=lambda end: len(_squeezed(_folded(text[:end])))) - 1


def _folded(text: str) -> str:
    """In one letter case and one spelling: an é may be one character, or an e and an accent."""
    text = unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())
    for lookalike, plain in _LOOKALIKES.items():
        text = text.replace(lookalike, plain)
    return text


def _squeezed(text: str) -> str:
    """With one space between words, and none at the ends or around JSON's punctuation."""
    text = " ".join(text.split())
    for mark in _PUNCTUATION:
        text = text.replace(f" {mark}", mark).replace(f"{mark} ", mark)
    return text


def _spaceless(text: str) -> bytes:
    """Some other characters lose a byte too, so this can rule a match out but cannot prove one."""
    return text.encode(errors="replace").translate(None, _SPACE_BYTES)


def _unescaped(text: str) -> str:
    """Made into one JSON string, so that the parser resolves all of its escapes in one go."""
    quoted = text.replace("\\\\", "\\u005c").replace('\\"', '"').replace('"', '\\"')
    return str(json.loads(f'"{quoted}"', strict=False))
