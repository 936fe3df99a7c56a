"""A batch from the intake queue. Each message is published, rejected, or left to come back."""

from collections.abc import Sequence

from hookpost_core.adapters import rejects
from hookpost_core.intake import added_fields
from hookpost_core.model.event import events, intake_messages
from hookpost_core.model.event.events import Draft
from hookpost_core.model.event.intake_messages import IntakeMessage, Unwrapped
from hookpost_core.model.refusals import Invalid, Malformed, Refusal, TryAgain
from hookpost_core.publish import batches
from hookpost_core.publish.publishing import Published, RepeatOfErased
from hookpost_core.runtime.concurrency import map_concurrently
from hookpost_core.runtime.observability import fault, logger
from hookpost_core.web import decoding
from hookpost_core.web.publish_routes import NewEvent


class _QueuedEvent(NewEvent, frozen=True, kw_only=True):
    type: str | None = None  # type: ignore[assignment]  # an envelope may give it


def serve(messages: Sequence[IntakeMessage]) -> list[IntakeMessage]:
    """Returns the messages that must come back."""
    drafts = [_checked(message) for message in messages]
    stored = iter(_publish([draft for draft in drafts if isinstance(draft, Draft)]))
    outcomes = [next(stored) if isinstance(draft, Draft) else draft for draft in drafts]
    settled = map_concurrently(lambda pair: _settle(*pair), zip(messages, outcomes, strict=True))
    return [message for message, done in zip(messages, settled, strict=True) if not done]


def _checked(message: IntakeMessage) -> Draft | Refusal:
    try:
        return _draft(intake_messages.unwrap(message))
    except Refusal as refusal:
        return refusal
    except Exception:  # noqa: BLE001
        fault("reading an intake message", messageId=message.id)
        return TryAgain("It could not be read.")


def _draft(unwrapped: Unwrapped) -> Draft:
    if unwrapped.asks_to_subscribe:
        raise Malformed("A topic asks to confirm its subscription. To agree, open SubscribeURL.")
    event = added_fields.removed(unwrapped.event, _QueuedEvent.__struct_encode_fields__)
    new = decoding.body(event, _QueuedEvent, "event")
    type = unwrapped.detail_type if new.type is None else new.type
    if type is None:
        raise Invalid("type", "is required.", code="required")
    key = unwrapped.key if new.idempotency_key is None else new.idempotency_key
    return events.draft(
        new.tenant, type, bytes(new.data), key, channels=new.channels, tags=new.tags
    )


def _publish(drafts: list[Draft]) -> list[Published | Refusal]:
    try:
        return batches.publish(drafts)
    except Exception:  # noqa: BLE001
        fault("publishing from the intake queue")
    if len(drafts) == 1:
        return [TryAgain("It may be stored in part.")]
    # The batch would come back together, and the one that broke it would break it again.
    return [outcome for draft in drafts for outcome in _publish([draft])]


def _settle(message: IntakeMessage, outcome: Published | Refusal) -> bool:
    """Whether the message may be deleted."""
    if isinstance(outcome, Published):
        return True
    if isinstance(outcome, TryAgain):
        return False
    if isinstance(outcome, RepeatOfErased):  # a reject would bring the erased data back
        logger.warning("intake message repeats erased data", extra={"messageId": message.id})
        return True
    try:
        rejects.keep(message.body, intake_messages.unwrap(message).key, outcome.detail)
    except Exception:  # noqa: BLE001
        fault("rejecting an intake message", messageId=message.id)
        return False
    # Not the reason, which can quote the message.
    logger.warning("intake message rejected", extra={"messageId": message.id, "code": outcome.code})
    return True
