"""Writing to the rejects queue, which keeps the intake messages that cannot be published."""

from hookpost_core.model.event.intake_messages import KEY_ATTRIBUTE, REASON_ATTRIBUTE
from hookpost_core.runtime import aws
from hookpost_core.runtime.settings import settings

# SQS counts attributes towards a message's size. The intake queue's size limit is 1 KiB below that
# of the rejects queue, which leaves room for the key and for this much of the reason.
_MAX_REASON_BYTES = 700


def keep(body: str, key: str, reason: str) -> None:
    """Put a message's body on the rejects queue, with the reason why it was rejected.

    `key` is the idempotency key to use if the event has none. It is kept as an attribute because it
    may be the SQS message's id, which changes when the message is sent to the intake queue again.
    """
    # A reason can quote the message, and SQS refuses control characters.
    printable = "".join(letter if letter.isprintable() else "?" for letter in reason)
    attributes = {
        KEY_ATTRIBUTE: key,
        REASON_ATTRIBUTE: printable.encode()[:_MAX_REASON_BYTES].decode(errors="ignore"),
    }
    aws.client("sqs").send_message(
        QueueUrl=settings().intake_rejects_url,
        MessageBody=body,
        MessageAttributes={
            name: {"DataType": "String", "StringValue": value} for name, value in attributes.items()
        },
    )
