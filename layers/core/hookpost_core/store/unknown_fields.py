"""Preserving the fields that a newer release of Hookpost has stored in an item.

Two releases run at once during a deploy, and the older one runs again after a rollback. A write
replaces the whole item, so without this module the older release would drop what it does not know.
"""

from hookpost_core.model.refusals import TryAgain
from hookpost_core.store import documents
from hookpost_core.store.documents import Document
from hookpost_core.store.table import Item

# The attributes that this release computes for itself. If a write leaves one of them out, that is
# deliberate, so it is not copied from the old item.
_KNOWN_ATTRIBUTES = frozenset(
    ("pk", "sk", "v", "doc", "packed", "shard", "checkAt", "list", "order", "ttl", "test")
)


def carried_over(old: Item, new: Item, stored: Document, known: Document) -> Item:
    """Return the new item, plus whatever the old one has that this release does not know.

    `stored` is the old item's document, and `known` is the part of it that this release
    understands. Raise `TryAgain` if the write changes a nested object that has an unknown field.
    """
    new = {name: value for name, value in old.items() if name not in _KNOWN_ATTRIBUTES} | new
    # The round trip through text turns tuples into lists, as they are in `stored`.
    known = documents.from_text(documents.to_text(known))
    if known == stored:
        return new
    doc = documents.from_text(new["doc"]["S"])
    for name, value in stored.items():
        if name not in known:
            doc.setdefault(name, value)
        elif value != known[name] and name in doc:
            # The unknown field is inside a nested object, such as a job. If this write changes the
            # object, only the newer release could tell whether the field is still correct.
            if doc[name] != known[name]:
                raise TryAgain("A newer release has written this. Try again once it is deployed.")
            doc[name] = value
    return new | {"doc": {"S": documents.to_text(doc)}}
