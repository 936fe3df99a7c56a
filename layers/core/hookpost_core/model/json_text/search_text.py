r"""Searching text as a person reads it: ignoring letter case, spacing and JSON's escapes.

Both the search text and the searched text are normalized in two steps. Folding gives them one
letter case and one Unicode spelling. Squeezing reduces each run of spaces to one, and removes the
spaces around JSON's punctuation. So a search for `"Name": "é"` finds `{"name":"\u00c9"}`.
"""

import json
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

# How many characters an excerpt has on each side of its match.
CONTEXT_CHARACTERS = 50
# To locate a match, a text is searched in pieces of this many characters. The pieces overlap by
# four times the longest search text, so that a match across a boundary is still found. Only a match
# that is padded with very much white space can be missed, and then it merely gets no excerpt.
_PIECE_LENGTH, _OVERLAP = 8192, 1024

# JSON means the same with and without space around these marks.
_PUNCTUATION = "{}[]:,"
# Every byte that occurs in the UTF-8 of any whitespace character. The highest of those is U+3000.
_SPACE_BYTES = "".join(filter(str.isspace, map(chr, range(0x3001)))).encode()
# Characters that a search treats as the same, although case folding does not.
_LOOKALIKES = {
    # In Turkish, İ is the capital of i, and I is the capital of a dotless i. Case folding turns İ
    # into an i followed by a combining dot.
    "i\N{COMBINING DOT ABOVE}": "i",
    "\N{LATIN SMALL LETTER DOTLESS I}": "i",
    # Phones turn straight quotes into curly ones.
    **dict.fromkeys("\u2018\u2019", "'"),
    **dict.fromkeys("“”„", '"'),
}


class Excerpt(NamedTuple):
    """A match, with the text just before and after it."""

    before: str
    match: str
    after: str


class TextMatcher:
    """A text to search for, normalized once so that it can be looked for in many texts."""

    def __init__(self, text: str) -> None:
        self._sought = _squeezed(_folded(text))
        # Squeezing a text can only create a match if the search text has a space or punctuation.
        self._depends_on_spacing = any(mark in self._sought for mark in f" {_PUNCTUATION}")

    def in_any(self, texts: Iterable[str | None]) -> bool:
        """Return whether any of the texts contains the search text."""
        return any(self._in_folded(_folded(text)) for text in texts if text)

    def _in_folded(self, folded: str) -> bool:
        """Return whether a text that is folded, but not squeezed, contains the search text."""
        if self._sought in folded:
            return True
        # Squeezing is slow, so a quick comparison without any space rules out most texts first.
        return (
            self._depends_on_spacing
            and _spaceless(self._sought) in _spaceless(folded)
            and self._sought in _squeezed(folded)
        )

    def in_json(self, data: bytes) -> bool:
        """Return whether the JSON contains the search text, as written or with escapes resolved."""
        text = data.decode()
        return self.in_any([text]) or ("\\" in text and self.in_any([_unescaped(text)]))

    def excerpt(self, data: bytes, labels: Iterable[tuple[str, str]]) -> Excerpt | None:
        """Return the first match with the text around it, or None if there is no match.

        An event's data is searched first, and then its labels. Each label is a pair of a caption,
        which is shown but not searched, and a text.
        """
        text = data.decode()
        spellings = (_unescaped(text), text) if "\\" in text else (text,)
        for candidate in spellings:
            if span := self._span_in(candidate):
                return _excerpt_around(candidate, *span)
        for caption, label in labels:
            if span := self._span_in(label):
                excerpt = _excerpt_around(label, *span)
                return excerpt._replace(before=f"{caption} {excerpt.before}")
        return None

    def _span_in(self, text: str) -> tuple[int, int] | None:
        """Return the offsets in the text at which the first match starts and ends, or None.

        The text is searched piece by piece, because mapping a match back to its offsets before
        normalizing is much cheaper in a short piece.
        """
        for offset in range(0, len(text), _PIECE_LENGTH):
            piece = text[offset : offset + _PIECE_LENGTH + _OVERLAP]
            if self._in_folded(folded := _folded(piece)):
                found_at = _squeezed(folded).find(self._sought)
                start, end = (_original_offset(piece, found_at + n) for n in (0, len(self._sought)))
                return offset + start, offset + start + len(piece[start:end].rstrip())
        return None


def _excerpt_around(text: str, start: int, end: int) -> Excerpt:
    first, last = start - CONTEXT_CHARACTERS, end + CONTEXT_CHARACTERS
    before = ("…" if first > 0 else "") + text[max(first, 0) : start]
    after = text[end:last] + ("…" if len(text) > last else "")
    # Unescaping can leave half of a surrogate pair, which no page could encode.
    parts = (before, text[start:end], after)
    return Excerpt(*(part.encode(errors="replace").decode() for part in parts))


def _original_offset(text: str, position: int) -> int:
    """Map an offset in the folded and squeezed text back to an offset in the text itself.

    This is a binary search for the longest prefix whose normalized form has at most `position`
    characters.
    """
    ends = range(len(text) + 1)
    return bisect_right(ends, position, key=lambda end: len(_squeezed(_folded(text[:end])))) - 1


def _folded(text: str) -> str:
    """Return the text in one letter case and one Unicode spelling.

    For example, é can be written as one character, or as an e followed by an accent.
    """
    text = unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())
    for lookalike, plain in _LOOKALIKES.items():
        text = text.replace(lookalike, plain)
    return text


def _squeezed(text: str) -> str:
    """Return the text with single spaces between words, and none at its ends or by punctuation."""
    text = " ".join(text.split())
    for mark in _PUNCTUATION:
        text = text.replace(f" {mark}", mark).replace(f"{mark} ", mark)
    return text


def _spaceless(text: str) -> bytes:
    """Return the text's UTF-8 without any of the bytes that occur in whitespace.

    Some other characters share those bytes and lose them too. So comparing two results can rule a
    match out, but cannot prove one.
    """
    return text.encode(errors="replace").translate(None, _SPACE_BYTES)


def _unescaped(text: str) -> str:
    """Return JSON text with the escapes in its strings resolved.

    The whole text is turned into one JSON string, so that the parser resolves every escape in a
    single call.
    """
    quoted = text.replace("\\\\", "\\u005c").replace('\\"', '"').replace('"', '\\"')
    return str(json.loads(f'"{quoted}"', strict=False))
