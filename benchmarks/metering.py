"""Counts what the functions really ask of AWS, in the units that AWS bills.

Time is modelled, not measured. Each AWS call takes `ROUND_TRIP_MS`, each POST takes `RECEIVER_MS`
unless it times out, and work that runs concurrently takes as long as its longest part.
"""

import heapq
import logging
import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

from botocore.client import BaseClient
from botocore.exceptions import ClientError

from hookpost.local.gateway import Handler
from hookpost.local.template import Function, document
from hookpost_core.adapters.post import post
from hookpost_core.destinations import http
from hookpost_core.model.attempt.attempts import AttemptError, Outcome
from hookpost_core.model.delivery.signed_requests import SignedRequest
from hookpost_core.runtime import concurrency, observability
from hookpost_core.runtime.observability import logger
from hookpost_core.store.table import Item, ItemKey

ROUND_TRIP_MS = 6
RECEIVER_MS = 100
# The bytes that CloudWatch adds to each log line, and those of Lambda's own START, END and REPORT
# lines for each invocation.
LOG_LINE_BYTES, INVOCATION_LOG_BYTES = 26, 360
TLS_BYTES = 1000  # what the sender transmits in a TLS handshake, with acknowledgements
STORED_ITEM_BYTES = 100  # what DynamoDB adds to each item when it bills storage
# The items that pile up with traffic. The others, such as endpoints, are only written over.
_HISTORY_PARTITIONS = ("events#", "log#", "uploads#", "deliveries#", "attempts#")

Units = dict[str, float]  # how much has been used of each thing that is billed

_INDEXES = document()["Resources"]["Table"]["Properties"]["GlobalSecondaryIndexes"]


def size(item: Item) -> int:
    """Return an item's size in bytes, as DynamoDB counts it."""

    def value_size(kind: str, value: Any) -> int:
        if kind == "N":
            return math.ceil(len(value.strip("-0")) / 2) + 1
        return 1 if kind == "BOOL" else len(value.encode() if kind == "S" else value)

    return sum(len(name) + value_size(*next(iter(value.items()))) for name, value in item.items())


def _item_write_units(item: Item | None) -> int:
    return max(math.ceil(size(item or {}) / 1024), 1)


def _index_entry(index: dict[str, Any], item: Item | None) -> tuple[object, Item] | None:
    """Return an item's key and attributes in an index, or None if it is not in that index."""
    keys = [part["AttributeName"] for part in index["KeySchema"]]
    if item is None or not all(key in item for key in keys):
        return None
    kept = ("pk", "sk", *keys, *index["Projection"].get("NonKeyAttributes", ()))
    return [item[key] for key in keys], {name: item[name] for name in kept if name in item}


def _index_write_units(index: dict[str, Any], old: Item | None, new: Item | None) -> int:
    before, after = _index_entry(index, old), _index_entry(index, new)
    moved = before is not None and after is not None and before[0] != after[0]
    return 2 if moved else int(before != after)


def write_units(old: Item | None, new: Item | None) -> int:
    """Return the write units that replacing `old` with `new` costs. None stands for no item.

    DynamoDB bills the larger of the two items, and one unit for each index entry that is added,
    removed or changed. An entry whose key changes costs two.
    """
    in_indexes = sum(_index_write_units(index, old, new) for index in _INDEXES)
    return max(_item_write_units(old), _item_write_units(new)) + in_indexes


def stored_bytes(item: Item | None) -> int:
    """Return the bytes of storage that DynamoDB bills for an item and its index entries."""
    entries = (entry[1] for index in _INDEXES if (entry := _index_entry(index, item)))
    return sum(size(each) + STORED_ITEM_BYTES for each in (item, *entries) if each)


@dataclass
class Timeline:
    """The modelled time of an invocation, or of one piece of concurrent work within it."""

    ms: int = 0
    round_trips: int = 0  # the longest chain of AWS calls that had to wait for one another
    to_post: int = 0  # the most round trips that came before a POST


_timeline: ContextVar[Timeline | None] = ContextVar("timeline", default=None)


