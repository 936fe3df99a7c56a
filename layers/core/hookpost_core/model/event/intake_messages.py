"""Unwrapping a message of the intake queue, to get its event and a default idempotency key.

The intake queue is the SQS queue through which events can be published. A message's body is either
the event itself, or the event wrapped by SNS, by EventBridge, or by both.
"""

import re
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct

from hookpost_core.model.event import events
from hookpost_core.model.json_text import raw_json

# The names of two SQS message attributes. A message that cannot be published goes to the rejects
# queue with both: its default idempotency key, and the reason. It keeps the key attribute when it
# is sent to the intake queue again, because SQS then gives it a new id, which would change its key.
KEY_ATTRIBUTE = "hookpost.key"
REASON_ATTRIBUTE = "hookpost.reason"

# An id that can serve as an idempotency key.
_USABLE_AS_KEY = re.compile(rf"[!-~]{{1,{events.MAX_KEY_LENGTH}}}")


class IntakeMessage(Struct, frozen=True):
    id: str
    body: str
    first_key: str | None = None  # the value of `KEY_ATTRIBUTE`, if it was rejected before


class Unwrapped(Struct, frozen=True):
    """The contents of an intake message."""

    event: bytes  # not checked yet, and perhaps not even JSON
    key: str  # the idempotency key to use if the event has none of its own
    detail_type: str | None = None  # EventBridge's `detail-type`, for an event without a type
    asks_to_subscribe: bool = False  # whether this is SNS asking to confirm a subscription


def unwrap(message: IntakeMessage) -> Unwrapped:
    """Take the event out of any SNS and EventBridge wrappers, and choose its default key.

    An EventBridge rule can send through an SNS topic, so a message can have both wrappers. The key
    is the id of the innermost one, because a service that delivers twice repeats its own id but
    gets a new id from each service after it. The key of an earlier rejection takes precedence.
    """
    event, ids, detail_type = message.body.encode(), [message.id], None
    fields = fields_of(event)
    kind = _string_member(fields, "Type")
    if kind == "Notification" and (inner := _string_member(fields, "Message")) is not None:
        ids.append(_string_member(fields, "MessageId") or "")
        event = inner.encode()
        fields = fields_of(event)
    if "detail" in fields and "detail-type" in fields:
        ids.append(_string_member(fields, "id") or "")
        event, detail_type = bytes(fields["detail"]), _string_member(fields, "detail-type")
    ids.append(message.first_key or "")
    key = next(filter(_USABLE_AS_KEY.fullmatch, reversed(ids)))
    return Unwrapped(event, key, detail_type, kind == "SubscriptionConfirmation")


def fields_of(text: bytes) -> dict[str, Raw]:
    """Return the members of a JSON object, or an empty dict if the text is anything else.

    No error is raised here, because the code that later decodes the event reports what is wrong.
    """
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        try:
            return raw_json.decode(text, dict[str, Raw])
        except RecursionError:
            # The JSON is too deep for the parser, so its deepest levels are emptied. What is left
            # is still deeper than an event may be, so the shortened event cannot get published.
            shallower = raw_json.emptied_below(text, 2 * events.MAX_DEPTH)
            return raw_json.decode(shallower, dict[str, Raw])
    return {}


def _string_member(fields: dict[str, Raw], name: str) -> str | None:
    """Return the value of a member, or None if it is missing or is not a string."""
    with suppress(KeyError, msgspec.DecodeError, UnicodeDecodeError):
        return msgspec.json.decode(fields[name], type=str)
    return None
