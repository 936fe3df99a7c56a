"""A tenant's history: who changed what, and when."""

from enum import StrEnum
from typing import NamedTuple

import msgspec
from msgspec import Raw

from hookpost_core.model import ids
from hookpost_core.model.ids import EndpointId, TenantId
from hookpost_core.model.structs import Value
from hookpost_core.model.times import Millis


class Action(StrEnum):
    CREATED = "endpoint.created"
    UPDATED = "endpoint.updated"
    DISABLED = "endpoint.disabled"
    ENABLED = "endpoint.enabled"
    DELETED = "endpoint.deleted"
    SECRET_READ = "secret.read"  # noqa: S105
    SECRET_ROTATED = "secret.rotated"  # noqa: S105
    RECOVERY_STARTED = "recovery.started"
    RECOVERY_STOPPED = "recovery.stopped"
    DATA_ERASED = "data.erased"
    REPLY_ERASED = "reply.erased"


class Difference(Value, frozen=True):
    old: Raw
    new: Raw


class Change(Value, frozen=True, kw_only=True):
    id: str
    tenant: TenantId
    at: Millis
    actor: str
    action: Action
    endpoint: EndpointId | None = None
    changes: dict[str, Difference] = {}  # by the API's name for the field
    # The masked values that an update has set or replaced, such as `oauth2` or `headers.Key`.
    # `changes` cannot tell, because it has the same mask before and after.
    new_secrets: tuple[str, ...] = ()


class AuditInfo(NamedTuple):
    actor: str
    action: Action
    details: dict[str, object] | None = None  # what was asked for, where no field shows it


def of(audit: AuditInfo, tenant: TenantId, now: Millis) -> Change:
    asked = {name: difference(None, value) for name, value in (audit.details or {}).items()}
    return Change(
        id=ids.token(), tenant=tenant, at=now, actor=audit.actor, action=audit.action, changes=asked
    )


def difference(old: object, new: object) -> Difference:
    return Difference(Raw(msgspec.json.encode(old)), Raw(msgspec.json.encode(new)))
