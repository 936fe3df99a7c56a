import pytest

from hookpost_core.svix import delivery_routes
from tests.svix_api.paging import everything
from tests.world.stack import MINUTE

SINCE = {"since": "2020-01-01T00:00:00Z"}


def test_the_body_is_the_payload_or_the_raw_payload_byte_for_byte(world, app, add, send):
    _, receiver = add()
    world.post(f"{app}/msg", b'{"eventType": "a.b", "payload": { "n": 1.10 }}')
    raw = send(transformationsParams={"rawPayload": " [1.10]\n"})
    world.run()
    assert sorted(r.body for r in receiver.requests) == [b" [1.10]\n", b'{ "n": 1.10 }']
    assert world.get(f"{app}/msg/{raw['id']}")["payload"] == {"raw": " [1.10]\n"}


def test_the_key_is_the_event_id_or_else_the_header(world, app, add):
    def post(key, **fields):
        body = {"eventType": "a.b", "payload": {}} | fields
        return world.request("POST", f"{app}/msg", body, headers={"idempotency-key": key})

    _, receiver = add()
    answers = [post("k1"), post("k1"), post("k2", eventId="e"), post("k3", eventId="e")]
    assert [(a.status, a.json["eventId"]) for a in answers] == [(202, None)] * 2 + [(202, "e")] * 2
    assert post("k4", eventId="e", payload={"n": 1}).json["code"] == "conflict"
    world.run()
    assert len(receiver.requests) == 2


def test_the_header_never_meets_an_event_id_and_a_conflict_names_the_right_one(world, app):
    def post(key, n, **fields):
        body = {"eventType": "a.b", "payload": {"n": n}} | fields
        return world.request("POST", f"{app}/msg", body, headers={"idempotency-key": key})

    by_header, by_event_id = post("order-1", 1), post("other", 1, eventId="order-1")
    assert (by_header.status, by_event_id.status) == (202, 202)
    assert by_header.json["id"] != by_event_id.json["id"]
    assert post("order-1", 2).json["detail"].startswith("The idempotency-key header belongs to")
    assert post("new", 2, eventId="order-1").json["detail"].startswith("eventId belongs to")


def test_an_unknown_application_is_404_unless_the_message_brings_one(world):
    key = world.post("/v1/keys", {"scope": "publish"})["key"]

    def post(**brought):
        body = {"eventType": "a.b", "payload": {}, "application": brought or None}
        return world.request("POST", "/api/v1/app/new/msg", body, key=key).status

    statuses = [post(), post(name="A", uid="other"), post(name="B", uid="new"), post(name="C")]
    assert (statuses, world.get("/api/v1/app/new")["name"]) == ([404, 422, 202, 202], "B")


def test_a_message_is_not_found_through_another_application(world, app, send):
    world.call("PUT", "/api/v1/app/other", {"name": "Other"})
    for name in (send(eventId="e")["id"], "e"):
        assert world.request("GET", f"{app}/msg/{name}").status == 200
        assert world.request("GET", f"/api/v1/app/other/msg/{name}").status == 404


@pytest.mark.parametrize("of_endpoint", [False, True])
def test_lists_of_messages_filter_and_page(world, app, add, send, of_endpoint):
    path = f"{add()[0] if of_endpoint else app}/msg"
    sent = [send(eventType=t, eventId=t, tags=[t], payload={"a": "x" * 400_000}) for t in "abcd"]

    def ids(**query):
        return "".join(message["eventId"] for message in everything(world, path, **query))

    # A page is cut short, because more of these large messages might not fit a Lambda response.
    assert len(world.get(path)["data"]) == 2
    assert (ids(), ids(event_types="a,c", limit=1), ids(tag="b")) == ("dcba", "ca", "b")
    assert ids(after=sent[0]["timestamp"], before=sent[3]["timestamp"]) == "cb"
    brief = world.get(f"{path}?event_types=a&event_types=b&with_content=false")["data"]
    assert [message["payload"] for message in brief] == [{}, {}]