class _TimedPool(ThreadPoolExecutor):
    """A thread pool that gives each task a `Timeline`, and adds them to the caller's at the end."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.width, self.parent = width, _timeline.get()
        self.children: list[Timeline] = []

    def submit(self, run: Callable[..., Any], /, *args: Any, **_: Any) -> Future[Any]:
        if self.parent is None:
            return super().submit(run, *args)
        self.children.append(child := Timeline(round_trips=self.parent.round_trips))
        # The callable `run` is the `Context.run` of the task, so this sets the task's own timeline.
        run(_timeline.set, child)
        return super().submit(run, *args)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait, cancel_futures=cancel_futures)
        if self.parent is None:
            return
        # Give each task to the worker that is free first. The busiest worker decides the time.
        workers = [0] * self.width
        for child in self.children:
            heapq.heapreplace(workers, workers[0] + child.ms)
        self.parent.ms += max(workers)
        self.parent.round_trips = max(child.round_trips for child in self.children)
        self.parent.to_post = max(self.parent.to_post, *(child.to_post for child in self.children))


@dataclass
class Usage:
    """What the metered invocations have used of AWS."""

    # The keys are those of `prices.PER_UNIT`, and also "due write units" and "list write units",
    # which are the indexes' share of the writes, and "table bytes" and "bucket bytes", by which the
    # history has grown.
    billed: Counter[str] = field(default_factory=Counter)
    calls: Counter[str] = field(default_factory=Counter)  # by AWS operation
    read_units: float = 0
    counter_writes: int = 0  # the write units that went to endpoints' counters
    failed_conditions: int = 0
    gb_seconds: float = 0
    last: Timeline = field(default_factory=Timeline)  # of the latest invocation

    @property
    def units(self) -> Units:
        return {**self.billed, "read units": self.read_units, "GB-seconds": self.gb_seconds}


class Meter(logging.Handler):
    """Adds up the `Usage` of the handlers that are run through `invoke`, and of nothing else.

    It is a logging handler so that it can count the bytes that they log.
    """

    def __init__(self) -> None:
        super().__init__()
        self.usage = Usage()
        # Every item as it was last written. The cost of a write depends on the item it replaces.
        self.items: dict[ItemKey, Item] = {}
        self.outbox: list[str] = []  # the bodies of the wake-ups sent to SQS or to Scheduler
        self._counting = threading.Lock()

    @contextmanager
    def attached(self) -> Iterator["Meter"]:
        """Make botocore, the thread pool, the POST and the logs report to this meter."""
        real = BaseClient._make_api_call

        def call(client: Any, operation: str, params: dict[str, Any]) -> Any:
            try:
                reply = real(client, operation, params)
            except ClientError as error:
                self._count(operation, params, error.response)
                raise
            self._count(operation, params, reply)
            return reply

        with ExitStack() as patches:
            patches.enter_context(mock.patch.object(BaseClient, "_make_api_call", call))
            patches.enter_context(mock.patch.object(concurrency, "ThreadPoolExecutor", _TimedPool))
            patches.enter_context(mock.patch.object(http, "post", self._post))
            patches.enter_context(mock.patch.object(observability, "is_metrics_disabled", bool))
            patches.enter_context(mock.patch.object(observability, "_write_line", self._log))
            logging.getLogger("hookpost").addHandler(self)
            patches.callback(logging.getLogger("hookpost").removeHandler, self)
            yield self

    def invoke(self, function: Function, handler: Handler, event: dict[str, Any]) -> Any:
        """Run a handler, count its usage and that of its trigger, and return its answer."""
        token = _timeline.set(timeline := Timeline())
        try:
            answer = handler(event, None)
        finally:
            _timeline.reset(token)
        billed = self.usage.billed
        billed["invocations"] += 1
        if function.properties["LoggingConfig"].get("SystemLogLevel") != "WARN":
            billed["log bytes"] += INVOCATION_LOG_BYTES
        if "Records" in event:
            billed["queue requests"] += 2  # the trigger's receive and delete
        elif "rawPath" in event:
            billed["API requests"] += max(math.ceil(len(event["body"]) / 2**19), 1)
            billed["bytes out"] += len(answer["body"])
        self.usage.gb_seconds += timeline.ms / 1000 * int(function.properties["MemorySize"]) / 1024
        self.usage.last = timeline
        return answer

    def take(self) -> Usage:
        """Return the usage so far, and start again from zero."""
        usage, self.usage = self.usage, Usage()
        return usage

    def emit(self, record: logging.LogRecord) -> None:
        self._log(logger.registered_formatter.format(record))

    def _log(self, line: str) -> None:
        if _timeline.get():
            with self._counting:
                self.usage.billed["log bytes"] += len(line) + LOG_LINE_BYTES

    def _post(self, message: SignedRequest, *args: Any) -> Outcome:
        outcome = post(message, *args)
        if timeline := _timeline.get():
            timeline.to_post = timeline.round_trips
            timed_out = outcome.error is AttemptError.TIMEOUT
            timeline.ms += outcome.duration_ms if timed_out else RECEIVER_MS
            with self._counting:
                self.usage.billed["bytes out"] += (
                    len(str(message.headers)) + len(message.body) + TLS_BYTES
                )
        return outcome

    def _count(self, operation: str, params: dict[str, Any], reply: dict[str, Any]) -> None:
        if (timeline := _timeline.get()) is None:
            return
        timeline.ms += ROUND_TRIP_MS
        timeline.round_trips += 1
        with self._counting:
            self.usage.calls[operation] += 1
            self._bill(operation, params, reply)

    def _bill(self, operation: str, params: dict[str, Any], reply: dict[str, Any]) -> None:
        usage, billed = self.usage, self.usage.billed
        usage.failed_conditions += "Error" in reply
        match operation:
            case "PutItem" if "Error" in reply:
                billed["write units"] += _item_write_units(reply.get("Item"))
            case "PutItem":
                self._replace(ItemKey.of(params["Item"]), params["Item"])
            case "DeleteItem":
                self._replace(ItemKey.of(params["Key"]), None)
            case "UpdateItem":  # used only for the counters, which are in no index
                units = _item_write_units(reply.get("Attributes") or reply.get("Item"))
                billed["write units"] += units
                usage.counter_writes += units
            case "GetItem" | "Query":
                read = sum(map(size, reply.get("Items", [reply.get("Item", {})])))
                usage.read_units += max(math.ceil(read / 4096), 1) * (
                    1 if params.get("ConsistentRead") else 0.5
                )
            case "BatchGetItem":
                ((table, wanted),) = params["RequestItems"].items()
                found = reply["Responses"].get(table, [])
                usage.read_units += sum(math.ceil(size(item) / 4096) for item in found)
                usage.read_units += len(wanted["Keys"]) - len(found)
            case "SendMessageBatch":
                billed["queue requests"] += 1
                self.outbox += (entry["MessageBody"] for entry in params["Entries"])
            case "CreateSchedule":
                billed.update({"schedules": 1, "queue requests": 1})
                self.outbox.append(params["Target"]["Input"])
            case "PutObject":
                # botocore has wrapped the body in a stream by now.
                billed.update({"S3 puts": 1, "bucket bytes": len(params["Body"].getvalue())})
            case "GetObject":
                billed["S3 gets"] += 1
            case _:
                raise NotImplementedError(f"The meter has no price for {operation}.")

    def _replace(self, key: ItemKey, new: Item | None) -> None:
        """Bill a write that has put `new` under this key, or has deleted the item."""
        old, billed = self.items.pop(key, None), self.usage.billed
        if new is not None:
            self.items[key] = new
        billed["write units"] += write_units(old, new)
        for index in _INDEXES:
            billed[f"{index['IndexName']} write units"] += _index_write_units(index, old, new)
        if key.pk.startswith(_HISTORY_PARTITIONS):
            billed["table bytes"] += stored_bytes(new) - stored_bytes(old)
