"""Finding text as a person sees it: in any letter case, and escaped in JSON or not."""

import json
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

# How many characters an excerpt has on each side of its match.
CONTEXT = 50
# A text is looked through in pieces, which overlap by more than a match can be long.
_PIECE, _OVERLAP = 8192, 1024


class Excerpt(NamedTuple):
    before: str
    match: str
    after: str


class Needle:
    def __init__(self, text: str) -> None:
        self._folded = _folded(text.strip())

    def in_any(self, texts: Iterable[str | None]) -> bool:
        return any(self._folded in _folded(text) for text in texts if text)

    def in_json(self, data: bytes) -> bool:
        text = data.decode()
        return self.in_any([text]) or ("\\" in text and self.in_any([_unescaped(text)]))

    def excerpt(self, data: bytes, labels: Iterable[str]) -> Excerpt | None:
        """The first match in the data, or else in a label, with the text around it."""
        text = data.decode()
        spellings = (_unescaped(text), text) if "\\" in text else (text,)
        for candidate in (*spellings, *labels):
            if place := self._place_in(candidate):
                return _around(candidate, *place)
        return None

    def _place_in(self, text: str) -> tuple[int, int] | None:
        """Where the first match starts and ends. Finding that in a short piece is much cheaper."""
        for offset in range(0, len(text), _PIECE):
            piece = text[offset : offset + _PIECE + _OVERLAP]
            if (start := _folded(piece).find(self._folded)) >= 0:
                end = start + len(self._folded)
                return offset + _unfolded(piece, start), offset + _unfolded(piece, end)
        return None


def _around(text: str, start: int, end: int) -> Excerpt:
    before = ("…" if start > CONTEXT else "") + text[max(start - CONTEXT, 0) : start]
    after = text[end : end + CONTEXT] + ("…" if len(text) > end + CONTEXT else "")
    # Unescaping can leave half of a surrogate pair, which no page could encode.
    parts = (before, text[start:end], after)
    return Excerpt(*(part.encode(errors="replace").decode() for part in parts))


def _unfolded(text: str, folded_position: int) -> int:
    """Where a position in the folded text lies in the text. Folding can change its length."""
    ends = range(len(text) + 1)
    return bisect_right(ends, folded_position, key=lambda end: len(_folded(text[:end]))) - 1


def _folded(text: str) -> str:
    """An é may be one character, or an e and an accent."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())


def _unescaped(text: str) -> str:
    """Made into one JSON string, so that the parser resolves all of its escapes in one go."""
    quoted = text.replace("\\\\", "\\u005c").replace('\\"', '"').replace('"', '\\"')
    return str(json.loads(f'"{quoted}"', strict=False))
