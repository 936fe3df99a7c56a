"""The client's methods for the catalogue of event types."""

from collections.abc import Iterator
from types import NoneType
from typing import Any

from msgspec import UNSET, MsgspecError, Raw

from hookpost import publishing
from hookpost.client.base import BaseClient, path_segment, without_none
from hookpost.resources import EventType, Page, Problem
from hookpost.transport import ApiError


class EventTypeMethods(BaseClient):
    def event_types(self, *, brief: bool = False) -> Iterator[EventType]:
        """List the event types in order of name.

        `brief` leaves out schemas and examples, which is much quicker.
        """
        return self._paginate(
            "/v1/event-types", Page[EventType], {"brief": "true" if brief else None}
        )

    def event_type(self, name: str) -> EventType:
        """Get an event type with its schema and its example."""
        return self._call("GET", f"/v1/event-types/{path_segment(name)}", EventType)

    def put_event_type(
        self,
        name: str,
        *,
        description: str | None = None,
        schema: Any = None,
        example: Any = UNSET,
        deprecated: bool = False,
    ) -> EventType:
        """Add an event type, or replace it whole: a part that is left out is cleared.

        `schema` and `example` are JSON values, or `bytes` that already are JSON. `example=None`
        stores the JSON value null as the example. For no example, leave the argument out.
        """
        parts = {"schema": schema, "example": example}
        body = without_none(description=description, deprecated=deprecated) | {
            field: _as_json(field, value) for field, value in parts.items() if value is not UNSET
        }
        return self._call("PUT", f"/v1/event-types/{path_segment(name)}", EventType, body=body)

    def delete_event_type(self, name: str) -> None:
        """Delete an event type. Events of that type can still be published."""
        self._call("DELETE", f"/v1/event-types/{path_segment(name)}", NoneType, repeatable=False)


def _as_json(field: str, value: object) -> Raw:
    """Encode an argument as JSON, or raise a 400 `ApiError` that names `field`."""
    try:
        return publishing.as_json(value)
    except (ValueError, TypeError, MsgspecError, RecursionError) as error:
        raise ApiError(Problem(400, f"{field} is not JSON: {error}", field)) from None
