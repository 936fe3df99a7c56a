"""The backlog function, which runs background jobs.

Each message on the jobs queue starts a turn, which is one invocation's share of a job. The queue
delivers one message at a time, because a turn may take a whole invocation. A daily schedule also
invokes the function, to start the job that deletes expired data from the bucket.
"""

from typing import Any

import msgspec

from hookpost_core.jobs import expiring, turns
from hookpost_core.model.wakeups import JobWakeup


def handle(event: dict[str, Any], _context: object) -> None:
    if "Records" not in event:  # invoked by the daily schedule, not by SQS
        expiring.start_sweep()
        return
    for record in event["Records"]:
        turns.run(msgspec.json.decode(record["body"], type=JobWakeup))
