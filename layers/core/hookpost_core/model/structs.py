"""The base classes of everything that is stored, or that a caller sends."""

from typing import Any

import msgspec


class Value(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    """Immutable data that can be stored as JSON.

    A field that has its default is not stored, so changing a default changes the stored format. So
    does renaming a field, unless `field(name=...)` keeps the name under which it is stored.
    """


class Part(Value, frozen=True, kw_only=True):
    """A group of related fields within a larger value.

    The grouping exists only in the code. `store/documents.py` stores the fields of a part beside
    those of its owner, so their stored names must be unique in the whole of that owner.
    """


class Record(Value, frozen=True, kw_only=True):
    """A value that is stored as one item of the table."""

    # Only the store sets these two fields. `version` identifies the write that this copy was read
    # from, and `source` is the DynamoDB item that the write left, in its ordinary form.
    version: str = ""
    source: dict[str, Any] | None = None


class Input(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, rename="camel"):
    """Data that a caller has sent. Its types have been checked, but not yet its values."""
