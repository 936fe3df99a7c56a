"""Parsing the field and the value that are typed into one row of the endpoint form's filter.

An input that could mean something other than what would be saved is refused. The message says how
to write each of the possible meanings.
"""

import json
import re
from decimal import Decimal

from hookpost_core.model.filtering import filter_mistakes

Value = str | int | Decimal | bool | None

_QUOTING_HINT = "If you mean this very text, put it in double quotes."
# Patterns for unquoted values that are probably not meant as plain text, each with its message.
_AMBIGUOUS_TEXTS = (
    (
        r"(?i)^\[|[,;|]| (or|and) ",
        f"looks like several values. Give each a row of its own. {_QUOTING_HINT}",
    ),
    (
        r"^['\u2018].*['\u2019]$|^[\"“„]",
        f"has quotes that do not mark a text. Leave them out. {_QUOTING_HINT}",
    ),
    (
        r"\*",
        f"has a *, which is no wildcard here. Use “starts with” or “ends with”. {_QUOTING_HINT}",
    ),
    (
        r"^(?:[<>=]|!=)",
        f"starts with a comparison. Choose the comparison from the list. {_QUOTING_HINT}",
    ),
)
_LITERAL_KEY_HINT = (
    "If the data has this very key, write the filter as JSON, with the key in “$literal”."
)
# Matches numbers that can be read in two ways, or that JSON would not read as numbers, such as
# `1,000`, `1.000`, `0,95`, `.5` and `+1`.
_AMBIGUOUS_NUMBER = re.compile(
    r"-?[1-9]\d{0,2}([,.'\u2019\s]\d{3})+([.,]\d+)?|-?\d+,\d+|-?\.\d+|\+[\d.]+"
)


class UnclearRow(Exception):
    """Raised for a filter row that cannot be saved as it is.

    The message completes a sentence that starts with the row, such as "Filter row 2 ...".
    """


def field(typed: str) -> str:
    """Return the full path of a typed field, such as `data.total` for `total`."""
    # JSONPath's root (`$.`) and its "any item" (`[*]`, `[]`, `.*`) are removed, because a plain
    # path already means the same.
    path = re.sub(r"^\$\.|\[\*?\]|\.\*(?=\.)", "", typed)
    without_positions = re.sub(r"\[\d+\]|\.-?\d+(?=\.|$)", "", path)
    if without_positions != path:
        raise UnclearRow(
            f"names a position in a list, which a filter cannot do. "
            f"{without_positions} matches if any item does. {_LITERAL_KEY_HINT}"
        )
    keys = path.split(".")
    misspelt_root = not path.startswith("data.") and re.match(r"(?i)/|\$?data[./]", path)
    if misspelt_root or any(re.search(r"""^[\s$*]*$|^\s|\s$|[][{}"]""", key) for key in keys):
        raise UnclearRow(
            "needs a field, like data.total. For unusual keys, write the filter as JSON."
        )
    if keys[0] == "type" and len(keys) > 1:
        raise UnclearRow(f"looks into the event's type, which is a text. Did you mean data.{path}?")
    full_path = path if keys[0] in ("type", "data") else f"data.{path}"
    for mistake in filter_mistakes.find({full_path: []}):
        if mistake.is_operator:
            raise UnclearRow(
                f"has {mistake.literal}, which looks like an operator. "
                f"Choose the comparison from the list. {_LITERAL_KEY_HINT}"
            )
        raise UnclearRow(f"{mistake.fault} {mistake.cure} {_LITERAL_KEY_HINT}")
    return full_path


def text(typed: str) -> str:
    """Parse a value as text.

    Double quotes are optional, unless the text is ambiguous without them.
    """
    if (quoted := _text_in_quotes(typed)) is not None:
        return quoted
    if not typed:
        raise UnclearRow('needs a value. An empty text is "".')
    for pattern, message in _AMBIGUOUS_TEXTS:
        if re.search(pattern, typed):
            raise UnclearRow(message)
    return typed


def value(typed: str) -> Value:
    """Parse a value. A number, true, false and null are read as in JSON, and all else as text."""
    if _AMBIGUOUS_NUMBER.fullmatch(typed):
        raise UnclearRow(
            f"has {typed}, which can be read in two ways. Write a plain number, like 1000 or 0.95, "
            f"and one with three decimals like 1.1250. {_QUOTING_HINT}"
        )
    if typed != typed.lower() and typed.lower() in ("true", "false", "null"):
        raise UnclearRow(f"has {typed}. Write {typed.lower()} for the JSON value. {_QUOTING_HINT}")
    try:
        parsed = json.loads(typed, parse_float=Decimal, parse_constant=str)
    except (ValueError, ArithmeticError, RecursionError):
        return text(typed)
    return parsed if isinstance(parsed, int | Decimal | None) else text(typed)


def number(typed: str) -> int | Decimal:
    parsed = value(typed)
    if isinstance(parsed, bool) or not isinstance(parsed, int | Decimal):
        raise UnclearRow("needs a plain number, like 1000 or 9.95.")
    return parsed


def _text_in_quotes(typed: str) -> str | None:
    """Return the text between double quotes, or None if the value is not quoted.

    Curly quotes count too, because phones put them in place of straight ones.
    """
    if curly := re.fullmatch("[“„”]([^“„”]*)[”“]", typed):
        return curly[1]
    try:
        return str(json.loads(typed)) if typed.startswith('"') else None
    except ValueError:
        return None
