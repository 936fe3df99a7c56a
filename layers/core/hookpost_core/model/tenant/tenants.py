"""A tenant. Its record is made by `PUT`, by its first endpoint or by its first event."""

from msgspec.structs import replace

from hookpost_core.model.ids import TenantId
from hookpost_core.model.job import jobs
from hookpost_core.model.job.jobs import Job, JobKind
from hookpost_core.model.structs import Record
from hookpost_core.model.times import HOUR, Millis

# A tenant chooses where its endpoints' mail goes, so how much it gets is limited.
MAIL_BURST, MAIL_INTERVAL = 10, HOUR


class Tenant(Record, frozen=True, kw_only=True):
    id: TenantId
    created_at: Millis | None = None  # None until it is listed, and again once it is erased
    events_only: bool = False  # it is listed for its events, and nobody has registered it
    name: str | None = None
    email: str | None = None
    metadata: dict[str, str] = {}
    registered_by: str | None = None  # the request that did, where its repeat must be told
    # All that was made up to this time is hidden at once, and deleted by the job. The id can
    # therefore be used again straight away.
    erased_at: Millis = 0
    links_revoked_at: Millis = 0  # the links made up to this time no longer work
    job: Job | None = None
    mail_full_at: Millis = 0  # when its allowance of emails will have refilled

    @property
    def is_registered(self) -> bool:
        return self.created_at is not None and not self.events_only

    def creation_time(self, now: Millis) -> Millis:
        """The creation time for something new: now, but always after the latest erasure, which
        would otherwise delete it."""
        return max(now, self.erased_at + 1)

    def mail_allowance(self, now: Millis) -> int:
        return MAIL_BURST + min(now - self.mail_full_at, 0) // MAIL_INTERVAL

    @property
    def next_mail_at(self) -> Millis:
        return self.mail_full_at - (MAIL_BURST - 1) * MAIL_INTERVAL


def mailed(tenant: Tenant, now: Millis) -> Tenant:
    return replace(tenant, mail_full_at=max(tenant.mail_full_at, now) + MAIL_INTERVAL)


def registered(tenant: Tenant, now: Millis) -> Tenant:
    return replace(listed(tenant, now), events_only=False)


def listed(tenant: Tenant, now: Millis) -> Tenant:
    if tenant.created_at is not None:
        return tenant
    return replace(tenant, created_at=now, events_only=True)


def erased(tenant: Tenant, now: Millis) -> Tenant:
    job = jobs.start(JobKind.ERASE, now)
    return Tenant(
        version=tenant.version, id=tenant.id, erased_at=tenant.creation_time(now), job=job
    )
