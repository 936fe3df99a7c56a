"""Makes moto's secondary indexes lag behind its table, as DynamoDB's do.

A query of an index sees the table as it was `lag` milliseconds ago on the test's clock. So a new
entry appears late, and an entry that has been removed or moved lingers.

Tests check their results with GET requests, so a GET sees the indexes without any lag. To test what
a GET sees while they lag, set `world.aws.indexes.for_readers`.
"""

from collections import defaultdict, deque

from moto.dynamodb.models.dynamo_type import DynamoType
from moto.dynamodb.models.table import Table

from hookpost_core.runtime import clock

USUAL_LAG = 500
# Writes are remembered for this long, so a test must not set a longer lag.
LONGEST_LAG = 60_000


class IndexLag:
    """A log of recent writes, from which a query of an index rebuilds the table's earlier state."""

    def __init__(self):
        self.reset()

    def reset(self):
        self.lag, self.for_readers = USUAL_LAG, False
        # For each write, oldest first: (time, partition key, sort key, the item before the write).
        self._replaced = deque()

    def install(self, patch, is_reader):
        """Patch moto's table. `is_reader()` tells whether a query comes from a test or a GET."""
        put_item, delete_item, query = Table.put_item, Table.delete_item, Table.query

        def put(table, item, *args, **options):
            if table.global_indexes:
                self._remember_write(table, DynamoType(item["pk"]), DynamoType(item["sk"]))
            return put_item(table, item, *args, **options)

        def delete(table, pk, sk):
            if table.global_indexes:
                self._remember_write(table, pk, sk)
            return delete_item(table, pk, sk)

        def lagging_query(table, *args, **options):
            index_name = args[7]
            if index_name is None or (is_reader() and not self.for_readers):
                return query(table, *args, **options)
            current, table.items = table.items, self._without_recent_writes(table.items)
            try:
                return query(table, *args, **options)
            finally:
                table.items = current

        patch.setattr(Table, "put_item", put)
        patch.setattr(Table, "delete_item", delete)
        patch.setattr(Table, "query", lagging_query)

    def _remember_write(self, table, pk, sk):
        self._replaced.append((clock.now(), pk, sk, table.get_item(pk, sk)))
        while self._replaced[0][0] < clock.now() - LONGEST_LAG:
            self._replaced.popleft()

    def _without_recent_writes(self, items):
        """Return a copy of the table's items with the writes of the last `lag` ms undone."""
        earlier = defaultdict(dict, {pk: dict(partition) for pk, partition in items.items()})
        for at, pk, sk, item in reversed(self._replaced):
            if at <= clock.now() - self.lag:
                break
            if item is None:
                earlier[pk].pop(sk, None)
            else:
                earlier[pk][sk] = item
        return earlier
