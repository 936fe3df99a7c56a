"""Finding text as a person sees it: in any letter case, and escaped in JSON or not."""

import json
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

# How many characters an excerpt has on each side of its match.
CONTEXT = 50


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
        for candidate in (_unescaped(text) if "\\" in text else text, text, *labels):
            if (position := _folded(candidate).find(self._folded)) >= 0:
                return _around(candidate, position, position + len(self._folded))
        return None


def _around(text: str, folded_start: int, folded_end: int) -> Excerpt:
    start, end = _unfolded(text, folded_start), _unfolded(text, folded_end)
    before = ("…" if start > CONTEXT else "") + text[max(start - CONTEXT, 0) : start]
    after = text[end : end + CONTEXT] + ("…" if len(text) > end + CONTEXT else "")
    # Unescaping can leave half of a surrogate pair, which no page could encode.
    parts = (before, text[start:end], after)
    return Excerpt(*(part.encode(errors="replace").decode() for part in parts))


def _unfolded(text: str, folded_position: int) -> int:
    """Where a position in the folded text lies in the text. Folding can change its length."""
    if text.isascii():
        return folded_position
    ends = range(len(text) + 1)
    return bisect_right(ends, folded_position, key=lambda end: len(_folded(text[:end]))) - 1


def _folded(text: str) -> str:
    """An é may be one character, or an e and an accent."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())


def _unescaped(text: str) -> str:
    """Made into one JSON string, so that the parser resolves all of its escapes in one go."""
    quoted = text.replace("\\\\", "\\u005c").replace('\\"', '"').replace('"', '\\"')
    return str(json.loads(f'"{quoted}"', strict=False))
