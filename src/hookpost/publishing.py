"""Publishing from the client: idempotency keys, and cutting a stream of events into batches."""

import json
import uuid
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from hookpost import transport
from hookpost.resources import BatchResult, NewEvent, Problem
from hookpost.transport import ApiError, Transport
from hookpost_core.model.event.events import MAX_BATCH_EVENTS, MAX_DATA_BYTES
from hookpost_core.model.json_text import raw_json

# The most bytes of events in one request. This is below the API's limit of 4 MiB, because API
# Gateway hands Lambda the body as a JSON string, in which every quote takes two bytes, and Lambda
# accepts at most 6 MB.
BATCH_BYTES = 2_500_000


class _Results(Struct):
    results: list[BatchResult]


def encoded(event: NewEvent) -> Raw:
    """Return an event as the API's JSON, with a random idempotency key if it has none."""
    key = str(uuid.uuid4()) if event.idempotency_key is None else event.idempotency_key
    try:
        data = as_json(event.data)
    except (ValueError, TypeError, msgspec.MsgspecError, RecursionError) as error:
        raise ApiError(Problem(400, f"data is not JSON: {error}", "data")) from None
    return Raw(transport.encoder.encode(replace(event, data=data, idempotency_key=key)))


def as_json(data: object) -> Raw:
    """Encode a value as JSON. Bytes count as JSON already, and are only checked."""
    if isinstance(data, bytes | bytearray | Raw):
        return raw_json.decode(bytes(data), Raw)
    text = transport.encoder.encode(data)
    # msgspec silently writes NaN and infinity as null. `json.dumps` is called only to raise an
    # error for them.
    if b"null" in text:
        json.dumps(data, allow_nan=False, default=msgspec.to_builtins, skipkeys=True)
    return Raw(text)


def in_batches(api: Transport, events: Iterable[NewEvent]) -> Iterator[BatchResult]:
    """Publish events in batches, and yield a result for each event, in order.

    The events are read one batch at a time, so they may be a stream of any length.
    """
    batch: list[Raw] = []
    size = 0
    for event in events:
        item = _encoded_or_refused(event)
        fits = isinstance(item, Raw) and size + len(item) <= BATCH_BYTES
        if batch and (not fits or len(batch) == MAX_BATCH_EVENTS):
            yield from _send_batch(api, batch)
            batch, size = [], 0
        if isinstance(item, BatchResult):
            yield item
        else:
            batch.append(item)
            size += len(item)
    if batch:
        yield from _send_batch(api, batch)


def _encoded_or_refused(event: NewEvent) -> Raw | BatchResult:
    try:
        item = encoded(event)
    except ApiError as error:
        return BatchResult(error.status, error=Problem(error.status, error.detail, error.field))
    # An event this large is far over the limit for one event. It is rejected here, because the
    # request that carried it could fail as a whole, and leave the later events unsent.
    if len(item) > BATCH_BYTES:
        detail = f"data is larger than the limit of {MAX_DATA_BYTES:,} bytes."
        return BatchResult(413, error=Problem(413, detail, "data"))
    return item


def _send_batch(api: Transport, batch: list[Raw]) -> list[BatchResult]:
    """Publish one batch, and retry the events in it whose own result is a 503."""

    def post(events: list[Raw]) -> list[BatchResult]:
        return api.call("POST", "/v1/events/batch", _Results, body={"events": events}).results

    answered = post(batch)
    for retry in range(api.retries):
        if not (unavailable := [n for n, result in enumerate(answered) if result.status == 503]):
            break
        transport.pause(retry)
        for position, result in zip(
            unavailable, post([batch[n] for n in unavailable]), strict=True
        ):
            answered[position] = result
    return answered
