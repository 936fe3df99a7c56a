"""Reading a file of endpoints into the API's fields."""

import re
from collections.abc import Iterator, Mapping
from types import NoneType
from typing import Any, get_args, get_origin

from msgspec import DecodeError, Raw, UnsetType, structs

from hookpost.cli.input_files import csv_cells, records
from hookpost.cli.input_files.records import Refused
from hookpost_core.manage.endpoint_fields import NewEndpoint
from hookpost_core.model.json_text import raw_json
from hookpost_core.model.refusals import Invalid

_TYPES = {field.encode_name: field.type for field in structs.fields(NewEndpoint)}
FIELDS = tuple(dict.fromkeys(("tenant", "url", "secret", *(n for n in _TYPES if n != "kind"))))
_BY_PLAIN_NAME = {records.plain(name): name for name in FIELDS}
# These cannot be cleared, so an empty one counts as left out.
_IDENTIFYING = ("tenant", "externalId", "url", "secret")
# These are passed on as the JSON text that they are. Decoding them would round their numbers.
_EXACT = ("filter", "bodyTemplate")
# A database exports a column of JSON as a string. So a string that starts with a bracket holds
# JSON, unless that is a placeholder's or is written as an escape.
_JSON_IN_A_STRING = re.compile(rb'"(?: |\\[nrt])*(\[|\{(?!\{))')

Record = Mapping[str, object]  # by the names that the file has
Row = dict[str, Any]  # None is a field that the row gives as empty


def read_records(lines: records.Lines) -> Iterator[tuple[int, Record] | Refused]:
    first, lines = records.peek(lines)
    if first and not first.startswith(("{", "[")):
        for found in records.csv_records(lines, "url", FIELDS):
            yield found if isinstance(found, Refused) else _mangled_id(*found) or found
        return
    for record in records.json_records(lines):
        yield record if isinstance(record, Refused) else _decoded(*record)


def _decoded(line: int, record: Raw) -> tuple[int, Record] | Refused:
    """A JSON object with its values decoded, but for those that must stay exact."""
    try:
        return line, {
            name: value if _stays_exact(name, bytes(value)) else raw_json.decode(value, object)
            for name, value in raw_json.decode(record, dict[str, Raw]).items()
        }
    except UnicodeDecodeError:
        return Refused(line, "This holds half of a surrogate pair, such as a cut emoji.")
    except (DecodeError, RecursionError) as error:
        is_object = bytes(record).startswith(b"{")
        return Refused(line, f"{error}." if is_object else "A row must be a JSON object.")


def _stays_exact(name: str, value: bytes) -> bool:
    exact = _BY_PLAIN_NAME.get(records.plain(name)) in _EXACT
    return exact and value != b"null" and not _JSON_IN_A_STRING.match(value)


def exact_template(template: Raw) -> Raw:
    """The same template, written so that it is not taken for JSON within a string."""
    text = bytes(template)
    if found := _JSON_IN_A_STRING.match(text):
        text = b"%s\\u%04x%s" % (text[: found.start(1)], found[1][0], text[found.end(1) :])
    return Raw(text)


def _mangled_id(line: int, by_column: dict[str, str | None]) -> Refused | None:
    """Spreadsheets and pandas save a numeric id as a float, which would name someone else."""
    for column, cell in by_column.items():
        is_id = _BY_PLAIN_NAME.get(records.plain(column)) in ("tenant", "externalId")
        if is_id and re.fullmatch(r"\d+[.,]0+|\d([.,]\d+)?[Ee]\+\d+", cell or ""):
            cure = "Export the column as text. If that is the id, give it in JSON Lines."
            return Refused(line, f"{column} {cell} looks like an id saved as a number. {cure}")
    return None


def row(record: Record) -> Row:
    fields: Row = {}
    for given, value in record.items():
        if (name := _BY_PLAIN_NAME.get(records.plain(given))) is None:
            raise Invalid(given[:60], f"is not a known field. Use {', '.join(FIELDS)}.")
        if name in ("disabled", "ordered"):
            fields[name] = csv_cells.yes_or_no(name, value)
        elif value is not None or name not in _IDENTIFYING:
            fields[name] = _value(name, value)
    return fields


def _value(name: str, value: object) -> object:
    """A CSV cell is text, so lists, objects and numbers are read from text too."""
    if name in ("tenant", "externalId") and type(value) is int:
        return str(value)
    if name in _IDENTIFYING and not isinstance(value, str):
        raise Invalid(name, "must be a string.")
    if name in _EXACT:  # a text is JSON in a cell, or a template that is one string
        in_cell = isinstance(value, str) and re.match(r"\s*(\[|\{(?!\{))", value)
        return csv_cells.exact_structure(name, str(value)) if in_cell else value
    takes = {get_origin(option) or option for option in get_args(_TYPES.get(name))}
    if list in takes:
        names = csv_cells.names(name, value) if isinstance(value, str) else value
        return [each for each in names if each is not None] if isinstance(names, list) else names
    if int in takes:
        whole = re.fullmatch(r"([0-9]{1,9})([.,]00?)?", str(value))
        return int(whole[1]) if whole else value
    if takes - {str, UnsetType, NoneType} and isinstance(value, str):  # an object, or a choice
        return csv_cells.structure(name, value) if value.startswith(("{", "[")) else value.lower()
    return value
