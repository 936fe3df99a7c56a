"""The entries of a tenant's change history, which is the audit log of who changed what and when."""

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
    """The value of one field before and after a change."""

    old: Raw
    new: Raw


class Change(Value, frozen=True, kw_only=True):
    """One entry of the change history."""

    id: str
    tenant: TenantId
    at: Millis
    actor: str
    action: Action
    endpoint: EndpointId | None = None
    changes: dict[str, Difference] = {}  # keyed by the field's name in the API
    # The names of the secret values that an update has set or replaced, such as `oauth2` or
    # `headers.Key`. `changes` cannot show that, because it has the same mask before and after.
    new_secrets: tuple[str, ...] = ()


class AuditInfo(NamedTuple):
    """What the code that makes a change must supply for the change's entry in the history."""

    actor: str
    action: Action
    # What the request asked for, where no field of the changed record shows it.
    details: dict[str, object] | None = None


def of(audit: AuditInfo, tenant: TenantId, now: Millis) -> Change:
    """Create an entry of the history, with each detail as a change from null to its value."""
    details = {name: difference(None, value) for name, value in (audit.details or {}).items()}
    return Change(
        id=ids.token(),
        tenant=tenant,
        at=now,
        actor=audit.actor,
        action=audit.action,
        changes=details,
    )


def difference(old: object, new: object) -> Difference:
    return Difference(Raw(msgspec.json.encode(old)), Raw(msgspec.json.encode(new)))
