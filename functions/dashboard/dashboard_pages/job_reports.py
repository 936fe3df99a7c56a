"""Which of an endpoint's jobs a page tells of, and what is left of their failures."""

from collections import Counter
from typing import NamedTuple

from hookpost_core.jobs.recovering import STOP_AFTER_FAILURES
from hookpost_core.manage import job_failures
from hookpost_core.model.deliveries import Status
from hookpost_core.model.endpoints import Endpoint
from hookpost_core.model.jobs import Job, JobState
from hookpost_core.model.times import DAY
from hookpost_core.runtime import clock

# How long the results of a job that has ended stay on the page.
SHOWN_FOR = DAY


class Report(NamedTuple):
    job: Job
    outstanding: Counter[Status] | None  # see `job_failures.outstanding`

    @property
    def still_failed(self) -> int:
        return self.job.failed if self.outstanding is None else self.outstanding.total()

    @property
    def kept_failing(self) -> bool:
        """Whether it stopped by itself."""
        job = self.job
        failures = max(job.failures_in_a_row, job.failed if job.failed >= job.done else 0)
        return job.state is JobState.STOPPED and failures >= STOP_AFTER_FAILURES


def recovery(endpoint: Endpoint) -> Report | None:
    job = endpoint.recovery
    if job is None or not (job.running or _ended_lately(job)):
        return None
    # Enabling starts a recovery too, which is not worth a word if it has found nothing.
    worth_telling = job.done or job.started_at != endpoint.enabled_at
    return Report(job, job_failures.outstanding(endpoint, job)) if worth_telling else None


def backlog(endpoint: Endpoint) -> Report | None:
    job = endpoint.backlog
    if job is None or not (job.running or (job.done and _ended_lately(job))):
        return None
    return Report(job, job_failures.outstanding(endpoint, job))


def _ended_lately(job: Job) -> bool:
    has_results = job.delivered is not None
    return has_results and (job.moved_at or job.started_at) > clock.now() - SHOWN_FOR
