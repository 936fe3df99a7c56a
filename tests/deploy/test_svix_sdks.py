"""Runs Svix's own SDKs against `hookpost dev`, with nothing changed but the server's URL."""

import json
import re
import sys

import pytest
from svix import Webhook

from hookpost.local.template import ROOT
from hookpost_core.svix import all_routes
from tests.deploy.commands import run
from tests.world.receiver import Receiver

SCRIPTS = ROOT / "tests/deploy/svix_sdks"
# No SDK calls these routes. Three are for load balancers, and one is older than any SDK here.
UNCALLED = {"HEAD /api/v1/health", "GET /api/v1/health/ping", "HEAD /api/v1/health/ping"}
UNCALLED |= {"GET /api/v1/app/{tenant}/msg/{event}/attempt"}
# Svix has deprecated these routes, and only the oldest SDK here calls them.
DEPRECATED = {"GET /api/v1/app/{tenant}/msg/{event}/endpoint/{endpoint}/attempt"}
DEPRECATED |= {"POST /api/v1/auth/dashboard-access/{tenant}"}
# Only some of the SDKs call these routes.
HEALTH = "GET /api/v1/health"
BULK_REPLAY = "POST /api/v1/app/{tenant}/endpoint/{endpoint}/bulk-replay"
EXPIRE_ALL = "POST /api/v1/auth/app/{tenant}/expire-all"


def not_called(requests_made):
    """Return the Svix routes that match no (method, path) that was requested, except `UNCALLED`."""
    return {
        f"{method} {path}"
        for path, methods in all_routes.api.routes.paths.items()
        for method in methods
        if not any(
            m == method and re.fullmatch(re.sub("{.*?}", "[^/]+", path), p)
            for m, p in requests_made
        )
    } - UNCALLED


def verify(key, request):
    Webhook(key).verify(
        request.body, {name: v for name, v in request.headers.items() if name.startswith("svix-")}
    )


@pytest.mark.parametrize(
    ("python", "lacks"),
    [
        (sys.executable, DEPRECATED),
        (ROOT / ".venv-svix1-2026/bin/python", {HEALTH, *DEPRECATED}),
        (ROOT / ".venv-svix1/bin/python", {HEALTH, BULK_REPLAY, EXPIRE_ALL}),
    ],
    ids=["2.x", "1.x from 2026", "1.x from 2024"],
)
def test_a_python_sdk_makes_every_call_that_it_has(dev, tenant, python, lacks):
    with Receiver() as receiver:
        ran = json.loads(run(python, SCRIPTS / "calls.py", dev.url, dev.key, tenant, receiver.url))
    first = receiver.requests[0]
    verify(ran["key"], first)
    assert (first.headers["x-a"], "x-b" in first.headers) == ("1", False)
    # The receiver gets the message, its resend, its bulk replay if the SDK has that call, and the
    # event type's example.
    sent = [b'{"n":1}'] * (2 if BULK_REPLAY in lacks else 3) + [b'{"total":1}']
    assert sorted(request.body.replace(b" ", b"") for request in receiver.requests) == sent
    assert not_called(ran["made"]) == lacks


@pytest.mark.parametrize("package", ["svix", "svix1"])
def test_a_node_sdk_makes_every_call(dev, tenant, package):
    with Receiver() as receiver:
        arguments = package, dev.url, dev.key, tenant, receiver.url
        ran = json.loads(run("node", SCRIPTS / "calls.mjs", *arguments))
    verify(ran["key"], receiver.requests[0])
    assert receiver.requests[0].body == b'{ "n": 1.10 }'
    assert not_called(ran["made"]) == DEPRECATED
