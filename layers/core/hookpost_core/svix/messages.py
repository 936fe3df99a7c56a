"""A message is an event whose data is the whole body."""

from collections.abc import Sequence
from enum import IntEnum

import msgspec
from msgspec import Raw

from hookpost_core.manage import history
from hookpost_core.model import ids
from hookpost_core.model.event.events import MAX_DATA_BYTES, Event
from hookpost_core.model.refusals import NotFound
from hookpost_core.model.times import rfc3339
from hookpost_core.store import event_scans
from hookpost_core.svix import applications
from hookpost_core.web.api import Call, Shape

LEFT_OUT = Raw(b"{}")


class MessageStatus(IntEnum):
    SUCCESS = 0
    PENDING = 1
    FAIL = 2
    SENDING = 3
    CANCELED = 4


class MessageOut(Shape, frozen=True):
    id: str
    event_id: str | None
    event_type: str
    timestamp: str
    channels: tuple[str, ...] | None
    tags: tuple[str, ...] | None
    payload: Raw


def of(call: Call) -> Event:
    """By its id or its eventId."""
    tenant, name = applications.id_in_path(call), call.path["event"]
    for id in (name, ids.event_id(tenant, name)):
        if (event := history.find_event(id)) and event.tenant == tenant:
            return event
    raise NotFound("The application has no message with that id or eventId.")


def payload(data: bytes | None) -> Raw:
    """The SDKs take nothing but an object."""
    if data is None:
        return Raw(b'{"expired":true}')
    is_object = data.lstrip().startswith(b"{")
    return Raw(data if is_object else msgspec.json.encode({"raw": data.decode()}))


def shown(event: Event, payload: Raw) -> MessageOut:
    return MessageOut(
        id=event.id,
        event_id=event.idempotency_key,
        event_type=event.type,
        timestamp=rfc3339(event.created_at),
        channels=event.channels or None,
        tags=event.tags or None,
        payload=payload,
    )


def all_shown(these: Sequence[Event], *, with_content: bool) -> list[MessageOut]:
    """With content, only as many of the first as fit in a Lambda's reply, and at least one."""
    if not with_content:
        return [shown(event, LEFT_OUT) for event in these]
    found: list[MessageOut] = []
    size = 0
    for event, data in event_scans.with_data(these):
        size += len(data or b"")
        if found and size > MAX_DATA_BYTES:
            break
        found.append(shown(event, payload(data)))
    return found
