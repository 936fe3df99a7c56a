"""Sending wake-ups: by SQS delay up to 15 minutes, by EventBridge Scheduler beyond."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
from botocore.exceptions import BotoCoreError, ClientError

from hookpost_core.model.times import MINUTE, SECOND, Millis, to_datetime
from hookpost_core.model.wakeups import JobWakeup, SenderWakeup
from hookpost_core.runtime import aws, clock
from hookpost_core.runtime.concurrency import chunks, map_concurrently
from hookpost_core.runtime.observability import fault
from hookpost_core.runtime.settings import settings

LONGEST_DELAY = 15 * MINUTE
# Scheduler is exact to a minute only. It wakes the sender early, and SQS waits out the rest.
SCHEDULER_LEAD = 2 * MINUTE

_BATCH_LIMIT = 10
_TRIES = 3


class NotQueued(Exception):
    pass


def wake(wakeups: Sequence[SenderWakeup | JobWakeup], *, in_order: bool = False) -> None:
    """Queue each for its time. A failure is reported and not raised: the work is already in the
    table, where the monitor will find it overdue."""
    now = clock.now()
    queues: dict[str, list[SenderWakeup | JobWakeup]] = {}
    distant: list[SenderWakeup] = []
    for wakeup in wakeups:
        if isinstance(wakeup, SenderWakeup) and wakeup.due_at - now > LONGEST_DELAY:
            distant.append(wakeup)
        else:
            queues.setdefault(_queue_url(wakeup), []).append(wakeup)
    batches = [batch for queue in queues.values() for batch in chunks(queue, _BATCH_LIMIT)]
    if in_order:
        for batch in batches:
            _send(batch)
    else:
        map_concurrently(_send, batches)
    map_concurrently(_schedule, distant)


def _queue_url(wakeup: SenderWakeup | JobWakeup) -> str:
    if isinstance(wakeup, JobWakeup):
        return settings().jobs_queue_url
    return settings().lane_urls[wakeup.lane]


def _send(batch: Sequence[SenderWakeup | JobWakeup]) -> None:
    entries = [_entry(str(n), wakeup, clock.now()) for n, wakeup in enumerate(batch)]
    try:
        _send_entries(_queue_url(batch[0]), entries)
    except (BotoCoreError, ClientError, NotQueued):
        fault("queueing wake-ups", count=len(batch))


def _send_entries(url: str, entries: list[dict[str, Any]]) -> None:
    for _ in range(_TRIES):
        failed = aws.client("sqs").send_message_batch(QueueUrl=url, Entries=entries).get("Failed")
        if not failed:
            return
        entries = [entry for entry in entries if entry["Id"] in {f["Id"] for f in failed}]
    raise NotQueued(failed[0]["Code"])


def _entry(id: str, wakeup: SenderWakeup | JobWakeup, now: Millis) -> dict[str, Any]:
    return {
        "Id": id,
        "MessageBody": msgspec.json.encode(wakeup).decode(),
        "DelaySeconds": math.ceil(min(max(wakeup.due_at - now, 0), LONGEST_DELAY) / SECOND),
        # With a group id, SQS fair queues serve quiet tenants ahead of one with a backlog.
        "MessageGroupId": wakeup.tenant or "stack",
    }


def _schedule(wakeup: SenderWakeup) -> None:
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
                # Scheduler fills in words like <aws.scheduler.execution-id>, even in a tenant id.
                "Input": msgspec.json.encode(wakeup).decode().replace("<", r"\u003c"),
            },
        )
    except (BotoCoreError, ClientError) as error:
        if aws.error_code(error) != "ConflictException":  # which means that it exists already
            fault("scheduling a wake-up", delivery=wakeup.subject)
