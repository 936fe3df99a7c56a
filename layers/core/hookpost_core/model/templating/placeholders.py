"""Reading a placeholder: a path, and then modifiers that are spelled as Liquid's filters are."""

import re

from msgspec import Raw, Struct

from hookpost_core.model.json_text.json_paths import Path
from hookpost_core.model.refusals import Invalid

FIELD = "bodyTemplate"
PATTERN = re.compile(r"\{\{([^{}]*)\}\}")
# Each modifier may go over the whole value, so their number bounds the time of a rendering.
MAX_MODIFIERS = 5

_PATH = r"id|type|timestamp|data(?:\.[\w$@:/#+-]+(?: [\w$@:/#]+)*)*"
_QUOTED = r""""[^"]*"|'[^']*'"""  # as in Liquid, a backslash escapes nothing
_CONSTANT = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|true|false"
_MODIFIER = re.compile(rf"\|((?:{_QUOTED}|[^|])*)")
_TRUNCATE = re.compile(
    rf"truncate(?:\s*:\s*(?P<length>[0-9]{{1,9}})(?:\s*,\s*(?P<ending>{_QUOTED}))?)?"
)
_DEFAULT = re.compile(
    rf"default(?:\s*:\s*(?:(?P<text>{_QUOTED})|(?P<constant>{_CONSTANT})|(?P<path>{_PATH}))"
    r"(?:\s*,\s*allow_false\s*:\s*(?P<allow_false>true|false))?)?"
)

Value = str | Raw  # a text, or the JSON of any other value


class Truncate(Struct, frozen=True):
    length: int  # with the ending
    ending: str


class Default(Struct, frozen=True):
    fallback: Value | Path
    allow_false: bool


class Escape(Struct, frozen=True):
    pass


Modifier = Truncate | Default | Escape


class Placeholder(Struct, frozen=True):
    path: Path
    modifiers: tuple[Modifier, ...]

    @property
    def paths(self) -> list[Path]:
        """Its own path, and those that it falls back on."""
        fallbacks = (one.fallback for one in self.modifiers if isinstance(one, Default))
        return [self.path, *(one for one in fallbacks if isinstance(one, tuple))]


def read(written: str) -> Placeholder:
    """`written` is what stands between the braces."""
    path = written.partition("|")[0].strip()
    if not re.fullmatch(_PATH, path):
        raise _invalid(written, "Use id, type, timestamp, or a path like data.lines.0.id.")
    chain = _MODIFIER.findall(written)
    if len(chain) > MAX_MODIFIERS:
        raise _invalid(written, f"It passes the limit of {MAX_MODIFIERS} modifiers. Remove some.")
    return Placeholder(tuple(path.split(".")), tuple(_modifier(m.strip(), written) for m in chain))


def _modifier(text: str, written: str) -> Modifier:
    if text == "escape":
        return Escape()
    if given := _TRUNCATE.fullmatch(text):  # the defaults are Liquid's
        return Truncate(int(given["length"] or 50), (given["ending"] or "'...'")[1:-1])
    if given := _DEFAULT.fullmatch(text):
        return Default(_fallback(given), allow_false=given["allow_false"] == "true")
    raise _invalid(
        written,
        "Use id, type, timestamp or a path, and after each | one of "
        'truncate: 2000, default: "none" or escape.',
    )


def _fallback(given: re.Match[str]) -> Value | Path:
    if given["path"]:
        return tuple(given["path"].split("."))
    return Raw(given["constant"]) if given["constant"] else (given["text"] or "''")[1:-1]


def _invalid(written: str, cure: str) -> Invalid:
    return Invalid(FIELD, f"has the placeholder {written.strip()[:60]!r}. {cure}")
