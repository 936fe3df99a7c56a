"""The intake function, which publishes the events that arrive on the intake queue."""

from typing import Any

from hookpost_core.intake import intake_batches
from hookpost_core.model.event.intake_messages import KEY_ATTRIBUTE, IntakeMessage
from hookpost_core.runtime import aws

aws.warm_up()


def handle(event: dict[str, Any], _context: object) -> dict[str, Any]:
    to_redeliver = intake_batches.serve([_message(record) for record in event["Records"]])
    return {"batchItemFailures": [{"itemIdentifier": message.id} for message in to_redeliver]}


def _message(record: dict[str, Any]) -> IntakeMessage:
    """Read an SQS record. One sent back from the rejects queue has its first idempotency key."""
    key = (record.get("messageAttributes") or {}).get(KEY_ATTRIBUTE, {}).get("stringValue")
    return IntakeMessage(record["messageId"], record["body"], key)
