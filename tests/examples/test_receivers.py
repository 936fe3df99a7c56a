"""Tests each example receiver with requests from the real sender."""

import importlib
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import boto3
import pytest
import requests

from hookpost.local import gateway
from hookpost.local.emulator import free_port
from hookpost.local.template import ROOT
from tests.world.processes import HOOKPOST, Process, eventually
from tests.world.stack import MINUTE

SECRET = "whsec_" + "B" * 32
EXAMPLES = ROOT / "examples"


class OnSqlite:
    def __init__(self, url, database):
        self.url, self.database = url, database

    def run(self, statement):
        with closing(sqlite3.connect(self.database)) as db, db:
            return db.execute(statement).fetchall()

    def paid(self):
        return self.run("SELECT total(total) FROM payments")[0][0]

    @contextmanager
    def failing(self, table="payments"):
        self.run(
            f"CREATE TRIGGER broken BEFORE INSERT ON {table} BEGIN SELECT RAISE(FAIL, 'full'); END"
        )
        yield
        self.run("DROP TRIGGER broken")


class OnLambda:
    def __init__(self, world, handle):
        def function_url(_, request):
            try:
                return handle(gateway.event("POST", "/", request.headers, request.body), None)[
                    "statusCode"
                ]
            except Exception:  # noqa: BLE001
                return 502

        self.url = world.receiver(function_url).url
        self.key = {"TableName": "receiver", "Key": {"pk": {"S": "revenue"}}}
        self.dynamodb = world.dynamodb

    def paid(self):
        return int(self.dynamodb.get_item(**self.key).get("Item", {}).get("cents", {"N": 0})["N"])

    @contextmanager
    def failing(self):
        self.dynamodb.put_item(
            TableName="receiver", Item=self.key["Key"] | {"cents": {"S": "no number"}}
        )
        yield
        self.dynamodb.delete_item(**self.key)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(params=["sqlite", "queue", "lambda", "express"])
def example(request, world, tmp_path, monkeypatch, needs):
    monkeypatch.setenv("WEBHOOK_SECRET", SECRET)
    if request.param == "lambda":
        boto3.client("dynamodb").create_table(
            TableName="receiver",
            KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "pk", "AttributeType": "S"}],
            BillingMode="PAY_PER_REQUEST",
        )
        monkeypatch.setenv("EVENTS_TABLE", "receiver")
        yield OnLambda(world, importlib.import_module("examples.lambda_receiver").handle)
        world.dynamodb.delete_table(TableName="receiver")
        return
    port, database = free_port(), tmp_path / "receiver.db"
    command = [
        sys.executable,
        "-m",
        "flask",
        "--app",
        f"{request.param}_receiver",
        "run",
        "--port",
        port,
    ]
    if request.param == "express":
        needs((EXAMPLES / "express/node_modules").is_dir(), "`npm install` in examples/express")
        command = [shutil.which("node"), "express/server.js"]
    with Process(command, EXAMPLES, DATABASE=database, PORT=port) as process:
        eventually(lambda: listening(port))
        receiver = OnSqlite(f"http://127.0.0.1:{port}/webhooks", database)
        receiver.process, receiver.queued = process, request.param == "queue"
        yield receiver


def test_a_lost_reply_is_retried_and_the_work_is_done_once(world, example):
    def forward(_, request):
        return requests.post(
            example.url, request.body, headers=request.headers, timeout=10
        ).status_code

    def forward_and_lose_the_reply(sock, request):
        assert forward(sock, request) < 300
        eventually(example.paid)

    network = world.receiver(forward).first(forward_and_lose_the_reply)
    endpoint = world.endpoint(network, secret=SECRET, retryPolicy="quick")
    world.publish({"total": 4200})
    world.run(MINUTE)
    assert [attempt["error"] for attempt in endpoint.delivery()["attempts"]] == ["connection", None]

    # A receiver with a queue works in order, so once this event is paid, all earlier ones have been
    # handled.
    world.publish({"total": 1})
    world.run()
    assert eventually(lambda: (paid := example.paid()) % 2 and paid) == 4201


def test_a_failed_transaction_leaves_the_work_to_the_retry(world, example):
    endpoint = world.endpoint(url=example.url, secret=SECRET, retryPolicy="quick")
    with example.failing("inbox") if getattr(example, "queued", False) else example.failing():
        world.publish({"total": 4200})
        world.run()
    assert (endpoint.statuses(), example.paid()) == (["pending"], 0)
    world.run(MINUTE)
    assert (endpoint.statuses(), eventually(example.paid)) == (["succeeded"], 4200)


@pytest.mark.parametrize("example", ["queue"], indirect=True)
def test_the_queues_worker_tries_failed_work_again(world, example):
    endpoint = world.endpoint(url=example.url, secret=SECRET)
    with example.failing():
        world.publish({"total": 4200})
        world.run()
        example.process.wait_for("will be tried again")
    assert (endpoint.statuses(), eventually(example.paid)) == (["succeeded"], 4200)


def test_check_passes_the_example(example):
    ran = subprocess.run(
        [*HOOKPOST, "check", example.url, "--secret", SECRET],
        capture_output=True,
        text=True,
        check=False,
    )
    assert (ran.returncode, ran.stdout.count("pass  ")) == (0, 10), ran.stdout
