"""A message of the intake queue: the envelopes around its event, and the key that it stands for."""

import re
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct

from hookpost_core.model.event import events
from hookpost_core.model.json_text import raw_json

# Message attributes. A reject has both, and keeps the first when it is sent again, because SQS
# then gives it a new id.
KEY_ATTRIBUTE = "hookpost.key"
REASON_ATTRIBUTE = "hookpost.reason"

_ID = re.compile(rf"[!-~]{{1,{events.MAX_KEY_LENGTH}}}")


class IntakeMessage(Struct, frozen=True):
    id: str
    body: str
    first_key: str | None = None  # from `KEY_ATTRIBUTE`


class Unwrapped(Struct, frozen=True):
    event: bytes  # not checked, and perhaps not even JSON
    key: str  # for an event that has no idempotency key of its own
    detail_type: str | None = None
    asks_to_subscribe: bool = False


def unwrap(message: IntakeMessage) -> Unwrapped:
    """A rule can send through a topic. The innermost id is the one that every repeat shares."""
    event, ids, detail_type = message.body.encode(), [message.id], None
    fields = fields_of(event)
    kind = _text(fields, "Type")
    if kind == "Notification" and (inner := _text(fields, "Message")) is not None:
        ids.append(_text(fields, "MessageId") or "")
        event = inner.encode()
        fields = fields_of(event)
    if "detail" in fields and "detail-type" in fields:
        ids.append(_text(fields, "id") or "")
        event, detail_type = bytes(fields["detail"]), _text(fields, "detail-type")
    ids.append(message.first_key or "")
    key = next(filter(_ID.fullmatch, reversed(ids)))
    return Unwrapped(event, key, detail_type, kind == "SubscriptionConfirmation")


def fields_of(text: bytes) -> dict[str, Raw]:
    """Empty, unless it is a JSON object. Whoever decodes the event says what is wrong with it."""
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        try:
            return raw_json.decode(text, dict[str, Raw])
        except RecursionError:  # what is left is still too deep to be published
            shallower = raw_json.emptied_below(text, 2 * events.MAX_DEPTH)
            return raw_json.decode(shallower, dict[str, Raw])
    return {}


def _text(fields: dict[str, Raw], name: str) -> str | None:
    with suppress(KeyError, msgspec.DecodeError, UnicodeDecodeError):
        return msgspec.json.decode(fields[name], type=str)
    return None
