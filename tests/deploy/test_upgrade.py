"""Tests upgrades: an earlier release is left with unfinished work, and this code takes over."""

import json
import os
import platform
import random
import subprocess

import pytest
import requests
from standardwebhooks import Webhook

from hookpost import ApiError, Client
from hookpost.local.template import ROOT
from tests.deploy.commands import PYTHON313, SAM_BIN, run
from tests.deploy.deployment import ANSWERS, adapted_to_ministack, deploy_package, served
from tests.world.processes import HOOKPOST, Dev, eventually
from tests.world.receiver import Receiver

COMMITS = {"0.1.0": "c387c1b", "0.2.0": "1fb714b"}


def source_of(version, folder):
    """Put the source of an earlier release into the folder, from git, and return the folder."""
    archive = subprocess.run(
        ["git", "archive", COMMITS[version]], cwd=ROOT, capture_output=True, check=False
    )
    if archive.returncode:
        pytest.skip(f"left out: this clone lacks the commit {COMMITS[version]}")
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=folder, check=True)
    return folder


def environment_to_run(released):
    """Return the environment variables that make Python import the earlier release's code."""
    return {"PYTHONPATH": f"{released}/src{os.pathsep}{released}/layers/core"}


class UnfinishedWork:
    """An event on the earlier release, with a pending, a held and an exhausted delivery.

    There is also a tenant's key and a portal link, which must still work after the upgrade.
    """

    def __init__(self, url, key, receiver):
        def call(method, path, body=None):
            headers = {"authorization": f"Bearer {key}"}
            answer = requests.request(method, url + path, json=body, headers=headers, timeout=120)
            assert answer.ok, answer.text
            return answer.json()

        def add(attempts):
            policy = {"delays": [10], "maxAttempts": attempts}
            return call("POST", endpoints, {"url": receiver.url, "retryPolicy": policy})

        assert "/v1/stack" not in call("GET", "/v1/openapi.json")["paths"]
        endpoints, self.receiver = "/v1/tenants/acme/endpoints", receiver
        self.retrying, self.held, self.exhausted = add(50), add(50), add(1)
        call("POST", f"{endpoints}/{self.held['id']}/disable")
        self.data = {"order": "Nº 1042", "lines": random.Random(1).randbytes(10_000).hex()}
        event = {"tenant": "acme", "type": "a", "data": self.data, "idempotencyKey": "k"}
        self.event = call("POST", "/v1/events", event)["id"]
        self.body = json.dumps(event)
        self.key = call("POST", "/v1/keys", {"scope": "tenant", "tenant": "acme"})["key"]
        self.link = call("POST", "/v1/tenants/acme/portal-links")["url"].partition("/dashboard")[2]

        def states():
            found = call("GET", f"/v1/tenants/acme/events/{self.event}")["deliveries"]
            return {(delivery["status"], bool(delivery["attemptCount"])) for delivery in found}

        eventually(lambda: states() == {("pending", True), ("held", False), ("exhausted", True)})

    def check_it_is_finished_by(self, url, key):
        """Check that the upgraded stack reads the old data and sends all three deliveries."""
        admin, tenant = Client(url, key, timeout=120), Client(url, self.key, timeout=120)
        self.receiver.answer = 200
        assert [event.id for event in tenant.events("acme", search="nº 1042")] == [self.event]
        headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
        repeat = requests.post(url + "/v1/events", self.body, headers=headers, timeout=120)
        assert (repeat.status_code, repeat.json()["id"]) == (200, self.event)
        assert self.receiver.url in requests.get(f"{url}/dashboard{self.link}", timeout=120).text

        admin.enable("acme", self.held["id"])
        tenant.recover("acme", self.exhausted["id"])

        def succeeded():
            found = tenant.event("acme", self.event).deliveries
            return all(delivery.status == "succeeded" for delivery in found) and found

        secrets = {e["id"]: e["secret"] for e in (self.retrying, self.held, self.exhausted)}
        arrived = eventually(succeeded, 180)
        for delivery in arrived:
            (request,) = (
                request
                for request in self.receiver.requests
                if (request.status, request.headers["x-hookpost-delivery"]) == (200, delivery.id)
            )
            sent = Webhook(secrets[delivery.endpoint_id]).verify(request.body, request.headers)
            assert sent["data"] == self.data
        assert len(arrived) == 3


