"""The due index: whatever still owes work, by when the monitor should look at it."""

from collections import defaultdict
from itertools import count

from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.event.events import Event
from hookpost_core.model.job.jobs import StackJobs
from hookpost_core.model.lines import Line
from hookpost_core.model.tenant.tenants import Tenant
from hookpost_core.model.times import Millis
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.store import (
    delivery_store,
    endpoint_store,
    event_store,
    line_store,
    stack_store,
    table,
    tenant_store,
)
from hookpost_core.store.table import Item, ItemKey

Owing = Delivery | Endpoint | Event | Tenant | StackJobs | Line

# A run reads this many keys for each item that it takes, so that it can choose fairly among them.
_LOOK_AHEAD = 5


def items(now: Millis, per_shard: int) -> list[Item]:
    """The longest overdue of each shard, read afresh because the index may lag.

    Partitions take turns, so that one endpoint's backlog does not hide the others' lost wake-ups.
    """

    def of_shard(shard: int) -> list[Item]:
        entries: list[Item] = table.call(
            "query",
            IndexName=table.DUE_INDEX,
            KeyConditionExpression="#shard = :shard AND checkAt <= :now",
            ExpressionAttributeNames={"#shard": "shard"},
            ExpressionAttributeValues={":shard": {"N": str(shard)}, ":now": {"N": str(now)}},
            Limit=_LOOK_AHEAD * per_shard,
        )["Items"]
        turns: defaultdict[str, count[int]] = defaultdict(count)
        return sorted(entries, key=lambda entry: next(turns[ItemKey.of(entry).pk]))[:per_shard]

    shards = map_concurrently(of_shard, range(table.DUE_SHARDS))
    found = table.get_many(ItemKey.of(entry) for shard in shards for entry in shard).values()
    return [item for item in found if "checkAt" in item and int(item["checkAt"]["N"]) <= now]


def read(item: Item) -> Owing:
    key = ItemKey.of(item)
    if key == stack_store.KEY:
        return stack_store.records.read(item)
    if key.sk == line_store.SORT_KEY:
        return line_store.records.read(item)
    if key.sk == tenant_store.SORT_KEY:
        return tenant_store.records.read(item)
    if key.sk.startswith(endpoint_store.PREFIX):
        return endpoint_store.records.read(item)
    if key.pk.startswith(event_store.PREFIX):
        return event_store.records.read(item)
    return delivery_store.records.read(item)
