"""Whether endpoints are working. Even an enabled one may be blocked, or have just failed."""

from collections.abc import Sequence
from typing import NamedTuple

from hookpost_core.model.attempt.counters import Counters
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.ids import EndpointId
from hookpost_core.ordering import summaries
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.store import counter_store


class Health(NamedTuple):
    """What an endpoint's record does not say about how its deliveries are going."""

    counters: Counters
    blocked: bool  # the endpoint delivers in order, and a failed delivery keeps the rest waiting

    @property
    def healthy(self) -> bool:
        return not self.blocked and not self.counters.last_attempt_failed


def of(endpoints: Sequence[Endpoint]) -> dict[EndpointId, Health]:
    counters = counter_store.of_endpoints(endpoints)
    ordered = [endpoint for endpoint in endpoints if endpoint.config.ordered]
    verdicts = zip(ordered, map_concurrently(summaries.is_blocked, ordered), strict=True)
    blocked = {endpoint.id for endpoint, is_blocked in verdicts if is_blocked}
    return {e.id: Health(counters[e.id], e.id in blocked) for e in endpoints}