@pytest.mark.parametrize("version", COMMITS)
def test_dev_goes_on_with_the_data_and_serves_the_released_command(
    version, tmp_path, tmp_path_factory
):
    released = source_of(version, tmp_path_factory.mktemp("released"))
    with Receiver(500) as receiver:
        with Dev(tmp_path, **environment_to_run(released)) as old:
            work = UnfinishedWork(old.url, old.key, receiver)
        with Dev(tmp_path) as new:
            work.check_it_is_finished_by(new.url, new.key)
            environment = environment_to_run(released) | {
                "HOOKPOST_URL": new.url,
                "HOOKPOST_API_KEY": new.key,
            }
            listed = run(*HOOKPOST, "endpoints", "list", "-t", "acme", **environment)
            assert work.held["id"] in listed


def sam_build(folder):
    path = f"{os.path.dirname(PYTHON313)}{os.pathsep}{os.environ['PATH']}"
    run(SAM_BIN / "sam", "build", cwd=folder, LAMBDA_PROCESSOR=platform.machine(), PATH=path)


def sam_deploy(aws, folder, name):
    answers = [f"{key}={value}" for key, value in ANSWERS.items() if key != "IntakeSources"]
    options = ["--stack-name", name, "--no-confirm-changeset", "--parameter-overrides"]
    run(SAM_BIN / "sam", "deploy", *options, *answers, cwd=folder, **aws.environment)
    return adapted_to_ministack(aws, name)


def lasting_ids(stack):
    """Return the physical ids of the resources whose replacement would lose data or break
    callers."""
    names = ("Table", "Bucket", "HttpApi", "FirstLane", "RetryLane", "ScheduleGroup", "AdminKey")
    return [stack.ids[name] for name in names]


def test_sam_deploy_upgrades_a_stack_of_0_1_0(aws, built, checkout, tmp_path):
    sam_build(source_of("0.1.0", tmp_path))
    old = sam_deploy(aws, tmp_path, "from-0-1-0")
    with Receiver(500) as receiver, served(aws, old) as url:
        work = UnfinishedWork(url, old.key, receiver)
        assert lasting_ids(sam_deploy(aws, checkout, "from-0-1-0")) == lasting_ids(old)
        work.check_it_is_finished_by(url, old.key)


def test_the_package_upgrades_a_stack_that_sam_made_of_0_2_0_and_outlasts_a_rollback(
    aws, package, tmp_path
):
    def stored():
        pages = aws.client("dynamodb").get_paginator("scan").paginate(TableName=old.ids["Table"])
        objects = aws.client("s3").list_objects_v2(Bucket=old.ids["Bucket"])["Contents"]
        keys = {(item["pk"]["S"], item["sk"]["S"]) for page in pages for item in page["Items"]}
        return keys | {entry["Key"] for entry in objects}

    def deliveries():
        return client.event("acme", event.id).deliveries

    sam_build(source_of("0.2.0", tmp_path))
    old = sam_deploy(aws, tmp_path, "from-0-2-0")
    with Receiver(500) as receiver, served(aws, old) as url:
        work, before = UnfinishedWork(url, old.key, receiver), stored()
        new = deploy_package(aws, package, "from-0-2-0")
        assert (lasting_ids(new), before <= stored()) == (lasting_ids(old), True)
        assert [new.outputs[name] for name in old.outputs] == list(old.outputs.values())
        client = Client(url, old.key, timeout=120)
        assert client.pause_state().paused is False  # 0.2.0 has no such route
        work.check_it_is_finished_by(url, old.key)

        # After a rollback, 0.2.0 cannot list the compact history. It does finish what this release
        # has left unsent, and sends new events.
        receiver.answer = 500
        event = client.publish("acme", "a", work.data)
        eventually(lambda: all(delivery.attempt_count for delivery in deliveries()))
        assert lasting_ids(sam_deploy(aws, tmp_path, "from-0-2-0")) == lasting_ids(old)
        with pytest.raises(ApiError):
            client.pause_state()
        assert requests.get(
            f"{url}/v1/tenants/acme/events", headers={"authorization": f"Bearer {old.key}"}
        ).status_code in range(500, 600)
        receiver.answer = 200
        client.recover("acme", work.exhausted["id"])
        eventually(lambda: [d.status for d in deliveries()] == ["succeeded"] * 3, 180)
        later = client.publish("acme", "a", 1)
        eventually(lambda: receiver.events(200).count(later.id) == 3, 180)

        deploy_package(aws, package, "from-0-2-0")
        assert [listed.id for listed in client.events("acme")] == [later.id, event.id, work.event]
        for delivery in deliveries():
            attempts = client.delivery("acme", delivery.endpoint_id, delivery.id).attempts
            assert [a.number for a in attempts] == list(range(1, delivery.attempt_count + 1))
