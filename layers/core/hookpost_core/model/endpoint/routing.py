"""Choosing the endpoints of an event: those whose event types, channels and filter all match it."""

from collections.abc import Sequence

from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.event.events import Draft, Event
from hookpost_core.model.filtering import filters, type_patterns
from hookpost_core.model.ids import EndpointId


def matching(draft: Draft, endpoints: Sequence[Endpoint]) -> tuple[EndpointId, ...]:
    """Return the ids of the endpoints that should receive this event."""
    listening = [endpoint for endpoint in endpoints if listens_to(endpoint, draft)]
    return tuple(
        endpoint.id for endpoint in with_matching_filter(listening, draft.type, draft.data)
    )


def listens_to(endpoint: Endpoint, event: Draft | Event) -> bool:
    """Return whether the endpoint's event types and channels match the event.

    The endpoint's filter is not tested here, because that needs the event's data.
    """
    takes_the_type = type_patterns.matches(endpoint.config.event_types, event.type)
    return takes_the_type and takes_a_channel(endpoint, event)


def takes_a_channel(endpoint: Endpoint, event: Draft | Event) -> bool:
    """Return whether the endpoint has one of the event's channels, or has no channels at all."""
    return not endpoint.config.channels or not set(endpoint.config.channels).isdisjoint(
        event.channels
    )


def with_matching_filter(
    endpoints: Sequence[Endpoint], type: str, data: bytes
) -> Sequence[Endpoint]:
    """Return the endpoints that have no filter, or whose filter matches the event.

    The event's data is parsed at most once for all of them.
    """
    if not any(endpoint.config.filter for endpoint in endpoints):
        return endpoints
    subject = filters.FilterableEvent(type, data)
    return [e for e in endpoints if e.config.filter is None or subject.matches(e.config.filter)]
