import pytest

from hookpost_core.manage import history
from hookpost_core.store import delivery_store
from tests.dashboard.visitor import Browser
from tests.svix_api.paging import everything
from tests.world.receiver import reply
from tests.world.stack import MINUTE


@pytest.fixture
def attempted(world, app, add, send):
    """Send the messages a, b and c, and return the path that lists one endpoint's attempts.

    At that endpoint, a takes three attempts, and b and c take one each.
    """
    world.configure(DefaultRetryPolicy="quick")
    _, receiver = add(uid="main")
    add(uid="other")
    receiver.first(reply(500, b"first reply"), reply(404, b"second reply"))
    receiver.answer = reply(200, b"last reply")
    for name in "abc":
        send(eventType=name, eventId=name, tags=[name], payload={"is": name})
        world.run(MINUTE)
    return f"{app}/attempt/endpoint/main"


def outline(attempts):
    return [f"{a['msg']['eventId']} {a['responseStatusCode']}" for a in attempts]


@pytest.mark.parametrize("limit", [1, 2, 50])
@pytest.mark.parametrize("window", [2, 500])
def test_an_endpoints_attempts_filter_and_page(world, attempted, monkeypatch, limit, window):
    monkeypatch.setattr(history, "FILTER_WINDOW", window)

    def listed(**query):
        return everything(world, attempted, limit=limit, with_msg="true", **query)

    whole = listed()
    assert outline(whole) == ["c 200", "b 200", "a 200", "a 404", "a 500"]
    assert (whole[0]["msg"]["payload"], whole[4]["response"]) == ({"is": "c"}, "first reply")
    assert outline(listed(status=2)) == ["a 404", "a 500"]
    assert outline(listed(status_code_class=400)) == ["a 404"]
    assert outline(listed(event_types="b,c")) == ["c 200", "b 200"]
    assert outline(listed(tag="b")) == ["b 200"]
    assert listed(channel="eu") == []
    between = listed(after=whole[4]["timestamp"], before=whole[1]["timestamp"])
    assert outline(between) == ["a 200", "a 404"]


def test_a_resend_of_an_old_message_is_among_the_attempts_after_a_time(world, app, attempted):
    latest = world.get(attempted)["data"][0]["timestamp"]
    world.post(f"{app}/msg/a/endpoint/main/resend")
    world.run()
    (resent,) = everything(world, attempted, after=latest)
    assert (resent["triggerType"], "msg" in resent) == (1, False)


def test_a_page_of_attempts_with_large_messages_stays_small(world, app, add, send):
    world.configure(DefaultRetryPolicy="quick")
    add(500, uid="main")
    send(payload={"a": "x" * 400_000})
    world.run(MINUTE)
    path = f"{app}/attempt/endpoint/main"
    assert len(world.get(path, with_msg="true")["data"]) == 2
    assert len({attempt["id"] for attempt in everything(world, path, with_msg="true")}) == 3


def test_an_attempt_is_found_by_its_id_under_its_own_message(world, app, attempted):
    attempts = world.get(f"{app}/attempt/msg/a")["data"]
    assert [world.get(f"{app}/msg/a/attempt/{a['id']}") for a in attempts] == attempts
    assert world.get(f"{app}/msg/a/attempt")["data"] == attempts
    assert len(world.get(f"{app}/msg/a/endpoint/main/attempt")["data"]) == len(attempts) - 1
    id = attempts[0]["id"]
    for wrong in (
        f"b/attempt/{id}",
        f"a/attempt/{id[:-1]}9",
        f"a/attempt/{id[:-1]}0",
        "a/attempt/x",
    ):
        assert world.request("GET", f"{app}/msg/{wrong}").json["code"] == "not_found"


@pytest.mark.parametrize("place", [0, 2])
def test_one_reply_is_expunged_for_good_and_recorded_once(world, app, attempted, place):
    def replies():
        return [a["response"] for a in world.get(attempted, event_types="a")["data"]]

    expected, attempt = replies(), world.get(attempted, event_types="a")["data"][place]
    for _ in range(2):
        world.call("DELETE", f"{app}/msg/a/attempt/{attempt['id']}/content")
    expected[place] = "EXPUNGED"
    assert replies() == expected
    world.post(f"{app}/msg/a/endpoint/main/resend")
    world.run()
    assert replies()[1:] == expected

    actions = [change["action"] for change in world.get("/v1/tenants/acme/history")["items"]]
    assert actions.count("reply.erased") == 1
    endpoint = f"/tenants/acme/endpoints/{attempt['endpointId']}"
    (delivery,) = world.get(f"/v1{endpoint}/deliveries", type="a")["items"]
    browser = Browser(world)
    browser.enter()
    assert "The reply was erased." in browser.read(
        f"/dashboard{endpoint}/deliveries/{delivery['id']}"
    )


def test_a_sender_with_an_older_copy_does_not_bring_the_reply_back(world, app, attempted):
    attempt = world.get(attempted, event_types="b")["data"][0]
    id = world.get(f"/v1/tenants/acme/endpoints/{attempt['endpointId']}/deliveries", type="b")
    older = delivery_store.get(attempt["endpointId"], id["items"][0]["id"])
    world.call("DELETE", f"{app}/msg/b/attempt/{attempt['id']}/content")
    delivery_store.archive_last_attempt(older)
    world.post(f"{app}/msg/b/endpoint/main/resend")
    world.run()
    assert world.get(f"{app}/msg/b/attempt/{attempt['id']}")["response"] == "EXPUNGED"
