"""The handler of the two sender functions, which make the attempts of deliveries.

They are fed by three SQS queues, called lanes. The messages are wake-ups, which only say which
delivery or ordered endpoint to look at.
"""

# ruff: noqa: E402
import gc

# Garbage collection is off during the imports. What they load lives as long as the process, so
# searching it for garbage would only slow the cold start.
gc.disable()

from typing import Any

import msgspec

from hookpost_core.adapters import tls_contexts
from hookpost_core.model.wakeups import SenderWakeup, read_for_sender
from hookpost_core.runtime import aws
from hookpost_core.runtime.observability import report_fault
from hookpost_core.send import wakeup_batches

# Create the AWS clients and load the trusted roots during init, when Lambda gives a whole
# processor.
aws.warm_up()
tls_contexts.default()
gc.freeze()  # exempts everything loaded so far from later collections
gc.enable()


def handle(event: dict[str, Any], _context: object) -> dict[str, Any]:
    """Serve a batch of wake-ups, and tell SQS which messages it must deliver again."""
    wakeups: dict[str, SenderWakeup] = {}
    failed: list[str] = []
    for record in event["Records"]:
        try:
            wakeups[record["messageId"]] = read_for_sender(record["body"])
        except msgspec.DecodeError:
            report_fault("reading a wake-up", messageId=record["messageId"])
            failed.append(record["messageId"])
    unserved = wakeup_batches.serve(list(wakeups.values()))
    failed += (id for id, wakeup in wakeups.items() if wakeup.subject in unserved)
    return {"batchItemFailures": [{"itemIdentifier": id} for id in failed]}
