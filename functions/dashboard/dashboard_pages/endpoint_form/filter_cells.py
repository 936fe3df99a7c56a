"""Reading the field and the value that are typed into a filter's row.

What could mean something other than it would be saved as is refused, with the way to write each.
"""

import json
import re
from decimal import Decimal

from hookpost_core.model.filtering import filter_mistakes

Value = str | int | Decimal | bool | None

_AS_TEXT = "If you mean this very text, put it in double quotes."
# Each is a pattern for a value without quotes, and what to do about it.
_DOUBTFUL_TEXTS = (
    (
        r"(?i)^\[|[,;|]| (or|and) ",
        f"looks like several values. Give each a row of its own. {_AS_TEXT}",
    ),
    (
        r"^['\u2018].*['\u2019]$|^[\"“„]",
        f"has quotes that do not mark a text. Leave them out. {_AS_TEXT}",
    ),
    (
        r"\*",
        f"has a *, which is no wildcard here. Use “starts with” or “ends with”. {_AS_TEXT}",
    ),
    (
        r"^(?:[<>=]|!=)",
        f"starts with a comparison. Choose the comparison from the list. {_AS_TEXT}",
    ),
)
_AS_KEY = "If the data has this very key, write the filter as JSON, with the key in “$literal”."
_DOUBTFUL_NUMBER = re.compile(
    r"-?[1-9]\d{0,2}([,.'\u2019\s]\d{3})+([.,]\d+)?|-?\d+,\d+|-?\.\d+|\+[\d.]+"
)


class Unclear(Exception):
    """Its text continues a sentence that starts with the row."""


def field(typed: str) -> str:
    """The field's whole path, like `data.total`."""
    # JSONPath's ways to write the root and "any item" mean what a plain path does.
    path = re.sub(r"^\$\.|\[\*?\]|\.\*(?=\.)", "", typed)
    plain = re.sub(r"\[\d+\]|\.-?\d+(?=\.|$)", "", path)
    if plain != path:
        raise Unclear(
            f"names a position in a list, which a filter cannot do. {plain} matches if any item "
            f"does. {_AS_KEY}"
        )
    keys = path.split(".")
    misspelt_root = not path.startswith("data.") and re.match(r"(?i)/|\$?data[./]", path)
    if misspelt_root or any(re.search(r"""^[\s$*]*$|^\s|\s$|[][{}"]""", key) for key in keys):
        raise Unclear("needs a field, like data.total. For unusual keys, write the filter as JSON.")
    if keys[0] == "type" and len(keys) > 1:
        raise Unclear(f"looks into the event's type, which is a text. Did you mean data.{path}?")
    whole = path if keys[0] in ("type", "data") else f"data.{path}"
    for mistake in filter_mistakes.find({whole: []}):
        if mistake.is_operator:
            raise Unclear(
                f"has {mistake.literal}, which looks like an operator. "
                f"Choose the comparison from the list. {_AS_KEY}"
            )
        raise Unclear(f"{mistake.fault} {mistake.cure} {_AS_KEY}")
    return whole


def text(typed: str) -> str:
    """The value of a row that compares texts."""
    if (quoted := _quoted(typed)) is not None:
        return quoted
    if not typed:
        raise Unclear('needs a value. An empty text is "".')
    for pattern, cure in _DOUBTFUL_TEXTS:
        if re.search(pattern, typed):
            raise Unclear(cure)
    return typed


def value(typed: str) -> Value:
    """A number, true, false and null are read as in JSON. All else is text."""
    if _DOUBTFUL_NUMBER.fullmatch(typed):
        raise Unclear(
            f"has {typed}, which can be read in two ways. Write a plain number, like 1000 or 0.95, "
            f"and one with three decimals like 1.1250. {_AS_TEXT}"
        )
    if typed != typed.lower() and typed.lower() in ("true", "false", "null"):
        raise Unclear(f"has {typed}. Write {typed.lower()} for the JSON value. {_AS_TEXT}")
    try:
        parsed = json.loads(typed, parse_float=Decimal, parse_constant=str)
    except (ValueError, ArithmeticError, RecursionError):
        return text(typed)
    return parsed if isinstance(parsed, int | Decimal | None) else text(typed)


def number(typed: str) -> int | Decimal:
    found = value(typed)
    if isinstance(found, bool) or not isinstance(found, int | Decimal):
        raise Unclear("needs a plain number, like 1000 or 9.95.")
    return found


def _quoted(typed: str) -> str | None:
    """Phones turn straight quotes into curly ones."""
    if curly := re.fullmatch("[“„”]([^“„”]*)[”“]", typed):
        return curly[1]
    try:
        return str(json.loads(typed)) if typed.startswith('"') else None
    except ValueError:
        return None
