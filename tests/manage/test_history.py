import pytest

from hookpost_core.manage import history
from tests.world.stack import DAY, MINUTE


@pytest.mark.parametrize("limit", [1, 7, 20, 250])
def test_rows_with_equal_timestamps_are_listed_once_each_and_in_order(world, limit):
    endpoint = world.endpoint()
    ids = world.publish_many(20)
    assert [d["eventId"] for d in endpoint.deliveries(limit=limit)] == ids[::-1]
    pages = list(world.pages("/v1/tenants/acme/events", limit=limit))
    assert [event["id"] for page in pages for event in page] == ids[::-1]
    assert all(pages)


def test_new_rows_while_paging_hide_and_repeat_nothing(world):
    endpoint = world.endpoint()
    ids, seen = world.publish_many(9), []
    for page in world.pages(endpoint.path + "/deliveries", limit=2):
        seen += [delivery["eventId"] for delivery in page]
        world.publish()
    assert seen == ids[::-1]


def test_an_exhausted_delivery_behind_many_successes_is_on_the_first_page(world, monkeypatch):
    monkeypatch.setattr(history, "FILTER_WINDOW", 10)
    endpoint = world.endpoint(
        world.receiver().first(500), retryPolicy={"delays": [], "maxAttempts": 1}
    )
    failed = world.publish(type="rare")
    world.run()
    world.publish_many(40)
    world.run()

    page = endpoint.get("/deliveries", status="exhausted", limit=5)
    assert ([d["eventId"] for d in page["items"]], page["nextCursor"]) == ([failed["id"]], None)
    assert [d["eventId"] for d in endpoint.deliveries(type="rare")] == [failed["id"]]
    assert [e["id"] for e in world.everything("/v1/tenants/acme/events", type="rare")] == [
        failed["id"]
    ]
    assert len(endpoint.deliveries(status="succeeded", limit=3)) == 40
    assert len(world.everything("/v1/tenants/acme/events", type="invoice.*", limit=3)) == 40


def test_pages_of_held_deliveries_are_full_even_where_the_index_lags(world):
    endpoint = world.endpoint()
    endpoint.post("/disable")
    world.publish_many(9)
    for delivery in endpoint.deliveries()[:3]:
        endpoint.resend(delivery["id"])
    world.run()
    # Imitate a lagging index, by listing the deliveries that have succeeded as held again.
    for item in world.items():
        if '"succeeded"' in item.get("doc", {}).get("S", ""):
            stale = {"list": {"S": f"{endpoint.id}#held"}, "order": item["sk"]}
            world.dynamodb.put_item(TableName=world.template.values["Table"], Item=item | stale)

    pages = list(world.pages(endpoint.path + "/deliveries", status="held", limit=4))
    assert [[delivery["status"] for delivery in page] for page in pages] == [
        ["held"] * 4,
        ["held"] * 2,
    ]


def test_since_and_until_include_their_ends(world):
    endpoint = world.endpoint()
    events = [world.publish(n) for n in range(4)]
    span = {"since": events[1]["timestamp"], "until": events[2]["timestamp"]}
    expected = [events[2]["id"], events[1]["id"]]
    assert [d["eventId"] for d in endpoint.deliveries(**span, limit=1)] == expected
    assert [
        e["id"] for e in world.everything("/v1/tenants/acme/events", **span, limit=1)
    ] == expected


def test_a_zone_typed_with_a_bare_plus_is_read_as_meant(world):
    world.publish()
    assert len(world.get("/v1/tenants/acme/events?since=2020-01-01T00:00:00+02:00")["items"]) == 1


def test_an_event_is_found_by_its_idempotency_key(world):
    event = world.publish(idempotencyKey="order 17/paid")
    world.publish()
    found = world.get("/v1/tenants/acme/events", idempotencyKey="order 17/paid")["items"]
    assert [e["id"] for e in found] == [event["id"]]
    assert world.get("/v1/tenants/acme/events", idempotencyKey="", cursor="")["items"] == []
    assert world.get("/v1/tenants/other/events", idempotencyKey="order 17/paid")["items"] == []


def test_nothing_expires_without_a_retention(world):
    world.endpoint(500, retryPolicy="quick")
    world.publish()
    world.run(MINUTE)
    assert [item for item in world.items() if "ttl" in item] == []


def test_a_retention_marks_all_of_an_event_and_hides_it_before_the_ttl_deletes_it(world):
    kept = world.publish()
    world.configure(RetentionDays="14")
    endpoint = world.endpoint(500, retryPolicy="quick")
    event = world.publish([hash(str(n)) for n in range(3000)], idempotencyKey="k")
    world.run(MINUTE)
    marked = {item["pk"]["S"].split("#")[0] for item in world.items() if "ttl" in item}
    assert marked == {"events", "log", "deliveries", "attempts", "uploads"}
    assert world.objects()[0].startswith("expiring/")

    world.run(14 * DAY)
    assert endpoint.deliveries() == endpoint.deliveries(status="exhausted") == []
    assert [e["id"] for e in world.everything("/v1/tenants/acme/events")] == [kept["id"]]
    assert world.request("GET", f"/v1/tenants/acme/events/{event['id']}").status == 404
    assert world.publish("other data", idempotencyKey="k")["deliveries"] != event["deliveries"]


def test_an_expired_held_delivery_is_not_sent(world):
    world.configure(RetentionDays="14")
    endpoint = world.endpoint()
    endpoint.post("/disable")
    world.publish()
    world.run(15 * DAY)
    fresh = world.publish()
    endpoint.post("/enable")
    world.settle()
    assert endpoint.receiver.events() == [fresh["id"]]
