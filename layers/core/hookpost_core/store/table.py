"""Reading the table: single items, many items, and pages of a partition or an index."""

import random
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from botocore.exceptions import ClientError

from hookpost_core.model.times import SECOND, Millis
from hookpost_core.runtime import aws, clock
from hookpost_core.runtime.concurrency import chunks, map_concurrently
from hookpost_core.runtime.settings import settings

T = TypeVar("T")
Item = dict[str, dict[str, Any]]  # in DynamoDB's own form: {"pk": {"S": "…"}}

# Sparse, by `checkAt`: whatever still owes work.
DUE_INDEX = "due"
DUE_SHARDS = 64
# Sparse, by `list` and `order`: the few things that are listed across partitions or by status.
LIST_INDEX = "list"

# Every sort key starts with a letter or a digit, so it lies between these.
FIRST, LAST = " ", "~"
# What a cursor from outside must look like.
CURSOR = "[!-~]{1,200}"

_BATCH_GET_LIMIT = 100
_TRIES = 40


class ItemKey(NamedTuple):
    pk: str
    sk: str

    @classmethod
    def of(cls, item: Item) -> "ItemKey":
        return cls(item["pk"]["S"], item["sk"]["S"])

    @property
    def item(self) -> Item:
        return {"pk": {"S": self.pk}, "sk": {"S": self.sk}}


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    cursor: str | None  # the sort key to go on after


class Contended(Exception):
    """Throttling or other writers kept a call from going through."""


def call(operation: str, **request: Any) -> Any:
    return getattr(aws.client("dynamodb"), operation)(TableName=settings().table, **request)


def tries() -> Iterator[None]:
    """Loop until a contended call goes through. The first repeats are immediate."""
    for number in range(_TRIES):
        if number > 1:
            clock.sleep(random.uniform(0, min(5 << number, 500)))  # noqa: S311
        yield
    raise Contended


def shard(name: str, shards: int) -> int:
    return zlib.crc32(name.encode()) % shards


def due(key: ItemKey, check_at: Millis | None) -> Item:
    if check_at is None:
        return {}
    return {
        "shard": {"N": str(shard(key.pk + key.sk, DUE_SHARDS))},
        "checkAt": {"N": str(check_at)},
    }


def listed(name: str, order: str) -> Item:
    return {"list": {"S": name}, "order": {"S": order}}


def expiring(expires_at: Millis | None) -> Item:
    return {} if expires_at is None else {"ttl": {"N": str(expires_at // SECOND + 1)}}


def get(key: ItemKey) -> Item | None:
    item: Item | None = call("get_item", Key=key.item, ConsistentRead=True).get("Item")
    return item


def get_many(keys: Iterable[ItemKey]) -> dict[ItemKey, Item]:
    batches = map_concurrently(_get_batch, chunks(dict.fromkeys(keys), _BATCH_GET_LIMIT))
    return {ItemKey.of(item): item for batch in batches for item in batch}


def _get_batch(keys: Sequence[ItemKey]) -> list[Item]:
    name = settings().table
    wanted = {name: {"Keys": [key.item for key in keys], "ConsistentRead": True}}
    items: list[Item] = []
    for _ in tries():
        reply = aws.client("dynamodb").batch_get_item(RequestItems=wanted)
        items += reply["Responses"].get(name, [])
        if not (wanted := reply.get("UnprocessedKeys")):
            break
    return items


def write_together(action: Literal["Put", "Delete"], requests: Iterable[dict[str, Any]]) -> bool:
    """Make all of these writes in one transaction.

    Return False if none was made, because of a failed condition, another writer or throttling.
    """
    writes = [{action: {"TableName": settings().table, **request}} for request in requests]
    try:
        aws.client("dynamodb").transact_write_items(TransactItems=writes)
    except ClientError as error:
        if aws.error_code(error) != "TransactionCanceledException":
            raise
        return False
    return True


def delete(key: ItemKey) -> None:
    call("delete_item", Key=key.item)


@dataclass(frozen=True)
class Range:
    """A stretch of a partition, or of a list in the list index. It includes both ends."""

    name: str
    low: str = FIRST
    high: str = LAST
    indexed: bool = False

    @property
    def sort_key(self) -> str:
        return "order" if self.indexed else "sk"

    def query(self, **request: Any) -> Any:
        source = {"IndexName": LIST_INDEX} if self.indexed else {"ConsistentRead": True}
        return call(
            "query",
            KeyConditionExpression="#name = :name AND #sort BETWEEN :low AND :high",
            ExpressionAttributeNames={
                "#name": "list" if self.indexed else "pk",
                "#sort": self.sort_key,
            },
            ExpressionAttributeValues={
                ":name": {"S": self.name},
                ":low": {"S": self.low},
                ":high": {"S": self.high},
            },
            **source,
            **request,
        )

    def page(
        self, limit: int, after: str | None = None, *, oldest_first: bool = False
    ) -> Page[Item]:
        """A cursor only narrows the range, so one that was tampered with cannot leave it."""
        low, high = self.low, self.high
        if after is not None:
            low, high = (max(low, after), high) if oldest_first else (low, min(high, after))
        if low > high:
            return Page([], None)
        # We ask for two more than the limit: the cursor's own item, and one that shows whether
        # there is a next page.
        narrowed = Range(self.name, low, high, self.indexed)
        reply = narrowed.query(Limit=limit + 2, ScanIndexForward=oldest_first)
        items = [item for item in reply["Items"] if item[self.sort_key]["S"] != after]
        more = bool(items) and (len(items) > limit or "LastEvaluatedKey" in reply)
        items = items[:limit]
        return Page(items, items[-1][self.sort_key]["S"] if more else None)

    def everything(self) -> list[Item]:
        reply = self.query()
        items: list[Item] = reply["Items"]
        while "LastEvaluatedKey" in reply:
            reply = self.query(ExclusiveStartKey=reply["LastEvaluatedKey"])
            items += reply["Items"]
        return items


def prefixed(pk: str, prefix: str) -> Range:
    return Range(pk, prefix, prefix + LAST)


def merged_page(
    lists: Sequence[str], limit: int, after: str | None, *, oldest_first: bool = False
) -> Page[Item]:
    """One page of a list that is spread over several names."""
    pages = map_concurrently(
        lambda name: Range(name, indexed=True).page(limit, after, oldest_first=oldest_first), lists
    )
    items = [item for page in pages for item in page.items]
    items.sort(key=lambda item: item["order"]["S"], reverse=not oldest_first)
    more = len(items) > limit or any(page.cursor for page in pages)
    return Page(items[:limit], items[:limit][-1]["order"]["S"] if more else None)
