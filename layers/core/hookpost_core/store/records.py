"""Records as items, and the one way in which they are changed: compare and swap.

A record is a JSON document in `doc`, beside the attributes that the indexes need. Each write
carries a random version in `v` and succeeds only over the version that it was computed from. A
write also succeeds over itself, so botocore can repeat one whose reply was lost.
"""

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

import msgspec
from botocore.exceptions import ClientError
from msgspec.structs import replace

from hookpost_core.model import ids
from hookpost_core.model.structs import Record
from hookpost_core.runtime import aws
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.runtime.settings import settings
from hookpost_core.store import table, unknown_fields
from hookpost_core.store.table import Item, ItemKey, Page

R = TypeVar("R", bound=Record)


class WriteConflict(Exception, Generic[R]):
    """Somebody else wrote first. `current` is what they left, or None if they deleted it."""

    def __init__(self, current: R | None) -> None:
        self.current = current


class Records(Generic[R]):
    """Loads and stores one kind of record. A subclass gives its key and its index attributes."""

    kind: type[R]

    def key(self, record: R) -> ItemKey:
        raise NotImplementedError

    def attributes(self, record: R) -> Item:
        return {}

    def pack(self, record: R) -> Item:
        return {"doc": {"S": msgspec.json.encode(record).decode()}}

    def unpack(self, item: Item) -> R:
        return msgspec.json.decode(item["doc"]["S"], type=self.kind)

    def item(self, record: R) -> Item:
        content = self.pack(replace(record, version="", source=None)) | self.attributes(record)
        item = self.key(record).item | {"v": {"S": record.version}} | content
        old = record.source
        return item if old is None else unknown_fields.carried_over(old, item, self.kind)

    def read(self, item: Item) -> R:
        return replace(self.unpack(item), version=item["v"]["S"], source=item)

    def read_all(self, items: Iterable[Item]) -> list[R]:
        return [self.read(item) for item in items]

    def pick(self, items: dict[ItemKey, Item], key: ItemKey) -> R | None:
        return self.read(items[key]) if key in items else None

    def load(self, key: ItemKey) -> R | None:
        item = table.get(key)
        return None if item is None else self.read(item)

    def load_many(self, keys: Iterable[ItemKey]) -> list[R]:
        """Those that exist, in the order asked for."""
        keys = list(keys)
        items = table.get_many(keys)
        return self.read_all(items[key] for key in keys if key in items)

    def from_index(self, entries: Page[Item]) -> Page[R]:
        """The records behind a page of an index, as they are now: the index may lag."""
        return Page(self.load_many(map(ItemKey.of, entries.items)), entries.cursor)

    def put_request(self, record: R, over: str) -> tuple[R, dict[str, Any]]:
        """The record with a new version, and the PutItem request that stores it over the version
        `over`. An empty `over` means that the item must not exist yet."""
        stored = replace(record, version=ids.token())
        unchanged = "v = :old" if over else "attribute_not_exists(pk)"
        versions = {":new": {"S": stored.version}} | ({":old": {"S": over}} if over else {})
        item = self.item(stored)
        return replace(stored, source=item), {
            "TableName": settings().table,
            "Item": item,
            "ConditionExpression": f"{unchanged} OR v = :new",
            "ExpressionAttributeValues": versions,
            "ReturnValuesOnConditionCheckFailure": "ALL_OLD",
        }

    def compare_and_swap(self, old: R | None, new: R) -> R:
        """Store `new` in place of `old`, or raise `WriteConflict`."""
        stored, request = self.put_request(new, old.version if old else "")
        for _ in table.tries():
            try:
                aws.client("dynamodb").put_item(**request)
                break
            except ClientError as error:
                if aws.error_code(error) == "ConditionalCheckFailedException":
                    current = error.response.get("Item")
                    raise WriteConflict(current and self.read(current)) from None
                if aws.error_code(error) != "TransactionConflictException":
                    raise
        return stored

    def swap_with(self, old: R, new: R, other_put: dict[str, Any]) -> R:
        """As `compare_and_swap`, in one transaction with another write."""
        stored, request = self.put_request(new, old.version)
        if not table.put_together([request, other_put]):
            raise WriteConflict(self.load(self.key(old)))
        return stored

    def create(self, record: R) -> R:
        """Store it unless it exists. Either way, return what is stored."""
        try:
            return self.compare_and_swap(None, record)
        except WriteConflict as conflict:
            existing: R = conflict.current  # type: ignore[assignment]
            return existing

    def update(
        self,
        record: R,
        rule: Callable[[R], R | None],
        along: Callable[[R, R], dict[str, Any] | None] | None = None,
    ) -> R | None:
        """Apply the rule, again on a newer copy if need be, and return what is then stored.

        None means that the rule declined or that the record is gone. A record that was never
        stored is created. `along` gets the record before and after, and may give a PutItem request
        that is to take effect exactly if the change does.
        """
        for _ in table.tries():
            new = rule(record)
            if new is None or new == record:
                return new
            try:
                if other_put := along and along(record, new):
                    return self.swap_with(record, new, other_put)
                return self.compare_and_swap(record, new)
            except WriteConflict as conflict:
                if conflict.current is None:
                    return None
                record = conflict.current
        raise table.Contended

    def update_all(self, records: Iterable[R], rule: Callable[[R], R]) -> list[R]:
        """Concurrently update those that the rule would change, and return them as updated."""
        affected = [record for record in records if rule(record) != record]
        updated = map_concurrently(lambda record: self.update(record, rule), affected)
        return [record for record in updated if record]

    def delete_if_unchanged(self, record: R) -> None:
        """Delete it, unless it has been written since it was read."""
        try:
            table.call(
                "delete_item",
                Key=self.key(record).item,
                ConditionExpression="v = :old",
                ExpressionAttributeValues={":old": {"S": record.version}},
            )
        except ClientError as error:
            if aws.error_code(error) != "ConditionalCheckFailedException":
                raise
