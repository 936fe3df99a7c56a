"""JSON documents as plain values, and back as JSON, with nothing changed on the way.

A number is a `Raw` of its digits, because a float would round it.
"""

import json
from typing import Any

from msgspec import Raw

from hookpost.cli.output import Failure


def from_json(text: str) -> Any:
    """Raises `ValueError`."""
    return json.loads(text, parse_int=_number, parse_float=_number, parse_constant=_not_a_number)


def _number(digits: str) -> Raw:
    return Raw(digits.encode())


def _not_a_number(word: str) -> None:
    raise Failure(f"The file holds {word}, which JSON does not have. Write null or a string.")


def encoded(value: Any) -> Raw:
    """Neither `json` nor msgspec writes both raw numbers and halves of surrogate pairs."""
    return Raw(_text(value).encode(errors="backslashreplace"))


def _text(value: Any) -> str:
    match value:
        case str():
            return json.encoder.encode_basestring(value)
        case dict():
            return "{" + ",".join(f"{_text(k)}:{_text(v)}" for k, v in value.items()) + "}"
        case list():
            return "[" + ",".join(map(_text, value)) + "]"
        case Raw():
            return bytes(value).decode()
    return json.dumps(value)
