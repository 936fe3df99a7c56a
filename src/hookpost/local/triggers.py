"""The stand-in for Lambda's triggers, which polls queues and runs schedules.

It keeps to the batch sizes and concurrency limits of the template.
"""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from hookpost.local import provisioning
from hookpost.local.gateway import Handler
from hookpost.local.template import Function, Template
from hookpost_core.runtime.observability import logger


class Triggers:
    def __init__(self, template: Template) -> None:
        self._template = template
        # boto3 retries only once, so that stopping does not wait long for an emulator that has
        # ended.
        config = Config(max_pool_connections=100, retries={"total_max_attempts": 2})
        self._sqs = boto3.client("sqs", config=config)
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self, function: Function, handler: Handler) -> None:
        """Start a thread for each enabled queue and each schedule that triggers the function."""
        polls = [
            (self._poll, source) for source in function.events("SQS") if source.get("Enabled", True)
        ]
        for loop, source in polls + [
            (self._run_schedule, source) for source in function.events("Schedule")
        ]:
            self._threads.append(threading.Thread(target=loop, args=(source, handler)))
            self._threads[-1].start()

    def stop(self) -> None:
        """Stop all triggers, and wait until the running invocations have ended."""
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _run_schedule(self, source: dict[str, Any], handler: Handler) -> None:
        (minutes,) = re.findall(r"rate\((\d+) minutes?\)", source["Schedule"])
        while not self._stopping.wait(60 * int(minutes)):
            try:
                handler({}, None)
            except Exception:
                logger.exception("a function crashed")

    def _poll(self, source: dict[str, Any], handler: Handler) -> None:
        url = provisioning.queue_url(self._template, source["Queue"])
        concurrency = int(source["ScalingConfig"]["MaximumConcurrency"])
        free = threading.Semaphore(concurrency)
        with ThreadPoolExecutor(concurrency) as pool:
            while free.acquire() and not self._stopping.is_set():
                if messages := self._receive(url, source["BatchSize"]):
                    running = pool.submit(self._invoke, handler, url, messages)
                    running.add_done_callback(lambda _: free.release())
                else:
                    free.release()

    def _receive(self, url: str, batch_size: int) -> list[dict[str, Any]]:
        try:
            reply = self._sqs.receive_message(
                QueueUrl=url,
                MaxNumberOfMessages=batch_size,
                WaitTimeSeconds=1,
                MessageAttributeNames=["All"],
            )
        except (BotoCoreError, ClientError):
            logger.exception("the emulator did not answer")
            self._stopping.wait(5)
            return []
        return list(reply.get("Messages", ()))

    def _invoke(self, handler: Handler, url: str, messages: list[dict[str, Any]]) -> None:
        try:
            done = served(handler, messages)
            entries = [{"Id": m["MessageId"], "ReceiptHandle": m["ReceiptHandle"]} for m in done]
            if entries:
                self._sqs.delete_message_batch(QueueUrl=url, Entries=entries)
        except Exception:
            logger.exception("a function crashed")


def served(handler: Handler, messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Invoke the function with these messages, and return those not reported as failed."""
    answer = handler({"Records": list(map(_record, messages))}, None) or {}
    failed = {failure["itemIdentifier"] for failure in answer.get("batchItemFailures", ())}
    return [message for message in messages if message["MessageId"] not in failed]


def _record(message: dict[str, Any]) -> dict[str, Any]:
    """Convert a message as SQS returns it into a record of a Lambda event."""
    return {
        "messageId": message["MessageId"],
        "body": message["Body"],
        "eventSource": "aws:sqs",
        "messageAttributes": {
            name: {"dataType": value["DataType"], "stringValue": value.get("StringValue")}
            for name, value in message.get("MessageAttributes", {}).items()
        },
    }
