import json

import boto3
import pytest

from hookpost.cli.operations import rejects_queue
from hookpost.cli.operations.rejects_queue import RejectsQueue
from tests.intake.test_intake import GOOD, events, from_rule
from tests.world.processes import eventually


@pytest.fixture(autouse=True)
def no_long_polls(monkeypatch):
    monkeypatch.setattr(rejects_queue, "WAIT_SECONDS", 0)


@pytest.fixture
def rejects(world, hookpost, monkeypatch):
    """Return a function that runs `hookpost rejects` on the test world's queues.

    Finding the queues through CloudFormation is left to the deploy tests.
    """
    sqs, outputs = boto3.client("sqs"), world.template.outputs()
    monkeypatch.setattr(rejects_queue, "_of_deployed_stack", lambda *_: RejectsQueue(sqs, outputs))
    return lambda *arguments: hookpost("rejects", *arguments)


def test_listing_shows_every_reason_and_leaves_the_rejects_in_place(world, rejects):
    for number in range(12):
        world.enqueue({f"field{number}": 1})
    world.run()
    assert "There may be more" in rejects("list", "--limit", 3).err
    assert rejects("list").out.count("is not a known field") == 12
    assert {r["body"] for r in rejects("list", "--json").json} == {
        json.dumps({f"field{number}": 1}) for number in range(12)
    }


def test_a_reject_keeps_its_first_key_through_every_round(world, rejects, tmp_path):
    first = world.enqueue("hello")
    world.run()
    assert rejects("resend", "--all").code == 0
    world.run()
    (reject,) = rejects("list", "--json").json
    (tmp_path / "mended.json").write_text(json.dumps(GOOD))
    assert rejects("resend", reject["id"], "--body", tmp_path / "mended.json").code == 0
    world.run()
    assert ([e["idempotencyKey"] for e in events(world)], world.rejects()) == ([first.id], [])


@pytest.mark.parametrize("body", [json.dumps(GOOD), from_rule(json.dumps(GOOD))])
def test_a_half_handled_message_that_ran_out_of_tries_gives_one_event(world, rejects, body):
    endpoint, sqs = world.endpoint(), boto3.client("sqs")
    # When SQS moves a message to a dead-letter queue, it keeps the body and the id.
    moved = sqs.send_message(QueueUrl=world.template.values["IntakeRejects"], MessageBody=body)
    world.enqueue(body).id = moved["MessageId"]
    world.run()

    assert "outlasted its tries" in rejects("list").out
    assert rejects("resend", "--all").out.startswith("Sent 1 message again")
    world.run()
    assert (len(events(world)), len(endpoint.requests), world.rejects()) == (1, 1, [])


def test_resending_all_ends_although_bad_ones_return_at_once(world, rejects, monkeypatch):
    def resend_and_run(*arguments, real=RejectsQueue.resend):
        real(*arguments)
        world.run()

    monkeypatch.setattr(RejectsQueue, "resend", resend_and_run)
    world.enqueue("hello")
    world.run()
    assert "Sent 1 message again" in rejects("resend", "--all").out
    assert len(world.rejects()) == 1


def test_wrong_usage_changes_nothing_and_deleting_takes_only_what_is_named(
    world, rejects, tmp_path
):
    world.enqueue("one")
    world.enqueue("two")
    world.run()
    one, two = sorted(rejects("list", "--json").json, key=lambda reject: reject["body"])
    (empty := tmp_path / "empty").touch()

    assert rejects("delete").code == rejects("resend", one["id"], "--all").code == 2
    assert rejects("resend", "--all", "--body", empty).code == 2
    assert "is empty" in rejects("resend", one["id"], "--body", empty).err
    assert "There is no reject typo" in rejects("delete", one["id"], "typo").err
    assert rejects("delete", one["id"]).out == "Deleted 1 reject.\n"
    assert (rejects("list", "--json").json, world.queued()) == ([two], [])


def test_the_local_stack_has_both_queues(dev, tenant, hookpost, monkeypatch, tmp_path):
    monkeypatch.setenv("HOOKPOST_URL", dev.url)
    monkeypatch.setenv("HOOKPOST_API_KEY", dev.key)
    outputs = dev.client.transport.send("GET", "/_dev/outputs").json()
    queue = outputs["IntakeQueueUrl"]
    sqs = boto3.client("sqs", endpoint_url=queue.rsplit("/", 2)[0])
    sent = sqs.send_message(QueueUrl=queue, MessageBody="hello")

    (reject,) = eventually(lambda: hookpost("rejects", "list", "--local", "--json").json)
    (mended := tmp_path / "mended.json").write_text(json.dumps(GOOD | {"tenant": tenant}))
    assert hookpost("rejects", "resend", reject["id"], "--body", mended, "--local").code == 0
    (event,) = eventually(lambda: list(dev.client.events(tenant)))
    assert (event.idempotency_key, outputs["ApiUrl"]) == (sent["MessageId"], dev.url)
