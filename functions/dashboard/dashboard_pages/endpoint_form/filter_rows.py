"""A filter as rows of field, operator and value. What rows cannot say is typed as JSON."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import reduce
from itertools import groupby
from typing import Any, NamedTuple

import msgspec

from dashboard_pages.endpoint_form import filter_cells
from dashboard_pages.endpoint_form.filter_cells import Unclear
from hookpost_core.model.filtering import filter_mistakes
from hookpost_core.model.filtering.filter_patterns import LITERAL
from hookpost_core.model.refusals import Invalid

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
    """Those that are not blank."""
    found = (
        Row(*(typed.get(f"filter.{number}.{part}", "").strip() for part in Row._fields))
        for number in range(MOST_ROWS)
    )
    return [row for row in found if row.field or row.value]


def as_json(typed: Mapping[str, str]) -> bytes:
    given, text = rows(typed), typed["filter"].strip()
    if given and text:
        raise Invalid("filter", "has both rows and JSON. Keep one of the two.")
    try:
        return _encode(_with_literals(_pattern(given))) if given else (text or "null").encode()
    except UnicodeEncodeError:
        raise Invalid("filter", "holds half of a surrogate pair. Remove it.") from None


def as_typed(filter: str | None) -> dict[str, str]:
    if (found := _as_rows(filter or "{}")) is None:
        return {"filter": filter or ""}
    return {
        f"filter.{number}.{part}": text
        for number, row in enumerate(found)
        for part, text in row._asdict().items()
    }


def in_words(filter: str) -> str:
    """Such as `data.total is more than 5, and type is a or is b`, or else the JSON."""
    fields = []
    for field, some in groupby(_as_rows(filter) or (), lambda row: row.field):
        alike = list(some)
        joint = " and " if alike[0].operator in ("anything-but", *_COMPARISONS) else " or "
        tests = (f"{OPERATORS[row.operator]} {row.value}".strip() for row in alike)
        fields.append(f"{field} {joint.join(tests)}")
    return ", and ".join(fields) or filter


def _as_rows(filter: str) -> list[Row] | None:
    """None unless rows would give the very same filter."""
    try:
        pattern = json.loads(filter, parse_float=Decimal)
        pattern.pop(LITERAL, None)
        found = list(_rows_of(pattern, ""))
        return found if len(found) <= MOST_ROWS and _pattern(found) == pattern else None
    except (Invalid, ArithmeticError, ValueError):
        return None


def _pattern(given: list[Row]) -> dict[str, Any]:
    """A refusal names the first row that does not go with those above it."""
    by_field: dict[str, list[Row]] = {}
    pattern: dict[str, Any] = {}
    for number, row in enumerate(given):
        try:
            field = filter_cells.field(row.field)
            if any(field.startswith(f"{f}.") or f.startswith(f"{field}.") for f in by_field):
                raise Unclear("and an earlier one name a field and a field within it. Keep one.")
            by_field.setdefault(field, []).append(row)
            *parents, name = field.split(".")
            node = reduce(lambda outer, key: outer.setdefault(key, {}), parents, pattern)
            node[name] = _conditions(by_field[field])
            if field == "type":
                _require_possible_types(node[name])
        except Unclear as unclear:
            raise Invalid(f"filter.{number}", f"row {number + 1} {unclear}") from None
    return pattern


def _require_possible_types(conditions: list[Any]) -> None:
    for mistake in filter_mistakes.find({"type": conditions}):
        raise Unclear(
            f"{mistake.fault} For types like invoice.*, use “starts with”. "
            "For a field of the data, write data.type."
        )


def _with_literals(pattern: dict[str, Any]) -> dict[str, Any]:
    """Rows refuse what is in doubt, so a key like `prefix` or a quoted `*` is meant as it is."""
    literals = filter_mistakes.literals(pattern)
    return pattern | {LITERAL: literals} if literals else pattern


def _conditions(some: list[Row]) -> list[Any]:
    """Several rows for one field: any of some values, none of them, or a range."""
    operators = {row.operator for row in some}
    if operators == {"anything-but"}:
        return [{"anything-but": _excluded(some)}]
    if operators <= _COMPARISONS:
        return [{"numeric": _range(some)}]
    if operators >= {"prefix", "suffix"}:
        raise Unclear(
            "would let through what either starts or ends so: a filter cannot require both of one "
            "field. Keep one of the two rows, or write the filter as JSON if you do mean either."
        )
    if operators == {"exists"} or operators <= {"is", "prefix", "suffix", "missing"}:
        return list(map(_condition, some))
    raise Unclear("does not go with the other rows for its field. Write the filter as JSON.")


def _condition(row: Row) -> Any:
    if row.operator == "is":
        return filter_cells.value(row.value)
    if row.operator in ("prefix", "suffix"):
        return {row.operator: filter_cells.text(row.value)}
    if row.value.lower() not in ("", "true", "yes"):
        raise Unclear("takes no value. Choose “is there” or “is missing”, and leave it empty.")
    return {"exists": row.operator == "exists"}


def _excluded(some: list[Row]) -> Any:
    values = [filter_cells.value(row.value) for row in some]
    if values[-1] is None or isinstance(values[-1], bool):
        raise Unclear(
            "uses “is not”, which takes only texts and numbers. Say what the field must be, such "
            "as “is” false. A further row “is missing” also lets through events without it."
        )
    if len({isinstance(value, str) for value in values}) > 1:
        raise Unclear("mixes kinds: the “is not” rows of a field take only texts or only numbers.")
    return values if len(values) > 1 else values[0]


def _range(some: list[Row]) -> list[Any]:
    if len({row.operator[0] for row in some}) < len(some):
        raise Unclear("repeats a bound. A field can have one lower and one upper bound.")
    lower_first = sorted(some, key=lambda row: row.operator.startswith("<"))
    bounds = [(row.operator, filter_cells.number(row.value)) for row in lower_first]
    if len(bounds) == 2:
        (above, low), (below, high) = bounds
        if low > high or (low == high and (above, below) != (">=", "<=")):
            raise Unclear("contradicts the field's other bound. No number lies between the two.")
    return [part for bound in bounds for part in bound]


def _rows_of(node: dict[str, Any], prefix: str) -> Iterator[Row]:
    for name, inner in node.items():
        if isinstance(inner, dict):
            yield from _rows_of(inner, f"{prefix}{name}.")
        else:
            pairs = (pair for condition in inner for pair in _operations(condition))
            yield from (Row((prefix + name).strip(), operator, text) for operator, text in pairs)


def _operations(condition: Any) -> list[tuple[str, str]]:
    if not isinstance(condition, dict):
        return [("is", _text(condition))]
    operator, operand = next(iter(condition.items()))
    if operator == "exists":
        return [("exists" if operand else "missing", "")]
    operands = operand if isinstance(operand, list) else [operand]
    if operator == "numeric":
        return list(zip(map(str, operands[::2]), map(_text, operands[1::2]), strict=False))
    return [(operator, _text(one)) for one in operands]


def _text(value: Any) -> str:
    """A text without quotes if it would be read back the same, and anything else as JSON."""
    if isinstance(value, str) and value.isprintable() and value.strip() == value:
        with suppress(Unclear):
            if filter_cells.value(value) == value:
                return value
    return _encode(value).decode()
