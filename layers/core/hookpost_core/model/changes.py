"""A tenant's history: who changed what, and when."""

from enum import StrEnum
from typing import NamedTuple

import msgspec
from msgspec import Raw, structs

from hookpost_core.model import endpoint_fields, ids
from hookpost_core.model.endpoint_fields import EndpointFields
from hookpost_core.model.endpoints import Endpoint
from hookpost_core.model.ids import EndpointId, TenantId
from hookpost_core.model.request import urls
from hookpost_core.model.request.headers import MASK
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


class Deed(NamedTuple):
    actor: str
    action: Action
    details: dict[str, object] | None = None  # what was asked for, where no field shows it


def of(deed: Deed, tenant: TenantId, now: Millis) -> Change:
    asked = {name: _difference(None, value) for name, value in (deed.details or {}).items()}
    return Change(
        id=ids.token(), tenant=tenant, at=now, actor=deed.actor, action=deed.action, changes=asked
    )


def to_endpoint(deed: Deed, before: Endpoint | None, after: Endpoint, now: Millis) -> Change:
    # An erasure of the tenant hides what is not later than itself, and this endpoint is later.
    change = of(deed, after.tenant, max(now, after.created_at))
    old, new = _compared(before), _compared(after)
    found = {
        name: _difference(old.get(name, (None, None))[1], new.get(name, (None, None))[1])
        for name in old | new
        if old.get(name) != new.get(name)
    }
    if deed.action is Action.ENABLED and after.recovery and after.recovery.running:
        found["recover"] = _difference(None, True)
    secrets = _new_secrets(before, after) if before and deed.action is Action.UPDATED else ()
    return structs.replace(
        change, endpoint=after.id, changes=found | change.changes, new_secrets=secrets
    )


def _new_secrets(before: Endpoint, after: Endpoint) -> tuple[str, ...]:
    old, new = _masked_values(before), _masked_values(after)
    earlier = {name.lower(): value for name, value in old.items()}
    return tuple(name for name, value in new.items() if earlier.get(name.lower()) != value)


def _masked_values(endpoint: Endpoint) -> dict[str, str]:
    values = {f"headers.{name}": value for name, value in endpoint.headers.items()}
    if credentials := urls.userinfo(endpoint.url):
        values["url"] = credentials
    if endpoint.oauth2:
        values["oauth2"] = endpoint.oauth2.client_secret
    return values


def _compared(endpoint: Endpoint | None) -> dict[str, tuple[object, object]]:
    """Each field that is set, as it is and as it may be shown."""
    if endpoint is None or endpoint.deleted:
        return {}
    masked = endpoint_fields.shown(endpoint, "")
    fields: dict[str, tuple[object, object]] = {
        field.encode_name: (getattr(endpoint, field.name), getattr(masked, field.name))
        for field in structs.fields(EndpointFields)
    }
    fields["secret"] = (endpoint.secret, MASK)
    fields["publicKey"] = (endpoint.public_key, endpoint.public_key)
    fields["status"] = (endpoint.status, endpoint.status)
    fields["disabledReason"] = (endpoint.disabled_reason, endpoint.disabled_reason)
    fields["disabledNote"] = (endpoint.disabled_note, endpoint.disabled_note)
    return {name: pair for name, pair in fields.items() if pair[0]}


def _difference(old: object, new: object) -> Difference:
    return Difference(Raw(msgspec.json.encode(old)), Raw(msgspec.json.encode(new)))
