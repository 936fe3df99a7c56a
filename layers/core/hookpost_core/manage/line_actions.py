"""What people see of an ordered endpoint's line."""

from msgspec import Struct

from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.ids import DeliveryId
from hookpost_core.store import delivery_store, line_store

MOST_COUNTED = 1000
# So many are read. Further back, one that was cancelled counts until the line reaches it.
_READ = 100
# A sender removes the entries ahead of a delivery that blocks, so it is among the first few.
_FRONT = 5


class Standing(Struct, frozen=True):
    first: Delivery | None
    behind: int  # up to `MOST_COUNTED` + 1


def standing(endpoint: Endpoint) -> Standing:
    front, rest = _in_line(endpoint, MOST_COUNTED)
    behind = len(front[1:]) + len(rest)
    return Standing(front[0] if front else None, min(behind, MOST_COUNTED + 1))


def is_blocked(endpoint: Endpoint) -> bool:
    """Whether the first delivery in its line has failed, and so holds up the rest."""
    entries = line_store.entries(endpoint.id, _FRONT)
    keys = (delivery_store.key(endpoint.id, entry.delivery) for entry in entries)
    return any(d.in_line and d.attempt_count for d in delivery_store.records.load_many(keys))


def count_waiting(endpoint: Endpoint, most: int) -> int:
    """How many are held, wait for a retry or stand in its line, up to `most` + 1."""
    front, rest = _in_line(endpoint, most) if endpoint.ordered else ([], [])
    return delivery_store.count_waiting(endpoint.id, most, [*(d.id for d in front), *rest])


def _in_line(endpoint: Endpoint, most: int) -> tuple[list[Delivery], list[DeliveryId]]:
    entries = line_store.entries(endpoint.id, most + _READ + 1)
    ids = list(dict.fromkeys(entry.delivery for entry in entries))
    keys = (delivery_store.key(endpoint.id, id) for id in ids[:_READ])
    return [found for found in delivery_store.records.load_many(keys) if found.in_line], ids[_READ:]
