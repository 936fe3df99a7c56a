"""Records as items, and the one way in which they are changed: compare and swap.

A record is a JSON document in `doc`, beside the attributes that the indexes need. Each write
carries a random version in `v` and succeeds only over the version that it was computed from. A
write also succeeds over itself, so botocore can repeat one whose reply was lost.
"""

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from botocore.exceptions import ClientError
from msgspec.structs import replace

from hookpost_core.model import ids
from hookpost_core.model.structs import Record
from hookpost_core.runtime import aws
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.runtime.settings import settings
from hookpost_core.store import documents, table, unknown_fields
from hookpost_core.store.documents import Document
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

    def to_document(self, record: R) -> Document:
        return documents.of(record)

    def from_document(self, document: Document) -> R:
        return documents.read(document, self.kind)

    def pack(self, record: R) -> Item:
        return {"doc": {"S": documents.to_text(self.to_document(record))}}

    def unpack(self, item: Item) -> R:
        return self.from_document(documents.from_text(item["doc"]["S"]))

    def item(self, record: R) -> Item:
        content = self.pack(replace(record, version="", source=None)) | self.attributes(record)
        item = self.key(record).item | {"v": {"S": record.version}} | content
        if record.source is None:
            return item
        stored = documents.from_text(record.source["doc"]["S"])
        known = self.to_document(self.from_document(stored))
        return unknown_fields.carried_over(record.source, item, stored, known)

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
        if not table.write_together("Put", [request, other_put]):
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
        before_write: Callable[[R, R], None] | None = None,
    ) -> R | None:
        """Apply the rule to the record, store the result, and return what is then stored.

        If another writer came first, the rule is applied again to the newer record, so a rule must
        write nothing itself. A record that was never stored is created. The result is None if the
        rule returned None, or if the record has been deleted.

        The two optional functions are given the record before and after the change. `along` may
        return a PutItem request, which is made in one transaction with the change. `before_write`
        runs before each try to store the change.
        """
        for _ in table.tries():
            new = rule(record)
            if new is None or new == record:
                return new
            if before_write:
                before_write(record, new)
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
