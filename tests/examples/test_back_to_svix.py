"""Tests examples/back_to_svix.py, which copies exported endpoints to Svix.

The stack's own Svix-compatible API stands in for Svix. Endpoints are copied from the tenant `here`
to the tenant `there`, which plays the Svix application.
"""

import io
import json
import runpy
import sys

import pytest

from hookpost import Client
from hookpost.local.template import ROOT
from hookpost.transport import encoder

URL = "https://shop.example/hook"


@pytest.fixture
def add(world):
    return lambda tenant, **fields: world.post(
        f"/v1/tenants/{tenant}/endpoints", {"url": URL} | fields
    )


def rows(tenant):
    return json.loads(encoder.encode([e.endpoint for e in Client().export_endpoints(tenant)]))


@pytest.fixture
def back(world, served, monkeypatch, capsys):
    """Return a function that runs the example on the export of the tenant `here`.

    That function returns the exit code and the lines that were printed.
    """

    def run():
        export = "".join(json.dumps(row | {"tenant": "there"}) + "\n" for row in rows("here"))
        monkeypatch.setenv("SVIX_AUTH_TOKEN", world.key)
        monkeypatch.setattr(sys, "argv", ["back_to_svix.py", served])
        monkeypatch.setattr(sys, "stdin", io.StringIO(export))
        code = runpy.run_path(str(ROOT / "examples/back_to_svix.py"))["main"]()
        return code, capsys.readouterr().out.strip().splitlines()

    return run


@pytest.mark.parametrize("known_there", [True, False])
def test_what_customers_changed_goes_back_once(world, add, back, known_there):
    if known_there:
        add("there", externalId="moved", eventTypes=["a.b"], extraSignature="svix")
    add("here", externalId="moved", url=URL + "/new", rateLimit=5, extraSignature="svix")
    added = add("here", eventTypes=["c.d"], metadata={"a": "b"}, extraSignature="svix")
    assert back() == (0, [])
    assert [row | {"previousSecret": None} for row in rows("there")] == rows("here")
    world.post(f"/v1/tenants/here/endpoints/{added['id']}/secret/rotate", {"overlapSeconds": 0})
    assert back() == (0, [])
    assert [row["secret"] for row in rows("there")] == [row["secret"] for row in rows("here")]


@pytest.mark.parametrize(
    ("there", "here", "named"),
    [
        ({}, {"disabled": True, "disabledNote": "Its transformation is missing."}, "disabledNote"),
        ({"signing": "ed25519"}, {}, "signing key at Svix"),
        ({"headers": {"X-Key": "k"}}, {}, "headers at Svix"),
        ({}, {"headers": {"X-Key": "k"}, "filter": {"type": ["a"]}}, "headers, filter"),
        ({}, {"extraSignature": "stripe"}, "extraSignature"),
        ({"externalId": "deleted", "url": URL + "/old"}, {"ordered": True}, "not in the export"),
    ],
)
def test_what_cannot_go_back_whole_is_named_and_left_alone(add, back, there, here, named):
    add("there", **{"externalId": "main"} | there)
    add("here", externalId="main", **here)
    before, (code, lines) = rows("there"), back()
    assert (code, named in lines[-1], rows("there")) == (1, True, before)


def test_a_second_run_keeps_endpoints_with_one_url_apart(add, back):
    for type in "ab":
        add("here", eventTypes=[type], extraSignature="svix")
    assert (back(), back(), rows("there")) == ((0, []), (0, []), rows("here"))


def test_a_rotation_that_is_under_way_goes_back(world, add, back):
    old = add("there", externalId="main")["secret"]
    id = add("here", externalId="main", secret=old)["id"]
    new = world.post(f"/v1/tenants/here/endpoints/{id}/secret/rotate")["secret"]
    assert back() == (0, [])
    assert [(row["secret"], row["previousSecret"]["secret"]) for row in rows("there")] == [
        (new, old)
    ]


def test_an_empty_export_is_no_success(back):
    assert back()[0] == 1
