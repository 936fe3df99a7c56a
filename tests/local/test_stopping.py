"""Tests that however `hookpost dev` is stopped, it exits and keeps what it has accepted."""

import json
import os
import random
import signal
import socket
import sys

import pytest
from waitress.trigger import trigger

from hookpost import NewEvent
from hookpost.local.gateway import Gateway
from hookpost.local.stack import serving
from tests.world.processes import HOOKPOST, Dev, Process, eventually
from tests.world.receiver import Receiver

LARGE = random.Random(1).randbytes(20_000).hex()  # too large for the table, so it is stored in S3

# The kernel may hand a signal to any thread. This script runs the command line, and sends SIGINT to
# a second thread once the test has opened and closed the FIFO `go`.
SIGNALLED_ON_ANOTHER_THREAD = """
import os, signal, threading
from hookpost.cli import main

def interrupt():
    open("go").read()
    signal.pthread_kill(threading.get_ident(), signal.SIGINT)

os.mkfifo("go")
threading.Thread(target=interrupt, daemon=True).start()
main()
"""


def test_all_that_was_accepted_is_kept_and_delivered_after_both_processes_are_killed(tmp_path):
    with Receiver() as receiver, Receiver(500) as down:
        receiver.answer = receiver.hang
        with Dev(tmp_path, key="") as first:
            first.client.create_endpoint(
                "down", down.url, retry_policy={"delays": [], "maxAttempts": 1}
            )
            first.client.publish("down", "a", 1)
            (mail,) = eventually(first.monitored_mail)
            endpoint = first.client.create_endpoint("acme", receiver.url)
            revoked = first.client.create_key("publish")
            first.client.revoke_key(revoked.id)
            results = first.client.publish_batch(
                NewEvent("acme", "a", d) for d in [LARGE, *range(20)]
            )
            cut_off = eventually(receiver.events)[0]
            os.kill(first.emulator_pid, signal.SIGKILL)
            first.stop(signal.SIGKILL)

        receiver.answer = 200
        with Dev(tmp_path, key="") as second:
            assert (second.key, second.monitored_mail()) == (first.key, [mail])
            assert list(second.client.keys()) == []
            eventually(lambda: set(receiver.events(200)) == {r.event.id for r in results})
            (ref,) = second.client.event("acme", cut_off).deliveries
            attempts = second.client.delivery("acme", endpoint.id, ref.id).attempts
    assert attempts[0].error == "interrupted"
    assert LARGE in [request.json["data"] for request in receiver.requests if request.status]


def test_a_restart_waits_for_the_emulator_that_a_killed_run_left_behind(tmp_path):
    with Dev(tmp_path) as first:
        event = first.client.publish("acme", "a", 1)
        left_behind = first.emulator_pid
        os.kill(left_behind, signal.SIGSTOP)
        first.stop(signal.SIGKILL)
    with Dev(tmp_path, wait=False) as second:
        try:
            second.wait_for("Waiting for|is ready")
        finally:
            os.kill(left_behind, signal.SIGCONT)
        second.wait_until_ready()
        assert [found.id for found in second.client.events("acme")] == [event.id]


def test_it_ends_with_an_error_when_its_emulator_is_killed(tmp_path):
    with Dev(tmp_path) as dev:
        os.kill(dev.emulator_pid, signal.SIGKILL)
        dev.wait_for("error: The AWS emulator ended")
        assert dev.child.wait(60) == 1


def test_a_signal_that_reaches_another_thread_stops_it(tmp_path):
    with Dev(tmp_path, command=[sys.executable, "-c", SIGNALLED_ON_ANOTHER_THREAD]) as dev:
        dev.client.publish("acme", "a", 1)
        (tmp_path / "go").write_text("")
        assert dev.child.wait(60) == 0


def test_the_items_of_a_ministack_snapshot_are_taken_over(tmp_path):
    tenant = {
        "pk": {"S": "tenant#acme"},
        "sk": {"S": "info"},
        "v": {"S": "m9m0Fa3s"},
        "doc": {"S": '{"id":"acme","createdAt":1798703865492}'},
        "list": {"S": "tenants"},
        "order": {"S": "1798703865492#acme"},
    }
    table = {"items": {tenant["pk"]["S"]: {tenant["sk"]["S"]: tenant}}}
    tables = {"000000000000\0us-east-1\0'hookpost-table'": table}
    payload = {"tables": {"__account_region_scoped__": True, "data": tables}}
    snapshot = tmp_path / ".hookpost/state/dynamodb.json"
    snapshot.parent.mkdir(parents=True)
    snapshot.write_text(json.dumps({"__ministack_format__": 2, "payload": payload}))

    with Dev(tmp_path) as dev:
        assert [found.id for found in dev.client.tenants()] == ["acme"]


@pytest.mark.parametrize(
    "name", ["state/dynamodb.json", "state/secretsmanager.json", "state/items.sqlite", "mail.json"]
)
def test_a_damaged_file_is_named_and_left_as_it_is(tmp_path, name):
    damaged, half = tmp_path / name, '{"__ministack_format__": 2, "payl'
    damaged.parent.mkdir(exist_ok=True)
    damaged.write_text(half)
    with Process([*HOOKPOST, "dev", "--port", 0, "--data", tmp_path]) as dev:
        assert str(damaged) in dev.wait_for("error: .*|is ready")[0]
        assert (dev.child.wait(60), damaged.read_text()) == (1, half)


def test_the_server_may_close_before_it_is_woken_to_do_so(monkeypatch):
    wake = trigger._physical_pull

    def wake_late(self):
        wake(self)  # imitates a request that ends just as the server is being stopped
        eventually(lambda: self.socket is None)
        wake(self)

    monkeypatch.setattr(trigger, "_physical_pull", wake_late)
    with socket.create_server(("127.0.0.1", 0)) as listener, serving(Gateway(), listener):
        address = listener.getsockname()

    def refused():
        with socket.socket() as probe:
            return probe.connect_ex(address) != 0

    assert eventually(refused)
