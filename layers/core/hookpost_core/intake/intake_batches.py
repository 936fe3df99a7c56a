"""Publishing a batch of messages from the intake queue.

Each message ends in one of three ways. It is published. Or it can never be published, and is moved
to the rejects queue. Or it meets an internal error, and is left for SQS to deliver again.
"""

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
from hookpost_core.runtime.observability import logger, report_fault
from hookpost_core.web import decoding
from hookpost_core.web.publish_routes import NewEvent


class _QueuedEvent(NewEvent, frozen=True, kw_only=True):
    """An event from the queue. It may leave out `type` if an EventBridge envelope gives it."""

    type: str | None = None  # type: ignore[assignment]


def serve(messages: Sequence[IntakeMessage]) -> list[IntakeMessage]:
    """Publish or reject each message, and return those that SQS must deliver again."""
    drafts = [_draft_or_refusal(message) for message in messages]
    publish_results = iter(_publish([draft for draft in drafts if isinstance(draft, Draft)]))
    outcomes = [next(publish_results) if isinstance(draft, Draft) else draft for draft in drafts]
    deletable = map_concurrently(lambda pair: _settle(*pair), zip(messages, outcomes, strict=True))
    return [
        message for message, may_delete in zip(messages, deletable, strict=True) if not may_delete
    ]


def _draft_or_refusal(message: IntakeMessage) -> Draft | Refusal:
    try:
        return _draft(intake_messages.unwrap(message))
    except Refusal as refusal:
        return refusal
    except Exception:  # noqa: BLE001
        report_fault("reading an intake message", messageId=message.id)
        return TryAgain("It could not be read.")


def _draft(unwrapped: Unwrapped) -> Draft:
    """Check the event that was taken out of its SNS or EventBridge envelope, if it had one."""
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
    """Publish the drafts, and return an outcome for each. An exception becomes a `TryAgain`."""
    try:
        return batches.publish(drafts)
    except Exception:  # noqa: BLE001
        report_fault("publishing from the intake queue")
    if len(drafts) == 1:
        return [TryAgain("It may be stored in part.")]
    # Publish the drafts one by one, to isolate the one that raised. If all were left to SQS, they
    # would come back together, and the same draft would fail the whole batch again.
    return [outcome for draft in drafts for outcome in _publish([draft])]


def _settle(message: IntakeMessage, outcome: Published | Refusal) -> bool:
    """Reject the message if its outcome calls for that, and return whether SQS may delete it."""
    if isinstance(outcome, Published):
        return True
    if isinstance(outcome, TryAgain):
        return False
    # The message repeats an event whose data has been erased. It is dropped, because a copy in the
    # rejects queue would bring that data back.
    if isinstance(outcome, RepeatOfErased):
        logger.warning("intake message repeats erased data", extra={"messageId": message.id})
        return True
    try:
        rejects.keep(message.body, intake_messages.unwrap(message).key, outcome.detail)
    except Exception:  # noqa: BLE001
        report_fault("rejecting an intake message", messageId=message.id)
        return False
    # Log only the refusal's code. Its text can quote the message, which must stay out of the logs.
    logger.warning("intake message rejected", extra={"messageId": message.id, "code": outcome.code})
    return True
