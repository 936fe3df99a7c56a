"""Settings that an earlier release accepted, and that today's would refuse as new."""

import json

from msgspec.structs import replace

from hookpost_core.model.endpoint.endpoints import SigningKeys
from hookpost_core.store import endpoint_store


def endpoint_with(world, **settings):
    """`settings` are a `filter` or a `body_template`. They are stored without being checked."""
    endpoint = world.endpoint()
    texts = {name: json.dumps(value, separators=(",", ":")) for name, value in settings.items()}
    stored = endpoint_store.get("acme", endpoint.id)
    endpoint_store.records.compare_and_swap(stored, stored.with_config(**texts))
    return endpoint


def store_secret(endpoint, secret):
    stored = endpoint_store.get("acme", endpoint.id)
    endpoint_store.records.compare_and_swap(
        stored, replace(stored, keys=SigningKeys(secret=secret))
    )
