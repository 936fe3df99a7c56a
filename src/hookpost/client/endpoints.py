"""The client's methods for endpoints, their secrets and their recoveries."""

import re
from collections.abc import Iterator, Mapping
from types import NoneType
from typing import Literal, Unpack

from hookpost.client.base import BaseClient, Time, path, without_none
from hookpost.resources import (
    Delivery,
    Endpoint,
    EndpointFields,
    EndpointWithSecret,
    ExportedEndpoint,
    Include,
    Job,
    Page,
)

_CAMEL_CASED_OBJECTS = ("retry_policy", "extra_signature", "oauth2")


class EndpointMethods(BaseClient):
    def create_endpoint(
        self,
        tenant: str,
        url: str,
        *,
        secret: str | None = None,
        previous_secret: dict[str, str] | None = None,
        disabled: bool = False,
        disabled_note: str | None = None,
        **fields: Unpack[EndpointFields],
    ) -> EndpointWithSecret:
        """Retried only with an `external_id`, which makes a repeat find the first."""
        body = _camel_cased(fields) | without_none(
            url=url, secret=secret, disabled=disabled or None
        )
        body |= without_none(previousSecret=previous_secret, disabledNote=disabled_note)
        repeatable = bool(fields.get("external_id"))
        return self._call(
            "POST",
            path(tenant) + "/endpoints",
            EndpointWithSecret,
            body=body,
            repeatable=repeatable,
        )

    def endpoints(self, tenant: str) -> Iterator[Endpoint]:
        return self._paginate(path(tenant) + "/endpoints", Page[Endpoint])

    def export_endpoints(self, tenant: str) -> list[ExportedEndpoint]:
        """Oldest first, with their secrets. This needs an admin key."""
        route = path(tenant) + "/endpoints/export"
        return self._call("GET", route, Page[ExportedEndpoint]).items

    def endpoints_in_state(self, state: Literal["failing", "disabled"]) -> Iterator[Endpoint]:
        return self._paginate("/v1/endpoints", Page[Endpoint], {"state": state})

    def endpoint(self, tenant: str, id: str) -> Endpoint:
        return self._call("GET", path(tenant, id), Endpoint)

    def update_endpoint(
        self, tenant: str, id: str, *, url: str | None = None, **fields: Unpack[EndpointFields]
    ) -> Endpoint:
        return self._call(
            "PATCH", path(tenant, id), Endpoint, body=_camel_cased(fields) | without_none(url=url)
        )

    def delete_endpoint(self, tenant: str, id: str) -> None:
        self._call("DELETE", path(tenant, id), NoneType, repeatable=False)

    def secret(self, tenant: str, id: str) -> str:
        return self._call("GET", path(tenant, id) + "/secret", dict[str, str])["secret"]

    def rotate_secret(
        self, tenant: str, id: str, *, secret: str | None = None, overlap_seconds: int | None = None
    ) -> str:
        body = without_none(secret=secret, overlapSeconds=overlap_seconds)
        route = path(tenant, id) + "/secret/rotate"
        return self._call("POST", route, dict[str, str], body=body, repeatable=secret is not None)[
            "secret"
        ]

    def disable(
        self, tenant: str, id: str, *, lock: bool = True, note: str | None = None
    ) -> Endpoint:
        """An admin key also locks it unless `lock` is false. An empty `note` removes the note."""
        body = without_none(lock=None if lock else False, note=note)
        return self._call("POST", path(tenant, id) + "/disable", Endpoint, body=body)

    def enable(
        self, tenant: str, id: str, *, recover: bool | None = None, drop_held: bool = False
    ) -> Endpoint:
        """By default this also recovers the outage that got the endpoint disabled, if one did."""
        body = without_none(recover=recover, held="cancel" if drop_held else "send")
        return self._call("POST", path(tenant, id) + "/enable", Endpoint, body=body)

    def send_test(self, tenant: str, id: str, *, type: str | None = None) -> Delivery:
        """With a type, it sends that type's example."""
        route = path(tenant, id) + "/test"
        return self._call("POST", route, Delivery, body=without_none(type=type), repeatable=False)

    def recover(
        self,
        tenant: str,
        id: str,
        *,
        since: Time = None,
        until: Time = None,
        type: str | None = None,
        include: Include | None = None,
    ) -> Job:
        """With `include="all"` it is not retried: a repeat could replay everything again."""
        body = without_none(since=since, until=until, type=type, include=include)
        route = path(tenant, id) + "/recover"
        return self._call("POST", route, Job, body=body, repeatable=include != "all")

    def recover_all(self, *, since: Time = None, until: Time = None) -> Job:
        return self._call("POST", "/v1/recover", Job, body=without_none(since=since, until=until))

    def recovery_of_all(self) -> Job:
        return self._call("GET", "/v1/recover", Job)


def _camel_cased(fields: Mapping[str, object]) -> dict[str, object]:
    """Also inside a policy or a signature scheme. Other objects, like headers, keep their names."""
    return {
        re.sub("_(.)", lambda match: match[1].upper(), name): (
            _camel_cased(value)
            if isinstance(value, dict) and name in _CAMEL_CASED_OBJECTS
            else value
        )
        for name, value in fields.items()
    }
