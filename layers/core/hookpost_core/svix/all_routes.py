"""All routes of Svix's API, for the API function. Importing a module registers its routes."""

from hookpost_core.svix import (
    application_routes,
    attempt_routes,
    delivery_routes,
    endpoint_routes,
    event_type_routes,
    health_routes,
    message_creation,
    message_routes,
    portal_routes,
    replay_routes,
)
from hookpost_core.svix.dialect import api

__all__ = [
    "api",
    "application_routes",
    "attempt_routes",
    "delivery_routes",
    "endpoint_routes",
    "event_type_routes",
    "health_routes",
    "message_creation",
    "message_routes",
    "portal_routes",
    "replay_routes",
]
