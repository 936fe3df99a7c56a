"""A large endpoint's settings, kept in an item of their own.

DynamoDB bills a read for the whole item, and each publish reads all of its tenant's endpoints. So
once an endpoint is large, its own item keeps only its state and what routing needs.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec import structs

from hookpost_core.model.endpoint import lifecycle
from hookpost_core.model.endpoint.endpoints import Config, Endpoint
from hookpost_core.runtime.settings import settings
from hookpost_core.store import table
from hookpost_core.store.table import Item, ItemKey

LARGE_BYTES = 1024

# Only `tenant_store.save_endpoint` can change these.
_NAMES = (
    "url",
    "description",
    "headers",
    "email",
    "retry_policy",
    "extra_signature",
    "metadata",
    "oauth2",
    "body_template",
)
_APART = [field for field in structs.fields(Config) if field.name in _NAMES]


def key(endpoint: Endpoint) -> ItemKey:
    return ItemKey(f"tenant#{endpoint.tenant}", f"settings#{endpoint.id}")


def set_apart(endpoint: Endpoint) -> tuple[Endpoint, list[dict[str, Any]]]:
    """The endpoint, marked if it is large, and the writes to make together with its own."""
    doc = {field.encode_name: getattr(endpoint.config, field.name) for field in _APART}
    in_use = {name: value for name, value in doc.items() if value is not None}
    large = (
        len(
            msgspec.json.encode(
                [
                    in_use,
                    endpoint.config.event_types,
                    endpoint.config.channels,
                    endpoint.config.filter,
                ]
            )
        )
        > LARGE_BYTES
    )
    if not (large or endpoint.settings_apart):
        return endpoint, []
    # A newer release may have put more fields there.
    old = table.get(key(endpoint)) if endpoint.settings_apart else None
    text = msgspec.json.encode((_doc(old) if old else {}) | doc).decode()
    put = {"TableName": settings().table, "Item": key(endpoint).item | {"doc": {"S": text}}}
    return structs.replace(endpoint, settings_apart=True), [put]


def without_settings(endpoint: Endpoint) -> Endpoint:
    return endpoint.with_config(**{name: getattr(Config(), name) for name in _NAMES})


def completed(found: Sequence[Endpoint]) -> list[Endpoint]:
    """With their settings. Those are read second, so they are never older than the rest."""
    items = load(found)
    return [complete(endpoint, items) for endpoint in found]


def load(found: Iterable[Endpoint]) -> dict[ItemKey, Item]:
    return table.get_many(key(endpoint) for endpoint in found if endpoint.settings_apart)


def complete(endpoint: Endpoint, items: dict[ItemKey, Item]) -> Endpoint:
    """With its settings, from what `load` has read."""
    if not endpoint.settings_apart:
        return endpoint
    if (item := items.get(key(endpoint))) is None:  # it has been deleted between the two reads
        return lifecycle.tombstone(endpoint, None)
    doc = _doc(item)
    stored = (field for field in _APART if field.encode_name in doc)
    values = {field.name: msgspec.convert(doc[field.encode_name], field.type) for field in stored}
    return endpoint.with_config(**values)


def _doc(item: Item) -> dict[str, Any]:
    return msgspec.json.decode(item["doc"]["S"], type=dict[str, Any])
