"""Explaining why an endpoint did not get an event.

Routing stores no reasons, so they are worked out afterwards. The change history tells what the
endpoint's event types, channels and filter were when the event was published, and the event is
matched against those settings again.
"""

import re
from collections.abc import Sequence
from itertools import islice

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hookpost_core.model.endpoint import routing
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.event.events import Event
from hookpost_core.model.filtering import filter_requirements, type_patterns
from hookpost_core.model.filtering.filter_patterns import Path
from hookpost_core.model.filtering.filter_requirements import Requirement
from hookpost_core.model.filtering.filters import FilterableEvent
from hookpost_core.model.history.changes import Action, Change
from hookpost_core.model.json_text import json_paths, raw_json
from hookpost_core.store import change_store

# At most this many entries of the change history are read to find an endpoint's earlier settings.
MOST_CHANGES = 1000
# A value from the event's data is shown in an explanation only if it is no longer than this.
LONGEST_QUOTED_BYTES = 200
# Matches the paths whose values can be shown: `data` followed by plain field names. A name made
# only of digits is excluded, because `json_paths` would read it as an index into an array, whereas
# a filter reads it as a field name.
_QUOTABLE = re.compile(r"data(\.(?!\d+(\.|$))[\w -]+)*")


class Miss(Struct, frozen=True, kw_only=True):
    """The reasons why one endpoint has no delivery of an event."""

    endpoint: Endpoint
    added_later: bool = False  # the endpoint was created after the event
    matched: bool = False  # the endpoint did match the event, but has no delivery of it
    event_types: tuple[str, ...] = ()  # its event types at the time, if they ruled the event out
    channels: tuple[str, ...] = ()  # its channels at the time, if they ruled the event out
    filtered: bool = False  # its filter ruled the event out
    unmet: tuple[Requirement, ...] = ()  # the filter's conditions that are known to have failed
    changed_since: bool = False  # its types, channels or filter have changed since, or may have


def of(event: Event, data: bytes | None, endpoints: Sequence[Endpoint]) -> list[Miss]:
    """Explain, for each of these endpoints, why it has no delivery of the event.

    The caller passes only endpoints that have none. `data` is the event's data, or None if it is
    gone.
    """
    edited_since = {
        e.id for e in endpoints if e.created_at <= event.created_at < (e.updated_at or 0)
    }
    later_changes = change_store.later_than(event.tenant, event.created_at) if edited_since else ()
    changes = list(islice(later_changes, MOST_CHANGES))
    subject = None if data is None else FilterableEvent(event.type, data)

    def explain(endpoint: Endpoint) -> Miss:
        if endpoint.id in event.endpoints:
            return Miss(endpoint=endpoint, matched=True)
        if endpoint.created_at > event.created_at:
            return Miss(endpoint=endpoint, added_later=True)
        when_published = _with_routing_before(changes, endpoint)
        history_cut_short = len(changes) == MOST_CHANGES and endpoint.id in edited_since
        reasons = _ruled_out(when_published, event, subject)
        return replace(
            reasons,
            endpoint=endpoint,
            changed_since=when_published != endpoint or history_cut_short,
        )

    return list(map(explain, endpoints))


def _with_routing_before(changes: Sequence[Change], endpoint: Endpoint) -> Endpoint:
    """Return the endpoint with the event types, channels and filter it had before these changes.

    `changes` must be oldest first.
    """
    old: dict[str, bytes] = {}
    for change in reversed(changes):
        if change.endpoint == endpoint.id and change.action is Action.UPDATED:
            old |= {name: bytes(difference.old) for name, difference in change.changes.items()}
    if "eventTypes" in old:
        endpoint = endpoint.with_config(event_types=_names(old["eventTypes"]))
    if "channels" in old:
        endpoint = endpoint.with_config(channels=_names(old["channels"]))
    if "filter" in old:
        endpoint = endpoint.with_config(
            filter=None if old["filter"] == b"null" else old["filter"].decode()
        )
    return endpoint


def _names(json: bytes) -> tuple[str, ...]:
    return tuple(msgspec.json.decode(json) or ())


def _ruled_out(endpoint: Endpoint, event: Event, subject: FilterableEvent | None) -> Miss:
    """Match the event against the endpoint, and return which settings rule the event out.

    `subject` is the event as a filter sees it, or None if the event's data is gone.
    """
    takes_the_type = type_patterns.matches(endpoint.config.event_types, event.type)
    reasons = Miss(
        endpoint=endpoint,
        event_types=() if takes_the_type else endpoint.config.event_types,
        channels=() if routing.takes_a_channel(endpoint, event) else endpoint.config.channels,
    )
    if endpoint.config.filter is None:
        return reasons
    # Without the data the filter cannot be run, so it is blamed only if the event types and the
    # channels both let the event through.
    if subject is None:
        return replace(reasons, filtered=routing.listens_to(endpoint, event))
    if subject.matches(endpoint.config.filter):
        return reasons
    unmet = filter_requirements.unmet(endpoint.config.filter, subject)
    return replace(reasons, filtered=True, unmet=tuple(unmet))


def values_of_unmet_fields(misses: Sequence[Miss], data: bytes | None) -> dict[Path, str]:
    """Return the event's own values, as JSON text, for the fields whose conditions were not met.

    Long values, and paths that are not plain field names, are left out.
    """
    unmet_paths = (
        requirement.path for miss in misses for requirement in miss.unmet if requirement.path
    )
    paths = {path for path in unmet_paths if _QUOTABLE.fullmatch(".".join(path))}
    raw_values = json_paths.values_at(data, [path[1:] for path in paths]) if data and paths else {}
    return {
        ("data", *path): raw_json.restored(value).decode()
        for path, value in raw_values.items()
        if len(value) <= LONGEST_QUOTED_BYTES
    }
