"""The queue of intake messages that cannot be published."""

from hookpost_core.model.event.intake_messages import KEY_ATTRIBUTE, REASON_ATTRIBUTE
from hookpost_core.runtime import aws
from hookpost_core.runtime.settings import settings

# SQS counts attributes towards a message's size. The intake queue takes 1 KiB less than this one,
# which leaves room for a key and this much of a reason.
_REASON_BYTES = 700


def keep(body: str, key: str, reason: str) -> None:
    # A reason can quote the message, and SQS refuses control characters.
    legible = "".join(letter if letter.isprintable() else "?" for letter in reason)
    attributes = {
        KEY_ATTRIBUTE: key,
        REASON_ATTRIBUTE: legible.encode()[:_REASON_BYTES].decode(errors="ignore"),
    }
    aws.client("sqs").send_message(
        QueueUrl=settings().intake_rejects_url,
        MessageBody=body,
        MessageAttributes={
            name: {"DataType": "String", "StringValue": value} for name, value in attributes.items()
        },
    )
