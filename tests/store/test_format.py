"""Tests that the current code still reads what earlier releases have stored.

Each `format_N.json` holds a table with every kind of item that its release wrote, and what the API
answered from that table. Never regenerate these files.
"""

import base64
import json
import re
from pathlib import Path

import boto3
import msgspec
import pytest

from hookpost_core.model.wakeups import DeliveryWakeup, JobWakeup, LineWakeup, read_for_sender
from hookpost_core.ordering import line_store
from hookpost_core.runtime.settings import settings
from hookpost_core.store import (
    batch_store,
    compaction,
    credential_store,
    delivery_store,
    endpoint_store,
    event_store,
    load_store,
    rate_store,
    recall_store,
    stack_store,
    stops_store,
    tenant_store,
    token_store,
)

pytestmark = pytest.mark.sharded

EVERY_FORMAT = pytest.mark.parametrize("saved", [1, 2, 3], indirect=True)
SHELVES = {
    "events": event_store.records,
    "deliveries": delivery_store.records,
    "tenant/endpoint": endpoint_store.records,
    "tenant/tombstone": endpoint_store.tombstones,
    "tenant/info": tenant_store.records,
    "key": credential_store.records,
    "pace": rate_store.records,
    "stack/recovery": stack_store.records,
    "stack/stops": stops_store.records,
    "recalls": recall_store.records,
    "token": token_store.records,
    "batch": batch_store.records,
    "tenant/info#load": load_store.records,
    "line/line": line_store.records,
}


@pytest.fixture
def saved(request):
    file = Path(__file__).parent / f"format_{getattr(request, 'param', 1)}.json"
    found = json.loads(file.read_text(encoding="utf-8"))
    found["items"] = [
        {name: {"B": base64.b64decode(v["B"])} if "B" in v else v for name, v in item.items()}
        for item in found["items"]
    ]
    return found


def kind(item):
    pk, sk = (re.split("_|#(?!load)", item[name]["S"])[0] for name in ("pk", "sk"))
    return f"{pk}/{sk}" if pk in ("tenant", "line", "stack") else pk


def within(saved, present):
    """Return whether `present` still has everything in `saved`. It may have further fields."""
    if isinstance(saved, dict):
        return all(
            name in present and within(value, present[name]) for name, value in saved.items()
        )
    if isinstance(saved, list):
        return len(saved) == len(present) and all(map(within, saved, present))
    return saved == present


@pytest.fixture
def restored(world, saved):
    world.clock.set(saved["savedAt"])
    for item in saved["items"]:
        world.dynamodb.put_item(TableName=settings().table, Item=item)
    for key, content in saved["objects"].items():
        boto3.client("s3").put_object(
            Bucket=settings().bucket, Key=key, Body=base64.b64decode(content)
        )
    return world


@pytest.mark.parametrize("saved", [3], indirect=True)
def test_every_kind_of_item_is_saved(saved):
    assert set(map(kind, saved["items"])) == {
        *SHELVES,
        *("log", "attempts", "counters", "history", "uploads", "delivered", "line/entry"),
        *("event-type", "event-types", "tenant/key", "tenant/settings", "stack/review"),
    }


@EVERY_FORMAT
def test_each_record_reads_back_whole_and_keeps_its_place_in_the_indexes(restored, saved):
    for stored in (item for item in saved["items"] if kind(item) in SHELVES):
        records = SHELVES[kind(stored)]
        item, again = compaction.ordinary(stored), records.item(records.read(stored))
        assert within(json.loads(item["doc"]["S"]), json.loads(again["doc"]["S"])), item
        # Compare without `doc`, which was checked above, and without `packed`, whose compressed
        # bytes may differ between builds of zlib. The monitor reads every shard, so any will do.
        loose = dict.fromkeys(("doc", "packed", "shard"))
        assert ("shard" in again) == ("shard" in item)
        assert again | loose == item | loose


@EVERY_FORMAT
def test_the_api_answers_what_it_answered(restored, saved):
    for path, answer in saved["answers"].items():
        assert within(answer, restored.get(path)), path
    assert restored.get("/v1/tenants/acme/endpoints", key=saved["tenantKey"])["items"]


@pytest.mark.parametrize(
    ("saved", "more_kinds"), [(1, ()), (2, ()), (3, (LineWakeup,))], indirect=["saved"]
)
def test_wakeups_that_were_on_their_way_can_be_read(saved, more_kinds):
    texts = [text for text in saved["wakeups"] if not ("forLine" in text and '"event"' in text)]
    read = [
        msgspec.json.decode(w, type=JobWakeup) if "slot" in w else read_for_sender(w) for w in texts
    ]
    assert [msgspec.json.encode(wakeup).decode() for wakeup in read] == texts
    assert set(map(type, read)) == {DeliveryWakeup, JobWakeup, *more_kinds}


@pytest.mark.parametrize("saved", [2], indirect=True)
def test_a_lines_wakeup_is_read_without_the_ids_that_format_2_made_up(saved):
    (text,) = (text for text in saved["wakeups"] if "forLine" in text)
    old, read = json.loads(text), read_for_sender(text)
    del old["event"], old["delivery"]
    assert (type(read), msgspec.to_builtins(read)) == (LineWakeup, old)


def test_format_1s_events_can_be_searched_replayed_and_erased(restored):
    events = restored.everything("/v1/tenants/acme/events")
    for event in events:
        text = json.dumps(restored.get(f"/v1/events/{event['id']}")["data"]).strip('{"')[:7]
        assert event in restored.everything("/v1/tenants/acme/events", q=text)

    # The saved URL has a port on which nothing of this test listens, so point it at a new receiver.
    old = min(e["id"] for e in restored.everything("/v1/tenants/acme/endpoints"))
    receiver, path = restored.receiver(), "/v1/tenants/acme/endpoints/"
    restored.call("PATCH", path + old, {"url": receiver.url, "eventTypes": [], "rateLimit": None})
    restored.post(f"{path}{old}/recover", {"include": "missed"})
    restored.run(30_000)
    (replayed,) = restored.get(f"{path}{old}/deliveries", type="order.paid")["items"]
    assert replayed["eventId"] in receiver.events(200)

    for event in events:
        restored.call("DELETE", f"/v1/tenants/acme/events/{event['id']}/data")
    assert not restored.objects()
    assert not [item for item in restored.items() if kind(item) == "events" and "packed" in item]
