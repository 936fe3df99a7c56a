"""Patterns of event types, such as `invoice.*`, in which a star stands for any run of characters.

Endpoints, replays and lists use them to choose events.
"""

import re
from collections.abc import Sequence

from hookpost_core.model.refusals import Invalid

MAX_EVENT_TYPES = 250
# A pattern may be two characters longer than an event type, so that ".*" can follow the longest
# type.
_PATTERN = re.compile(r"[A-Za-z0-9_.:/*-]{1,130}")


def checked(patterns: Sequence[str], field: str = "eventTypes") -> tuple[str, ...]:
    """Check a list of patterns, and return them without surrounding space or duplicates."""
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
    """Return whether the type matches any of the patterns. An empty list matches every type."""
    return not patterns or any(_matches_pattern(pattern, type) for pattern in patterns)


def _matches_pattern(pattern: str, type: str) -> bool:
    """Return whether the type matches one pattern.

    This uses no regular expression. A tenant can have 12,500 patterns (250 for each of 50
    endpoints), and compiling them would slow a publish.
    """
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
