"""Which of an endpoint's jobs a page tells of, and what is left of their failures."""

from typing import NamedTuple

from dashboard_pages.sections.list_filter import RESEND_FAILED
from hookpost_core.jobs.recovering import STOP_AFTER_FAILURES
from hookpost_core.manage import history
from hookpost_core.model.delivery.deliveries import Delivery, Status
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.job.jobs import Job, JobState
from hookpost_core.model.times import DAY
from hookpost_core.runtime import clock

# How long the results of a job that has ended stay on the page.
SHOWN_FOR = DAY


class Report(NamedTuple):
    job: Job
    # Its failures, as they are now. None if the job has too many to name them.
    delivered_since: int | None = None
    still_failed: int | None = None
    lists: tuple[str, ...] = ()  # the filters on status that list those still failed

    @property
    def kept_failing(self) -> bool:
        """Whether it stopped by itself."""
        job = self.job
        failures = max(
            job.results.failures_in_a_row,
            job.results.failed if job.results.failed >= job.done else 0,
        )
        return job.state is JobState.STOPPED and failures >= STOP_AFTER_FAILURES


def recovery(endpoint: Endpoint) -> Report | None:
    job = endpoint.recovery
    if job is None or not (job.running or _ended_lately(job)):
        return None
    # Enabling starts a recovery too, which is not worth a word if it has found nothing.
    worth_telling = job.done or job.started_at != endpoint.enabled_at
    return _report(endpoint, job) if worth_telling else None


def backlog(endpoint: Endpoint) -> Report | None:
    job = endpoint.backlog
    if job is None or not (job.running or (job.done and _ended_lately(job))):
        return None
    return _report(endpoint, job)


def _ended_lately(job: Job) -> bool:
    has_results = job.results.delivered is not None
    return has_results and (job.in_flight.changed_at or job.started_at) > clock.now() - SHOWN_FOR


def _report(endpoint: Endpoint, job: Job) -> Report:
    if len(job.results.failed_ids) != job.results.failed:
        listed = history.delivery_page(endpoint, history.Filter(resend_failed=True), 1, None).items
        return Report(job, lists=(RESEND_FAILED,) if listed else ())
    failures = history.deliveries_named(endpoint, job.results.failed_ids)
    unsent = [delivery for delivery in failures if not _delivered(delivery)]
    sendable = [d for d in unsent if d.status is not Status.CANCELLED and not d.erased]
    lists = {RESEND_FAILED if d.status is Status.SUCCEEDED else d.status.value for d in sendable}
    return Report(job, len(failures) - len(unsent), len(sendable), tuple(sorted(lists)))


def _delivered(delivery: Delivery) -> bool:
    return delivery.last_attempt is not None and delivery.last_attempt.succeeded
