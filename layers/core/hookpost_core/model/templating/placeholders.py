"""Parsing a placeholder of a body template, such as `{{ data.note | truncate: 50 }}`.

A placeholder has a path into the event, and then any modifiers, each after a `|`. The modifiers are
written like the filters of the Liquid template language.
"""

import re

from msgspec import Raw, Struct

from hookpost_core.model.json_text.json_paths import Path
from hookpost_core.model.refusals import Invalid

FIELD = "bodyTemplate"  # the API field that errors name
# A placeholder. The group is the text between its braces.
PATTERN = re.compile(r"\{\{([^{}]*)\}\}")
# Each modifier may read the whole value, so limiting their number limits the time to render.
MAX_MODIFIERS = 5

# These are left uncompiled, so that only endpoints with a template pay for compiling them.
_PATH = r"id|type|timestamp|data(?:\.[\w$@:/#+-]+(?: [\w$@:/#]+)*)*"
_QUOTED = r""""[^"]*"|'[^']*'"""  # as in Liquid, a backslash escapes nothing
_CONSTANT = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|true|false"
# One modifier: the text from a `|` to the next `|` that is not within quotes.
_MODIFIER = rf"\|((?:{_QUOTED}|[^|])*)"
_TRUNCATE = rf"truncate(?:\s*:\s*(?P<length>[0-9]{{1,9}})(?:\s*,\s*(?P<ending>{_QUOTED}))?)?"
_DEFAULT = (
    rf"default(?:\s*:\s*(?:(?P<text>{_QUOTED})|(?P<constant>{_CONSTANT})|(?P<path>{_PATH}))"
    r"(?:\s*,\s*allow_false\s*:\s*(?P<allow_false>true|false))?)?"
)

Value = str | Raw  # a decoded string, or the JSON text of any other value


class Truncate(Struct, frozen=True):
    """The modifier that cuts a value whose text is longer than `length`, and adds `ending`."""

    length: int  # of the result, including the ending
    ending: str


class Default(Struct, frozen=True):
    """The modifier that replaces a missing, null, empty or false value with the fallback."""

    fallback: Value | Path  # a constant, or the path of another value of the event
    allow_false: bool  # whether false is kept


class Escape(Struct, frozen=True):
    """The modifier that replaces &, < and > with their HTML entities."""


Modifier = Truncate | Default | Escape


class Placeholder(Struct, frozen=True):
    path: Path
    modifiers: tuple[Modifier, ...]

    @property
    def paths(self) -> list[Path]:
        """Every path that the placeholder may read: its own, and those of its fallbacks."""
        fallbacks = (item.fallback for item in self.modifiers if isinstance(item, Default))
        return [self.path, *(item for item in fallbacks if isinstance(item, tuple))]


def read(source: str) -> Placeholder:
    """Parse the text between a placeholder's braces. Raise `Invalid` if it is not valid."""
    path = source.partition("|")[0].strip()
    if not re.fullmatch(_PATH, path):
        raise _invalid(source, "Use id, type, timestamp, or a path like data.lines.0.id.")
    modifier_texts = re.findall(_MODIFIER, source)
    if len(modifier_texts) > MAX_MODIFIERS:
        raise _invalid(source, f"It passes the limit of {MAX_MODIFIERS} modifiers. Remove some.")
    return Placeholder(
        tuple(path.split(".")), tuple(_modifier(m.strip(), source) for m in modifier_texts)
    )


def _modifier(text: str, source: str) -> Modifier:
    """Parse one modifier. `source` is the whole placeholder, for the error message."""
    if text == "escape":
        return Escape()
    if parts := re.fullmatch(_TRUNCATE, text):  # 50 and "..." are Liquid's defaults
        return Truncate(int(parts["length"] or 50), (parts["ending"] or "'...'")[1:-1])
    if parts := re.fullmatch(_DEFAULT, text):
        return Default(_fallback(parts), allow_false=parts["allow_false"] == "true")
    raise _invalid(
        source,
        "Use id, type, timestamp or a path, and after each | one of "
        'truncate: 2000, default: "none" or escape.',
    )


def _fallback(parts: re.Match[str]) -> Value | Path:
    if parts["path"]:
        return tuple(parts["path"].split("."))
    return Raw(parts["constant"]) if parts["constant"] else (parts["text"] or "''")[1:-1]


def _invalid(source: str, cure: str) -> Invalid:
    return Invalid(FIELD, f"has the placeholder {source.strip()[:60]!r}. {cure}")
