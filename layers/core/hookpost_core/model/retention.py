"""Telling whether a stored item has expired.

An event's expiry is fixed when it is published. DynamoDB's TTL can delete an item days after that
time, so code that reads an item has to check for itself whether the item has expired.
"""

from typing import Protocol

from hookpost_core.model.times import Millis


class Expiring(Protocol):
    @property
    def expires_at(self) -> Millis | None: ...


def expired(item: Expiring, now: Millis) -> bool:
    return item.expires_at is not None and item.expires_at <= now
