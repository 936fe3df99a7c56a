"""Trying an endpoint's routing and template on recent events, before they are saved."""

from typing import NamedTuple

from hookpost_core.manage import search
from hookpost_core.manage.history import Filter
from hookpost_core.model import ids
from hookpost_core.model.delivery import signed_requests
from hookpost_core.model.endpoint import routing
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.event import events
from hookpost_core.model.event.events import Event
from hookpost_core.model.filtering import type_patterns
from hookpost_core.runtime import clock
from hookpost_core.store import event_scans, event_type_store

RECENT = 100
MOST_TYPES = 1000
MADE_UP_DATA = b'{"message":"This is a test event."}'


class Preview(NamedTuple):
    type: str
    published: bool  # or else an example
    body: bytes


def would_take(endpoint: Endpoint) -> tuple[int, int]:
    """How many it would have got, and of how many."""
    recent = search.event_page(endpoint.tenant, Filter(), RECENT, None).items
    scanned = list(event_scans.with_data([event for event in recent if event.replayable]))
    taken = sum(
        routing.listens_to(endpoint, event) and bool(routing.passing([endpoint], event.type, data))
        for event, data in scanned
        if data is not None
    )
    return taken, len(scanned)


def preview(endpoint: Endpoint) -> Preview:
    """Its body for the latest event that it would have got, or else for an example."""
    recent = search.event_page(endpoint.tenant, Filter(), RECENT, None).items
    wanted = [event for event in recent if event.replayable and routing.listens_to(endpoint, event)]
    for event, data in event_scans.with_data(wanted):
        if data is not None and routing.passing([endpoint], event.type, data):
            return _preview(endpoint, event, data, published=True)
    type, data = _example(endpoint)
    id = ids.event_id(endpoint.tenant, None)
    event = Event(id=id, tenant=endpoint.tenant, type=type, created_at=clock.now())
    return _preview(endpoint, event, data, published=False)


def _preview(endpoint: Endpoint, event: Event, data: bytes, *, published: bool) -> Preview:
    body = signed_requests.body_for(endpoint, event, events.body(event, data))
    return Preview(event.type, published, body)


def _example(endpoint: Endpoint) -> tuple[str, bytes]:
    for summary in event_type_store.summaries(MOST_TYPES, None).items:
        if summary.example_bytes and type_patterns.matches(
            endpoint.config.event_types, summary.name
        ):
            found = event_type_store.get(summary.name)
            if found and found.example is not None:
                return summary.name, found.example
    return events.TEST_TYPE, MADE_UP_DATA
