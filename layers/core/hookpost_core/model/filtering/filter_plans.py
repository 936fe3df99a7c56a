"""Arranging a filter's terms into a plan: a tree that groups fields by the object that they share.

A term is a `Leaf`, which is one field with its conditions, or an `$or`.

Fields inside an array of objects must all match in the same element, even if they are written with
dotted keys or in an `$or`. A plan expresses that by putting them under one `Inside`. In outline:

    {"data.lines.sku": ["pan"], "data.lines.count": [2]}
    Inside(data.lines, AllOf(sku, count))

An `$or` whose alternatives reach into different objects cannot go under one `Inside`. If other
terms share those objects, it is multiplied out: "a and (b or c)" becomes "(a and b) or (a and c)",
and each branch is then grouped by itself.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from hookpost_core.model.filtering.filter_patterns import Leaf, Or, Path, Term
from hookpost_core.model.refusals import Invalid

# The most leaves that a plan may have. Multiplying out can make their number grow exponentially.
MAX_EXPANDED_LEAVES = 100


class AllOf(Struct, frozen=True):
    parts: tuple["Plan", ...]


class AnyOf(Struct, frozen=True):
    parts: tuple["Plan", ...]


class Inside(Struct, frozen=True):
    """A plan whose `part` must hold within a single one of the objects at the path."""

    path: Path
    part: "Plan"


Plan = Leaf | AllOf | AnyOf | Inside


def plan(terms: Sequence[Term]) -> Plan:
    """Return the plan for a filter's terms. Raise `Invalid` if it would have too many leaves."""
    return _Planner().all_of(terms, 0)


class _Planner:
    """Builds one plan, and counts its leaves against `MAX_EXPANDED_LEAVES`."""

    def __init__(self) -> None:
        self._leaf_count = 0

    def all_of(self, terms: Sequence[Term], depth: int) -> Plan:
        """Return a plan in which all the terms hold. Their paths share the first `depth` keys."""
        # Terms on the event's type go first, because they may settle the answer before the data has
        # to be parsed.
        groups = sorted(_grouped_by_object(terms, depth), key=_reads_data)
        parts = tuple(self._plan_group(group, depth) for group in groups)
        return parts[0] if len(parts) == 1 else AllOf(parts)

    def _plan_group(self, terms: list[Term], depth: int) -> Plan:
        """Return the plan for one of the groups that `_grouped_by_object` has made."""
        if len(terms) == 1 and isinstance(terms[0], Leaf):
            return self._counted(terms[0])
        shared = _shared_object(terms)
        if len(shared) > depth:
            return Inside(shared, self.all_of(terms, len(shared)))
        # The terms share no deeper object, so the group has an `$or` that reaches into different
        # objects. Multiply it out: plan each of its alternatives together with the other terms.
        spanning_or = next(
            t for t in terms if isinstance(t, Or) and len(_shared_object([t])) == depth
        )
        rest = [term for term in terms if term is not spanning_or]
        plans = [
            self.all_of([*alternative, *rest], depth)
            for alternative in _alternatives_with_type_first(spanning_or)
        ]
        return AnyOf(tuple(plans))

    def _counted(self, leaf: Leaf) -> Leaf:
        self._leaf_count += 1
        if self._leaf_count > MAX_EXPANDED_LEAVES:
            raise Invalid(
                "filter",
                f"has $or lists that multiply out to more than {MAX_EXPANDED_LEAVES} fields. "
                "Use fewer, or keep the alternatives of each within one object.",
            )
        return leaf


def _grouped_by_object(terms: Sequence[Term], depth: int) -> list[list[Term]]:
    """Split the terms into groups, so that terms that reach into the same object stay together.

    Only the objects below the first `depth` keys count. At depth 1, `data.a.x` and `data.a.y` form
    one group, and `data.b.x` another. An `$or` that names fields in both objects joins the two
    groups.
    """
    groups: list[tuple[set[str], list[Term]]] = []
    for term in terms:
        keys = {path[depth] for path in _paths([term]) if len(path) > depth + 1}
        joined = [group for group in groups if group[0] & keys]
        groups = [group for group in groups if not group[0] & keys]
        members = [member for _, earlier in joined for member in earlier]
        groups.append((keys.union(*(group[0] for group in joined)), [*members, term]))
    return [members for _, members in groups]


def _shared_object(terms: Sequence[Term]) -> Path:
    """Return the path of the deepest object that holds all the fields of these terms."""
    parents = [path[:-1] for path in _paths(terms)]
    # The common prefix of the first and the last path in sorted order is common to all of them.
    first, last = min(parents), max(parents)
    if last[: len(first)] == first:
        return first
    return first[: next(n for n, key in enumerate(first) if key != last[n])]


def _alternatives_with_type_first(term: Or) -> list[tuple[Term, ...]]:
    """Return the alternatives, starting with those that can be decided without parsing the data."""
    return sorted(term.alternatives, key=_reads_data)


def _reads_data(terms: Sequence[Term]) -> bool:
    return any(path[0] == "data" for path in _paths(terms))


def _paths(terms: Sequence[Term]) -> Iterator[Path]:
    """Yield the path of every field in these terms, including those within an `$or`."""
    for term in terms:
        if isinstance(term, Leaf):
            yield term.path
        else:
            for alternative in term.alternatives:
                yield from _paths(alternative)
