"""Endpoints and their tombstones, in their tenant's partition."""

import zlib
from collections.abc import Iterable
from typing import Literal

import msgspec

from hookpost_core.model.endpoint import lifecycle
from hookpost_core.model.endpoint.endpoints import Endpoint, EndpointStatus
from hookpost_core.model.ids import EndpointId, TenantId
from hookpost_core.model.job import jobs
from hookpost_core.model.times import Millis
from hookpost_core.store import endpoint_settings_store, table
from hookpost_core.store.records import Records
from hookpost_core.store.table import Item, ItemKey, Page

State = Literal["failing", "disabled"]

_Routing = tuple[tuple[str, ...], tuple[str, ...], str | None]

PREFIX = "endpoint#"
_TOMBSTONE = "tombstone#"
# Endpoints that flap keep entering and leaving the list of failing ones. That could be more writes
# than one index partition takes.
_LIST_SHARDS = 8


def partition(tenant: TenantId) -> str:
    return f"tenant#{tenant}"


def key(tenant: TenantId, id: EndpointId) -> ItemKey:
    return ItemKey(partition(tenant), PREFIX + id)


def _state(endpoint: Endpoint) -> State | None:
    if endpoint.status is EndpointStatus.DISABLED:
        return "disabled"
    return None if endpoint.streak.since is None else "failing"


class _Endpoints(Records[Endpoint]):
    kind = Endpoint

    def key(self, record: Endpoint) -> ItemKey:
        return key(record.tenant, record.id)

    def attributes(self, record: Endpoint) -> Item:
        item = table.due(self.key(record), record.check_at)
        if state := _state(record):
            item |= table.listed(f"{state}#{table.shard(record.id, _LIST_SHARDS)}", record.id)
        return item

    def pack(self, record: Endpoint) -> Item:
        if not record.settings_apart:
            return super().pack(record)
        lean = endpoint_settings_store.without_settings(record)
        routing = msgspec.json.encode(
            (record.config.event_types, record.config.channels, record.config.filter)
        )
        item = super().pack(lean.with_config(event_types=(), channels=(), filter=None))
        return item | {"packed": {"B": zlib.compress(routing)}}

    def read_for_routing(self, item: Item) -> Endpoint:
        endpoint = super().read(item)
        if not endpoint.settings_apart:
            return endpoint
        routing = zlib.decompress(item["packed"]["B"])
        types, channels, filter = msgspec.json.decode(routing, type=_Routing)
        return endpoint.with_config(event_types=types, channels=channels, filter=filter)

    def read(self, item: Item) -> Endpoint:
        return self.read_all([item])[0]

    def read_all(self, items: Iterable[Item]) -> list[Endpoint]:
        return endpoint_settings_store.completed([self.read_for_routing(item) for item in items])


class _Tombstones(Records[Endpoint]):
    """Deleted endpoints whose jobs have ended, out of the range that every publish reads."""

    kind = Endpoint

    def key(self, record: Endpoint) -> ItemKey:
        return ItemKey(partition(record.tenant), _TOMBSTONE + record.id)


records = _Endpoints()
tombstones = _Tombstones()


def get(tenant: TenantId, id: EndpointId) -> Endpoint | None:
    """Deleted ones too."""
    return records.load(key(tenant, id)) or tombstones.load(
        ItemKey(partition(tenant), _TOMBSTONE + id)
    )


def move_to_tombstone(endpoint: Endpoint) -> None:
    buried = lifecycle.tombstone(endpoint, endpoint.backlog if endpoint.deleted else None)
    table.call("put_item", Item=tombstones.item(buried))
    table.delete(endpoint_settings_store.key(endpoint))
    table.delete(records.key(endpoint))


def next_tombstone(tenant: TenantId, after: EndpointId | None) -> Endpoint | None:
    graves = table.prefixed(partition(tenant), _TOMBSTONE)
    found = graves.page(1, after and _TOMBSTONE + after, oldest_first=True)
    return tombstones.read(found.items[0]) if found.items else None


def every_id(tenant: TenantId, deleted_after: Millis) -> list[EndpointId]:
    """Of the tenant's endpoints, with the deleted ones that may have been in use after that time.

    Tombstones are read second, so an endpoint that moves to one meanwhile is not missed.
    """
    present = table.prefixed(partition(tenant), PREFIX).everything()
    found = [EndpointId(ItemKey.of(item).sk.removeprefix(PREFIX)) for item in present]
    for buried in map(tombstones.read, table.prefixed(partition(tenant), _TOMBSTONE).everything()):
        deletion = buried.backlog  # the job that deleting it started
        if deletion is None or deletion.started_at + jobs.SETTLED_AFTER > deleted_after:
            found.append(buried.id)
    return list(dict.fromkeys(found))


def in_state(
    state: State, limit: int, after: str | None, *, oldest_first: bool = False
) -> Page[Endpoint]:
    """Across all tenants."""
    entries = table.merged_page(_lists(state), limit, after, oldest_first=oldest_first)
    found = records.from_index(entries)
    return Page([endpoint for endpoint in found.items if _state(endpoint) == state], found.cursor)


def count_in_state(state: State, most: int) -> int:
    """How many there are across all tenants, up to `most` + 1. It reads the index alone."""
    return len(table.merged_page(_lists(state), most + 1, None).items)


def _lists(state: State) -> list[str]:
    return [f"{state}#{shard}" for shard in range(_LIST_SHARDS)]
