"""Stores endpoint settings that an earlier release accepted, and that the API now refuses."""

import json

from msgspec.structs import replace

from hookpost_core.model.endpoint.endpoints import SigningKeys
from hookpost_core.store import endpoint_store


def endpoint_with(world, **settings):
    """Create an endpoint, and store a `filter` or a `body_template` on it without validation."""
    endpoint = world.endpoint()
    texts = {name: json.dumps(value, separators=(",", ":")) for name, value in settings.items()}
    stored = endpoint_store.get("acme", endpoint.id)
    endpoint_store.records.compare_and_swap(stored, stored.with_config(**texts))
    return endpoint


def store_secret(endpoint, secret):
    """Store a signing secret on an endpoint of the tenant acme, without validation."""
    stored = endpoint_store.get("acme", endpoint.id)
    endpoint_store.records.compare_and_swap(
        stored, replace(stored, keys=SigningKeys(secret=secret))
    )
