import json

import pytest

from tests.world.processes import HOOKPOST, Process
from tests.world.stack import MINUTE

pytestmark = pytest.mark.usefixtures("served")


def test_route_publish_search_show_and_erase(hookpost, world):
    large = '{"data": {"total": [{"numeric": [">", 10.10]}]}}'
    add = ("endpoints", "add", world.receiver().url, "-t", "acme", "--json")
    endpoint = hookpost(*add, "--channels", "x, y", "--filter", large, "--metadata", "a=b=c").json
    assert (endpoint["channels"], endpoint["metadata"]) == (["x", "y"], {"a": "b=c"})

    def publish(data):
        labels = ("--channels", "y", "--tag", "vip", "--json")
        return hookpost("publish", "-t", "acme", "--type", "a", "--data", data, *labels).json

    small, event = publish('{"total": 10.1}'), publish('{"total": 11.50, "by": "M\\u00fcller"}')
    assert [len(e["deliveries"]) for e in (small, event)] == [0, 1]
    listed = hookpost("events", "-t", "acme", "-q", "müller", "--tag", "vip").out
    assert (event["id"] in listed, small["id"] in listed) == (True, False)
    assert '"total": 11.50' in hookpost("events", event["id"]).out

    assert hookpost("erase-data", event["id"], "-t", "acme", stdin=b"n\n").code
    assert not hookpost("events", event["id"], "--json").json["erased"]
    assert not hookpost("erase-data", event["id"], "-t", "acme", "--yes").code
    assert "has been erased" in hookpost("events", event["id"]).out

    update = ("endpoints", "update", endpoint["id"], "-t", "acme", "--json")
    changed = hookpost(*update, "--filter", "").json
    assert (changed["filter"], changed["channels"]) == (None, ["x", "y"])
    for option in ("--filter", "--body-template"):
        for bad in ("{", '{"data": [NaN]}'):
            assert "not JSON" in hookpost(*update, option, bad).err


def test_replay_and_cancel(hookpost, world):
    world.publish(type="a")
    world.publish(type="b")
    endpoint = world.endpoint(500)
    where = ("-t", "acme", "-e", endpoint.id)
    assert not hookpost("recover", *where, "--include", "missed", "--type", "b").code
    world.run(MINUTE)
    assert (
        "0 of 1 delivered, 1 failed" in hookpost("endpoints", "show", endpoint.id, *where[:2]).out
    )
    assert not hookpost("cancel", endpoint.delivery()["id"], *where).code
    assert endpoint.statuses() == ["cancelled"]


def test_an_export_has_a_line_for_each_event_delivery_and_attempt(hookpost, world):
    world.endpoint(world.receiver().first(500), retryPolicy="quick")
    world.post("/v1/events", b'{"tenant":"acme","type":"a","data":{\r\n"n": 1.10}}')
    world.run(MINUTE)
    erased = world.publish("secret")["id"]
    world.call("DELETE", f"/v1/tenants/acme/events/{erased}/data")
    world.publish(tenant="other")
    ran = hookpost("export", "-t", "acme")
    lines = list(map(json.loads, ran.out.splitlines()))
    kinds = ["event", "delivery", "event", "delivery", "attempt", "attempt"]
    assert ([line["kind"] for line in lines], ran.code) == (kinds, 0)
    assert [line["statusCode"] for line in lines[4:]] == [500, 200]
    assert (lines[0]["data"], '"n": 1.10' in ran.out) == (None, True)


def test_updating_a_tenant_keeps_what_is_left_out(hookpost):
    hookpost("tenants", "update", "acme", "--name", "Acme Ltd", "--metadata", "plan=gold")
    hookpost("tenants", "update", "acme", "--email", "ops@acme.example")
    hookpost("tenants", "update", "other")
    (tenant,) = hookpost("tenants", "list", "-q", "LTD", "--json").json
    assert (tenant["email"], tenant["metadata"]) == ("ops@acme.example", {"plan": "gold"})


def test_a_portal_link_shows_its_id_and_can_be_listed_and_revoked(hookpost):
    made = hookpost("portal", "-t", "acme", "--actor", "dev@acme.example", "--read-only")
    hookpost("portal", "-t", "acme")
    _, first = hookpost("portal", "-t", "acme", "--list", "--json").json
    assert (first["id"] in made.err, first["readOnly"], len(made.out.split())) == (True, True, 1)
    hookpost("keys", "revoke", first["id"])
    assert "dev@acme.example" not in hookpost("portal", "-t", "acme", "--list").out
    hookpost("portal", "-t", "acme", "--revoke-all")
    assert hookpost("portal", "-t", "acme", "--list", "--json").json == []


def test_the_history_is_listed(hookpost, world):
    world.endpoint().patch(description="New")
    assert "endpoint.updated" in hookpost("history", "-t", "acme").out
    latest = hookpost("history", "-t", "acme", "--json").json[0]
    assert latest["changes"] == {"description": {"old": None, "new": "New"}}


def test_text_that_the_terminal_cannot_show_is_escaped(world):
    world.call("PUT", "/v1/tenants/acme", {"name": "Жанна"})
    with Process([*HOOKPOST, "tenants", "list"], PYTHONIOENCODING="ascii") as command:
        command.wait_for(r"\\u0416")
