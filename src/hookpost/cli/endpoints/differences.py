"""How an imported row differs from the endpoint that it stands for."""

import unicodedata
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from hookpost.cli.endpoints.rows import Row
from hookpost.resources import Endpoint
from hookpost.transport import encoder, exact_number
from hookpost_core.manage import endpoint_fields
from hookpost_core.manage.endpoint_fields import EndpointFields
from hookpost_core.model import ids
from hookpost_core.model.attempt import retries
from hookpost_core.model.endpoint import endpoints
from hookpost_core.model.endpoint.constraints import Constraints
from hookpost_core.model.filtering.filter_patterns import LITERAL
from hookpost_core.model.json_text import raw_json
from hookpost_core.model.request import urls
from hookpost_core.model.request.headers import MASK, replacing
from hookpost_core.model.request.oauth2 import OAuth2
from hookpost_core.web import decoding

# Only the stack knows which addresses it allows, and it checks them when a row is written.
_ANY_STACK = Constraints(brand="", allow_http=True, allowed_networks=None)
# The secret changes by rotation, and a row's other fields count only when its endpoint is added.
_CHANGEABLE = set(EndpointFields.__struct_encode_fields__) - {"externalId"}


class Difference(Struct, frozen=True):
    """The values are as the API shows them, so they hold no credential. A secret has none."""

    field: str
    current: Any | UnsetType = UNSET
    wanted: Any | UnsetType = UNSET

    def described(self, source: str) -> str:
        """`source` names where the wanted value comes from, like "the file"."""
        if self.current is UNSET:
            return f"{self.field} differs"
        current, wanted = (encoder.encode(v).decode() for v in (self.current, self.wanted))
        return f"{self.field} is {current}, and {source} has {wanted}"


def of_fields(found: Endpoint, row: Row, default_policy: Callable[[], str]) -> list[Difference]:
    stored = _as_stored(found, row)
    follows_default = stored.retry_policy is None and "retryPolicy" in row
    shown = endpoint_fields.shown(stored, default_policy() if follows_default else "")
    current, wanted = (
        raw_json.decode(encoder.encode(fields), dict[str, Any], exact_number)
        | {"headers": list(fields.headers)}
        for fields in (found, shown)
    )
    given = as_change(found, row)
    return [
        Difference(field, current[field], wanted[field])
        for field in wanted
        if field in given and _meaning(field, current[field]) != _meaning(field, wanted[field])
    ]


def masked(found: Endpoint, row: Row) -> dict[str, str]:
    """What the row gives and the API hides, in words, by field."""
    saved = {name.lower() for name in found.headers}
    given = row.get("headers") or {}
    hidden = {}
    if urls.userinfo(found.url) and urls.userinfo(row["url"]) not in ("", MASK):
        hidden["url"] = "URL credentials"
    if any(n.strip().lower() in saved and value not in (None, MASK) for n, value in given.items()):
        hidden["headers"] = "header values"
    if found.oauth2 and (row.get("oauth2") or {}).get("clientSecret") not in (None, MASK):
        hidden["oauth2"] = "client secrets"
    return hidden


def as_change(found: Endpoint, row: Row) -> Row:
    """The row as a body for PATCH. That merges headers, so it must name those that are to go."""
    change = {name: value for name, value in row.items() if name in _CHANGEABLE}
    if isinstance(given := row.get("headers"), dict):
        change["headers"] = replacing(found.headers, given)
    return change


def _as_stored(found: Endpoint, row: Row) -> endpoints.Endpoint:
    """By the stack's own rules, so that a spelling which it tidies is no difference."""
    before = endpoints.Endpoint(
        id=ids.EndpointId(found.id),
        tenant=ids.TenantId(found.tenant),
        created_at=0,
        url=found.url,
        secret="",
        headers=found.headers,
        oauth2=msgspec.convert(found.oauth2, OAuth2 | None),
        # An unchanged one is accepted even if it would be refused as new.
        filter=encoder.encode(found.filter).decode(),
        body_template=encoder.encode(found.body_template).decode(),
    )
    fields = decoding.body(encoder.encode(as_change(found, row)), EndpointFields)
    return endpoint_fields.edited(before, fields, _ANY_STACK, 0)


def _meaning(field: str, value: Any) -> object:
    if field == "description":
        return unicodedata.normalize("NFC", value or "")
    if field == "eventTypes":
        return set() if "*" in value else set(value)
    if field == "channels":
        return set(value)
    if field == "filter" and value:
        value = {key: part for key, part in value.items() if key != LITERAL}
    if field in ("filter", "bodyTemplate"):  # as text, because to Python 1 equals true
        return msgspec.json.Encoder(decimal_format="number", order="sorted").encode(value)
    if field == "headers":
        return {name.lower() for name in value}
    if field == "retryPolicy":
        policy = msgspec.convert(value, str | retries.Policy)
        return retries.POLICIES.get(policy, policy)
    return value
