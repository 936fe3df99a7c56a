"""Measures the CPU time to match one event of 1 MiB against 50 filters of the largest size.

A "family" is one way to build an expensive filter. Each figure is for one shape of event data, with
the family that is slowest on it. The time includes compiling the filters and parsing the data.
"""

import itertools
import json
import random
import string
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from benchmarks import samples
from benchmarks.rig import Figure
from hookpost_core.model.filtering import filters

SIZE, FILTERS = 1024 * 1024, 50

Pattern = dict[str, Any]
# A family builds a pattern for the elements of the data's `lines` array. It takes a random
# generator, the name of a numeric field and the name of a text field.
Family = Callable[[random.Random, str, str], Pattern]


def figures() -> Iterator[Figure]:
    for name, data, number_field, text_field in _data_shapes():
        seconds = max(
            _matching_seconds(data, family, number_field, text_field) for family in FAMILIES
        )
        yield Figure.at_most(f"CPU for {FILTERS} filters on 1 MiB of {name}", seconds, 1, "s")


def _matching_seconds(data: bytes, family: Family, number_field: str, text_field: str) -> float:
    rng = random.Random(1)
    patterns = [{"data": {"lines": family(rng, number_field, text_field)}} for _ in range(FILTERS)]
    stored = [filters.checked(json.dumps(pattern).encode()) for pattern in patterns]
    assert len(set(stored)) == FILTERS and len(data) <= SIZE
    filters._compiled.cache_clear()
    started = time.process_time()
    subject = filters.FilterableEvent("order.paid", data)
    for pattern in stored:
        subject.matches(pattern)
    return time.process_time() - started


def _data_shapes() -> Iterator[tuple[str, bytes, str, str]]:
    """Yield (label, event data, name of a numeric field, name of a text field) for each shape."""
    rng = random.Random(2)

    def many(item: Callable[[], str]) -> Iterator[str]:
        return (item() for _ in itertools.count())

    def word() -> str:
        return f'"{"".join(rng.choices(string.ascii_letters, k=3))}"'

    def numbers() -> str:
        return f'{{"a":{json.dumps(rng.sample(range(1000), 30), separators=(",", ":"))}}}'

    def array(items: Iterable[str]) -> bytes:
        return _filled_to_size('{"lines":[{"a":1},{"a":[', items, "]}]}")

    def lines(item: Callable[[], str]) -> bytes:
        return _filled_to_size('{"lines":[', many(item), "]}")

    deep = ".".join("a" * 95)
    yield "order lines", samples.order(1, SIZE), "amount", "id"
    yield "half a million digits", array(many(lambda: str(rng.randrange(10)))), "a", "a"
    yield "different numbers", array(many(lambda: f"{rng.uniform(-999, 999):.2f}")), "a", "a"
    yield "different texts", array(many(word)), "a", "a"
    yield "tiny objects", lines(lambda: f'{{"a":{rng.randrange(1000)}}}'), "a", "a"
    yield "objects with arrays", lines(numbers), "a", "a"
    yield "deep objects", lines(lambda: '{"a":' * 95 + word() + "}" * 95), deep, deep
    yield "dotted keys", lines(lambda: f'{{"{deep}":{word()}}}'), deep, deep
    yield "one number", array(["1e" + "9" * (SIZE - 100)]), "a", "a"


def _filled_to_size(start: str, items: Iterable[str], end: str) -> bytes:
    """Join as many items between `start` and `end` as fit into `SIZE` bytes."""
    room, chosen = SIZE - len(start) - len(end), []
    for item in items:
        if (room := room - len(item) - 1) < 0:
            break
        chosen.append(item)
    return (start + ",".join(chosen) + end).encode()


def _range(rng: random.Random) -> Pattern:
    return {"numeric": [">", rng.randint(-900, 400), "<", rng.randint(500, 20_000)]}


def _ranges(rng: random.Random, number_field: str, text_field: str) -> Pattern:
    return {number_field: [_range(rng) for _ in range(19)], "missing": [{"exists": False}]}


def _affixes(rng: random.Random, number_field: str, text_field: str) -> Pattern:
    """Build a pattern of prefixes and suffixes, both with and without regard to case.

    This is expensive because each of those four forms needs the data's texts sorted differently.
    """
    conditions = []
    for name in ["prefix", "suffix"] * 4:
        letter = rng.choice(string.ascii_letters)
        conditions += [{name: letter}, {name: {"equals-ignore-case": letter}}]
    return {"$or": [{text_field: conditions}, {number_field: [_range(rng) for _ in range(4)]}]}


def _long_lists(rng: random.Random, number_field: str, text_field: str) -> Pattern:
    values = rng.sample(range(1000), 850)
    lists = [{"anything-but": values[start::19]} for start in range(19)]
    return {number_field: lists, "missing": [{"exists": False}]}


def _alternatives(rng: random.Random, number_field: str, text_field: str) -> Pattern:
    """Build a `$or` whose branches reach into different objects, and so must be multiplied out."""
    absent = [{"exists": False}]
    spread = [{"x.a": absent}, {"y.a": absent}, {"x.b": absent}, {"y.b": absent}]
    alternatives = [{number_field: [_range(rng)]} for _ in range(8)]
    alternatives += [{text_field: [{"anything-but": {"suffix": letter}}]} for letter in "ab"]
    return {"$or": spread + alternatives} | {f"{x}.{c}": absent for x in "xy" for c in "cde"}


FAMILIES: tuple[Family, ...] = (_ranges, _affixes, _long_lists, _alternatives)
