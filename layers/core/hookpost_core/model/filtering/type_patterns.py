"""Patterns of event types, like invoice.*, by which endpoints, replays and lists choose events."""

import re
from collections.abc import Sequence

from hookpost_core.model.refusals import Invalid

MAX_EVENT_TYPES = 250
# Two more characters than a type, for the ".*" after a prefix of full length.
_PATTERN = re.compile(r"[A-Za-z0-9_.:/*-]{1,130}")


def checked(patterns: Sequence[str], field: str = "eventTypes") -> tuple[str, ...]:
    if len(patterns) > MAX_EVENT_TYPES:
        raise Invalid(field, f"holds more than the limit of {MAX_EVENT_TYPES}. Use a.*.")
    unique = tuple(dict.fromkeys(pattern.strip() for pattern in patterns))
    for pattern in unique:
        if not _PATTERN.fullmatch(pattern):
            raise Invalid(
                field,
                f"holds {pattern[:60]!r}. Use names like invoice.paid or invoice.*, "
                "or leave it empty for all events.",
            )
    return unique


def matches(patterns: Sequence[str], type: str) -> bool:
    return not patterns or any(_fits(pattern, type) for pattern in patterns)


def _fits(pattern: str, type: str) -> bool:
    """A star stands for any run of characters. Compiling 12,500 patterns would slow a publish."""
    if "*" not in pattern:
        return type == pattern
    first, *middle, last = pattern.split("*")
    if not type.startswith(first):
        return False
    rest = type.removeprefix(first)
    for part in filter(None, middle):
        _, found, rest = rest.partition(part)
        if not found:
            return False
    return rest.endswith(last)
