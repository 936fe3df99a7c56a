"""Storing deliveries and their attempts.

Each endpoint's deliveries are in one partition, sorted by their ids, which begin with the time of
the event. A delivery's item holds its last attempt. Each earlier attempt is archived, which means
that it has an item of its own in a second partition. Succeeded deliveries and archived attempts
are stored in the compact form of the module `compaction`.

In the `list` index, a delivery is in at most one of its endpoint's lists. `_Deliveries.attributes`
chooses which.
"""

from collections.abc import Iterable

import msgspec
from botocore.exceptions import ClientError
from msgspec.structs import replace

from hookpost_core.model import ids
from hookpost_core.model.attempt.attempts import Attempt, without_reply
from hookpost_core.model.delivery.deliveries import Delivery, Status
from hookpost_core.model.endpoint.kinds import EndpointKind
from hookpost_core.model.history.changes import Change
from hookpost_core.model.ids import DeliveryId, EndpointId
from hookpost_core.model.times import SECOND, Span
from hookpost_core.runtime import aws, clock
from hookpost_core.store import compaction, table
from hookpost_core.store.documents import Document
from hookpost_core.store.records import Records
from hookpost_core.store.table import Item, ItemKey, Page, Range

# The statuses that have a list in the `list` index. Pending and succeeded have none, so a delivery
# that succeeds at once never enters that index, and costs no writes there.
INDEXED = (Status.EXHAUSTED, Status.HELD, Status.CANCELLED)
# The other lists: deliveries that wait for `hookpost listen` to fetch them, deliveries that wait
# for a retry or for a poller, and succeeded deliveries whose latest resend failed.
AWAITING_LISTENER, AWAITING_RETRY = "relayed", "retrying"
_RESEND_FAILED = "resendFailed"
# A list is sorted by the deliveries' ids. The exception is a `poll` endpoint's deliveries that are
# leased or wait for a retry. These follow all others, under this prefix and sorted by when that
# wait ends, so that a poller need not read past them.
TIMED = "t"
# Expired deliveries stay in the index until the TTL deletes them. To bound its work, `count`
# leaves a list once it has skipped more than this many of its entries.
_MOST_SKIPPED = 5000


def key(endpoint: EndpointId, id: DeliveryId) -> ItemKey:
    return ItemKey(f"deliveries#{endpoint}", id)


def partitions(endpoint: EndpointId) -> list[Range]:
    """Return the key ranges of the endpoint's deliveries and of their archived attempts."""
    return [Range(f"deliveries#{endpoint}"), Range(f"attempts#{endpoint}")]


class _Deliveries(Records[Delivery]):
    kind = Delivery

    def key(self, record: Delivery) -> ItemKey:
        return key(record.endpoint, record.id)

    def attributes(self, record: Delivery) -> Item:
        item = table.due_attributes(self.key(record), record.check_at) | table.ttl_attribute(
            record.delete_at
        )
        if record.traits.polled and (order := _order_for_pollers(record)):
            item |= table.list_attributes(f"{record.endpoint}#{AWAITING_RETRY}", order)
        elif not record.traits.pushed and record.due_at is not None:
            item |= table.list_attributes(f"{record.endpoint}#{AWAITING_LISTENER}", record.id)
        elif record.status in INDEXED:
            item |= table.list_attributes(f"{record.endpoint}#{record.status}", record.id)
        elif record.schedule.retry_at is not None:
            item |= table.list_attributes(f"{record.endpoint}#{AWAITING_RETRY}", record.id)
        elif record.resend_failed:
            item |= table.list_attributes(f"{record.endpoint}#{_RESEND_FAILED}", record.id)
        # Despite its name, the attribute `test` marks every delivery that no recovery would resend:
        # tests, and erased or recalled ones. The index includes that attribute, so they can be
        # skipped without being loaded.
        return item | ({} if record.recoverable else {"test": {"BOOL": True}})

    def is_history(self, record: Delivery, item: Item) -> bool:
        # A delivery that may still be sent keeps the ordinary form. During an upgrade, the senders
        # of release 0.2.0 run beside these, and cannot read the compact one.
        in_an_index = "checkAt" in item or "list" in item
        return record.status is Status.SUCCEEDED and not in_an_index

    def to_document(self, record: Delivery) -> Document:
        # The kind `cli` is stored as `relayed: true`, and not in the field `kind`.
        if record.kind is EndpointKind.CLI:
            return super().to_document(replace(record, kind=EndpointKind.HTTP)) | {"relayed": True}
        return super().to_document(record)

    def from_document(self, document: Document) -> Delivery:
        relayed = {"kind": EndpointKind.CLI} if document.get("relayed") is True else {}
        return super().from_document(document | relayed)

    def compare_and_swap(
        self, old: Delivery | None, new: Delivery, entry: Change | None = None
    ) -> Delivery:
        """Store the delivery. If that takes the last attempt off its item, archive that attempt."""
        if old and old.last_attempt:
            kept = new.last_attempt and new.last_attempt.number == old.last_attempt.number
            if not kept:
                archive_last_attempt(old)
        return super().compare_and_swap(old, new, entry)

    def pack(self, record: Delivery) -> Item:
        return super().pack(replace(record, last_attempt=None))

    def item(self, record: Delivery) -> Item:
        return super().item(record) | _last_attempt_attribute(record)

    def unpack(self, item: Item) -> Delivery:
        return replace(
            super().unpack(item), last_attempt=_unpack_attempt(item) if "packed" in item else None
        )


