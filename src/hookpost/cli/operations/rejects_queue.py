"""Access to the SQS queue of rejects.

Events can be published by sending messages to the intake queue. A reject is such a message that
could not be published.

SQS cannot list a queue. Its messages have to be received, which hides them, and be made visible
again afterwards.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from hookpost.cli.operations.aws_access import calling_aws
from hookpost.cli.output import Failure, err
from hookpost.client import Client
from hookpost_core.model.event import intake_messages
from hookpost_core.model.event.intake_messages import KEY_ATTRIBUTE, REASON_ATTRIBUTE, IntakeMessage

# Without long polling, SQS asks only some of its servers, and may return nothing from a queue that
# has messages.
WAIT_SECONDS = 2
_HIDDEN_SECONDS = 600
_BATCH_LIMIT = 10
# The reason shown for a message that has no reason attribute. SQS itself moved such a message here,
# after the intake function had failed on it too often.
_OUT_OF_TRIES_REASON = (
    "A fault of the stack outlasted its tries. Send it again once that is mended."
)


class Reject(Struct, frozen=True, rename="camel"):
    """A rejected message. `default_key` is its idempotency key if the body gives none."""

    id: str
    sent_at: datetime
    reason: str
    default_key: str
    body: str


class RejectsQueue:
    def __init__(self, sqs: Any, outputs: dict[str, str]) -> None:
        self._sqs = sqs
        self._url, self._intake_url = outputs["IntakeRejectsUrl"], outputs["IntakeQueueUrl"]
        self._hidden: dict[str, str] = {}  # the receipt handle of each received message, by id

    def __iter__(self) -> Iterator[Reject]:
        """Yield each reject once. It stays hidden in the queue until `unhide` is called."""
        while messages := self._receive():
            new = [message for message in messages if message["MessageId"] not in self._hidden]
            self._hidden |= {message["MessageId"]: message["ReceiptHandle"] for message in messages}
            if not new:
                err.print("The first rejects have come round again, so some may have been missed.")
                return
            yield from map(_parse_reject, new)

    def resend(self, reject: Reject, body: str) -> None:
        """Send `body` to the intake queue with the reject's default key, and delete the reject."""
        key = {"DataType": "String", "StringValue": reject.default_key}
        self._sqs.send_message(
            QueueUrl=self._intake_url, MessageBody=body, MessageAttributes={KEY_ATTRIBUTE: key}
        )
        self.delete(reject)

    def delete(self, reject: Reject) -> None:
        self._sqs.delete_message(QueueUrl=self._url, ReceiptHandle=self._hidden[reject.id])
        del self._hidden[reject.id]

    def unhide(self) -> None:
        """Make the rejects that were received and not deleted visible in the queue again."""
        entries = [
            {"Id": str(number), "ReceiptHandle": handle, "VisibilityTimeout": 0}
            for number, handle in enumerate(self._hidden.values())
        ]
        for start in range(0, len(entries), _BATCH_LIMIT):
            some = entries[start : start + _BATCH_LIMIT]
            reply = self._sqs.change_message_visibility_batch(QueueUrl=self._url, Entries=some)
            if reply.get("Failed"):
                err.print(f"Some rejects stay hidden for up to {_HIDDEN_SECONDS // 60} minutes.")

    def _receive(self) -> list[dict[str, Any]]:
        reply = self._sqs.receive_message(
            QueueUrl=self._url,
            MaxNumberOfMessages=_BATCH_LIMIT,
            VisibilityTimeout=_HIDDEN_SECONDS,
            WaitTimeSeconds=WAIT_SECONDS,
            AttributeNames=["SentTimestamp"],
            MessageAttributeNames=["All"],
        )
        return list(reply.get("Messages", ()))


@contextmanager
def opened(stack: str, region: str | None, local: bool) -> Iterator[RejectsQueue]:
    """Yield the rejects queue of a deployed or local stack, and unhide its messages afterwards."""
    with calling_aws() as boto3:
        queue = _of_local_stack(boto3) if local else _of_deployed_stack(boto3, stack, region)
        try:
            yield queue
        finally:
            queue.unhide()


def _of_deployed_stack(boto3: Any, stack: str, region: str | None) -> RejectsQueue:
    cloudformation = boto3.client("cloudformation", region_name=region)
    (described,) = cloudformation.describe_stacks(StackName=stack)["Stacks"]
    outputs = {each["OutputKey"]: each["OutputValue"] for each in described.get("Outputs", ())}
    if "IntakeRejectsUrl" not in outputs:
        raise Failure(f"{stack} has no intake queue. Name your Hookpost stack with --stack.")
    return RejectsQueue(boto3.client("sqs", region_name=region), outputs)


def _of_local_stack(boto3: Any) -> RejectsQueue:
    outputs = Client().transport.call("GET", "/_dev/outputs", dict[str, str])
    sqs = boto3.client(
        "sqs",
        endpoint_url=outputs["IntakeQueueUrl"].rsplit("/", 2)[0],
        region_name=outputs["IntakeQueueArn"].split(":")[3],
        aws_access_key_id="local",
        aws_secret_access_key="local",  # noqa: S106
    )
    return RejectsQueue(sqs, outputs)


def _parse_reject(message: dict[str, Any]) -> Reject:
    attributes = {
        name: value.get("StringValue")
        for name, value in message.get("MessageAttributes", {}).items()
    }
    original = IntakeMessage(message["MessageId"], message["Body"], attributes.get(KEY_ATTRIBUTE))
    return Reject(
        id=original.id,
        sent_at=datetime.fromtimestamp(int(message["Attributes"]["SentTimestamp"]) // 1000, UTC),
        reason=attributes.get(REASON_ATTRIBUTE) or _OUT_OF_TRIES_REASON,
        default_key=intake_messages.unwrap(original).key,
        body=original.body,
    )
