"""Reading and writing event types through the API, as `hookpost_core`'s `EventType`.

The import commands build that class from their input, so they can compare the two directly.
"""

from msgspec import UNSET

from hookpost.client import Client
from hookpost_core.model.event.event_types import EventType


def get(client: Client, name: str) -> EventType:
    found = client.event_type(name)
    return EventType(
        name=found.name,
        description=found.description,
        deprecated=found.deprecated,
        schema=None if found.schema is UNSET else bytes(found.schema),
        example=None if found.example is UNSET else bytes(found.example),
    )


def put(client: Client, wanted: EventType) -> None:
    client.put_event_type(
        wanted.name,
        description=wanted.description,
        schema=wanted.schema,
        example=wanted.example or UNSET,
        deprecated=wanted.deprecated,
    )
