"""Checking an endpoint's filter, and matching events against it.

A filter is an EventBridge event pattern over an event's `type` and `data`. Matching takes four
steps. The module `filter_patterns` parses the filter, `filter_plans` arranges its fields into a
tree called a plan, `filter_index` indexes the event's data, and the class `_Matcher` here evaluates
the plan on that index. A leaf of the plan is one field with its conditions.

Fields inside an array of objects must all match in the same element. To avoid a loop over the
elements, each part of a plan is evaluated for all of them at once. The elements are called the
scope, and the result is a mask: an integer with one bit set for each element that matches. So "and"
is `&`, and "or" is `|`. The outermost scope has a single element, which is the whole event.
"""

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
# This depth has room for the longest path together with as many `$or` as fit into a filter, and is
# well within Python's recursion limit.
_MAX_NESTING = MAX_PATH + 50


def checked(pattern: bytes, current: str | None = None) -> str:
    """Check a filter, and return it as it is stored: without spaces, but otherwise as written.

    `current` is the filter that the endpoint has now. That filter may be saved again even if
    the module `filter_mistakes` would refuse it as a new one.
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
        filter_mistakes.refuse_mistakes(json.loads(stored))
    # Compiling raises `Invalid` if the filter is not a valid pattern.
    _compiled(stored)
    return stored


class FilterableEvent:
    """An event that is to be matched against filters.

    Its data is parsed and indexed only when a filter first needs it, and later filters share that
    index. Only one thread at a time may use an instance.
    """

    def __init__(self, type: str, data: bytes) -> None:
        self._type = Field.of_text(type)
        self._json = data

    def matches(self, stored: str) -> bool:
        """Return whether the event matches a filter. `stored` is a result of `checked`."""
        holds, _ = _Matcher(self).evaluate(_compiled(stored), WholeEvent())
        return bool(holds)

    def field(self, path: Path) -> Field:
        """Return what the event has at a path, which starts with `type` or `data`."""
        return self._type if path[0] == "type" else self._data.at(path[1:])

    @cached_property
    def _data(self) -> Field:
        return Field.of_json(self._json)


@lru_cache(maxsize=256)
def _compiled(stored: str) -> Plan:
    return filter_plans.plan(filter_patterns.read(stored))


class _Matcher:
    """Evaluates the plan of one filter on one event.

    An `$or` can put the same leaf into several branches of a plan, so each leaf's results are
    cached.
    """

    def __init__(self, subject: FilterableEvent) -> None:
        self._field = lru_cache(maxsize=None)(subject.field)
        self._matching_values: dict[Leaf, int] = {}
        self._elements_without_field: dict[tuple[Leaf, Scope], int] = {}

    def evaluate(self, plan: Plan, scope: Scope) -> tuple[int, int]:
        """Return masks of the elements that satisfy the plan, and of those that do so by value.

        "By value" means that at least one value met a condition, so the match does not rest only on
        fields being absent. The difference matters because only a value can pick out an element of
        an array. For an array of an order's lines:

        - `{"sku": ["pan"], "gift": [{"exists": false}]}` needs one line with that sku and no gift.
        - `{"gift": [{"exists": false}]}` picks out no line, and matches only if no line has a gift.
        """
        match plan:
            case Leaf():
                if plan not in self._matching_values:
                    self._matching_values[plan] = self._field(plan.path).values_meeting(
                        plan.conditions
                    )
                by_value = scope.elements_holding(self._matching_values[plan])
                return by_value | self._by_absence(plan, scope), by_value
            case Inside(path, part):
                inner_scope = self._field(path).scope
                by_value = (
                    scope.elements_holding(self.evaluate(part, inner_scope)[1])
                    if inner_scope.elements
                    else 0
                )
                return by_value | self._by_absence(part, scope), by_value
            case AllOf(parts):
                holds, by_value = scope.elements, 0
                for part in parts:
                    part_holds, part_by_value = self.evaluate(part, scope)
                    holds &= part_holds
                    by_value |= part_by_value
                    if not holds:
                        break
                return holds, holds & by_value
            case AnyOf(parts):
                holds = by_value = 0
                for part in parts:
                    part_holds, part_by_value = self.evaluate(part, scope)
                    holds |= part_holds
                    by_value |= part_by_value
                    if by_value == scope.elements:
                        break
                return holds, by_value

    def _by_absence(self, plan: Plan, scope: Scope) -> int:
        """Return the mask of the scope's elements that satisfy the plan by absent fields alone.

        A field counts as absent from an element only if it has no value anywhere within that
        element.
        """
        match plan:
            case Leaf(or_absent=False):
                return 0
            case Leaf():
                if (plan, scope) not in self._elements_without_field:
                    present = scope.elements_holding(self._field(plan.path).all_values)
                    self._elements_without_field[plan, scope] = scope.elements ^ present
                return self._elements_without_field[plan, scope]
            case Inside(_, part):
                return self._by_absence(part, scope)
            case AllOf(parts):
                mask = scope.elements
                for part in parts:
                    mask = mask and mask & self._by_absence(part, scope)
                return mask
            case AnyOf(parts):
                mask = 0
                for part in parts:
                    mask |= self._by_absence(part, scope)
                return mask
