"""Tests that fields which only a newer release knows survive this release's writes.

Such records occur during a deploy and after a rollback.
"""

import json

import pytest

from hookpost_core.runtime.settings import settings
from hookpost_core.store import compaction
from tests.world.stack import MINUTE


def stored(world, sort_key):
    (item,) = (item for item in world.items() if item["sk"]["S"].endswith(sort_key))
    return item, json.loads(item["doc"]["S"])


def rewrite(world, sort_key, change, **attributes):
    item, doc = stored(world, sort_key)
    change(doc)
    item |= {"doc": {"S": json.dumps(doc)}} | attributes
    world.dynamodb.put_item(TableName=settings().table, Item=item)


def test_unknown_fields_and_attributes_survive_every_write(world):
    endpoint = world.endpoint(world.receiver().first(500), description="old")
    (delivery,) = world.publish()["deliveries"]
    keys = (endpoint.id, delivery["id"], "info")
    for key in keys:
        rewrite(world, key, lambda doc: doc.update(later={"a": [1]}), laterIndex={"S": "x"})
    endpoint.patch(description=None)
    world.call("PUT", "/v1/tenants/acme", {"name": "Acme"})
    world.run(MINUTE)

    assert (endpoint.statuses(), endpoint.get()["description"]) == (["succeeded"], None)
    for key in keys:
        item, doc = stored(world, key)
        assert (doc["later"], item["laterIndex"]) == ({"a": [1]}, {"S": "x"})
    assert "checkAt" not in stored(world, delivery["id"])[0]


def test_an_unknown_field_of_an_attempt_survives_its_archiving(world):
    endpoint = world.endpoint()
    (delivery,) = world.publish()["deliveries"]
    world.run()
    item, _ = stored(world, delivery["id"])
    newer = json.dumps(json.loads(compaction.unpacked(item)) | {"later": 1}).encode()
    item = compaction.compact(item | compaction.packed(newer))
    world.dynamodb.put_item(TableName=settings().table, Item=item)
    endpoint.resend()
    world.run()
    archived = (item for item in world.items() if item["pk"]["S"].startswith("attempts#"))
    assert list(map(compaction.unpacked, archived)) == [newer]


@pytest.mark.faults
def test_a_part_with_an_unknown_field_is_kept_whole_or_not_written(world):
    endpoint = world.endpoint()
    endpoint.post("/secret/rotate")
    rewrite(world, endpoint.id, lambda doc: doc["rotation"].update(later=1))
    endpoint.patch(description="new")
    assert world.request("POST", endpoint.path + "/secret/rotate").status == 503
    assert stored(world, endpoint.id)[1]["rotation"]["later"] == 1
