"""Identifiers. Those of events and deliveries are derived, so redone work finds its items."""

import hashlib
import re
import secrets
import uuid
from typing import NewType

from hookpost_core.model.refusals import Invalid
from hookpost_core.model.times import Millis

TenantId = NewType("TenantId", str)
EndpointId = NewType("EndpointId", str)
EventId = NewType("EventId", str)
DeliveryId = NewType("DeliveryId", str)

OPERATOR = TenantId("_operator")

# Printable ASCII but for what would not survive in a path: space and / % ? #
TENANT = re.compile(r"[!\x22$&-.0->@-~]{1,128}")
ENDPOINT = re.compile(r"ep_[0-9a-f]{24}")
EVENT = re.compile(r"evt_[0-9a-f]{32}")
DELIVERY = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

TENANT_TAG_LENGTH = 8


def is_tenant_id(text: str) -> bool:
    return bool(TENANT.fullmatch(text) and text.strip("."))


def tenant_id(text: str, *, or_operator: bool = True) -> TenantId:
    if not is_tenant_id(text):
        raise Invalid(
            "tenant",
            "must be 1 to 128 printable ASCII characters, without space or / % ? #, "
            "and not dots alone.",
        )
    if text == OPERATOR and not or_operator:
        raise Invalid("tenant", f"cannot be {OPERATOR}, which is for the stack's own events.")
    return TenantId(text)


def digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def token() -> str:
    """Tells one write, lease or job from another. Not a credential."""
    return secrets.token_urlsafe(6)


def new_endpoint_id(now: Millis) -> EndpointId:
    return EndpointId(f"ep_{now:012x}{secrets.token_hex(6)}")


def tenant_tag(tenant: TenantId) -> str:
    """A short hash that ends each of the tenant's event ids, and names the partitions of its
    events."""
    return digest(tenant)[:TENANT_TAG_LENGTH]


def event_id(tenant: TenantId, idempotency_key: str | None) -> EventId:
    unique = secrets.token_hex(12) if idempotency_key is None else digest(tenant, idempotency_key)
    return EventId(f"evt_{unique[:24]}{tenant_tag(tenant)}")


def delivery_id(event: EventId, endpoint: EndpointId, at: Millis, position: int) -> DeliveryId:
    """A UUIDv7 that sorts by the event's time, then by its position in its batch."""
    unique = int(digest(event, endpoint), 16) >> (256 - 62)
    return DeliveryId(str(uuid.UUID(int=at << 80 | 7 << 76 | position << 64 | 2 << 62 | unique)))


def delivery_time(id: DeliveryId) -> Millis:
    """When its event was published."""
    return uuid.UUID(id).int >> 80


def delivery_prefix(at: Millis) -> str:
    """How the ids of the deliveries of that millisecond start."""
    digits = f"{at:012x}"
    return f"{digits[:8]}-{digits[8:]}"
