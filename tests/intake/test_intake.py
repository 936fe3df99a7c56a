"""Tests publishing through the intake queue."""

import json
import random

import pytest

from hookpost.local.template import Template, document, parameters
from hookpost_core.model.endpoint import routing
from hookpost_core.model.event import intake_messages
from tests.fairness.test_fairness import lanes, take_up
from tests.world import faults
from tests.world.stack import DAY, HOUR, MINUTE

DATA = '{ "total":42.00, "n": 1e400,"name":"Zoë \\u00e9 \\ud83d", "a":1,"a":2 }'
EVENT = f'{{"tenant": "acme", "type": "invoice.paid", "data": {DATA}}}'
GOOD = {"tenant": "acme", "type": "a", "data": 1}


def from_topic(message, id="sns-1"):
    return json.dumps({"Type": "Notification", "MessageId": id, "Message": message})


def from_rule(detail, id="bus-1", detail_type="order.shipped"):
    return f'{{"version":"0","id":"{id}","detail-type":"{detail_type}","detail":{detail}}}'


def events(world):
    return world.everything("/v1/tenants/acme/events")


@pytest.mark.parametrize(
    ("body", "key"),
    [
        (EVENT, None),
        (from_topic(EVENT), "sns-1"),
        (from_rule(EVENT), "bus-1"),
        (from_topic(from_rule(EVENT)), "bus-1"),
    ],
    ids=["plain", "topic", "rule", "rule through a topic"],
)
def test_data_arrives_byte_for_byte_under_the_innermost_id(world, body, key):
    endpoint = world.endpoint()
    message = world.enqueue(body)
    world.run()

    (request,) = endpoint.requests
    assert request.body.endswith(f'"data":{DATA}}}'.encode())
    assert [(e["type"], e["idempotencyKey"]) for e in events(world)] == [
        ("invoice.paid", key or message.id)
    ]


def test_the_detail_type_is_the_default_type(world):
    world.enqueue(from_rule('{"tenant": "acme", "data": null, "channels": ["c"], "tags": ["t"]}'))
    world.run()
    (event,) = events(world)
    assert (event["type"], event["channels"], event["tags"]) == ("order.shipped", ["c"], ["t"])


def test_an_events_own_key_holds_across_envelopes_and_the_api(world):
    endpoint, keyed = world.endpoint(), json.dumps(GOOD | {"idempotencyKey": "k"})
    for body in (keyed, from_topic(keyed), from_rule(keyed)):
        world.enqueue(body)
    world.run()
    assert world.request("POST", "/v1/events", keyed.encode()).status == 200
    assert (len(endpoint.requests), world.rejects()) == (1, [])


