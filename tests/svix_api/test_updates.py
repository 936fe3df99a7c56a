"""Tests that a call of Svix's API changes only what its caller meant, even if it is repeated."""

import random

import pytest

URL = "https://shop.example/hook"
PHP = {"user-agent": "svix-libs/2.0.0/php php/8.2.0"}


def ours(path):
    return path.replace("/api/v1/app/", "/v1/tenants/").replace("/endpoint/", "/endpoints/")


def test_an_old_sdks_update_keeps_the_operators_lock(world, add):
    path, receiver = add()
    world.post(ours(path) + "/disable")
    world.call("PUT", path, {"url": receiver.url, "disabled": False, "version": 1})
    assert world.get(ours(path))["disabledReason"] == "operator"


def test_disabling_overrides_the_monitors_disable(world, add):
    world.configure(DisableAfterSeconds="60")
    path, receiver = add()
    receiver.answer = 500
    world.call("PATCH", ours(path), {"retryPolicy": {"delays": [40], "maxAttempts": 3}})
    world.publish()
    world.run(85_000)
    world.monitor()
    assert world.get(ours(path))["disabledReason"] == "failing"
    world.call("PATCH", path, {"disabled": True})
    assert world.get(ours(path))["disabledReason"] == "tenant"


def test_a_repeated_upsert_with_a_null_uid_makes_one_endpoint(world, app):
    for _ in range(3):
        world.call("PUT", f"{app}/endpoint/main", {"url": URL, "uid": None})
    assert len(world.get(f"{app}/endpoint")["data"]) == 1


def test_an_imported_svix_id_survives_an_update(world, app):
    id = "ep_" + "A" * 27
    world.post("/v1/tenants/acme/endpoints", {"url": URL, "externalId": id})
    for method in ("PUT", "PATCH"):
        world.call(method, f"{app}/endpoint/{id}", {"url": URL, "uid": "main"})
        assert world.get(f"{app}/endpoint/{id}")["url"] == URL


def test_an_event_type_keeps_the_example_that_svixs_api_does_not_show(world):
    world.call("PUT", "/v1/event-types/a.b", {"schema": {"type": "object"}, "example": {"n": 1}})
    path = "/api/v1/event-type/a.b"
    for method in ("PUT", "PATCH"):
        world.call(method, path, {"description": "New", "schemas": world.get(path)["schemas"]})
        assert world.get("/v1/event-types/a.b")["example"] == {"n": 1}


def test_an_sdks_retry_does_not_bring_expunged_data_back(world, app):
    body = {"eventType": "a.b", "payload": {"x": random.Random(1).randbytes(20_000).hex()}}
    header = {"idempotency-key": "k"}
    message = world.post(f"{app}/msg", body, headers=header)
    world.call("DELETE", f"{app}/msg/{message['id']}/content")
    assert world.request("POST", f"{app}/msg", body, headers=header).status == 409
    assert not world.objects()


def sent_headers(world, send, receiver):
    send()
    world.run()
    return {name: v for name, v in receiver.requests[-1].headers.items() if name in ("a", "b", "c")}


def test_headers_that_are_read_added_to_and_put_back_keep_their_values(world, add, send):
    path, receiver = add(headers={"A": "first value", "B": "second value"})
    read = world.get(f"{path}/headers")
    assert "value" not in str(read)
    world.call("PUT", f"{path}/headers", {"headers": read["headers"] | {"C": "3"}})
    assert sent_headers(world, send, receiver) == {
        "a": "first value",
        "b": "second value",
        "c": "3",
    }


@pytest.mark.parametrize(
    "none", [{"headers": None}, {"headers": []}, {}], ids=["Go", "PHP", "bare"]
)
def test_a_patch_may_only_delete_headers(world, add, send, none):
    path, receiver = add(headers={"A": "1", "B": "2"})
    world.call("PATCH", f"{path}/headers", none | {"deleteHeaders": ["A"]}, headers=PHP)
    assert sent_headers(world, send, receiver) == {"b": "2"}


def test_an_upsert_does_not_enable_an_endpoint_that_lacks_something(world, add):
    path, receiver = add()
    world.post(ours(path) + "/disable", {"lock": False, "note": "A header is missing."})
    assert world.call("PUT", path, {"url": receiver.url})["disabled"]
    assert not world.call("PATCH", path, {"disabled": False})["disabled"]


def test_an_empty_map_may_be_written_as_php_and_go_do(world, app, add):
    path, _ = add(headers={"A": "1"}, metadata={"a": "b"})
    for route in (app, path):
        assert world.call("PATCH", route, {"metadata": []}, headers=PHP)["metadata"] == {}
    world.call("PUT", f"{path}/headers", {"headers": None})
    assert world.get(f"{path}/headers")["headers"] == {}
