"""Why an endpoint did not get an event.

Routing stores no reasons. They are worked out again, from the endpoint's settings as they were when
the event was published, which the history tells.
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
from hookpost_core.model.filtering.filters import Subject
from hookpost_core.model.history.changes import Action, Change
from hookpost_core.model.json_text import json_paths, raw_json
from hookpost_core.store import change_store

# The most entries of the history that are read.
MOST_CHANGES = 1000
LONGEST_QUOTED_BYTES = 200
# Paths of plain names. `json_paths` would read a number as a position, which a filter does not.
_QUOTABLE = re.compile(r"data(\.(?!\d+(\.|$))[\w -]+)*")


class Miss(Struct, frozen=True, kw_only=True):
    endpoint: Endpoint
    added_later: bool = False
    matched: bool = False  # it did match, but has no delivery
    event_types: tuple[str, ...] = ()  # those that it listened to, if they ruled the event out
    channels: tuple[str, ...] = ()  # likewise
    filtered: bool = False  # its filter ruled the event out
    unmet: tuple[Requirement, ...] = ()  # of that filter, as far as they can be told
    changed_since: bool = False  # its types, channels or filter have changed since, or may have


def of(event: Event, data: bytes | None, endpoints: Sequence[Endpoint]) -> list[Miss]:
    """For endpoints that have no delivery of the event. `data` is None if it is gone."""
    edited = {e.id for e in endpoints if e.created_at <= event.created_at < (e.updated_at or 0)}
    later = change_store.later_than(event.tenant, event.created_at) if edited else ()
    changes = list(islice(later, MOST_CHANGES))
    subject = None if data is None else Subject(event.type, data)

    def miss(endpoint: Endpoint) -> Miss:
        if endpoint.id in event.endpoints:
            return Miss(endpoint=endpoint, matched=True)
        if endpoint.created_at > event.created_at:
            return Miss(endpoint=endpoint, added_later=True)
        then = _before(changes, endpoint)
        unread = len(changes) == MOST_CHANGES and endpoint.id in edited
        found = _ruled_out(then, event, subject)
        return replace(found, endpoint=endpoint, changed_since=then != endpoint or unread)

    return list(map(miss, endpoints))


def _before(changes: Sequence[Change], endpoint: Endpoint) -> Endpoint:
    """The endpoint with the routing that it had before these changes, which are oldest first."""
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


def _ruled_out(endpoint: Endpoint, event: Event, subject: Subject | None) -> Miss:
    takes_the_type = type_patterns.matches(endpoint.config.event_types, event.type)
    found = Miss(
        endpoint=endpoint,
        event_types=() if takes_the_type else endpoint.config.event_types,
        channels=() if routing.takes_a_channel(endpoint, event) else endpoint.config.channels,
    )
    if endpoint.config.filter is None:
        return found
    if subject is None:  # without the data, the filter is to blame only if nothing else is
        return replace(found, filtered=routing.listens_to(endpoint, event))
    if subject.matches(endpoint.config.filter):
        return found
    unmet = filter_requirements.unmet(endpoint.config.filter, subject)
    return replace(found, filtered=True, unmet=tuple(unmet))


def values(these: Sequence[Miss], data: bytes | None) -> dict[Path, str]:
    """What the event has in the fields of the unmet requirements, where that is a short value."""
    named = (one.path for miss in these for one in miss.unmet if one.path)
    paths = {path for path in named if _QUOTABLE.fullmatch(".".join(path))}
    found = json_paths.values_at(data, [path[1:] for path in paths]) if data and paths else {}
    return {
        ("data", *path): raw_json.restored(value).decode()
        for path, value in found.items()
        if len(value) <= LONGEST_QUOTED_BYTES
    }
