"""Each endpoint's counters: one item, added to in place so that no sender waits for another."""

from collections.abc import Iterable
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from hookpost_core.model.attempt.counters import Counters
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.ids import EndpointId
from hookpost_core.runtime import aws
from hookpost_core.runtime.settings import settings
from hookpost_core.store import table
from hookpost_core.store.table import Item, ItemKey

# Refusals that prove that the write did not happen, so it can be sent again.
_NOT_WRITTEN = {
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "ThrottlingException",
}
_MOST_DOUBTS = 3
_SUCCEEDED, _FAILED = "ok", "failed"


def key(endpoint: EndpointId) -> ItemKey:
    return ItemKey(f"counters#{endpoint}", "counters")


def get(endpoint: EndpointId) -> Counters:
    return _read(table.get(key(endpoint)) or {})


def of_endpoints(endpoints: Iterable[Endpoint]) -> dict[EndpointId, Counters]:
    keys = {endpoint.id: key(endpoint.id) for endpoint in endpoints}
    items = table.get_many(keys.values())
    return {endpoint: _read(items.get(key, {})) for endpoint, key in keys.items()}


def add(endpoint: EndpointId, more: Counters, first_day: int) -> Counters:
    """Add to the sums, move the times forward, and return the counters from before.

    After a failure that leaves it unknown whether the write landed, the sums are added only where
    the stored `attemptAt` proves that it did not. Counters may fall short, but never count twice.
    """
    sums, marks = _sums(more), _marks(more)
    stored: Item = {}
    doubts = 0
    for _ in table.tries():
        if doubts and _int(stored, "attemptAt") >= (more.last_attempt_at or 0):
            sums = {}
        if not sums and not marks:
            break
        try:
            request = _update(endpoint, sums, marks, strictly=bool(doubts and sums))
            stored = (
                aws.client("dynamodb", retry=False).update_item(**request).get("Attributes", {})
            )
            break
        except (BotoCoreError, ClientError) as error:
            code = aws.error_code(error)
            if code == "ConditionalCheckFailedException":
                stored = error.response["Item"]
                marks = {n: m for n, m in marks.items() if _int(m, n) >= _int(stored, n)}
            elif code not in _NOT_WRITTEN and (doubts := doubts + 1) > _MOST_DOUBTS:
                raise
    before = _read(stored)
    stale = [name for name, (day, _) in _days(before).items() if day < first_day]
    if stale:
        removal = "REMOVE " + ", ".join(stale)
        table.call("update_item", Key=key(endpoint).item, UpdateExpression=removal)
    return before


def _marks(counters: Counters) -> dict[str, Item]:
    """The timestamps to move forward, by name, each with the attributes that are set together with
    it."""
    status = {"N": str(counters.last_status or 0)}
    marks: list[tuple[str, int | None, Item]] = [
        ("attemptAt", counters.last_attempt_at, {"lastStatus": status}),
        ("successAt", counters.last_success_at, {}),
        ("failureAt", counters.last_failure_at, {"lastError": {"S": counters.last_error}}),
        ("exhaustedAt", counters.last_exhausted_at, {}),
    ]
    return {name: {name: {"N": str(at)}} | rest for name, at, rest in marks if at is not None}


def _days(counters: Counters) -> dict[str, tuple[int, int]]:
    kinds = ((_SUCCEEDED, counters.succeeded), (_FAILED, counters.failed))
    return {f"{kind}_{day}": (day, n) for kind, days in kinds for day, n in days.items()}


def _sums(counters: Counters) -> dict[str, int]:
    days = {name: count for name, (_, count) in _days(counters).items()}
    sums = days | {
        "totalAttempts": counters.total_attempts,
        "failedDeliveries": counters.failed_deliveries,
        "expiredDeliveries": counters.expired_deliveries,
    }
    return {name: count for name, count in sums.items() if count}


def _update(
    endpoint: EndpointId, sums: dict[str, int], marks: dict[str, Item], *, strictly: bool
) -> dict[str, Any]:
    values = {name: value for mark in marks.values() for name, value in mark.items()}
    clauses = {
        "ADD": [f"{name} :{name}" for name in sums],
        "SET": [f"{name} = :{name}" for name in values],
    }
    request: dict[str, Any] = {
        "TableName": settings().table,
        "Key": key(endpoint).item,
        "UpdateExpression": " ".join(
            f"{verb} {', '.join(parts)}" for verb, parts in clauses.items() if parts
        ),
        "ExpressionAttributeValues": {f":{name}": {"N": str(n)} for name, n in sums.items()}
        | {f":{name}": value for name, value in values.items()},
        "ReturnValues": "ALL_OLD",
        "ReturnValuesOnConditionCheckFailure": "ALL_OLD",
    }
    if marks:
        signs = {name: "<" if strictly and name == "attemptAt" else "<=" for name in marks}
        forward = (f"(attribute_not_exists({n}) OR {n} {sign} :{n})" for n, sign in signs.items())
        request["ConditionExpression"] = " AND ".join(forward)
    return request


def _int(item: Item, name: str) -> int:
    return int(item[name]["N"]) if name in item else 0


def _read(item: Item) -> Counters:
    def days(kind: str) -> dict[int, int]:
        names = (name for name in item if name.startswith(f"{kind}_"))
        return {int(name.partition("_")[2]): _int(item, name) for name in names}

    return Counters(
        total_attempts=_int(item, "totalAttempts"),
        failed_deliveries=_int(item, "failedDeliveries"),
        expired_deliveries=_int(item, "expiredDeliveries"),
        succeeded=days(_SUCCEEDED),
        failed=days(_FAILED),
        last_attempt_at=_int(item, "attemptAt") or None,
        last_status=_int(item, "lastStatus") or None,
        last_success_at=_int(item, "successAt") or None,
        last_failure_at=_int(item, "failureAt") or None,
        last_error=item.get("lastError", {}).get("S"),
        last_exhausted_at=_int(item, "exhaustedAt") or None,
    )
