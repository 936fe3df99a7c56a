"""Wake-ups for deliveries, from any lane."""

# ruff: noqa: E402
import gc

# What is loaded lasts as long as the process, so looking for garbage among it only slows the start.
gc.disable()

from typing import Any

import msgspec

from hookpost_core.adapters import sockets
from hookpost_core.model.wakeups import SenderWakeup, read_for_sender
from hookpost_core.runtime import aws
from hookpost_core.runtime.observability import fault
from hookpost_core.send import wakeup_batches

aws.warm_up()
sockets.tls_context()
gc.freeze()
gc.enable()


def handle(event: dict[str, Any], _context: object) -> dict[str, Any]:
    wakeups: dict[str, SenderWakeup] = {}
    failed: list[str] = []
    for record in event["Records"]:
        try:
            wakeups[record["messageId"]] = read_for_sender(record["body"])
        except msgspec.DecodeError:
            fault("reading a wake-up", messageId=record["messageId"])
            failed.append(record["messageId"])
    unserved = wakeup_batches.serve(list(wakeups.values()))
    failed += (id for id, wakeup in wakeups.items() if wakeup.subject in unserved)
    return {"batchItemFailures": [{"itemIdentifier": id} for id in failed]}
