"""Deliveries, one partition to an endpoint, and their earlier attempts."""

import zlib
from collections.abc import Iterable

import msgspec
from botocore.exceptions import ClientError
from msgspec.structs import replace

from hookpost_core.model import ids
from hookpost_core.model.attempt.attempts import Attempt, without_reply
from hookpost_core.model.delivery.deliveries import Delivery, Status
from hookpost_core.model.endpoint.kinds import EndpointKind
from hookpost_core.model.ids import DeliveryId, EndpointId
from hookpost_core.model.times import SECOND, Span
from hookpost_core.runtime import aws, clock
from hookpost_core.store import table
from hookpost_core.store.documents import Document
from hookpost_core.store.records import Records
from hookpost_core.store.table import Item, ItemKey, Page, Range

# A delivery that succeeds at once never enters the list index, and so never pays for it.
INDEXED = (Status.EXHAUSTED, Status.HELD, Status.CANCELLED)
_AWAITING_LISTENER, AWAITING_RETRY = "relayed", "retrying"
_RESEND_FAILED = "resendFailed"
# Expired entries stay in the index until the TTL takes them. A count skips this many at most.
_MOST_SKIPPED = 5000

# A preset zlib dictionary for attempts. It keeps a succeeded delivery under 1 KB, which is one
# write unit. Stored attempts cannot be read without it: never change it.
_ATTEMPT_WORDS = (
    b'"error":"timeout","errorDetail":"manual{"number":1,"trigger":"scheduled","startedAt":,'
    b'"url":"https://","durationMs":,"statusCode":200,"requestHeaders":{"host":"",'
    b'"content-type":"application/json","content-length":"","webhook-id":"evt_",'
    b'"webhook-timestamp":"","webhook-signature":"v1,=","x-hookpost-delivery":"",'
    b'"x-hookpost-event":"","x-hookpost-attempt":"1","user-agent":"Hookpost/"},"responseBody":""}'
)


def key(endpoint: EndpointId, id: DeliveryId) -> ItemKey:
    return ItemKey(f"deliveries#{endpoint}", id)


def partitions(endpoint: EndpointId) -> list[Range]:
    return [Range(f"deliveries#{endpoint}"), Range(f"attempts#{endpoint}")]


class _Deliveries(Records[Delivery]):
    kind = Delivery

    def key(self, record: Delivery) -> ItemKey:
        return key(record.endpoint, record.id)

    def attributes(self, record: Delivery) -> Item:
        item = table.due(self.key(record), record.check_at) | table.expiring(record.delete_at)
        if not record.traits.pushed and record.due_at is not None:
            item |= table.listed(f"{record.endpoint}#{_AWAITING_LISTENER}", record.id)
        elif record.status in INDEXED:
            item |= table.listed(f"{record.endpoint}#{record.status}", record.id)
        elif record.schedule.retry_at is not None:
            item |= table.listed(f"{record.endpoint}#{AWAITING_RETRY}", record.id)
        elif record.resend_failed:
            item |= table.listed(f"{record.endpoint}#{_RESEND_FAILED}", record.id)
        # The index carries this attribute, so that counts can skip what no recovery would send.
        return item | ({"test": {"BOOL": True}} if record.test or record.erased else {})

    def to_document(self, record: Delivery) -> Document:
        # The stored format has `relayed: true` for the kind `cli`.
        if record.kind is EndpointKind.CLI:
            return super().to_document(replace(record, kind=EndpointKind.HTTP)) | {"relayed": True}
        return super().to_document(record)

    def from_document(self, document: Document) -> Delivery:
        relayed = {"kind": EndpointKind.CLI} if document.get("relayed") else {}
        return super().from_document(document | relayed)

    def compare_and_swap(self, old: Delivery | None, new: Delivery) -> Delivery:
        """Store the delivery. If that takes the last attempt off its item, archive that attempt."""
        if old and old.last_attempt:
            kept = new.last_attempt and new.last_attempt.number == old.last_attempt.number
            if not kept:
                archive_last_attempt(old)
        return super().compare_and_swap(old, new)

    def pack(self, record: Delivery) -> Item:
        return super().pack(replace(record, last_attempt=None))

    def item(self, record: Delivery) -> Item:
        return super().item(record) | _last_attempt(record)

    def unpack(self, item: Item) -> Delivery:
        return replace(
            super().unpack(item), last_attempt=_attempt(item) if "packed" in item else None
        )