def test_repeats_give_one_event_and_equal_messages_give_two(world):
    endpoint = world.endpoint()
    large = json.dumps(GOOD | {"data": random.Random(1).randbytes(10_000).hex()})
    batch = [world.enqueue(body) for body in (large, large, from_topic(large), from_topic(large))]
    world.run()
    world.deliver(batch)
    world.run()
    assert (len(events(world)), len(endpoint.requests), len(world.objects()) >= 3) == (3, 3, True)
    assert world.rejects() == []


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("hello", "is not JSON"),
        ("[1]", "event must be an object"),
        ('{"tenant": "acme", "data": 1}', "type is required"),
        ('{"tenant": "acme", "type": "a"}', "data is required"),
        (json.dumps(GOOD | {"tenant": "_operator"}), "tenant"),
        (json.dumps(GOOD | {"idempotencyKey": ""}), "idempotencyKey must be"),
        (json.dumps(GOOD | {"a\0\uffff": 1}), "a?? is not a known field"),
        (from_topic("hello"), "is not JSON"),
        (from_topic("\ud83d"), "is not a known field"),
        (from_rule('{"tenant": "acme", "data": 1}', detail_type="Order Paid"), "type must be"),
        (from_rule(EVENT.replace(DATA, "[" * 5000 + "]" * 5000)), "nested deeper"),
        ('{"Type": "SubscriptionConfirmation", "Message": "…"}', "SubscribeURL"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_bad_message_is_rejected_at_once_and_whole_and_holds_up_no_other(world, body, reason):
    endpoint = world.endpoint()
    for each in (GOOD, body, GOOD):
        world.enqueue(each)
    world.run()

    ((kept, _, why),) = world.rejects()
    assert (kept, len(endpoint.requests), world.queued()) == (body, 2, [])
    assert reason in why


def test_a_key_that_belongs_to_other_data_is_rejected_and_the_log_quotes_nothing(world, logs):
    world.publish(1, idempotencyKey="k")
    world.enqueue(from_rule(json.dumps(GOOD | {"idempotencyKey": "k"})))
    world.run()
    ((_, key, reason),) = world.rejects()
    assert (key, reason.startswith("idempotencyKey belongs to")) == ("bus-1", True)
    assert [(r.getMessage(), r.code) for r in logs] == [("intake message rejected", "key_in_use")]


def test_the_largest_message_still_fits_among_the_rejects_with_its_reason(world):
    queues = dict(world.template.resources("AWS::SQS::Queue"))
    body = from_rule(json.dumps({"😀" * 500: 1}), id="k" * 256)
    body += " " * (queues["IntakeQueue"]["MaximumMessageSize"] - len(body))
    world.enqueue(body)
    world.run()
    (reject,) = world.rejects()
    names = intake_messages.KEY_ATTRIBUTE + intake_messages.REASON_ATTRIBUTE + "String" * 2
    assert reject[:2] == (body, "k" * 256)
    assert len("".join([*reject, names]).encode()) <= queues["IntakeRejects"]["MaximumMessageSize"]


@pytest.mark.faults
def test_an_outage_of_hours_loses_nothing(world):
    endpoint = world.endpoint()
    world.enqueue(GOOD)
    faults.refusing(world, "PutItem", "AccessDeniedException")
    world.run(3 * HOUR)
    assert (events(world), world.rejects(), world.dead_letters) == ([], [], [])

    world.aws.interceptor = None
    world.run(3 * MINUTE)
    assert endpoint.statuses() == ["succeeded"]


def test_the_queue_keeps_trying_for_a_day_and_keeps_its_messages_longer(world):
    queue = dict(world.template.resources("AWS::SQS::Queue"))["IntakeQueue"]
    seconds = queue["VisibilityTimeout"] * queue["RedrivePolicy"]["maxReceiveCount"]
    assert DAY // 1000 <= seconds < queue["MessageRetentionPeriod"] / 10


@pytest.mark.faults
def test_a_bad_message_comes_back_until_it_is_safe_among_the_rejects(world):
    world.enqueue("hello")
    faults.refusing(world, "SendMessage", "AccessDenied")
    world.run()
    assert (len(world.queued()), world.rejects()) == (1, [])
    world.aws.interceptor = None
    world.run(3 * MINUTE)
    assert (world.queued(), len(world.rejects())) == ([], 1)


@pytest.mark.faults
@pytest.mark.parametrize(("module", "name"), [(routing, "matching"), (intake_messages, "unwrap")])
def test_a_message_that_meets_a_bug_comes_back_alone(world, monkeypatch, module, name):
    def buggy(subject, *rest, real=getattr(module, name)):  # noqa: B008
        assert "poison" not in repr(subject)
        return real(subject, *rest)

    monkeypatch.setattr(module, name, buggy)
    endpoint = world.endpoint()
    _, poison, _ = (world.enqueue(GOOD | {"data": data}) for data in (1, "poison", 2))
    world.run()
    assert (len(endpoint.requests), world.queued(), world.rejects()) == (2, [poison], [])


def test_a_failing_endpoint_and_a_slow_one_keep_to_their_lanes(world):
    world.configure(SendersPerLane="5")
    failing, slow = world.endpoint(500, tenant="other"), world.endpoint()
    world.publish(tenant="other")
    world.run()
    world.publish_many(5)
    take_up(world, [slow])
    world.queued().clear()

    batch = [world.enqueue(GOOD), world.enqueue(GOOD | {"tenant": "other"})]
    world.deliver(batch)
    assert (lanes(world, failing), lanes(world, slow)) == ({"retrylane"}, {"slowlane"})


def test_only_the_listed_rules_and_topics_may_send_and_by_default_none(world):
    policy = document()["Resources"]["IntakePolicy"]
    assert not world.template.resolve(document()["Conditions"][policy["Condition"]])

    sources = [
        "arn:aws:events:us-east-1:123456789012:rule/orders/to-hookpost",
        "arn:aws:sns:us-east-1:123456789012:orders",
    ]
    template = Template(world.template.values | parameters({"IntakeSources": ",".join(sources)}))
    (statement,) = template.resolve(policy["Properties"])["PolicyDocument"]["Statement"]
    assert statement["Action"] == "sqs:SendMessage"
    assert statement["Condition"] == {"ArnEquals": {"aws:SourceArn": sources}}
