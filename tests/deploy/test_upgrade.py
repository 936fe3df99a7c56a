"""Tests an upgrade: release 0.1.0 is left with unfinished work, and the current code takes over."""

import json
import os
import platform
import random
import subprocess

import pytest
import requests
from standardwebhooks import Webhook

from hookpost import Client
from hookpost.local.template import ROOT
from tests.deploy.commands import SAM_BIN, run
from tests.deploy.deployment import ANSWERS, adapt_to_ministack, describe_stack, transform
from tests.deploy.front import served_at_the_root
from tests.world.processes import HOOKPOST, Dev, eventually
from tests.world.receiver import Receiver

RELEASED = "c387c1b"  # the commit of release 0.1.0


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Return a folder with the source of the earlier release, taken from git."""
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(
        ["git", "archive", RELEASED], cwd=ROOT, capture_output=True, check=False
    )
    if archive.returncode:
        pytest.skip(f"left out: this clone lacks the commit {RELEASED}")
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

        assert "/v1/event-types" not in call("GET", "/v1/openapi.json")["paths"]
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


def test_dev_goes_on_with_the_data_and_serves_the_released_command(released, tmp_path):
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


def test_a_stack_is_updated_in_place(aws, released, built, checkout, transformed):
    def deploy(folder, template):
        answers = [f"{name}={value}" for name, value in ANSWERS.items() if name != "IntakeSources"]
        options = ["--stack-name", "upgraded", "--no-confirm-changeset", "--parameter-overrides"]
        run(SAM_BIN / "sam", "deploy", *options, *answers, cwd=folder, **aws.environment)
        stack = describe_stack(aws, "upgraded")
        adapt_to_ministack(aws, stack, template)
        return stack

    path = f"{(ROOT / '.venv-runtime/bin/python').resolve().parent}{os.pathsep}{os.environ['PATH']}"
    run(SAM_BIN / "sam", "build", cwd=released, LAMBDA_PROCESSOR=platform.machine(), PATH=path)
    old = deploy(released, transform(released))
    api = f"{aws.url}/_aws/execute-api/{old.ids['HttpApi']}"
    with Receiver(500) as receiver, served_at_the_root(api) as url:
        work = UnfinishedWork(url, old.key, receiver)
        new = deploy(checkout, transformed)
        for name in ("Table", "Bucket", "HttpApi", "FirstLane", "RetryLane", "AdminKey"):
            assert new.ids[name] == old.ids[name]
        work.check_it_is_finished_by(url, old.key)
