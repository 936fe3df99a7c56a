"""Sending a tenant's notices. Each stays on its endpoint until SES has taken its email."""

from collections.abc import Sequence
from urllib.parse import quote

from botocore.exceptions import BotoCoreError, ClientError
from msgspec import Struct
from msgspec.structs import replace

from hookpost_core.adapters import mail
from hookpost_core.manage import access, undelivered
from hookpost_core.model.endpoint import streaks
from hookpost_core.model.endpoint.endpoints import Endpoint, Notice
from hookpost_core.model.ids import TenantId
from hookpost_core.model.mail import emails
from hookpost_core.model.mail.brands import Brand
from hookpost_core.model.mail.emails import Email
from hookpost_core.model.tenant import tenants
from hookpost_core.model.tenant.tenants import Tenant
from hookpost_core.model.times import HOUR, SECOND, Millis
from hookpost_core.publish import operator_events
from hookpost_core.runtime import aws, clock
from hookpost_core.runtime.observability import Metric, count, logger
from hookpost_core.runtime.settings import settings
from hookpost_core.store import endpoint_store, tenant_store

# Longer than the monitor function can run.
LEASE = 125 * SECOND
LONGEST_PAUSE = HOUR


class _Leased(Struct, frozen=True):
    endpoint: Endpoint
    notice: Notice


def send_notices(id: TenantId, stop_at: Millis) -> None:
    snapshot, now = tenant_store.snapshot(id), clock.now()
    tenant = snapshot.tenant
    due = [(e, notice) for e in snapshot.endpoints for notice in e.notices if notice.due_at <= now]
    due.sort(key=lambda pair: pair[1].raised_at)
    leased = [found for endpoint, notice in due if (found := _take(endpoint, notice))]
    for group in _one_to_an_email(leased, tenant):
        if (now := clock.now()) >= stop_at:  # their leases run out, and a later run takes them
            break
        if tenant.mail_allowance(now) < 1:
            _finish(group, again_at=tenant.next_mail_at)
        elif _mailed(group, tenant):
            _finish(group, again_at=None)
            tenant = _charged(tenant)
        else:
            pause = min((now - group[0].notice.raised_at) // 10, LONGEST_PAUSE)
            _finish(group, again_at=now + pause)


def _take(endpoint: Endpoint, notice: Notice) -> _Leased | None:
    """Lease the notice and tell the operator. None if there is nothing to mail."""
    ours = replace(notice, due_at=clock.now() + LEASE)
    if (holder := _swap(endpoint, notice, ours)) is None:  # another monitor has it
        return None
    operator_events.announce_notice(notice, holder)
    if streaks.still_true(notice, holder):
        return _Leased(holder, ours)
    _swap(holder, ours, None)
    return None


def _one_to_an_email(leased: Sequence[_Leased], tenant: Tenant) -> list[list[_Leased]]:
    """Where the allowance would not cover them all, those for one address share an email."""
    if len(leased) <= tenant.mail_allowance(clock.now()):
        return [[one] for one in leased]
    by_address: dict[str, list[_Leased]] = {}
    for one in leased:
        by_address.setdefault(_address(one.endpoint, tenant), []).append(one)
    return list(by_address.values())


def _finish(group: Sequence[_Leased], again_at: Millis | None) -> None:
    for one in group:
        later = None if again_at is None else replace(one.notice, due_at=again_at)
        _swap(one.endpoint, one.notice, later)


def _swap(endpoint: Endpoint, old: Notice, new: Notice | None) -> Endpoint | None:
    def swapped(current: Endpoint) -> Endpoint | None:
        notices = (new if notice == old else notice for notice in current.notices)
        return (
            replace(current, notices=tuple(filter(None, notices)))
            if old in current.notices
            else None
        )

    return endpoint_store.records.update(endpoint, swapped)


def _charged(tenant: Tenant) -> Tenant:
    return tenant_store.records.update(tenant, lambda t: tenants.mailed(t, clock.now())) or tenant


def _address(endpoint: Endpoint, tenant: Tenant) -> str:
    return endpoint.config.email or tenant.email or settings().operator_email


def _mailed(group: Sequence[_Leased], tenant: Tenant) -> bool:
    first = group[0]
    ids = {"tenant": tenant.id, "endpoint": first.endpoint.id, "notice": first.notice.kind}
    address = _address(first.endpoint, tenant)
    email = _composed(group, address)
    try:
        mail.send(address, email)
    except (BotoCoreError, ClientError) as error:
        logger.warning("mail refused", extra=ids | {"code": aws.error_code(error)})
        count(Metric.MAIL_REFUSED)
        return False
    logger.info("mail sent", extra=ids | {"notices": len(group)})
    return True


def _composed(group: Sequence[_Leased], address: str) -> Email:
    brand, disable_after = Brand(settings().brand, settings().brand_color), settings().disable_after
    troubles = [
        emails.Trouble(o.endpoint.tenant, o.endpoint.id, _link(o.endpoint, address), o.notice)
        for o in group
    ]
    if len(group) > 1:
        return emails.about_several(troubles, brand, disable_after)
    endpoint = group[0].endpoint
    backlog = emails.Backlog(
        exhausted=undelivered.count_exhausted(endpoint, emails.MOST_COUNTED),
        waiting=undelivered.count_waiting(endpoint, emails.MOST_COUNTED),
        expiry=undelivered.first_expiry(endpoint),
    )
    return emails.about_one(troubles[0], backlog, brand, disable_after)


def _link(endpoint: Endpoint, address: str) -> str:
    if own_page := settings().portal_page(endpoint.tenant, endpoint.id):
        return own_page
    # The tenant can read this in its history.
    recipient = "the operator" if address == settings().operator_email else address
    token = access.create_mail_link(endpoint, recipient)
    page = f"/dashboard/tenants/{quote(endpoint.tenant, safe='')}/endpoints/{endpoint.id}/outage"
    return f"{settings().dashboard_origin}{page}?token={token}"
