"""Tests publishing to the deployed intake queue from EventBridge rules, SNS topics and an SDK."""

import json
import shutil

import pytest

from hookpost import Client
from hookpost.local.template import ROOT
from tests.deploy.commands import run
from tests.deploy.deployment import RULE, TOPICS
from tests.world.processes import HOOKPOST, eventually
from tests.world.receiver import Receiver

DATA = '{ "total":42.00, "name": "Zoë" }'


@pytest.fixture
def receiver(stack, tenant):
    with Receiver() as receiver:
        Client(stack.url, stack.key, timeout=120).create_endpoint(tenant, receiver.url)
        yield receiver


def event(tenant, type="invoice.paid"):
    return f'{{"tenant": "{tenant}", "type": "{type}", "data": {DATA}}}'


def idempotency_keys(stack, tenant):
    return [each.idempotency_key for each in Client(stack.url, stack.key).events(tenant)]


def subscribed_topic(aws, stack, name, raw=False):
    """Create an SNS topic, subscribe the intake queue to it, and return the topic's ARN."""
    sns = aws.client("sns")
    topic = sns.create_topic(Name=name)["TopicArn"]
    sns.subscribe(
        TopicArn=topic,
        Protocol="sqs",
        Endpoint=stack.outputs["IntakeQueueArn"],
        Attributes={"RawMessageDelivery": json.dumps(raw)},
    )
    return topic


def test_a_rule_on_a_bus_ends_in_a_webhook(aws, stack, tenant, receiver):
    bus, rule = aws.client("events"), {"EventBusName": "orders"}
    bus.create_event_bus(Name="orders")
    made = bus.put_rule(**rule, Name="to-hookpost", EventPattern='{"source": ["shop"]}')
    target = {"Id": "hookpost", "Arn": stack.outputs["IntakeQueueArn"]}
    bus.put_targets(**rule, Rule="to-hookpost", Targets=[target])
    detail = json.dumps({"tenant": tenant, "data": {"total": 4200}})
    entry = rule | {"Source": "shop", "DetailType": "order.shipped", "Detail": detail}
    (put,) = bus.put_events(Entries=[entry])["Entries"]

    (request,) = eventually(lambda: receiver.requests)
    assert (request.json["type"], request.json["data"]) == ("order.shipped", {"total": 4200})
    assert (made["RuleArn"], idempotency_keys(stack, tenant)) == (RULE, [put["EventId"]])


@pytest.mark.parametrize("name", ["wrapped", "raw"])
def test_a_listed_topic_ends_in_a_webhook_and_no_other_does(aws, stack, tenant, receiver, name):
    sns, topic = aws.client("sns"), subscribed_topic(aws, stack, name, raw=name == "raw")
    sns.publish(TopicArn=subscribed_topic(aws, stack, "unlisted"), Message=event(tenant, "forged"))
    sent = sns.publish(TopicArn=topic, Message=event(tenant))

    (request,) = eventually(lambda: receiver.requests)
    (key,) = idempotency_keys(stack, tenant)
    assert request.body.endswith(f'"data":{DATA}}}'.encode())
    assert (topic in TOPICS, request.json["type"]) == (True, "invoice.paid")
    assert name == "raw" or key == sent["MessageId"]


def test_a_reject_is_listed_mended_and_sent_again(aws, stack, tenant, receiver, tmp_path):
    def rejects(*arguments):
        return run(*HOOKPOST, "rejects", *arguments, **aws.environment)

    queue, bad = stack.outputs["IntakeQueueUrl"], event(tenant, "Invoice Paid")
    sent = aws.client("sqs").send_message(QueueUrl=queue, MessageBody=bad)
    (reject,) = eventually(lambda: json.loads(rejects("list", "--json")))
    assert (reject["body"], reject["reason"].startswith("type must be")) == (bad, True)

    (tmp_path / "mended.json").write_text(event(tenant), encoding="utf-8")
    rejects("resend", reject["id"], "--body", tmp_path / "mended.json")
    eventually(lambda: receiver.requests)
    assert (idempotency_keys(stack, tenant), rejects("list", "--json")) == (
        [sent["MessageId"]],
        "[]\n",
    )


def test_the_typescript_example_compiles_and_publishes(aws, stack, tenant, receiver, tmp_path):
    modules = ROOT / "tests/deploy/typescript/node_modules"
    (tmp_path / "node_modules").symlink_to(modules)
    source = shutil.copy(ROOT / "examples/publish_to_queue.ts", tmp_path)
    options = ("--strict", "--skipLibCheck", "--target", "es2022", "--module", "nodenext")
    run(modules / ".bin/tsc", *options, source, cwd=tmp_path)
    call = f"require('./publish_to_queue').publish('{tenant}', 'a', {{n: 1}}, 'k')"
    settings = {"AWS_REGION": "us-east-1", "INTAKE_QUEUE_URL": stack.outputs["IntakeQueueUrl"]}
    run("node", "-e", call, cwd=tmp_path, **aws.environment, **settings)

    (request,) = eventually(lambda: receiver.requests)
    assert (request.json["data"], idempotency_keys(stack, tenant)) == ({"n": 1}, ["k"])
