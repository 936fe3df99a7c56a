"""Runs each built function under Lambda's real runtime client, against `hookpost dev`."""

import json
import queue
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hookpost.local.template import ROOT, document
from tests.world.processes import Dev
from tests.world.receiver import Receiver

FUNCTIONS = [
    name for name, r in document()["Resources"].items() if r["Type"] == "AWS::Serverless::Function"
]


class RuntimeApi(BaseHTTPRequestHandler):
    """A minimal Lambda Runtime API: a GET hands out the next event, and a POST takes the result."""

    def do_GET(self):
        body = self.server.events.get()
        self.send_response(200)
        self.send_header("Lambda-Runtime-Aws-Request-Id", "1")
        self.send_header("Lambda-Runtime-Deadline-Ms", "9999999999999")
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.server.results.put(
            (self.path.rpartition("/")[2], self.rfile.read(int(self.headers["content-length"])))
        )
        self.send_response(202)
        self.send_header("Content-Length", "0")
        self.end_headers()


@pytest.fixture(scope="module")
def paused(tmp_path_factory):
    """Yield a paused `hookpost dev`, whose own sender leaves the deliveries to these tests."""
    with Dev(tmp_path_factory.mktemp("dev"), "--set", "Paused=true", key="local-admin-key") as dev:
        yield dev


def invoke(built, dev, function, event):
    """Run a built function on one event under `awslambdaric`, and return its response."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), RuntimeApi)
    server.events, server.results = queue.Queue(), queue.Queue()
    server.events.put(json.dumps(event).encode())
    threading.Thread(target=server.serve_forever, daemon=True).start()
    environment = json.loads((dev.data / "env.json").read_text())[function] | {
        "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{server.server_port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "PYTHONPATH": str(built / "CoreLayer/python"),
    }
    handler = document()["Resources"][function]["Properties"]["Handler"]
    command = [ROOT / ".venv-runtime/bin/python", "-m", "awslambdaric", handler]
    with subprocess.Popen(command, cwd=built / function, env=environment) as runtime:
        try:
            kind, answer = server.results.get(timeout=60)
        finally:
            runtime.kill()
            server.shutdown()
    assert kind == "response", answer
    return json.loads(answer)


def sample(function):
    """Return the function's sample event from events/. The two senders share one."""
    name = function.removeprefix("Retry").removesuffix("Function").lower()
    return json.loads((ROOT / f"events/{name}.json").read_text())


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_built_function_runs_its_sample_event(built, paused, function):
    answer = invoke(built, paused, function, sample(function))
    expected = {
        "IngestFunction": {"statusCode": 202},
        "BatchFunction": {"statusCode": 200},
        "ApiFunction": {"statusCode": 200},
        "DashboardFunction": {"statusCode": 401},  # the sign-in page
        "IntakeFunction": {"batchItemFailures": []},
        "SenderFunction": {"batchItemFailures": []},
        "RetrySenderFunction": {"batchItemFailures": []},
    }
    assert (answer | expected[function] if function in expected else None) == answer


def test_the_built_dashboard_has_the_libraries_for_single_sign_on(built, paused):
    """The route imports them before it finds that single sign-on is not set up."""
    event = sample("DashboardFunction") | {"rawPath": "/dashboard/sso"}
    assert "is not set up" in invoke(built, paused, "DashboardFunction", event)["body"]


def test_the_built_sender_delivers_on_python_3_13(built, paused):
    with Receiver() as receiver:
        endpoint = paused.client.create_endpoint("built", receiver.url)
        receipt = paused.client.publish("built", "a", 1)
        event = sample("SenderFunction")
        ids = {
            "tenant": "built",
            "endpoint": endpoint.id,
            "event": receipt.id,
            "delivery": receipt.deliveries[0].id,
        }
        event["Records"][0]["body"] = json.dumps(json.loads(event["Records"][0]["body"]) | ids)
        invoke(built, paused, "SenderFunction", event)
    assert receiver.events(200) == [receipt.id]