records = _Deliveries()


def get(endpoint: EndpointId, id: DeliveryId) -> Delivery | None:
    return records.load(key(endpoint, id))


def archive_last_attempt(delivery: Delivery) -> None:
    """Copy the delivery's last attempt to an item of its own. This is safe to repeat.

    An existing copy is never overwritten, because its reply may have been erased since it was made.
    """
    if delivery.last_attempt is None:
        return
    item = _archived(delivery, delivery.last_attempt.number, _last_attempt(delivery))
    try:
        table.call("put_item", Item=item, ConditionExpression="attribute_not_exists(pk)")
    except ClientError as error:
        if aws.error_code(error) != "ConditionalCheckFailedException":
            raise


def erase_archived_replies(delivery: Delivery) -> None:
    """Call it once the delivery is marked as erased.

    A sender may still hold an older copy of the delivery and be about to archive its last attempt.
    Archiving that here, without the reply, makes the sender's write fail.
    """
    archive_last_attempt(delivery)
    first, last = _archive_key(delivery, 0), _archive_key(delivery, delivery.attempt_count)
    for attempt in map(_attempt, Range(first.pk, first.sk, last.sk).everything()):
        if (bare := without_reply(attempt)) != attempt:
            replace_archived(delivery, bare)


def replace_archived(delivery: Delivery, attempt: Attempt) -> None:
    table.call("put_item", Item=_archived(delivery, attempt.number, _packed(attempt)))


def _archived(delivery: Delivery, number: int, packed: Item) -> Item:
    return _archive_key(delivery, number).item | packed | table.expiring(delivery.expires_at)


def attempts(delivery: Delivery, limit: int, below: int | None = None) -> Page[Attempt]:
    """Newest first, from the one before that number. The cursor is a number too."""
    highest = delivery.attempt_count if below is None else min(delivery.attempt_count, below - 1)
    inline = delivery.last_attempt
    found = [inline] if inline and inline.number == highest else []
    if len(found) < min(highest, limit):
        low, high = _archive_key(delivery, 0), _archive_key(delivery, highest - len(found))
        found += map(_attempt, Range(low.pk, low.sk, high.sk).page(limit - len(found)).items)
    return Page(found, str(found[-1].number) if found and found[-1].number > 1 else None)


def _archive_key(delivery: Delivery, number: int) -> ItemKey:
    return ItemKey(f"attempts#{delivery.endpoint}", f"{delivery.id}#{number:06d}")


def page(
    endpoint: EndpointId, span: Span, limit: int, after: str | None, *, oldest_first: bool = False
) -> Page[Delivery]:
    stretch = _within(f"deliveries#{endpoint}", span, indexed=False)
    found = stretch.page(limit, after, oldest_first=oldest_first)
    return Page([records.read(item) for item in found.items], found.cursor)


def newest_open(endpoint: EndpointId, limit: int, after: str | None) -> Page[Delivery]:
    """Pages from the newest, up to the first page that has nothing pending or held.

    This finds the deliveries that wait for their first attempt. An index of those would cost every
    delivery two more writes.
    """
    found = page(endpoint, Span(), limit, after)
    return found if any(delivery.open for delivery in found.items) else Page(found.items, None)


