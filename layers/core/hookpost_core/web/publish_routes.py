"""The routes of the ingest function. They are here so that the API function can describe them."""

import hashlib
from typing import Annotated

import msgspec
from msgspec import Meta, Raw

from hookpost_core.model.event import events
from hookpost_core.model.event.events import Draft
from hookpost_core.model.refusals import Invalid, Refusal, TryAgain
from hookpost_core.model.structs import Input
from hookpost_core.model.times import rfc3339
from hookpost_core.publish import batches, publishing
from hookpost_core.publish.publishing import Published
from hookpost_core.web import decoding
from hookpost_core.web.api import Answer, Api, Call, Problem, Shape, Who

api = Api()


class NewEvent(Input, frozen=True):
    tenant: str
    type: str
    data: Annotated[Raw, Meta(description="Any JSON value. It is passed on byte for byte.")]
    idempotency_key: str | None = None
    channels: list[str] | None = None
    tags: Annotated[list[str] | None, Meta(description="For finding it. They are not sent.")] = None


class NewEvents(Input, frozen=True):
    # Raw, so that a bad event spoils its own result alone.
    events: list[Annotated[Raw, Meta(extra_json_schema={"$ref": "#/components/schemas/NewEvent"})]]


class DeliveryRef(Shape, frozen=True):
    id: str
    endpoint_id: str


class Receipt(Shape, frozen=True):
    id: str
    tenant: str
    type: str
    timestamp: str
    deliveries: list[DeliveryRef]


class BatchResult(Shape, frozen=True):
    status: int
    event: Receipt | msgspec.UnsetType = msgspec.UNSET
    error: Problem | msgspec.UnsetType = msgspec.UNSET
    idempotency_key: str | msgspec.UnsetType = msgspec.UNSET


class BatchResults(Shape, frozen=True):
    results: list[BatchResult]


@api.route("POST", "/v1/events", Who.PUBLISHER, 202, 200, max_bytes=events.MAX_BATCH_BYTES)
def publish(call: Call, body: NewEvent) -> Answer[Receipt]:
    """Publish an event.

    The idempotency key may also come as an `Idempotency-Key` header. The same key and content
    again answer 200 and send nothing twice.
    """
    in_header = call.request.headers.get("idempotency-key")
    if in_header is not None and body.idempotency_key not in (None, in_header):
        raise Invalid(
            "idempotencyKey", "differs from the Idempotency-Key header. Send one of them."
        )
    return _answer(publishing.publish(_draft(body, in_header)))


@api.route("POST", "/v1/events/batch", Who.PUBLISHER, max_bytes=events.MAX_BATCH_BYTES)
def publish_batch(call: Call, body: NewEvents) -> BatchResults:
    """Publish up to 100 events.

    Each result is what a single publish would answer, and a 503 names the `idempotencyKey` under
    which to retry its event. An `Idempotency-Key` header stands for this whole batch, and gives
    `<header>/<position>` to each event that has no key of its own.
    """
    in_header = call.request.headers.get("idempotency-key")

    def checked(position: int, raw: Raw) -> Draft | Refusal:
        try:
            return _draft(
                decoding.body(raw, NewEvent, "event"), in_header and f"{in_header}/{position}"
            )
        except Refusal as refusal:
            return refusal

    drafts = [checked(position, raw) for position, raw in enumerate(body.events)]
    valid = [draft for draft in drafts if isinstance(draft, Draft)]
    if in_header and valid:
        batches.reserve(in_header, _fingerprint(valid))
    stored = iter(batches.publish(valid))
    return BatchResults(
        [_result(d, next(stored)) if isinstance(d, Draft) else _refused(d) for d in drafts]
    )


def _fingerprint(drafts: list[Draft]) -> str:
    content = [(d.tenant, d.type, d.key, sorted(d.channels), Raw(d.data)) for d in drafts]
    return hashlib.sha256(msgspec.json.encode(content)).hexdigest()


def _draft(new: NewEvent, default_key: str | None) -> Draft:
    key = default_key if new.idempotency_key is None else new.idempotency_key
    return events.draft(
        new.tenant, new.type, bytes(new.data), key, channels=new.channels, tags=new.tags
    )


def _answer(published: Published) -> Answer[Receipt]:
    event = published.event
    deliveries = [DeliveryRef(event.delivery_id(id), id) for id in event.endpoints]
    receipt = Receipt(event.id, event.tenant, event.type, rfc3339(event.created_at), deliveries)
    return Answer(200 if published.repeat else 202, receipt)


def _result(draft: Draft, outcome: Published | Refusal) -> BatchResult:
    if isinstance(outcome, TryAgain):
        again = TryAgain(f"{outcome.detail} Publish it again with the idempotencyKey {draft.key}")
        return BatchResult(again.status, error=Problem.of(again), idempotency_key=draft.key)
    if isinstance(outcome, Refusal):
        return _refused(outcome)
    answer = _answer(outcome)
    return BatchResult(answer.status, event=answer.value)


def _refused(refusal: Refusal) -> BatchResult:
    return BatchResult(refusal.status, error=Problem.of(refusal))
