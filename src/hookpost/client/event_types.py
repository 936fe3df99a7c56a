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
        """By name. `brief` leaves out schemas and examples, which is much quicker."""
        return self._paginate(
            "/v1/event-types", Page[EventType], {"brief": "true" if brief else None}
        )

    def event_type(self, name: str) -> EventType:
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
        """Replaces all of it. `schema` and `example` are JSON values, or `bytes` that already are
        JSON. An example of None is the example null."""
        parts = {"schema": schema, "example": example}
        body = without_none(description=description, deprecated=deprecated) | {
            field: _as_json(field, value) for field, value in parts.items() if value is not UNSET
        }
        return self._call("PUT", f"/v1/event-types/{path_segment(name)}", EventType, body=body)

    def delete_event_type(self, name: str) -> None:
        self._call("DELETE", f"/v1/event-types/{path_segment(name)}", NoneType, repeatable=False)


def _as_json(field: str, value: object) -> Raw:
    try:
        return publishing.as_json(value)
    except (ValueError, TypeError, MsgspecError, RecursionError) as error:
        raise ApiError(Problem(400, f"{field} is not JSON: {error}", field)) from None