records = _Deliveries()


def _order_for_pollers(delivery: Delivery) -> str | None:
    """Return the delivery's sort key among those that a poller has to see to, if it is one."""
    if delivery.due_at is None:
        return None
    if delivery.lease:
        return f"{TIMED}{delivery.lease.ends_at:013d}#{delivery.id}"
    awaits_retry = delivery.schedule.retry_at is not None and not delivery.resends.count
    return f"{TIMED}{delivery.due_at:013d}#{delivery.id}" if awaits_retry else delivery.id


def get(endpoint: EndpointId, id: DeliveryId) -> Delivery | None:
    return records.load(key(endpoint, id))


def archive_last_attempt(delivery: Delivery) -> None:
    """Copy the delivery's last attempt to an item of its own. This is safe to repeat.

    An existing copy is never overwritten, because its reply may have been erased since it was made.
    """
    if delivery.last_attempt is None:
        return
    item = _archive_item(delivery, delivery.last_attempt.number, _last_attempt_attribute(delivery))
    try:
        table.call("put_item", Item=item, ConditionExpression="attribute_not_exists(pk)")
    except ClientError as error:
        if aws.error_code(error) != "ConditionalCheckFailedException":
            raise


def erase_archived_replies(delivery: Delivery) -> None:
    """Remove the receiver's reply from each of the delivery's archived attempts.

    Call this after the delivery has been marked as erased, which removes the reply from its last
    attempt. A sender may still have an older copy of the delivery, and be about to archive that
    attempt with its reply. So the attempt is archived here first, and the sender's write then finds
    an existing copy and leaves it alone.
    """
    archive_last_attempt(delivery)
    first, last = _archive_key(delivery, 0), _archive_key(delivery, delivery.attempt_count)
    for attempt in map(_unpack_attempt, Range(first.pk, first.sk, last.sk).everything()):
        if (redacted := without_reply(attempt)) != attempt:
            replace_archived(delivery, redacted)


def replace_archived(delivery: Delivery, attempt: Attempt) -> None:
    """Store the attempt in the archive, overwriting any archived attempt with its number."""
    table.call("put_item", Item=_archive_item(delivery, attempt.number, _pack_attempt(attempt)))


def _archive_item(delivery: Delivery, number: int, packed: Item) -> Item:
    item = _archive_key(delivery, number).item | packed | table.ttl_attribute(delivery.expires_at)
    return compaction.compact(item)


def attempts(delivery: Delivery, limit: int, below: int | None = None) -> Page[Attempt]:
    """Return a page of the delivery's attempts, newest first.

    With `below`, the page starts at the attempt before that number. The cursor is the number to
    pass as `below` for the next page.
    """
    highest = delivery.attempt_count if below is None else min(delivery.attempt_count, below - 1)
    last_attempt = delivery.last_attempt
    newest_first = [last_attempt] if last_attempt and last_attempt.number == highest else []
    if len(newest_first) < min(highest, limit):
        low, high = _archive_key(delivery, 0), _archive_key(delivery, highest - len(newest_first))
        newest_first += map(
            _unpack_attempt, Range(low.pk, low.sk, high.sk).page(limit - len(newest_first)).items
        )
    return Page(
        newest_first,
        str(newest_first[-1].number) if newest_first and newest_first[-1].number > 1 else None,
    )


def _archive_key(delivery: Delivery, number: int) -> ItemKey:
    return ItemKey(f"attempts#{delivery.endpoint}", f"{delivery.id}#{number:06d}")


def page(
    endpoint: EndpointId, span: Span, limit: int, after: str | None, *, oldest_first: bool = False
) -> Page[Delivery]:
    """Return a page of the endpoint's deliveries of events that were published within `span`."""
    key_range = _range_within(f"deliveries#{endpoint}", span, indexed=False)
    item_page = key_range.page(limit, after, oldest_first=oldest_first)
    return Page([records.read(item) for item in item_page.items], item_page.cursor)


def newest_open(endpoint: EndpointId, limit: int, after: str | None) -> Page[Delivery]:
    """Return a page of deliveries of any status, newest first, in a search for the open ones.

    Open means pending or held. A page with no open delivery gets no cursor, which ends the search.
    The deliveries that wait for their first attempt are found in this way, because an index of them
    would cost every delivery two more writes.
    """
    deliveries = page(endpoint, Span(), limit, after)
    return (
        deliveries
        if any(delivery.open for delivery in deliveries.items)
        else Page(deliveries.items, None)
    )


