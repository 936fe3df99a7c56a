"""Queueing wake-ups, which are the messages that tell a function which record to look at.

A wake-up that is due within 15 minutes is sent to SQS with a delay. A later wake-up for the sender
becomes a one-time schedule in EventBridge Scheduler. Jobs have one queue. The sender has three,
called lanes, and each of its wake-ups names one.
"""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
from botocore.exceptions import BotoCoreError, ClientError

from hookpost_core.model.times import MINUTE, SECOND, Millis, to_datetime
from hookpost_core.model.wakeups import JobWakeup, SenderWakeup
from hookpost_core.runtime import aws, clock
from hookpost_core.runtime.concurrency import chunks, map_concurrently
from hookpost_core.runtime.observability import report_fault
from hookpost_core.runtime.settings import settings

# The longest delay that SQS allows on a message.
LONGEST_DELAY = 15 * MINUTE
# Scheduler is only exact to the minute, so a schedule fires this much early. The sender then queues
# the wake-up again, with an SQS delay for the time that remains.
SCHEDULER_LEAD = 2 * MINUTE

_SQS_BATCH_LIMIT = 10
_SEND_TRIES = 3


class NotQueued(Exception):
    """SQS still refused some messages of a batch after the last try."""


def wake(wakeups: Sequence[SenderWakeup | JobWakeup], *, in_order: bool = False) -> None:
    """Queue each wake-up so that it arrives when it is due.

    A failure is logged as an internal error and not raised. The work is already recorded in the
    table, where the monitor function will find it overdue and queue another wake-up.

    With `in_order`, the SQS batches are sent one after another instead of concurrently.
    """
    now = clock.now()
    by_queue_url: dict[str, list[SenderWakeup | JobWakeup]] = {}
    to_schedule: list[SenderWakeup] = []
    for wakeup in wakeups:
        if isinstance(wakeup, SenderWakeup) and wakeup.due_at - now > LONGEST_DELAY:
            to_schedule.append(wakeup)
        else:
            by_queue_url.setdefault(_queue_url(wakeup), []).append(wakeup)
    batches = [
        batch for queue in by_queue_url.values() for batch in chunks(queue, _SQS_BATCH_LIMIT)
    ]
    if in_order:
        for batch in batches:
            _send_batch(batch)
    else:
        map_concurrently(_send_batch, batches)
    map_concurrently(_schedule, to_schedule)


def _queue_url(wakeup: SenderWakeup | JobWakeup) -> str:
    if isinstance(wakeup, JobWakeup):
        return settings().jobs_queue_url
    return settings().lane_urls[wakeup.lane]


def _send_batch(batch: Sequence[SenderWakeup | JobWakeup]) -> None:
    entries = [_batch_entry(str(n), wakeup, clock.now()) for n, wakeup in enumerate(batch)]
    try:
        _send_entries(_queue_url(batch[0]), entries)
    except (BotoCoreError, ClientError, NotQueued):
        report_fault("queueing wake-ups", count=len(batch))


def _send_entries(url: str, entries: list[dict[str, Any]]) -> None:
    """Send one SQS batch, and retry the entries that SQS reports as failed."""
    for _ in range(_SEND_TRIES):
        failed = aws.client("sqs").send_message_batch(QueueUrl=url, Entries=entries).get("Failed")
        if not failed:
            return
        entries = [entry for entry in entries if entry["Id"] in {f["Id"] for f in failed}]
    raise NotQueued(failed[0]["Code"])


def _batch_entry(id: str, wakeup: SenderWakeup | JobWakeup, now: Millis) -> dict[str, Any]:
    return {
        "Id": id,
        "MessageBody": msgspec.json.encode(wakeup).decode(),
        "DelaySeconds": math.ceil(min(max(wakeup.due_at - now, 0), LONGEST_DELAY) / SECOND),
        # With a group id, SQS fair queues serve quiet tenants ahead of one with a backlog.
        "MessageGroupId": wakeup.tenant or "stack",
    }


def _schedule(wakeup: SenderWakeup) -> None:
    """Create a one-time schedule that puts the wake-up on the retry queue just before its time."""
    at = to_datetime(wakeup.due_at - SCHEDULER_LEAD)
    try:
        aws.client("scheduler").create_schedule(
            Name=f"{wakeup.subject}-{wakeup.due_at}",
            GroupName=settings().schedule_group,
            ScheduleExpression=f"at({at:%Y-%m-%dT%H:%M:%S})",
            FlexibleTimeWindow={"Mode": "OFF"},
            ActionAfterCompletion="DELETE",
            Target={
                "Arn": settings().retry_lane_arn,
                "RoleArn": settings().scheduler_role_arn,
                # Scheduler replaces placeholders like <aws.scheduler.execution-id> anywhere in the
                # input, even inside a tenant id. Escaping "<" prevents that.
                "Input": msgspec.json.encode(wakeup).decode().replace("<", r"\u003c"),
            },
        )
    except (BotoCoreError, ClientError) as error:
        # A conflict means that the schedule for this wake-up exists already.
        if aws.error_code(error) != "ConflictException":
            report_fault("scheduling a wake-up", delivery=wakeup.subject)