def with_status(
    endpoint: EndpointId,
    status: Status,
    span: Span,
    limit: int,
    after: str | None,
    *,
    oldest_first: bool = False,
) -> Page[Delivery]:
    """For a status in `INDEXED`. Where the index lags, the page comes short."""
    entries = _within(f"{endpoint}#{status}", span, indexed=True)
    found = records.from_index(entries.page(limit, after, oldest_first=oldest_first))
    return Page([d for d in found.items if d.status is status], found.cursor)


def with_failed_resend(
    endpoint: EndpointId, span: Span, limit: int, after: str | None, *, oldest_first: bool = False
) -> Page[Delivery]:
    """Where the index lags, the page comes short."""
    entries = _within(f"{endpoint}#{_RESEND_FAILED}", span, indexed=True)
    found = records.from_index(entries.page(limit, after, oldest_first=oldest_first))
    return Page([delivery for delivery in found.items if delivery.resend_failed], found.cursor)


def count(
    endpoint: EndpointId, lists: Iterable[str], most: int, also: Iterable[DeliveryId] = ()
) -> int:
    """Count the deliveries that are in one of these lists or in `also`, up to `most` + 1.

    A list is a status in `INDEXED`, or `AWAITING_RETRY`. The lists are read in the order given, and
    each delivery counts once. Tests, and deliveries that are erased or expired, are left out.
    """
    found, skipped = {key(endpoint, id) for id in also}, 0
    for name in lists:
        entries, page = Range(f"{endpoint}#{name}", indexed=True), Page[Item]([], table.LAST)
        while page.cursor and len(found) <= most and skipped <= _MOST_SKIPPED:
            page = entries.page(most + 1, page.cursor)
            counted = [ItemKey.of(item) for item in page.items if _counts(item)]
            found.update(counted)
            skipped += len(page.items) - len(counted)
    return min(len(found), most + 1)


def count_held(endpoint: EndpointId, limit: int, after: str | None) -> tuple[int, str | None]:
    """How many are in the next page, oldest first, and the cursor."""
    found = Range(f"{endpoint}#{Status.HELD}", indexed=True).page(limit, after, oldest_first=True)
    return len(found.items), found.cursor


def _counts(entry: Item) -> bool:
    expired = "ttl" in entry and int(entry["ttl"]["N"]) * SECOND <= clock.now()
    return not expired and "test" not in entry


def awaiting_retry(
    endpoint: EndpointId, limit: int, after: str | None, *, oldest_first: bool = False
) -> Page[Delivery]:
    entries = Range(f"{endpoint}#{AWAITING_RETRY}", indexed=True)
    return records.from_index(entries.page(limit, after, oldest_first=oldest_first))


def awaiting_listener(endpoint: EndpointId, limit: int, after: str | None) -> Page[Delivery]:
    entries = Range(f"{endpoint}#{_AWAITING_LISTENER}", indexed=True)
    return records.from_index(entries.page(limit, after, oldest_first=True))


def _within(name: str, span: Span, *, indexed: bool) -> Range:
    low, high = ids.delivery_prefix(span.since), ids.delivery_prefix(span.until) + table.LAST
    return Range(name, low, high, indexed)


def _last_attempt(delivery: Delivery) -> Item:
    """An unchanged attempt keeps its stored bytes, and so any fields of a newer release."""
    attempt, stored = delivery.last_attempt, delivery.source or {}
    if attempt is None:
        return {}
    if "packed" in stored and _attempt(stored) == attempt:
        return {"packed": stored["packed"]}
    return _packed(attempt)


def _packed(attempt: Attempt) -> Item:
    packer = zlib.compressobj(zdict=_ATTEMPT_WORDS)
    return {"packed": {"B": packer.compress(msgspec.json.encode(attempt)) + packer.flush()}}


def _attempt(item: Item) -> Attempt:
    document = zlib.decompressobj(zdict=_ATTEMPT_WORDS).decompress(item["packed"]["B"])
    return msgspec.json.decode(document, type=Attempt)
