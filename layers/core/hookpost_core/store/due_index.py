"""The due index: whatever still owes work, by when the monitor should look at it."""

from collections import defaultdict
from itertools import count

from hookpost_core.model.times import Millis
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.store import (
    table,
)
from hookpost_core.store.table import Item, ItemKey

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
