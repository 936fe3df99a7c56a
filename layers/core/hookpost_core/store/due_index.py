"""Reading the `due` index, in which the monitor finds overdue work.

Every item with unfinished work is in this index, sorted by the time at which the monitor should
look at it.
"""

from collections import defaultdict
from itertools import count

from hookpost_core.model.times import Millis
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.store import (
    table,
)
from hookpost_core.store.table import Item, ItemKey

# For each item that `items` may return, it reads this many index entries, so that it can choose
# fairly among their partitions.
_LOOK_AHEAD = 5


def items(now: Millis, per_shard: int) -> list[Item]:
    """Return up to `per_shard` overdue items from each shard, preferring the longest overdue.

    Within a shard, every partition gets one item before any gets a second. An endpoint's deliveries
    share a partition, so one endpoint's backlog does not hide the lost wake-ups of other endpoints.
    The items are then read from the table and checked again, because the index may lag.
    """

    def entries_of_shard(shard: int) -> list[Item]:
        entries: list[Item] = table.call(
            "query",
            IndexName=table.DUE_INDEX,
            KeyConditionExpression="#shard = :shard AND checkAt <= :now",
            ExpressionAttributeNames={"#shard": "shard"},
            ExpressionAttributeValues={":shard": {"N": str(shard)}, ":now": {"N": str(now)}},
            Limit=_LOOK_AHEAD * per_shard,
        )["Items"]
        rank_in_partition: defaultdict[str, count[int]] = defaultdict(count)
        entries.sort(key=lambda entry: next(rank_in_partition[ItemKey.of(entry).pk]))
        return entries[:per_shard]

    entries_by_shard = map_concurrently(entries_of_shard, range(table.DUE_SHARDS))
    current_items = table.get_many(
        ItemKey.of(entry) for shard in entries_by_shard for entry in shard
    ).values()
    return [
        item for item in current_items if "checkAt" in item and int(item["checkAt"]["N"]) <= now
    ]
