"""An event's data: stored once, compressed, in its item or, if large, in the bucket.

Data that expires is filed by its time of expiry, where a daily sweep finds it. A lifecycle rule
could not keep to that time: it applies its present number of days to old objects too.
"""

import re
import zlib
from collections.abc import Sequence

from botocore.exceptions import ClientError

from hookpost_core.model import retention
from hookpost_core.model.event import events
from hookpost_core.model.event.events import Event
from hookpost_core.model.ids import EventId, TenantId
from hookpost_core.model.refusals import Conflict, NotFound
from hookpost_core.model.tenant.tenants import Tenant
from hookpost_core.model.times import DAY, Millis
from hookpost_core.runtime import aws
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.runtime.settings import settings
from hookpost_core.store import event_store, table
from hookpost_core.store.table import ItemKey, Range

# Above this size, one S3 PUT costs less than the write units for keeping the data in the item.
INLINE_BYTES = 8 * 1024
SWEEP_PAGE = 1000

FOLDERS = _KEPT, _EXPIRING = "kept", "expiring"
# Format 1 put no expiry into the name.
_NAME = re.compile(r"/(?:(?P<expires>\d{13})-)?(?P<created>\d{13})-(?P<event>evt_\w{32})-[^/]+$")


class Missing(NotFound):
    code = "data_missing"

    def __init__(self) -> None:
        super().__init__("This event's data is missing from the bucket.")


class Erased(Conflict):
    code = "data_erased"

    def __init__(self) -> None:
        super().__init__("This event's data has been erased, so it cannot be shown or sent.")


def pack(data: bytes) -> bytes:
    return zlib.compress(data)


def upload(event: Event, packed: bytes) -> None:
    """A publish that fails or loses a race leaves an object that no event points to. So each
    upload is noted first, and erasing the event's data finds them all."""
    note = ItemKey(uploads(event.tenant).name, f"{event.id}#{_key(event)}")
    table.call("put_item", Item=note.item | table.expiring(event.expires_at))
    aws.client("s3").put_object(Bucket=settings().bucket, Key=_key(event), Body=packed)


def uploads(tenant: TenantId) -> Range:
    return Range(f"uploads#{tenant}")


def data(event: Event) -> bytes:
    if event.erased:
        raise Erased
    if event.packed is not None:
        return zlib.decompress(event.packed)
    try:
        stored = aws.client("s3").get_object(Bucket=settings().bucket, Key=_key(event))
    except ClientError as error:
        if aws.error_code(error) == "NoSuchKey":
            raise Missing from None
        raise
    return zlib.decompress(stored["Body"].read())


def data_if_kept(event: Event) -> bytes | None:
    try:
        return data(event)
    except (Missing, Erased):
        return None


def delete_objects(event: Event) -> None:
    found = table.prefixed(uploads(event.tenant).name, f"{event.id}#").everything()
    notes = [ItemKey.of(item) for item in found]
    own = [_key(event)] if event.upload else []
    _deleted(list({*own, *(note.sk.partition("#")[2] for note in notes)}))
    map_concurrently(table.delete, notes)


def body(event: Event) -> bytes:
    """What is POSTed: the data, in its envelope if the event was published with one."""
    return events.body(event, data(event))


def erase(tenant: Tenant, folder: str, limit: int, after: str) -> tuple[int, str | None]:
    """Delete a page of what the tenant had when it was erased. Gives the count and the cursor."""
    names, cursor = _listed(f"{folder}/{tenant.id}/", limit, after)
    old = [name.string for name in names if int(name["created"]) <= tenant.erased_at]
    return _deleted(old), cursor


def sweep(now: Millis, after: str) -> tuple[int, str | None]:
    """Delete a page of what has expired. Gives the count and the cursor."""
    names, cursor = _listed(f"{_EXPIRING}/", SWEEP_PAGE, after)
    doomed = [name.string for name in names if name["expires"] and int(name["expires"]) <= now]
    # Objects without an expiry in their name are checked against their event. New ones are left
    # alone, because the event is stored after its object.
    undated = [name for name in names if not name["expires"] and int(name["created"]) < now - DAY]
    found = event_store.records.load_many(
        event_store.key(EventId(name["event"])) for name in undated
    )
    in_use = {_key(event) for event in found if not retention.expired(event, now)}
    doomed += (name.string for name in undated if name.string not in in_use)
    # A tenant's objects sort by expiry. If this one has not expired, skip to the next tenant.
    if cursor and names and int(names[-1]["expires"] or 0) > now:
        cursor = f"{cursor.rpartition('/')[0]}/~"
    return _deleted(doomed), cursor


def _listed(prefix: str, limit: int, after: str) -> tuple[list[re.Match[str]], str | None]:
    listing = aws.client("s3").list_objects_v2(
        Bucket=settings().bucket, Prefix=prefix, MaxKeys=limit, StartAfter=after or prefix
    )
    keys = [entry["Key"] for entry in listing.get("Contents", [])]
    return list(filter(None, map(_NAME.search, keys))), keys[-1] if listing["IsTruncated"] else None


def _deleted(keys: Sequence[str]) -> int:
    if keys:
        doomed = {"Objects": [{"Key": key} for key in keys], "Quiet": True}
        reply = aws.client("s3").delete_objects(Bucket=settings().bucket, Delete=doomed)
        if errors := reply.get("Errors"):
            raise RuntimeError(f"S3 kept {len(errors)} objects: {errors[0]['Code']}")
    return len(keys)


def _key(event: Event) -> str:
    folder = _KEPT if event.expires_at is None else _EXPIRING
    expiry = f"{event.expires_at:013d}-" if event.filed_by_expiry else ""
    return f"{folder}/{event.tenant}/{expiry}{event.created_at:013d}-{event.id}-{event.upload}"
