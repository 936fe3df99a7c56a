"""An endpoint's filter: an EventBridge event pattern, matched against an event's type and data."""

import json
from functools import cached_property, lru_cache

import msgspec

from hookpost_core.model.filtering import filter_mistakes, filter_patterns, filter_plans
from hookpost_core.model.filtering.filter_index import Field, Scope, WholeEvent
from hookpost_core.model.filtering.filter_patterns import EXAMPLE, MAX_PATH, Leaf, Path
from hookpost_core.model.filtering.filter_plans import AllOf, AnyOf, Inside, Plan
from hookpost_core.model.json_text import raw_json
from hookpost_core.model.refusals import Invalid

MAX_BYTES = 4096
# Room for the longest path with every `$or` that fits, and well within Python's recursion limit.
_MAX_NESTING = MAX_PATH + 50


def checked(pattern: bytes, current: str | None = None) -> str:
    """The pattern as it is stored: compact, with the same digits, order and escapes.

    `current` is the endpoint's filter. It may be saved again even if it looks like a mistake.
    """
    if raw_json.deeper_than(pattern, _MAX_NESTING):
        raise Invalid("filter", f"is nested deeper than {_MAX_NESTING} levels. Flatten it.")
    try:
        compact = raw_json.respaced(pattern, indent=-1)
        stored = compact.decode()
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise Invalid("filter", f"must be JSON in UTF-8, like {EXAMPLE}.") from None
    if len(compact) > MAX_BYTES:
        raise Invalid(
            "filter",
            f"takes {len(compact):,} bytes without spaces, over the limit of {MAX_BYTES:,}. "
            "Shorten its lists, or use a prefix or a range.",
        )
    if current is None or json.loads(stored) != json.loads(current):
        filter_mistakes.refuse(json.loads(stored))
    _compiled(stored)
    return stored


class Subject:
    """One event, to be matched against many filters by one thread at a time."""

    def __init__(self, type: str, data: bytes) -> None:
        self._type = Field.of_text(type)
        self._json = data

    def matches(self, stored: str) -> bool:
        """`stored` is what `checked` returned."""
        holds, _ = _Match(self).of(_compiled(stored), WholeEvent())
        return bool(holds)

    def field(self, path: Path) -> Field:
        return self._type if path[0] == "type" else self._data.at(path[1:])

    @cached_property
    def _data(self) -> Field:
        return Field.of_json(self._json)


@lru_cache(maxsize=256)
def _compiled(stored: str) -> Plan:
    return filter_plans.plan(filter_patterns.read(stored))


class _Match:
    """One filter against one event, for all the objects of a scope at once."""

    def __init__(self, subject: Subject) -> None:
        self._field = lru_cache(maxsize=None)(subject.field)
        self._values: dict[Leaf, int] = {}
        self._absences: dict[tuple[Leaf, Scope], int] = {}

    def of(self, plan: Plan, scope: Scope) -> tuple[int, int]:
        """The objects in which the plan holds, and those of them in which a value took part.

        Only a value picks an element of an array. A field that must be absent is looked for in the
        element that another field has picked, or else in all of them.
        """
        match plan:
            case Leaf():
                if plan not in self._values:
                    self._values[plan] = self._field(plan.path).meeting(plan.conditions)
                by_value = scope.holding(self._values[plan])
                return by_value | self._by_absence(plan, scope), by_value
            case Inside(path, part):
                inner = self._field(path).scope
                by_value = scope.holding(self.of(part, inner)[1]) if inner.objects else 0
                return by_value | self._by_absence(part, scope), by_value
            case AllOf(parts):
                holds, by_value = scope.objects, 0
                for part in parts:
                    part_holds, part_by_value = self.of(part, scope)
                    holds &= part_holds
                    by_value |= part_by_value
                    if not holds:
                        break
                return holds, holds & by_value
            case AnyOf(parts):
                holds = by_value = 0
                for part in parts:
                    part_holds, part_by_value = self.of(part, scope)
                    holds |= part_holds
                    by_value |= part_by_value
                    if by_value == scope.objects:
                        break
                return holds, by_value

    def _by_absence(self, plan: Plan, scope: Scope) -> int:
        """The objects in which the plan holds through absent fields alone."""
        match plan:
            case Leaf(or_absent=False):
                return 0
            case Leaf():
                if (plan, scope) not in self._absences:
                    present = scope.holding(self._field(plan.path).present)
                    self._absences[plan, scope] = scope.objects ^ present
                return self._absences[plan, scope]
            case Inside(_, part):
                return self._by_absence(part, scope)
            case AllOf(parts):
                mask = scope.objects
                for part in parts:
                    mask = mask and mask & self._by_absence(part, scope)
                return mask
            case AnyOf(parts):
                mask = 0
                for part in parts:
                    mask |= self._by_absence(part, scope)
                return mask
