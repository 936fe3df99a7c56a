"""Parsing JSON into dicts and lists, and encoding them again, without changing any value.

A number is kept as a `Raw` of its digits, because a float could round it.
"""

import json
from typing import Any

from msgspec import Raw

from hookpost.cli.output import Failure


def from_json(text: str) -> Any:
    """Parse a JSON document, with each number as a `Raw`. Raise `ValueError` if it is malformed."""
    return json.loads(
        text, parse_int=_raw_number, parse_float=_raw_number, parse_constant=_reject_constant
    )


def _raw_number(digits: str) -> Raw:
    return Raw(digits.encode())


def _reject_constant(word: str) -> None:
    raise Failure(f"The file holds {word}, which JSON does not have. Write null or a string.")


def encoded(value: Any) -> Raw:
    """Encode a parsed value as compact JSON.

    This is done by hand because `json` cannot write a `Raw` number, and msgspec cannot write a
    string that holds half of a surrogate pair.
    """
    return Raw(_json_text(value).encode(errors="backslashreplace"))


def _json_text(value: Any) -> str:
    match value:
        case str():
            return json.encoder.encode_basestring(value)
        case dict():
            return (
                "{" + ",".join(f"{_json_text(k)}:{_json_text(v)}" for k, v in value.items()) + "}"
            )
        case list():
            return "[" + ",".join(map(_json_text, value)) + "]"
        case Raw():
            return bytes(value).decode()
    return json.dumps(value)
