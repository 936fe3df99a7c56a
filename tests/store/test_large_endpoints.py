"""Tests that a large endpoint's settings are stored in an item that a publish does not read."""

import json

from hookpost_core.runtime.settings import settings

HEADERS = {f"x-{n}": f"hush-{n}-" + "v" * 380 for n in range(20)}
TYPES = ["invoice.paid", *(f"other.{n}." + "long" * 25 for n in range(249))]


def test_a_large_endpoint_works_like_any_other_and_leaves_nothing_behind(world):
    endpoint = world.endpoint(description="small")
    endpoint.patch(headers=HEADERS, eventTypes=TYPES)
    (item,) = (item for item in world.items() if item["sk"]["S"] == f"endpoint#{endpoint.id}")
    assert len(item["doc"]["S"]) + len(item["packed"]["B"]) < 2000

    for action in ("/disable", "/secret/rotate", "/enable"):
        endpoint.post(action)
    endpoint.patch(description=None, headers={"x-0": None})
    world.publish(type="unwanted")
    world.publish()
    world.settle()
    (shown,), (request,) = world.get("/v1/tenants/acme/endpoints")["items"], endpoint.requests
    assert (shown["eventTypes"], shown["description"], len(shown["headers"])) == (TYPES, None, 19)
    assert request.headers["x-1"] == HEADERS["x-1"]

    world.call("DELETE", endpoint.path)
    world.settle()
    assert "hush" not in str(world.items())


def test_what_a_newer_release_has_put_beside_the_settings_survives(world):
    endpoint = world.endpoint(headers=HEADERS)

    def settings_item():
        (item,) = (item for item in world.items() if item["sk"]["S"].startswith("settings#"))
        return item, json.loads(item["doc"]["S"])

    item, doc = settings_item()
    newer = item | {"doc": {"S": json.dumps(doc | {"later": 1})}}
    world.dynamodb.put_item(TableName=settings().table, Item=newer)
    endpoint.patch(description="new")
    assert (settings_item()[1]["later"], endpoint.get()["description"]) == (1, "new")
