"""Converting between an endpoint's filter and the form's rows of field, operator and value.

A filter is stored as an EventBridge pattern in JSON. A filter that rows cannot express is shown and
typed as JSON instead. `typed` holds the text of each of the form's inputs, by the input's name.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import reduce
from itertools import groupby
from typing import Any, NamedTuple

import msgspec

from dashboard_pages.endpoint_form import filter_cells
from dashboard_pages.endpoint_form.filter_cells import UnclearRow
from hookpost_core.model.filtering import filter_mistakes
from hookpost_core.model.filtering.filter_patterns import LITERAL
from hookpost_core.model.refusals import Invalid

# The operators that a row offers, each with its label.
OPERATORS = {
    "is": "is",
    "anything-but": "is not",
    "prefix": "starts with",
    "suffix": "ends with",
    ">": "is more than",
    ">=": "is at least",
    "<": "is less than",
    "<=": "is at most",
    "exists": "is there",
    "missing": "is missing",
}
MOST_ROWS = 40

_COMPARISONS = {">", ">=", "<", "<="}
_encode = msgspec.json.Encoder(decimal_format="number").encode


class Row(NamedTuple):
    field: str = ""
    operator: str = "is"
    value: str = ""


def rows(typed: Mapping[str, str]) -> list[Row]:
    """Return the form's filter rows, leaving out those that are blank."""
    all_rows = (
        Row(*(typed.get(f"filter.{number}.{part}", "").strip() for part in Row._fields))
        for number in range(MOST_ROWS)
    )
    return [row for row in all_rows if row.field or row.value]


def as_json(typed: Mapping[str, str]) -> bytes:
    """Return the form's filter as JSON, from either its rows or its JSON input."""
    typed_rows, text = rows(typed), typed["filter"].strip()
    if typed_rows and text:
        raise Invalid("filter", "has both rows and JSON. Keep one of the two.")
    try:
        return (
            _encode(_with_literals(_pattern(typed_rows)))
            if typed_rows
            else (text or "null").encode()
        )
    except UnicodeEncodeError:
        raise Invalid("filter", "holds half of a surrogate pair. Remove it.") from None


def as_typed(filter: str | None) -> dict[str, str]:
    """Return the inputs that show a saved filter: rows if possible, and otherwise JSON."""
    if (saved_rows := _as_rows(filter or "{}")) is None:
        return {"filter": filter or ""}
    return {
        f"filter.{number}.{part}": text
        for number, row in enumerate(saved_rows)
        for part, text in row._asdict().items()
    }


def in_words(filter: str) -> str:
    """Describe a filter in words, such as `data.total is more than 5, and type is a or is b`.

    A filter that rows cannot express is returned as its JSON.
    """
    fields = []
    for field, group in groupby(_as_rows(filter) or (), lambda row: row.field):
        field_rows = list(group)
        conjunction = (
            " and " if field_rows[0].operator in ("anything-but", *_COMPARISONS) else " or "
        )
        tests = (f"{OPERATORS[row.operator]} {row.value}".strip() for row in field_rows)
        fields.append(f"{field} {conjunction.join(tests)}")
    return ", and ".join(fields) or filter


def _as_rows(filter: str) -> list[Row] | None:
    """Convert a filter to rows. Return None unless those rows convert back to the same filter."""
    try:
        pattern = json.loads(filter, parse_float=Decimal)
        pattern.pop(LITERAL, None)
        candidate_rows = list(_rows_of_pattern(pattern, ""))
        return (
            candidate_rows
            if len(candidate_rows) <= MOST_ROWS and _pattern(candidate_rows) == pattern
            else None
        )
    except (Invalid, ArithmeticError, ValueError):
        return None


def _pattern(filter_rows: list[Row]) -> dict[str, Any]:
    """Build the pattern that the rows stand for.

    Raise `Invalid` for the first row that is unclear, or that does not fit with the rows above it.
    """
    by_field: dict[str, list[Row]] = {}
    pattern: dict[str, Any] = {}
    for number, row in enumerate(filter_rows):
        try:
            field = filter_cells.field(row.field)
            if any(field.startswith(f"{f}.") or f.startswith(f"{field}.") for f in by_field):
                raise UnclearRow("and an earlier one name a field and a field within it. Keep one.")
            by_field.setdefault(field, []).append(row)
            *parents, name = field.split(".")
            node = reduce(lambda outer, key: outer.setdefault(key, {}), parents, pattern)
            node[name] = _conditions(by_field[field])
            if field == "type":
                _require_possible_types(node[name])
        except UnclearRow as unclear:
            raise Invalid(f"filter.{number}", f"row {number + 1} {unclear}") from None
    return pattern


