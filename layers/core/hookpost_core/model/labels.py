"""Checking channels, tags and metadata, which callers attach to records.

Events have channels and tags. Endpoints have channels and metadata, and tenants have metadata.
"""

import re
from collections.abc import Mapping, Sequence

from hookpost_core.model import text
from hookpost_core.model.refusals import Invalid

MAX_LABELS, MAX_LABEL_LENGTH = 10, 128
MAX_METADATA_BYTES = 4096


def tags(given: Sequence[str] | None, field: str = "tags") -> tuple[str, ...]:
    """Check a list of tags, and return them in the order given, without duplicates."""
    if len(given or ()) > MAX_LABELS:
        raise Invalid(field, f"holds more than the limit of {MAX_LABELS}.")
    checked = [text.optional(field, label, MAX_LABEL_LENGTH) for label in given or ()]
    if None in checked:
        raise Invalid(field, "holds an empty name. Remove it.")
    return tuple(dict.fromkeys(filter(None, checked)))


def channels(given: Sequence[str] | None) -> tuple[str, ...]:
    """Check a list of channels, and return them in the order given, without duplicates.

    A name cannot hold a space or a comma, because forms and commands take the whole list as one
    text, with those as separators.
    """
    names = tags(given, "channels")
    for name in names:
        if re.search(r"[\s,]", name):
            raise Invalid("channels", f"holds {name[:60]!r}. A name has no space or comma in it.")
    return names


def metadata(given: Mapping[str, str] | None) -> dict[str, str]:
    """Check the names and the total size of metadata, and return a copy of it."""
    size = sum(len(name.encode()) + len(value.encode()) for name, value in (given or {}).items())
    if size > MAX_METADATA_BYTES:
        raise Invalid(
            "metadata", f"is larger than the limit of {MAX_METADATA_BYTES:,} bytes in all."
        )
    if "" in (given or {}):
        raise Invalid("metadata", "has an empty name. Remove it.")
    return dict(given or {})