def test_deliveries_show_with_svixs_statuses(world, app, add, send):
    world.configure(DefaultRetryPolicy="quick")
    paths = [add()[0], add(500, uid="down")[0], add(disabled=True)[0], add(disabled=True)[0]]
    id = send()["id"]
    world.run(MINUTE)
    ours = paths[3].replace(f"{app}/endpoint", "/v1/tenants/acme/endpoints") + "/deliveries"
    world.post(f"{ours}/{world.get(ours)['items'][0]['id']}/cancel")

    states = [("success", 0), ("fail", 2), ("pending", 1), ("canceled", 4)]
    destinations = everything(world, f"{app}/msg/{id}/endpoint", limit=3, expanded_statuses="true")
    assert [(d["statusText"], d["status"]) for d in destinations] == states
    for path, (text, number) in zip(paths, states, strict=True):
        assert {name for name, count in world.get(f"{path}/stats").items() if count} == {text}
        lists = [world.get(f"{path}/msg", status=n, expanded_statuses="true") for n in range(5)]
        assert [n for n, page in enumerate(lists) if page["data"]] == [number]

    # Older SDKs do not send `expanded_statuses`, and raise an error on the status 4 (cancelled). So
    # they are shown a cancelled delivery as failed.
    for plain in (
        world.get(f"{app}/msg/{id}/endpoint")["data"][3:],
        world.get(f"{paths[3]}/msg")["data"],
        world.get(f"{paths[3]}/msg", expanded_statuses="false")["data"],
    ):
        assert [(d["statusText"], d["status"]) for d in plain] == [("fail", 2)]
    # The filter for failed deliveries still leaves it out, because a recovery would not send it.
    assert world.get(f"{paths[3]}/msg", status=2)["data"] == []

    def codes(**query):
        attempts = everything(world, f"{app}/attempt/msg/{id}", limit=2, **query)
        return sorted(attempt["responseStatusCode"] for attempt in attempts)

    assert (codes(), codes(status=0)) == ([200, 500, 500, 500], [200])
    assert codes(endpoint_id="down") == codes(status_code_class=500) == [500] * 3


def test_the_figures_count_a_bounded_number_of_messages(world, add, monkeypatch):
    monkeypatch.setattr(delivery_routes, "MOST_COUNTED", 2)
    path, _ = add()
    world.publish_many(3)
    assert world.get(f"{path}/stats")["pending"] == 2


@pytest.mark.parametrize(
    ("call", "body", "again"),
    [
        ("recover", {}, ["failed"]),
        ("replay-missing", {}, ["missed"]),
        ("bulk-replay", {}, ["failed", "missed", "sent"]),
        ("bulk-replay", {"status": 2}, ["failed"]),
        ("bulk-replay", {"eventTypes": ["sent"]}, ["sent"]),
    ],
)
def test_each_replay_sends_its_own_messages_once(world, add, send, call, body, again):
    world.configure(DefaultRetryPolicy="quick")
    send(eventType="missed")
    path, receiver = add()
    receiver.first(500, 500, 500)
    for type in ("failed", "sent"):
        send(eventType=type)
        world.run(MINUTE)
    receiver.requests.clear()
    for _ in range(2):
        world.post(f"{path}/{call}", SINCE | body, headers={"idempotency-key": "k"})
        world.settle()
    assert sorted(r.headers["x-hookpost-event"] for r in receiver.requests) == again


def test_a_repeated_resend_or_example_is_sent_once(world, app, add, send):
    path, receiver = add(uid="main")
    add(uid="deaf", eventTypes=["other"])
    world.call("PUT", "/api/v1/event-type/a.b", {"schemas": {"1": {"examples": [{"n": 1}]}}})
    send(eventId="e")
    world.run()
    for _ in range(2):
        world.post(f"{app}/msg/e/endpoint/main/resend", headers={"idempotency-key": "k"})
        world.post(f"{path}/send-example", {"eventType": "a.b"}, headers={"idempotency-key": "k"})
        world.run()
    assert sorted(r.body for r in receiver.requests) == [b'{"n": 1}', b"{}", b"{}"]
    assert world.request("POST", f"{app}/msg/e/endpoint/deaf/resend").status == 404