def _require_possible_types(conditions: list[Any]) -> None:
    """Refuse conditions on the event's type that look like a mistake, such as `invoice.*`."""
    for mistake in filter_mistakes.find({"type": conditions}):
        raise UnclearRow(
            f"{mistake.fault} For types like invoice.*, use “starts with”. "
            "For a field of the data, write data.type."
        )


def _with_literals(pattern: dict[str, Any]) -> dict[str, Any]:
    """List, under `$literal`, the pattern's keys and texts that would be taken for mistakes.

    Saving a filter refuses likely mistakes, such as a key named `prefix` or a `*` in a text, unless
    they are in that list. Ambiguous rows have been refused by now, so any that remain are meant
    exactly as they are written.
    """
    literals = filter_mistakes.literals(pattern)
    return pattern | {LITERAL: literals} if literals else pattern


def _conditions(field_rows: list[Row]) -> list[Any]:
    """Combine all the rows for one field into that field's list of conditions.

    The rows can ask for any of some values, for none of some values, or for a numeric range.
    """
    operators = {row.operator for row in field_rows}
    if operators == {"anything-but"}:
        return [{"anything-but": _excluded_values(field_rows)}]
    if operators <= _COMPARISONS:
        return [{"numeric": _numeric_range(field_rows)}]
    if operators >= {"prefix", "suffix"}:
        raise UnclearRow(
            "would let through what either starts or ends so: a filter cannot require both of one "
            "field. Keep one of the two rows, or write the filter as JSON if you do mean either."
        )
    if operators == {"exists"} or operators <= {"is", "prefix", "suffix", "missing"}:
        return list(map(_condition, field_rows))
    raise UnclearRow("does not go with the other rows for its field. Write the filter as JSON.")


def _condition(row: Row) -> Any:
    if row.operator == "is":
        return filter_cells.value(row.value)
    if row.operator in ("prefix", "suffix"):
        return {row.operator: filter_cells.text(row.value)}
    if row.value.lower() not in ("", "true", "yes"):
        raise UnclearRow("takes no value. Choose “is there” or “is missing”, and leave it empty.")
    return {"exists": row.operator == "exists"}


def _excluded_values(field_rows: list[Row]) -> Any:
    values = [filter_cells.value(row.value) for row in field_rows]
    if values[-1] is None or isinstance(values[-1], bool):
        raise UnclearRow(
            "uses “is not”, which takes only texts and numbers. Say what the field must be, such "
            "as “is” false. A further row “is missing” also lets through events without it."
        )
    if len({isinstance(value, str) for value in values}) > 1:
        raise UnclearRow(
            "mixes kinds: the “is not” rows of a field take only texts or only numbers."
        )
    return values if len(values) > 1 else values[0]


def _numeric_range(field_rows: list[Row]) -> list[Any]:
    if len({row.operator[0] for row in field_rows}) < len(field_rows):
        raise UnclearRow("repeats a bound. A field can have one lower and one upper bound.")
    lower_first = sorted(field_rows, key=lambda row: row.operator.startswith("<"))
    bounds = [(row.operator, filter_cells.number(row.value)) for row in lower_first]
    if len(bounds) == 2:
        (above, low), (below, high) = bounds
        if low > high or (low == high and (above, below) != (">=", "<=")):
            raise UnclearRow("contradicts the field's other bound. No number lies between the two.")
    return [part for bound in bounds for part in bound]


def _rows_of_pattern(node: dict[str, Any], prefix: str) -> Iterator[Row]:
    for name, inner in node.items():
        if isinstance(inner, dict):
            yield from _rows_of_pattern(inner, f"{prefix}{name}.")
        else:
            pairs = (pair for condition in inner for pair in _operators_and_values(condition))
            yield from (Row((prefix + name).strip(), operator, text) for operator, text in pairs)


def _operators_and_values(condition: Any) -> list[tuple[str, str]]:
    if not isinstance(condition, dict):
        return [("is", _value_as_typed(condition))]
    operator, operand = next(iter(condition.items()))
    if operator == "exists":
        return [("exists" if operand else "missing", "")]
    operands = operand if isinstance(operand, list) else [operand]
    if operator == "numeric":
        return list(
            zip(map(str, operands[::2]), map(_value_as_typed, operands[1::2]), strict=False)
        )
    return [(operator, _value_as_typed(value)) for value in operands]


def _value_as_typed(value: Any) -> str:
    """Return a value as the text for a row's input.

    A string is left without quotes if it would be parsed back the same. All else is written as
    JSON.
    """
    if isinstance(value, str) and value.isprintable() and value.strip() == value:
        with suppress(UnclearRow):
            if filter_cells.value(value) == value:
                return value
    return _encode(value).decode()
