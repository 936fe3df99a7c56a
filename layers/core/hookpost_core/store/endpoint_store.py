"""Storing endpoints and their tombstones, in their tenant's partition.

A tombstone is what remains of a deleted endpoint: just enough to find its deliveries. A large
endpoint keeps most of its settings in a second item, as `endpoint_settings_store` describes.
"""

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

# The states by which endpoints are listed across all tenants, in the `list` index.
State = Literal["failing", "disabled"]

# The settings that decide which events an endpoint gets: its event types, channels and filter.
_Routing = tuple[tuple[str, ...], tuple[str, ...], str | None]

PREFIX = "endpoint#"
_TOMBSTONE = "tombstone#"
# Each state's list is split into this many shards. Endpoints that alternate between success and
# failure keep entering and leaving the list of failing ones, which could be more writes than one
# partition of the index can take.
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
        item = table.due_attributes(self.key(record), record.check_at)
        if state := _state(record):
            item |= table.list_attributes(
                f"{state}#{table.shard(record.id, _LIST_SHARDS)}", record.id
            )
        return item

    def pack(self, record: Endpoint) -> Item:
        """Return the content of the endpoint's main item.

        For a large endpoint, that leaves out what the settings item holds, and has the settings for
        routing compressed in the attribute `packed`.
        """
        if not record.settings_apart:
            return super().pack(record)
        without_settings = endpoint_settings_store.without_settings(record)
        routing = msgspec.json.encode(
            (record.config.event_types, record.config.channels, record.config.filter)
        )
        item = super().pack(without_settings.with_config(event_types=(), channels=(), filter=None))
        return item | {"packed": {"B": zlib.compress(routing)}}

    def read_for_routing(self, item: Item) -> Endpoint:
        """Return the endpoint that an item holds, without a further read of the table.

        That is enough to match events, but a large endpoint lacks its URL and other settings.
        """
        endpoint = super().read(item)
        if not endpoint.settings_apart:
            return endpoint
        routing = zlib.decompress(item["packed"]["B"])
        types, channels, filter = msgspec.json.decode(routing, type=_Routing)
        return endpoint.with_config(event_types=types, channels=channels, filter=filter)

    def read(self, item: Item) -> Endpoint:
        return self.read_all([item])[0]

    def read_all(self, items: Iterable[Item]) -> list[Endpoint]:
        return endpoint_settings_store.load_and_fill_in(
            [self.read_for_routing(item) for item in items]
        )


class _Tombstones(Records[Endpoint]):
    """Stores the deleted endpoints whose jobs have ended.

    Their sort keys lie outside the range that every publish reads, so they add nothing to its cost.
    """

    kind = Endpoint

    def key(self, record: Endpoint) -> ItemKey:
        return ItemKey(partition(record.tenant), _TOMBSTONE + record.id)


records = _Endpoints()
tombstones = _Tombstones()


def get(tenant: TenantId, id: EndpointId) -> Endpoint | None:
    """Return the endpoint with this id, even if it is deleted and only its tombstone remains."""
    return records.load(key(tenant, id)) or tombstones.load(
        ItemKey(partition(tenant), _TOMBSTONE + id)
    )


def move_to_tombstone(endpoint: Endpoint) -> None:
    """Replace the endpoint's items with a tombstone."""
    tombstone = lifecycle.tombstone(endpoint, endpoint.backlog if endpoint.deleted else None)
    table.call("put_item", Item=tombstones.item(tombstone))
    table.delete(endpoint_settings_store.key(endpoint))
    table.delete(records.key(endpoint))


def next_tombstone(tenant: TenantId, after: EndpointId | None) -> Endpoint | None:
    """Return the tenant's first tombstone after the given id, or None if there is no more."""
    key_range = table.prefixed(partition(tenant), _TOMBSTONE)
    page = key_range.page(1, after and _TOMBSTONE + after, oldest_first=True)
    return tombstones.read(page.items[0]) if page.items else None


def every_id(tenant: TenantId, deleted_after: Millis) -> list[EndpointId]:
    """Return the ids of the tenant's endpoints, including the recently deleted ones.

    A deleted endpoint is included unless it is certain to have got no delivery after
    `deleted_after`. Tombstones are read second, so an endpoint that becomes a tombstone between the
    two reads is not missed.
    """
    present = table.prefixed(partition(tenant), PREFIX).everything()
    endpoint_ids = [EndpointId(ItemKey.of(item).sk.removeprefix(PREFIX)) for item in present]
    for tombstone in map(
        tombstones.read, table.prefixed(partition(tenant), _TOMBSTONE).everything()
    ):
        deletion = tombstone.backlog  # the job that started when the endpoint was deleted
        if deletion is None or deletion.started_at + jobs.SETTLED_AFTER > deleted_after:
            endpoint_ids.append(tombstone.id)
    return list(dict.fromkeys(endpoint_ids))


def in_state(
    state: State, limit: int, after: str | None, *, oldest_first: bool = False
) -> Page[Endpoint]:
    """Return a page of the failing or the disabled endpoints of all tenants.

    The index may still list endpoints that have left the state. They are left out, so a page can be
    short without being the last.
    """
    entries = table.merged_page(_list_names(state), limit, after, oldest_first=oldest_first)
    listed = records.from_index(entries)
    return Page([endpoint for endpoint in listed.items if _state(endpoint) == state], listed.cursor)


def count_in_state(state: State, most: int) -> int:
    """Count the failing or the disabled endpoints of all tenants, up to `most` + 1.

    Only the index is read, so the count may lag.
    """
    return len(table.merged_page(_list_names(state), most + 1, None).items)


def _list_names(state: State) -> list[str]:
    return [f"{state}#{shard}" for shard in range(_LIST_SHARDS)]
