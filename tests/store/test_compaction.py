"""Tests which items are stored compactly, that they are small, and that nothing is lost in them."""

import json
import uuid
import zlib

from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import metering, samples
from hookpost_core.model import ids
from hookpost_core.store import compaction
from hookpost_core.store.table import ItemKey
from tests.monitor.test_failing import ONCE
from tests.world.receiver import reply
from tests.world.stack import EVER, HOUR, MINUTE


def is_compact(world, endpoint):
    """Return for each of the endpoint's deliveries, oldest first, whether it is compact."""
    partition = f"deliveries#{endpoint.id}"
    return ["z" in item for item in world.stored_items() if item["pk"]["S"] == partition]


def test_the_history_of_a_usual_event_is_small(world):
    tenant = str(uuid.uuid4())
    world.endpoint(world.receiver(reply(200, b'{"ok":true}')).first(500), tenant)
    world.publish(json.loads(samples.order(1)), tenant, idempotencyKey=str(uuid.uuid4()))
    world.run(MINUTE)
    sizes = {i["pk"]["S"].partition("#")[0]: metering.size(i) for i in world.stored_items()}
    limits = {"log": 190, "deliveries": 300, "attempts": 300}
    assert {kind: sizes[kind] for kind, limit in limits.items() if sizes[kind] > limit} == {}


def test_a_delivery_is_compact_only_while_it_has_succeeded_and_nothing_is_left_to_do(world):
    retried, exhausted = world.endpoint(500), world.endpoint(500, retryPolicy=ONCE)
    held, endpoint = world.endpoint(disabled=True), world.endpoint()
    world.publish()
    assert is_compact(world, endpoint) == [False]
    world.run()
    assert [is_compact(world, e) for e in (retried, exhausted, held)] == [[False]] * 3

    forms = [is_compact(world, endpoint)]
    for status in (500, 200):
        endpoint.receiver.answer = status
        endpoint.resend()
        forms.append(is_compact(world, endpoint))
        world.run()
        forms.append(is_compact(world, endpoint))
    assert forms == [[True], [False], [False], [False], [True]]
    assert [attempt["statusCode"] for attempt in endpoint.delivery()["attempts"]] == [200, 500, 200]


def test_a_compact_delivery_can_be_changed_and_expires(world):
    world.configure(RetentionDays="14")
    endpoint = world.endpoint(reply(200, b"private"))
    event = world.publish()
    world.run()
    world.post("/v1/recalls", {"since": EVER})
    world.run(HOUR)
    world.call("DELETE", f"/v1/tenants/acme/events/{event['id']}/data")
    (attempt,) = endpoint.delivery()["attempts"]
    assert (attempt["responseBody"], is_compact(world, endpoint)) == (None, [True])

    world.clock.sleep(15 * 24 * HOUR)
    world.delete_what_ttl_may()
    assert not [item for item in world.stored_items() if "z" in item]


def test_the_log_of_a_tenant_whose_id_json_escapes_is_read_back(world):
    tenant = "{0}(s)$x'\"\\"
    event = world.publish(tenant=tenant)
    assert [e["id"] for e in world.everything(f"/v1/tenants/{tenant}/events")] == [event["id"]]


def test_the_dictionaries_have_not_changed():
    """The compact form has no checksum, so another dictionary would silently give another text."""
    keys = [
        ItemKey("log#acme", "1800000000000#00#evt_1"),
        ItemKey("attempts#ep_1", "01a2ce8b-d407-7000-9e31-6f1588409cd7#000001"),
    ]
    assert [zlib.crc32(compaction._dictionary(key)) for key in keys] == [3332151962, 4151054112]


JSON_TEXTS = st.dictionaries(st.text(), st.text()).map(
    lambda fields: json.dumps(fields, ensure_ascii=False)
)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(document=JSON_TEXTS | st.none(), attempt=JSON_TEXTS | st.none())
def test_any_texts_and_other_attributes_come_back_unchanged(document, attempt):
    id = ids.delivery_id("evt_1", "ep_1", 1_800_000_000_000, 0)
    item = {"pk": {"S": "deliveries#ep_1"}, "sk": {"S": id}, "later": {"N": "1"}}
    item |= {"doc": {"S": document}} if document else {}
    item |= compaction.packed(attempt.encode()) if attempt else {}
    compact = compaction.compact(item)
    assert set(compact) == {"pk", "sk", "later", "z"}
    assert compaction.ordinary(compact) == item
