"""Storing the state of each endpoint's rate limit, which all senders share."""

from hookpost_core.model.delivery.token_bucket import RateState
from hookpost_core.model.ids import EndpointId
from hookpost_core.store.records import Records
from hookpost_core.store.table import ItemKey


def key(endpoint: EndpointId) -> ItemKey:
    return ItemKey(f"pace#{endpoint}", "pace")


class _RateStates(Records[RateState]):
    kind = RateState

    def key(self, record: RateState) -> ItemKey:
        return key(record.endpoint)


records = _RateStates()


def get(endpoint: EndpointId) -> RateState:
    return records.load(key(endpoint)) or RateState(endpoint=endpoint)
