"""Pins the AWS calls and capacity units of the common operations, so that cost cannot creep up."""

import uuid
import zlib
from itertools import pairwise

import msgspec
import pytest

from benchmarks import metering, samples
from benchmarks.metering import Meter
from hookpost.local import gateway
from hookpost.local.template import Template, document
from tests.dashboard.visitor import ACME, Browser
from tests.world.receiver import reply
from tests.world.stack import EVER, HOUR

pytestmark = pytest.mark.sharded

TENANT = "cus_7hQ2mX9kLp4RtZ"


@pytest.fixture
def metered(world):
    functions = {function.name: function for function in world.template.functions()}
    with Meter().attached() as meter:

        def invoke(name, event):
            meter.invoke(functions[name], world.handlers[name], event)
            return meter.take()

        yield invoke


def publish(world, metered, data):
    event = {"tenant": TENANT, "type": "order.paid", "idempotencyKey": str(uuid.uuid4())}
    body = msgspec.json.encode(event | {"data": msgspec.Raw(data)})
    headers = {"authorization": f"Bearer {world.key}"}
    return metered("IngestFunction", gateway.event("POST", "/v1/events", headers, body))


def send(world, metered):
    records = [{"messageId": message.id, "body": message.body} for message in world.queued()[:10]]
    return metered("SenderFunction", {"Records": records})


def test_an_event_of_1_kb_that_succeeds_at_once_takes_7_write_units_and_the_counters(
    world, metered
):
    data = samples.order(1)
    assert (len(data) > 950, 650 < len(zlib.compress(data)) < 720) == (True, True)
    # The reply is long and compresses badly, so that its stored excerpt is of the largest size.
    receiver = world.receiver(reply(200, samples.order(2)))
    world.endpoint(
        receiver, TENANT, url=f"{receiver.url}/v2/{uuid.uuid4()}", headers={"Authorization": "x"}
    )

    published, sent = publish(world, metered, data), send(world, metered)

    assert len(receiver.requests) == 1
    assert published.calls == {"Query": 1, "PutItem": 3, "SendMessageBatch": 1}
    assert sent.calls == {"BatchGetItem": 1, "PutItem": 2, "UpdateItem": 1}
    assert (published.billed["write units"], sent.billed["write units"], sent.counter_writes) == (
        4,
        4,
        1,
    )
    assert (published.read_units, sent.read_units) == (1, 4)


def test_a_sender_reads_the_pause_and_the_recalls_once_in_five_seconds(world, metered):
    world.post("/v1/recalls", {"since": EVER})
    world.run(HOUR)
    world.endpoint(tenant=TENANT)
    reads = []
    for wait in (0, 4000, 1000):
        world.clock.sleep(wait)
        publish(world, metered, b"1")
        sent = send(world, metered)
        world.queued().clear()
        assert sent.calls == {"BatchGetItem": 1, "PutItem": 2, "UpdateItem": 1}
        reads.append(sent.read_units)
    assert reads == [4, 3, 4]


def test_a_failed_retry_reads_the_counters_only_as_part_of_adding_to_them(world, metered):
    world.endpoint(500, TENANT)
    world.publish(tenant=TENANT)
    world.run()
    world.clock.move_to(world.queued()[0].at)
    sent = send(world, metered)
    assert sent.calls == {"BatchGetItem": 2, "PutItem": 3, "UpdateItem": 1, "SendMessageBatch": 1}
    assert sent.read_units == 5


def test_a_full_batch_shares_its_read_and_its_write_to_the_counters(world, metered):
    world.endpoint(tenant=TENANT)
    for _ in range(10):
        publish(world, metered, b"1")
    assert send(world, metered).calls == {"BatchGetItem": 1, "PutItem": 20, "UpdateItem": 1}


@pytest.mark.parametrize("fan_out", [1, 20])
def test_round_trips_in_a_row_do_not_grow_with_the_fan_out(world, metered, fan_out):
    receiver = world.receiver()
    for _ in range(fan_out):
        world.endpoint(receiver, TENANT)
    assert publish(world, metered, b"1").last.round_trips == 4
    assert send(world, metered).last.to_post == 2


def test_the_monitor_reads_nothing_of_what_is_well(world, metered):
    idle = metered("MonitorFunction", {})
    world.endpoint()
    world.publish_many(30)
    world.run()
    assert metered("MonitorFunction", {}) == idle
    assert idle.calls == {"Query": 72}


