"""Writing logs and metrics. Neither may ever contain a body, a URL, a header value or a secret."""

import json
import os
import sys
from enum import StrEnum

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit
from aws_lambda_powertools.metrics.functions import is_metrics_disabled

from hookpost_core.model.times import MINUTE

# Lambda's JSON log format keeps a line's level only if its time is in RFC 3339.
logger = Logger(
    service="hookpost", location=None, log_record_order=["level", "message"], use_rfc3339=True
)


class Metric(StrEnum):
    """The CloudWatch metrics that the code emits. Each has an alarm in `template.yaml`.

    CloudWatch bills a metric only for the hours in which it has data.
    """

    FAULTS = "Faults"
    OVERDUE = "Overdue"
    GIVEN_UP = "GivenUp"
    MAIL_REFUSED = "MailRefused"
    # The sum of this metric over a `FAILING_ALARM_PERIOD` is the number of endpoints that began to
    # fail within the last hour and still do, minus the number that had a successful attempt. The
    # monitor runs every minute, so each run adds the first number divided by the minutes in the
    # period. Senders subtract 1 for each endpoint's first success in the period.
    FAILING_MINUS_REACHED = "FailingLead"


# The period of the alarm on `Metric.FAILING_MINUS_REACHED`.
FAILING_ALARM_PERIOD = 5 * MINUTE


def count(metric: Metric, value: float = 1) -> None:
    """Add `value` to a metric, by logging it in CloudWatch's embedded format. Zero is not sent."""
    if not value or is_metrics_disabled():
        return
    # The stack's name keeps the alarms of two stacks in one account apart.
    metrics = EphemeralMetrics(namespace="Hookpost", service=os.environ["STACK_NAME"])
    metrics.add_metric(metric, MetricUnit.Count, value)
    _write_line(json.dumps(metrics.serialize_metric_set(), separators=(",", ":")))


def _write_line(line: str) -> None:
    """Write a line to standard output in a single write, while holding the logger's lock.

    Powertools would use `print`, which writes the newline separately. Lambda passes each write on
    at once, so another thread's log line could land between the text and its newline.
    """
    handler = logger.registered_handler
    handler.acquire()
    try:
        sys.stdout.write(line + "\n")
        sys.stdout.flush()
    finally:
        handler.release()


def report_fault(doing: str, **ids: object) -> None:
    """Log the exception that is being handled as an internal error, and count it in `Faults`.

    This is for a failure on our side that later work will repair. `doing` names the activity, such
    as "queueing wake-ups", and `ids` are added to the log line.
    """
    logger.exception(f"{doing} failed", extra=ids)
    count(Metric.FAULTS)