def with_status(
    endpoint: EndpointId,
    status: Status,
    span: Span,
    limit: int,
    after: str | None,
    *,
    oldest_first: bool = False,
) -> Page[Delivery]:
    """Return a page of the endpoint's deliveries with this status, which must be in `INDEXED`.

    The index may still list deliveries whose status has changed. They are left out, so a page can
    be short without being the last.
    """
    entries = _range_within(f"{endpoint}#{status}", span, indexed=True)
    listed = records.from_index(entries.page(limit, after, oldest_first=oldest_first))
    return Page([d for d in listed.items if d.status is status], listed.cursor)


def with_failed_resend(
    endpoint: EndpointId, span: Span, limit: int, after: str | None, *, oldest_first: bool = False
) -> Page[Delivery]:
    """Return a page of the endpoint's succeeded deliveries whose latest resend failed.

    The index may still list deliveries for which that is no longer true. They are left out, so a
    page can be short without being the last.
    """
    entries = _range_within(f"{endpoint}#{_RESEND_FAILED}", span, indexed=True)
    listed = records.from_index(entries.page(limit, after, oldest_first=oldest_first))
    return Page([delivery for delivery in listed.items if delivery.resend_failed], listed.cursor)


def count(
    endpoint: EndpointId,
    lists: Iterable[str],
    most: int,
    also: Iterable[DeliveryId] = (),
    span: Span = Span(),
) -> int:
    """Count the deliveries that are in one of these lists or in `also`, up to `most` + 1.

    A list is a status in `INDEXED`, or `AWAITING_RETRY`. The lists are read in the order given, and
    each delivery counts once. Deliveries that have expired or that no recovery would resend are
    left out of the lists, but not out of `also`. So are those of events published outside `span`.
    """
    counted_keys = {key(endpoint, id) for id in also}
    for name in lists:
        skipped = 0
        # The loop starts from an empty page whose cursor lies beyond the newest entry.
        entries = _range_within(f"{endpoint}#{name}", span, indexed=True)
        page = Page[Item]([], table.LAST)
        while page.cursor and len(counted_keys) <= most and skipped <= _MOST_SKIPPED:
            page = entries.page(most + 1, page.cursor)
            countable = [ItemKey.of(item) for item in page.items if _is_countable(item)]
            counted_keys.update(countable)
            skipped += len(page.items) - len(countable)
    return min(len(counted_keys), most + 1)


def newest_recoverable(
    endpoint: EndpointId, status: Status, limit: int, after: str | None
) -> list[Delivery]:
    """Return up to `limit` deliveries with a status in `INDEXED`, newest first, from the cursor on.

    Those that have expired, or that no recovery would resend, are skipped in the index.
    """
    entries = Range(f"{endpoint}#{status}", indexed=True)
    page = entries.page(limit, after)
    if page.cursor and not any(map(_is_countable, page.items)):
        page = entries.page(_MOST_SKIPPED, page.cursor)
    wanted = Page(list(filter(_is_countable, page.items))[:limit], None)
    return [d for d in records.from_index(wanted).items if d.status is status and d.recoverable]


def count_held(endpoint: EndpointId, limit: int, after: str | None) -> tuple[int, str | None]:
    """Count the next page of the endpoint's held deliveries, oldest first, from the index alone.

    Return the count, and the cursor for the page after it.
    """
    entries = Range(f"{endpoint}#{Status.HELD}", indexed=True).page(limit, after, oldest_first=True)
    return len(entries.items), entries.cursor


def _is_countable(entry: Item) -> bool:
    """Whether an index entry stands for a delivery that is recoverable and has not expired."""
    expired = "ttl" in entry and int(entry["ttl"]["N"]) * SECOND <= clock.now()
    return not expired and "test" not in entry


def awaiting_retry(
    endpoint: EndpointId, limit: int, after: str | None, *, oldest_first: bool = False
) -> Page[Delivery]:
    """Return a page of the deliveries that wait for a retry, or for a poller."""
    entries = Range(f"{endpoint}#{AWAITING_RETRY}", indexed=True)
    return records.from_index(entries.page(limit, after, oldest_first=oldest_first))


def _range_within(name: str, span: Span, *, indexed: bool) -> Range:
    """Return the range of delivery ids whose events were published within `span`."""
    if span == Span():
        return Range(name, indexed=indexed)
    low, high = ids.delivery_prefix(span.since), ids.delivery_prefix(span.until) + table.LAST
    return Range(name, low, high, indexed)


def _last_attempt_attribute(delivery: Delivery) -> Item:
    """Return the attribute that holds the delivery's last attempt, if it has one.

    An unchanged attempt keeps its stored bytes, which preserves any fields that a newer release has
    put there.
    """
    attempt, stored = delivery.last_attempt, delivery.source or {}
    if attempt is None:
        return {}
    if "packed" in stored and _unpack_attempt(stored) == attempt:
        return {"packed": stored["packed"]}
    return _pack_attempt(attempt)


def _pack_attempt(attempt: Attempt) -> Item:
    return compaction.packed(msgspec.json.encode(attempt))


def _unpack_attempt(item: Item) -> Attempt:
    return msgspec.json.decode(compaction.unpacked(compaction.ordinary(item)), type=Attempt)