def test_the_meter_bills_size_and_index_entries_as_dynamodb_does():
    plain = {"pk": {"S": "a"}, "sk": {"S": "b"}}
    due = plain | {"shard": {"N": "1"}, "checkAt": {"N": "5"}}
    later = due | {"checkAt": {"N": "6"}}
    large = plain | {"doc": {"S": "é" * 512}}
    writes = [
        (None, plain),
        (None, due),
        (due, due | {"v": {"S": "2"}}),
        (due, later),
        (due, plain),
        (large, plain),
    ]
    assert [metering.write_units(*write) for write in writes] == [1, 2, 1, 3, 2, 2]


def test_the_meter_counts_as_stored_what_events_leave_and_not_their_endpoint(world, metered):
    world.endpoint(500, TENANT)
    before = {item["sk"]["S"] for item in world.stored_items()} | {"counters"}
    usages = publish(world, metered, b"1"), send(world, metered)
    new = [item for item in world.stored_items() if item["sk"]["S"] not in before]
    history = [item for item in new if not item["pk"]["S"].startswith("tenant#")]
    assert sum(usage.billed["table bytes"] for usage in usages) == sum(
        map(metering.stored_bytes, history)
    )


@pytest.mark.parametrize("event_id", [None, str(uuid.uuid4())], ids=["header", "eventId"])
def test_a_message_through_svixs_api_costs_what_a_publish_does(world, metered, event_id):
    world.endpoint(tenant=TENANT)
    data = samples.order(1)
    message = {"eventType": "order.paid", "eventId": event_id, "payload": msgspec.Raw(data)}
    headers = {"authorization": f"Bearer {world.key}", "idempotency-key": f"auto_{uuid.uuid4()}"}
    request = gateway.event(
        "POST", f"/api/v1/app/{TENANT}/msg", headers, msgspec.json.encode(message)
    )
    ours, theirs = publish(world, metered, data), metered("IngestFunction", request)

    assert (theirs.calls, theirs.read_units) == (ours.calls, ours.read_units)
    assert (theirs.billed["write units"], theirs.last.round_trips) == (4, 4)
    reached = gateway.Gateway()
    for function in world.template.functions():
        reached.add_function(function, lambda *_, name=function.name: name)
    assert reached.answer(request) == "IngestFunction"


def test_large_endpoints_add_one_round_trip_however_many_they_are(world, metered):
    receiver = world.receiver()
    for _ in range(10):
        world.endpoint(receiver, TENANT, headers={"x-large": "v" * 2000})
    publish(world, metered, b"1")
    assert (send(world, metered).last.to_post, len(receiver.requests)) == (3, 10)


def test_a_page_of_failing_endpoints_reads_all_their_settings_in_one_call(world, metered):
    receiver, calls = world.receiver(500), []
    for number in (1, 3):
        for _ in range(number):
            world.endpoint(receiver, headers={"x-large": "v" * 2000})
        world.publish()
        world.run(1000)
        calls.append(metered("MonitorFunction", {}).calls)
    assert calls[0] == calls[1]


@pytest.mark.parametrize("page", ["events", "event"])
def test_pages_of_events_read_no_key_for_endpoints_that_were_deleted_earlier(world, page):
    def keys_read():
        calls = []
        world.aws.observers.append(calls.append)
        browser.read(f"{ACME}/events" + (f"/{event['id']}" if page == "event" else ""))
        world.aws.observers.pop()
        batches = (call.params.get("RequestItems", {}).values() for call in calls)
        return sum(len(wanted["Keys"]) for batch in batches for wanted in batch)

    receiver, browser = world.receiver(), Browser(world)
    browser.enter()
    world.endpoint(receiver)
    for _ in range(3):
        world.call("DELETE", world.endpoint(receiver).path)
    world.run(HOUR)
    event = world.publish()
    world.run()
    # Both pages read the delivery. The list also reads the event, for its data.
    assert keys_read() == (2 if page == "events" else 1)


def test_a_steady_rate_has_room_in_the_list_index_for_every_delivery_to_fail(world):
    entries = [None]

    def note(call):
        if (item := call.params.get("Item")) and item["pk"]["S"].startswith("deliveries#"):
            entries.append(item.get("list"))

    world.endpoint(500)
    world.aws.observers.append(note)
    world.publish()
    world.run(5 * HOUR)
    world.aws.observers.pop()
    writes = sum(bool(old) + bool(new) for old, new in pairwise(entries) if old != new)

    assert writes == 3
    for rate in document()["Parameters"]["SteadyRate"]["AllowedValues"][1:]:
        table = document()["Resources"]["Table"]["Properties"]
        _, index = Template(world.template.values | {"SteadyRate": rate}).resolve(table)[
            "GlobalSecondaryIndexes"
        ]
        assert index["ProvisionedThroughput"]["WriteCapacityUnits"] * 0.7 >= writes * int(rate)
