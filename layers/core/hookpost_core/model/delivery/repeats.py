"""Making a request that arrives twice change a record once."""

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
    """The rule, made to leave alone a record that this request has changed already.

    Besides a second click, that covers a write whose reply was lost and which another writer has
    overtaken since.
    """

    def unless_repeated(record: R) -> R:
        if caller.request in record.requests or (after := rule(record)) == record:
            return record
        return replace(after, requests=(*record.requests, caller.request)[-REMEMBERED_REQUESTS:])

    return unless_repeated
