"""Making sure that a request that arrives twice changes a record only once.

An endpoint or a delivery remembers the tokens of the latest requests that have changed it.
"""

from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from hookpost_core.model.access.callers import Caller
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.endpoint.endpoints import Endpoint

R = TypeVar("R", Delivery, Endpoint)

# A repeat follows its request closely, so a record needs to remember only its latest few.
REMEMBERED_REQUESTS = 5


def once(caller: Caller, rule: Callable[[R], R]) -> Callable[[R], R]:
    """Wrap a rule so that it does nothing to a record that the caller's request has already
    changed.

    That covers a second click on a button. It also covers a write that is retried because its
    response was lost, after another writer has changed the record in the meantime.
    """

    def unless_repeated(record: R) -> R:
        if caller.request in record.requests or (after := rule(record)) == record:
            return record
        return replace(after, requests=(*record.requests, caller.request)[-REMEMBERED_REQUESTS:])

    return unless_repeated
