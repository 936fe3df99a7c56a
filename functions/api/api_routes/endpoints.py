"""Endpoints, their secrets and their backlogs."""

from typing import Literal

from msgspec import UNSET, UnsetType
from msgspec.structs import asdict

from api_routes import shapes
from api_routes.base import ENDPOINT, TENANT, Listing, Paging, Time, api, endpoint_of, listing
from hookpost_core.manage import endpoint_actions, exporting
from hookpost_core.manage.endpoint_fields import EndpointFields, NewEndpoint
from hookpost_core.model import times
from hookpost_core.model.endpoint import endpoint_secrets
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.job import replays
from hookpost_core.model.job.replays import Include
from hookpost_core.model.refusals import NotFound
from hookpost_core.model.structs import Input
from hookpost_core.store import counter_store, endpoint_store
from hookpost_core.web.api import Answer, Call, Shape, Who


class EndpointWithSecret(shapes.Endpoint, frozen=True):
    secret: str


class Secret(Shape, frozen=True):
    secret: str


class Rotation(Input, frozen=True):
    secret: str | None = None
    overlap_seconds: int = endpoint_actions.DEFAULT_OVERLAP_SECONDS


class Disabling(Input, frozen=True):
    lock: bool = True
    note: str | UnsetType | None = UNSET


class Enabling(Input, frozen=True):
    held: Literal["send", "cancel"] = "send"
    recover: bool | None = None


class Recovery(Input, frozen=True):
    since: Time | None = None
    until: Time | None = None


class EndpointRecovery(Recovery, frozen=True):
    type: str | None = None
    include: Include = Include.EXHAUSTED


class ByState(Paging, frozen=True, kw_only=True):
    state: Literal["failing", "disabled"]


def _shown(call: Call, *these: Endpoint) -> list[shapes.Endpoint]:
    counters = counter_store.of_endpoints(these)
    return [shapes.Endpoint.of(e, counters[e.id], call.caller) for e in these]


@api.route("POST", TENANT + "/endpoints", Who.TENANT, 201, 200)
def create_endpoint(call: Call, body: NewEndpoint) -> Answer[EndpointWithSecret]:
    """Add an endpoint.

    An `externalId` that the tenant already has answers 200 with that endpoint, unchanged.
    """
    endpoint, new = endpoint_actions.create(call.tenant, call.caller, body)
    secret = (
        endpoint_secrets.for_receiver(endpoint)
        if new
        else endpoint_actions.read_secret(endpoint, call.caller)
    )
    return Answer(
        201 if new else 200, EndpointWithSecret(**asdict(_shown(call, endpoint)[0]), secret=secret)
    )


@api.route("POST", TENANT + "/endpoints/check", Who.TENANT, 204)
def check_endpoint(call: Call, body: NewEndpoint) -> None:
    """See whether an endpoint could be added, without adding it."""
    endpoint_actions.check(call.tenant, call.caller, body)


@api.route("GET", TENANT + "/endpoints", Who.TENANT)
def list_endpoints(call: Call, query: Paging) -> Listing[shapes.Endpoint]:
    """List a tenant's endpoints."""
    after = query.after
    rest = [e for e in endpoint_actions.of_tenant(call.tenant) if after is None or e.id < after]
    page = rest[: query.limit]
    return listing(_shown(call, *page), page[-1].id if len(rest) > len(page) else None)


@api.route("GET", TENANT + "/endpoints/export", Who.ADMIN)
def export_endpoints(call: Call) -> Listing[exporting.Exported]:
    """Get a tenant's endpoints as they would be added to another stack, with their secrets.

    Each secret is as it was imported, and its reading is recorded. Other credentials are masked,
    and named in `withheld`.
    """
    return listing(exporting.export(call.tenant, call.caller), None)


@api.route("GET", "/v1/endpoints", Who.ADMIN)
def list_endpoints_by_state(call: Call, query: ByState) -> Listing[shapes.Endpoint]:
    """List the failing or the disabled endpoints of all tenants."""
    page = endpoint_store.in_state(query.state, query.limit, query.after)
    return listing(_shown(call, *page.items), page.cursor)


@api.route("GET", ENDPOINT, Who.TENANT)
def get_endpoint(call: Call) -> shapes.Endpoint:
    """Get an endpoint."""
    return _shown(call, endpoint_of(call))[0]


@api.route("PATCH", ENDPOINT, Who.TENANT)
def update_endpoint(call: Call, body: EndpointFields) -> shapes.Endpoint:
    """Change an endpoint.

    Headers merge, null removes one, and a mask that is sent back means "unchanged".
    """
    return _shown(call, endpoint_actions.update(endpoint_of(call), call.caller, body))[0]


@api.route("DELETE", ENDPOINT, Who.TENANT, 204)
def delete_endpoint(call: Call) -> None:
    """Delete an endpoint.

    A job cancels its open deliveries. Its deliveries and that job can still be read.
    """
    endpoint_actions.delete(endpoint_of(call), call.caller)


@api.route("GET", ENDPOINT + "/job", Who.TENANT)
def get_endpoint_job(call: Call) -> shapes.Job:
    """Get the latest job of an endpoint, even a deleted one."""
    if (job := endpoint_of(call, or_deleted=True).job) is None:
        raise NotFound("This endpoint has had no job.")
    return shapes.Job.of(job)


@api.route("GET", ENDPOINT + "/secret", Who.TENANT)
def get_secret(call: Call) -> Secret:
    """Get the signing secret, or with ed25519 the public key."""
    return Secret(endpoint_actions.read_secret(endpoint_of(call), call.caller))


@api.route("POST", ENDPOINT + "/secret/rotate", Who.TENANT)
def rotate_secret(call: Call, body: Rotation) -> Secret:
    """Rotate the signing secret.

    The old one also signs until the overlap ends.
    """
    endpoint = endpoint_actions.rotate_secret(
        endpoint_of(call), call.caller, body.secret, body.overlap_seconds
    )
    return Secret(endpoint_secrets.for_receiver(endpoint))


@api.route("POST", ENDPOINT + "/disable", Who.TENANT)
def disable_endpoint(call: Call, body: Disabling) -> shapes.Endpoint:
    """Disable an endpoint and hold its deliveries.

    An admin key also locks it, unless `lock` is false, and may leave its tenant a `note`.
    """
    endpoint = endpoint_of(call)
    endpoint = endpoint_actions.disable(endpoint, call.caller, lock=body.lock, note=body.note)
    return _shown(call, endpoint)[0]


@api.route("POST", ENDPOINT + "/enable", Who.TENANT)
def enable_endpoint(call: Call, body: Enabling) -> shapes.Endpoint:
    """Enable an endpoint and send what is held.

    If it was disabled for failing, what that outage exhausted is recovered first, unless `recover`
    is false or `held` is `cancel`. With `recover` true, all that is exhausted is.
    """
    drop = times.Span() if body.held == "cancel" else None
    endpoint = endpoint_actions.enable(
        endpoint_of(call), call.caller, drop=drop, recover=body.recover
    )
    return _shown(call, endpoint)[0]


@api.route("POST", ENDPOINT + "/recover", Who.TENANT, 202)
def recover_endpoint(call: Call, body: EndpointRecovery) -> shapes.Job:
    """Send again, once each, the events of a span and a `type`.

    `include` says which: `exhausted`, `missed`, `all`, `pending` or `resendFailed`.
    """
    asked = replays.checked(times.span(body.since, body.until), body.type, body.include)
    job = endpoint_actions.recover(endpoint_of(call), call.caller, [asked]).recovery
    assert job is not None
    return shapes.Job.of(job)
