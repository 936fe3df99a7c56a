"""Storing records as table items, and changing them by compare and swap.

A record is stored as a JSON document in the attribute `doc`, beside the attributes that the indexes
need. Each write puts a new random version into `v`, and succeeds only if the item still has the
version that the write was computed from. A write also succeeds if the item already has its new
version, so botocore can safely repeat a write whose reply was lost.

A record that has been read keeps its item in `source`, so that a later write can preserve the
fields that only a newer release knows.
"""

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from botocore.exceptions import ClientError
from msgspec.structs import replace

from hookpost_core.model import ids
from hookpost_core.model.history.changes import Change
from hookpost_core.model.structs import Record
from hookpost_core.runtime import aws
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.runtime.settings import settings
from hookpost_core.store import change_store, compaction, documents, table, unknown_fields
from hookpost_core.store.documents import Document
from hookpost_core.store.table import Item, ItemKey, Page, Write

R = TypeVar("R", bound=Record)


class WriteConflict(Exception, Generic[R]):
    """Raised when another writer has changed a record since it was read.

    `current` is the record as that writer left it, or None if the record has been deleted.
    """

    def __init__(self, current: R | None) -> None:
        self.current = current


class Records(Generic[R]):
    """Loads and stores one kind of record. A subclass gives its key and its index attributes."""

    kind: type[R]

    def key(self, record: R) -> ItemKey:
        raise NotImplementedError

    def attributes(self, record: R) -> Item:
        """Return the attributes to store beside the document, such as index keys and the TTL."""
        return {}

    def is_history(self, record: R, item: Item) -> bool:
        """Whether to store the record's item in the compact form of the module `compaction`."""
        return False

    def to_document(self, record: R) -> Document:
        return documents.of(record)

    def from_document(self, document: Document) -> R:
        return documents.read(document, self.kind)

    def pack(self, record: R) -> Item:
        """Return the attributes that hold the record's content. `unpack` is the reverse."""
        return {"doc": {"S": documents.to_text(self.to_document(record))}}

    def unpack(self, item: Item) -> R:
        return self.from_document(documents.from_text(item["doc"]["S"]))

    def item(self, record: R) -> Item:
        """Return the whole item for a record, with any fields that a newer release has stored."""
        content = self.pack(replace(record, version="", source=None)) | self.attributes(record)
        item = self.key(record).item | {"v": {"S": record.version}} | content
        if record.source is None:
            return item
        stored = documents.from_text(record.source["doc"]["S"])
        known = self.to_document(self.from_document(stored))
        return unknown_fields.carried_over(record.source, item, stored, known)

    def read(self, item: Item) -> R:
        """Return the record that an item holds, with its `version` and its `source` set."""
        item = compaction.ordinary(item)
        return replace(self.unpack(item), version=item["v"]["S"], source=item)

    def read_all(self, items: Iterable[Item]) -> list[R]:
        return [self.read(item) for item in items]

    def pick(self, items: dict[ItemKey, Item], key: ItemKey) -> R | None:
        """Return the record with this key from a result of `table.get_many`, if it is there."""
        return self.read(items[key]) if key in items else None

    def load(self, key: ItemKey) -> R | None:
        item = table.get(key)
        return None if item is None else self.read(item)

    def load_many(self, keys: Iterable[ItemKey]) -> list[R]:
        """Load the records with these keys, in the order given. Missing ones are left out."""
        keys = list(keys)
        items = table.get_many(keys)
        return self.read_all(items[key] for key in keys if key in items)

    def from_index(self, entries: Page[Item]) -> Page[R]:
        """Load the records that a page of an index points to.

        They are read from the table as they are now. The index may lag, so a record may no longer
        belong in the list where it was found.
        """
        return Page(self.load_many(map(ItemKey.of, entries.items)), entries.cursor)

    def put_request(self, record: R, expected_version: str) -> tuple[R, Write]:
        """Return the record with a new version, and the PutItem request that would store it.

        The request succeeds only if the stored item has `expected_version`. An empty
        `expected_version` means that the item must not exist yet.
        """
        stored = replace(record, version=ids.token())
        unchanged = "v = :old" if expected_version else "attribute_not_exists(pk)"
        versions = {":new": {"S": stored.version}} | (
            {":old": {"S": expected_version}} if expected_version else {}
        )
        item = self.item(stored)
        return replace(stored, source=item), {
            "TableName": settings().table,
            "Item": compaction.compact(item) if self.is_history(record, item) else item,
            "ConditionExpression": f"{unchanged} OR v = :new",
            "ExpressionAttributeValues": versions,
            "ReturnValuesOnConditionCheckFailure": "ALL_OLD",
        }

    def compare_and_swap(self, old: R | None, new: R, entry: Change | None = None) -> R:
        """Store `new` in place of `old`, or raise `WriteConflict`.

        `entry` is the change's entry in the history, which is stored in the same transaction.
        """
        expected_version = old.version if old else ""
        stored, request = self.put_request(new, expected_version)
        for _ in table.tries():
            if self._put_with(entry, request, expected_version) if entry else self._put(request):
                break
        return stored

    def _put(self, request: Write) -> bool:
        """Make a conditional write. Return False if a transaction on the item was in the way."""
        try:
            aws.client("dynamodb").put_item(**request)
        except ClientError as error:
            if aws.error_code(error) == "ConditionalCheckFailedException":
                current = error.response.get("Item")
                raise WriteConflict(current and self.read(current)) from None
            if aws.error_code(error) != "TransactionConflictException":
                raise
            return False
        return True

    def _put_with(self, entry: Change, request: Write, expected_version: str) -> bool:
        """Make a conditional write in one transaction with its entry in the history.

        Return False if throttling or another transaction was in the way.
        """
        if change_store.add_with(entry, [request]):
            return True
        current = self.load(ItemKey.of(request["Item"]))
        if (current.version if current else "") != expected_version:
            raise WriteConflict(current)
        return False

    def create(self, record: R) -> R:
        """Store the record unless its key is taken. Either way, return the stored record."""
        try:
            return self.compare_and_swap(None, record)
        except WriteConflict as conflict:
            existing: R = conflict.current  # type: ignore[assignment]
            return existing

    def update(
        self,
        record: R,
        rule: Callable[[R], R | None],
        history_entry: Callable[[R, R], Change | None] | None = None,
        before_write: Callable[[R, R], None] | None = None,
    ) -> R | None:
        """Apply the rule to the record, store the result, and return what is then stored.

        If another writer came first, the rule is applied again to the newer record, so a rule must
        write nothing itself. A record that was never stored is created. The result is None if the
        rule returned None, or if the record has been deleted.

        The two optional functions are given the record before and after the change. `history_entry`
        may return an entry for the history, which is stored in one transaction with the change.
        `before_write` runs before each try to store the change.
        """
        for _ in table.tries():
            new = rule(record)
            if new is None or new == record:
                return new
            if before_write:
                before_write(record, new)
            try:
                entry = history_entry(record, new) if history_entry else None
                return self.compare_and_swap(record, new, entry)
            except WriteConflict as conflict:
                if conflict.current is None:
                    return None
                record = conflict.current
        raise table.Contended

    def update_all(self, records: Iterable[R], rule: Callable[[R], R]) -> list[R]:
        """Apply the rule concurrently to the records that it changes, and return only those."""
        affected = [record for record in records if rule(record) != record]
        updated = map_concurrently(lambda record: self.update(record, rule), affected)
        return [record for record in updated if record]

    def delete_if_unchanged(self, record: R) -> None:
        """Delete the record, unless it has been written since it was read."""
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