SENDING_CALLS = [
    ("{app}/msg/e/endpoint/{id}/resend", None),
    ("{path}/send-example", {"eventType": "a.b"}),
    ("{path}/bulk-replay", SINCE),
    ("{path}/recover", SINCE),
    ("{path}/replay-missing", SINCE),
]


@pytest.fixture
def delivered(world, add, send):
    """Return the path and the receiver of an endpoint that has received the message e.

    The message's event type has an example.
    """
    path, receiver = add()
    world.call("PUT", "/api/v1/event-type/a.b", {"schemas": {"1": {"examples": [{}]}}})
    send(eventId="e")
    world.run()
    receiver.requests.clear()
    return path, receiver


@pytest.mark.parametrize(("call", "body"), SENDING_CALLS)
@pytest.mark.parametrize("lock_a_twin", [False, True])
def test_nothing_is_sent_to_a_locked_url(world, app, delivered, call, body, lock_a_twin):
    path, receiver = delivered
    id = path.rpartition("/")[2]
    locked = world.post(f"{app}/endpoint", {"url": receiver.url})["id"] if lock_a_twin else id
    world.post(f"/v1/tenants/acme/endpoints/{locked}/disable")
    answer = world.request("POST", call.format(app=app, path=path, id=id), body)
    world.settle()
    assert (answer.status, receiver.requests) == (403, [])
    assert "disabled" in answer.json["detail"]


def test_no_endpoint_is_added_at_or_moved_to_a_locked_url(world, app, add):
    (locked, receiver), (other, _) = add(), add()
    world.post(f"/v1/tenants/acme/endpoints/{locked.rpartition('/')[2]}/disable")
    calls = [("POST", f"{app}/endpoint"), ("PUT", f"{app}/endpoint/new"), ("PATCH", other)]
    statuses = [world.request(method, path, {"url": receiver.url}).status for method, path in calls]
    assert statuses == [403] * 3


def test_an_upsert_does_not_enable_the_twin_of_a_locked_endpoint(world, add):
    locked, receiver = add()
    twin, _ = add(url=receiver.url, disabled=True)
    world.post(f"/v1/tenants/acme/endpoints/{locked.rpartition('/')[2]}/disable")
    assert world.request("PUT", twin, {"url": receiver.url}).status == 403
    assert world.get(twin)["disabled"]


def test_a_lock_also_stops_a_resend_that_is_already_queued(world, app, delivered):
    path, receiver = delivered
    id = path.rpartition("/")[2]
    world.post(f"{app}/msg/e/endpoint/{id}/resend")
    world.post(f"/v1/tenants/acme/endpoints/{id}/disable")
    world.settle()
    assert receiver.requests == []


def test_resends_do_not_count_against_the_tenants_own_limit(world, app, delivered):
    resend = f"{app}/msg/e/endpoint/{delivered[0].rpartition('/')[2]}/resend"
    assert {world.request("POST", resend).status for _ in range(110)} == {202}


def test_a_recovery_can_be_followed_as_a_background_task(world, add, send):
    def followed(task):
        found = world.get(f"/api/v1/background-task/{task['id']}")
        assert (found["id"], found["task"]) == (task["id"], task["task"])
        return found["status"], found["data"]["messagesSent"]

    for _ in range(2):
        send()
    path, _ = add()
    task = world.post(f"{path}/replay-missing", SINCE)
    assert followed(task) == ("running", 0)
    world.settle()
    assert followed(task) == ("finished", 2)

    stopped = world.post(f"{path}/bulk-replay", SINCE)
    world.call("PATCH", path, {"disabled": True})
    assert (stopped["id"] != task["id"], followed(stopped)) == (True, ("failed", 0))
    world.call("DELETE", path)
    for id in (task["id"], "qtask_" + "A" * 27, "qtask_%C3%A9", "x"):
        assert world.request("GET", f"/api/v1/background-task/{id}").json["code"] == "not_found"
