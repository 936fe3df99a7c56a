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

# Below the API's 4 MiB. API Gateway hands Lambda the body as a JSON string, in which every quote
# counts twice, and Lambda takes 6 MB.
BATCH_BYTES = 2_500_000


class _Results(Struct):
    results: list[BatchResult]


def encoded(event: NewEvent) -> Raw:
    key = str(uuid.uuid4()) if event.idempotency_key is None else event.idempotency_key
    try:
        data = as_json(event.data)
    except (ValueError, TypeError, msgspec.MsgspecError, RecursionError) as error:
        raise ApiError(Problem(400, f"data is not JSON: {error}", "data")) from None
    return Raw(transport.encoder.encode(replace(event, data=data, idempotency_key=key)))


def as_json(data: object) -> Raw:
    if isinstance(data, bytes | bytearray | Raw):
        return raw_json.decode(bytes(data), Raw)
    text = transport.encoder.encode(data)
    if b"null" in text:  # which is what msgspec makes of NaN and infinity
        json.dumps(data, allow_nan=False, default=msgspec.to_builtins, skipkeys=True)
    return Raw(text)


def in_batches(api: Transport, events: Iterable[NewEvent]) -> Iterator[BatchResult]:
    """A result for each event, in order, as the batches are answered."""
    batch: list[Raw] = []
    size = 0
    for event in events:
        item = _encoded_or_refused(event)
        fits = isinstance(item, Raw) and size + len(item) <= BATCH_BYTES
        if batch and (not fits or len(batch) == MAX_BATCH_EVENTS):
            yield from _send(api, batch)
            batch, size = [], 0
        if isinstance(item, BatchResult):
            yield item
        else:
            batch.append(item)
            size += len(item)
    if batch:
        yield from _send(api, batch)


def _encoded_or_refused(event: NewEvent) -> Raw | BatchResult:
    try:
        item = encoded(event)
    except ApiError as error:
        return BatchResult(error.status, error=Problem(error.status, error.detail, error.field))
    if len(item) > BATCH_BYTES:  # it would take its whole request down with it
        detail = f"data is larger than the limit of {MAX_DATA_BYTES:,} bytes."
        return BatchResult(413, error=Problem(413, detail, "data"))
    return item


def _send(api: Transport, batch: list[Raw]) -> list[BatchResult]:
    def results(events: list[Raw]) -> list[BatchResult]:
        return api.call("POST", "/v1/events/batch", _Results, body={"events": events}).results

    answered = results(batch)
    for number in range(api.retries):
        if not (again := [n for n, result in enumerate(answered) if result.status == 503]):
            break
        transport.pause(number)
        for position, result in zip(again, results([batch[n] for n in again]), strict=True):
            answered[position] = result
    return answered
