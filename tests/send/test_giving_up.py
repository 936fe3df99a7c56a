"""Tests that a lasting internal error ends a delivery as exhausted, and that this is reported."""

import random

import boto3
import pytest

from hookpost_core.model.delivery import transitions
from hookpost_core.runtime.settings import settings
from hookpost_core.send import attempt
from tests.world.faults import refusing
from tests.world.metrics import metrics
from tests.world.stack import HOUR, MINUTE

LARGE = random.Random(1).randbytes(10_000).hex()
pytestmark = pytest.mark.faults


@pytest.fixture
def assert_given_up(world, capsys):
    operator = world.endpoint(tenant="_operator")

    def check(endpoint):
        shown = endpoint.get()
        assert endpoint.statuses() == ["exhausted"]
        assert (shown["deliveryStats"]["failedDeliveries"], shown["failingSince"]) == (1, None)
        assert [request.json["type"] for request in operator.requests] == ["delivery.exhausted"]
        assert metrics(capsys, "GivenUp") == [1]

    return check


def test_exhaustion_by_interruptions_is_counted_and_announced(world, monkeypatch, assert_given_up):
    monkeypatch.setattr(transitions, "MOST_INTERRUPTIONS", 3)
    endpoint, record = world.endpoint(), attempt.record
    monkeypatch.setattr(
        attempt,
        "record",
        lambda c, *rest: 1 / 0 if c.endpoint.id == endpoint.id else record(c, *rest),
    )
    world.publish()
    world.settle()
    assert_given_up(endpoint)


def test_data_that_is_missing_ends_its_delivery_at_once_and_is_no_reason_to_try_again(
    world, assert_given_up
):
    endpoint, event = world.endpoint(), world.publish(LARGE, idempotencyKey="k")
    boto3.client("s3").delete_object(Bucket=settings().bucket, Key=world.objects()[0])
    world.run(MINUTE)
    assert_given_up(endpoint)

    delivery = endpoint.delivery()
    assert (delivery["body"], "missing" in delivery["attempts"][0]["errorDetail"]) == (None, True)
    assert world.request("GET", f"/v1/tenants/acme/events/{event['id']}").status == 404
    again = {"tenant": "acme", "type": "invoice.paid", "data": LARGE, "idempotencyKey": "k"}
    assert world.request("POST", "/v1/events", again).status == 409
    endpoint.resend()
    world.settle()
    assert (endpoint.requests, world.dead_letters) == ([], [])


def test_a_fault_before_every_claim_has_an_end(world, assert_given_up):
    endpoint = world.endpoint()
    world.publish(LARGE)
    refusing(world, "GetObject", "AccessDenied", 403)
    world.settle()
    world.aws.interceptor = None
    assert_given_up(endpoint)
    endpoint.post("/recover")
    world.settle()
    assert endpoint.statuses() == ["succeeded"]


def test_an_outage_of_the_bucket_for_some_hours_exhausts_nothing(world):
    endpoint = world.endpoint()
    world.publish(LARGE)
    refusing(world, "GetObject", "AccessDenied", 403)
    for _ in range(8):
        world.run(HOUR)
        world.monitor()
    world.aws.interceptor = None
    world.settle()
    assert (endpoint.statuses(), endpoint.delivery()["attemptCount"]) == (["succeeded"], 1)


def test_a_record_that_cannot_be_read_spares_the_rest_of_its_batch(world):
    endpoint = world.endpoint()
    spoiled, sound = world.publish_many(2)
    (item,) = (item for item in world.items() if item["sk"]["S"] == spoiled)
    world.dynamodb.put_item(TableName=settings().table, Item=item | {"doc": {"S": "{}"}})
    world.run()
    assert endpoint.receiver.events() == [sound]
