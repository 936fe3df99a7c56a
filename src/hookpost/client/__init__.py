"""`Client`, the API as methods. Each module here holds the methods for one subject."""

from hookpost.client.base import Time, path
from hookpost.client.deliveries import DeliveryMethods
from hookpost.client.endpoints import EndpointMethods
from hookpost.client.event_types import EventTypeMethods
from hookpost.client.events import EventMethods
from hookpost.client.keys import KeyMethods
from hookpost.client.tenants import TenantMethods

__all__ = ["Client", "Time", "path"]


class Client(
    EventMethods, EventTypeMethods, TenantMethods, EndpointMethods, DeliveryMethods, KeyMethods
):
    """Calls that are safe to repeat are retried on network errors, 429 and 5xx. Lists page by
    themselves, newest first. A refusal raises `ApiError`."""
