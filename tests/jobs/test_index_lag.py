"""Tests that jobs miss nothing, although the index in which they find their work lags."""

import pytest

from tests.jobs.test_backlog import ONCE, exhausted
from tests.world.stack import MINUTE, SECOND, finished


def test_in_this_world_an_entry_appears_late_and_leaves_late(world):
    def listed():
        table, index = world.template.values["Table"], {"IndexName": "list"}
        return world.dynamodb.query(
            TableName=table,
            KeyConditionExpression="#list = :list",
            ExpressionAttributeNames={"#list": "list"},
            ExpressionAttributeValues={":list": {"S": f"{endpoint.id}#exhausted"}},
            **index,
        )["Count"]

    world.aws.indexes.for_readers = True
    endpoint, _ = exhausted(world, 1)
    seen = [listed()]
    world.run(SECOND)
    seen.append(listed())
    endpoint.resend(endpoint.deliveries()[0]["id"])
    world.run()
    seen.append(listed())
    world.run(SECOND)
    assert [*seen, listed()] == [0, 1, 1, 0]


@pytest.mark.parametrize("lag", [500, 20 * SECOND])
@pytest.mark.parametrize("of_all", [False, True], ids=["one endpoint", "all endpoints"])
def test_a_recovery_sends_what_was_exhausted_just_before_it(world, lag, of_all):
    world.aws.indexes.lag = lag
    endpoint, ids = exhausted(world, 2)
    endpoint.receiver.first(500)
    world.post("/v1/recover" if of_all else f"{endpoint.path}/recover")
    world.settle()
    assert sorted(endpoint.receiver.events()) == sorted(ids)
    assert endpoint.get("/job") == finished("recover", 1, failed=1)


@pytest.mark.parametrize("kind", ["recover", "release"])
def test_a_job_does_not_show_as_done_before_the_index_has_caught_up(world, kind):
    if kind == "recover":
        endpoint, _ = exhausted(world, 1)
    else:
        endpoint = world.endpoint(disabled=True)
        world.publish()
    job = endpoint.post("/recover") if kind == "recover" else endpoint.post("/enable")["job"]
    while job["state"] == "running":
        world.run(100)
        job = endpoint.get("/job")
    assert job == finished(kind, 1)


def test_a_later_pass_leaves_what_was_exhausted_after_the_request(world):
    endpoint = world.endpoint(500, retryPolicy={"delays": [10], "maxAttempts": 2})
    world.publish()
    world.run()
    endpoint.post("/recover")
    world.settle()
    assert (len(endpoint.requests), endpoint.get("/job")) == (2, finished("recover", 0))


def test_a_later_pass_sends_nothing_once_the_endpoint_is_disabled(world):
    world.aws.indexes.lag = 20 * SECOND
    endpoint = world.endpoint(500, retryPolicy=ONCE)
    world.publish()
    world.run()
    endpoint.post("/recover")
    world.run(5 * SECOND)
    endpoint.post("/disable")
    world.settle()
    assert len(endpoint.requests) == 1


def test_erasing_a_tenant_does_not_go_on_deleting_what_the_index_still_lists(world):
    world.endpoint()
    world.run(MINUTE)
    stored = len(world.items())
    world.call("DELETE", "/v1/tenants/acme")
    world.run(MINUTE)
    assert world.get("/v1/tenants/acme/job")["done"] <= stored


@pytest.mark.parametrize("body", [{"recover": False}, {"held": "cancel"}])
def test_recovering_all_leaves_an_endpoint_that_a_person_enables_after_it(world, body):
    endpoint, _ = exhausted(world, 3)
    endpoint.post("/disable")
    world.run(MINUTE)
    world.post("/v1/recover")
    world.run(30 * SECOND)
    endpoint.post("/enable", body)
    world.settle()
    assert (endpoint.requests, world.get("/v1/recover")["done"]) == ([], 0)


def test_recovering_all_leaves_what_was_exhausted_after_the_request(world):
    endpoint = world.endpoint(500, retryPolicy={"delays": [10], "maxAttempts": 2})
    world.publish()
    world.run()
    world.post("/v1/recover")
    world.settle()
    assert (len(endpoint.requests), world.get("/v1/recover")["done"]) == (2, 0)


def test_a_narrower_recovery_does_not_stand_in_for_the_recovery_of_all(world):
    endpoint, ids = exhausted(world, 2)
    world.post("/v1/recover")
    world.run(SECOND)
    endpoint.post("/recover", {"type": "other"})
    world.settle()
    assert sorted(endpoint.receiver.events()) == sorted(ids)
    assert world.get("/v1/recover")["done"] == 1


def test_a_later_pass_does_not_repeat_a_retry_that_is_under_way(world):
    endpoint = world.endpoint(retryPolicy={"delays": [10], "maxAttempts": 3})
    endpoint.receiver.first(500, lambda *_: world.run(9 * SECOND) or 200)
    world.publish()
    endpoint.post("/recover", {"include": "pending"})
    world.settle()
    assert (len(endpoint.requests), endpoint.get("/job")) == (2, finished("recover", 0))
