from email.utils import formatdate
from itertools import pairwise

import pytest

from tests.world.receiver import reply
from tests.world.stack import DAY, HOUR, MINUTE, SECOND, instant


def assert_gaps(delivery, seconds):
    """Assert that each retry started after its delay in `seconds`, and less than 2 s late."""
    attempts = delivery["attempts"]
    gaps = [
        instant(later["startedAt"]) - instant(earlier["startedAt"]) - earlier["durationMs"]
        for earlier, later in pairwise(attempts)
    ]
    assert len(gaps) == len(seconds)
    for gap, expected in zip(gaps, seconds, strict=True):
        assert expected * SECOND <= gap < (expected + 2) * SECOND, gaps


def test_steady_makes_eight_attempts_by_sqs_delay_and_then_by_scheduler(world):
    endpoint = world.endpoint(403)
    world.publish()
    world.run(13 * MINUTE)
    assert (len(endpoint.requests), len(world.schedules)) == (4, 1)

    world.run(DAY)

    delivery = endpoint.delivery()
    assert_gaps(delivery, [30, 120, 600, 3600, 3600, 3600, 3600])
    assert [(a["number"], a["statusCode"]) for a in delivery["attempts"]] == [
        (n, 403) for n in range(1, 9)
    ]
    assert (delivery["status"], delivery["nextAttemptAt"]) == ("exhausted", None)
    assert len(endpoint.requests) == 8
    assert [s.action_after_completion for s in world.schedules] == ["DELETE"] * 4
    assert all(len(schedule.name) <= 64 for schedule in world.schedules)


@pytest.mark.parametrize(
    ("policy", "gaps"),
    [
        ("quick", [1, 4]),
        ("patient", [5, 300, 1800, 7200, 18000, 36000, 50400, 72000, 86400]),
        ({"delays": [1, 4, 16], "maxAttempts": 5}, [1, 4, 16, 16]),
        ({"delays": [0, 899, 900, 901], "maxAttempts": 5}, [0, 899, 900, 901]),
        ({"delays": [], "maxAttempts": 1}, []),
    ],
)
def test_a_policy_runs_its_gaps(world, policy, gaps):
    endpoint = world.endpoint(500, retryPolicy=policy)
    world.publish()
    world.run(7 * DAY)
    assert_gaps(endpoint.delivery(), gaps)
    assert endpoint.statuses() == ["exhausted"]


def test_the_stacks_default_policy_applies_to_endpoints_that_chose_none(world):
    endpoint = world.endpoint(500)
    world.configure(DefaultRetryPolicy="quick")
    world.publish()
    world.run(HOUR)
    assert_gaps(endpoint.delivery(), [1, 4])


def test_a_name_that_does_not_resolve_gets_exactly_eight_attempts(world):
    endpoint = world.endpoint(url="https://nowhere.test/hook")
    world.publish()
    world.run(DAY)
    assert [a["error"] for a in endpoint.delivery()["attempts"]] == ["dns"] * 8
    assert endpoint.statuses() == ["exhausted"]


def test_a_retry_has_the_same_body_and_ids_and_a_new_signature(world):
    endpoint = world.endpoint(world.receiver().first(500))
    world.publish({"n": 1})
    world.run()
    assert instant(endpoint.delivery()["nextAttemptAt"]) == pytest.approx(
        world.clock.now() + 30_000, abs=2000
    )

    world.run(MINUTE)

    first, second = endpoint.requests
    assert first.body == second.body
    differing = {name for name in first.headers if first.headers[name] != second.headers[name]}
    assert differing == {"webhook-timestamp", "webhook-signature", "x-hookpost-attempt"}
    assert endpoint.statuses() == ["succeeded"]


def test_two_failing_endpoints_keep_their_own_schedules(world):
    quick, steady = world.endpoint(500, retryPolicy="quick"), world.endpoint(410)
    world.publish()
    world.run(3 * MINUTE)
    assert_gaps(quick.delivery(), [1, 4])
    assert_gaps(steady.delivery(), [30, 120])


@pytest.mark.parametrize(
    ("respect", "status", "retry_after", "gap"),
    [
        (True, 429, "90", 90),
        (True, 503, "86400", 3600),
        (True, 503, "2", 10),
        (True, 503, "soon", 10),
        (True, 503, "inf", 10),
        (True, 500, "90", 10),
        (False, 429, "90", 10),
    ],
)
def test_retry_after_only_lengthens_a_gap_where_it_is_respected(
    world, respect, status, retry_after, gap
):
    policy = {"delays": [10], "maxAttempts": 2, "respectRetryAfter": respect}
    endpoint = world.endpoint(reply(status, retry_after=retry_after), retryPolicy=policy)
    world.publish()
    world.run(2 * HOUR)
    assert_gaps(endpoint.delivery(), [gap])


def test_retry_after_may_be_a_date(world):
    when = world.clock.now() // SECOND + 300
    endpoint = world.endpoint(
        reply(503, retry_after=formatdate(when, usegmt=True)), retryPolicy="patient"
    )
    world.publish()
    world.run()
    assert instant(endpoint.delivery()["nextAttemptAt"]) == when * SECOND


def test_the_next_attempt_follows_a_new_url(world):
    endpoint, moved = world.endpoint(500), world.receiver()
    world.publish()
    world.run()
    endpoint.patch(url=moved.url)
    world.run(MINUTE)
    assert [a["url"] for a in endpoint.delivery()["attempts"]] == [endpoint.receiver.url, moved.url]
    assert len(moved.requests) == 1


def test_no_attempt_follows_the_deletion_of_the_endpoint(world):
    endpoint = world.endpoint(500)
    world.publish()
    world.run()
    world.call("DELETE", endpoint.path)
    world.settle()
    assert (endpoint.statuses(), len(endpoint.requests)) == (["cancelled"], 1)


def test_delivery_stats_count_attempts_and_exhausted_deliveries(world):
    endpoint = world.endpoint(world.receiver().first(500, 500, 500), retryPolicy="quick")
    assert endpoint.get()["successRate"] is None
    world.publish()
    world.run(MINUTE)
    endpoint.resend()
    world.run()

    shown = endpoint.get()
    assert shown["successRate"] == 0.25
    assert shown["deliveryStats"] == {
        "totalAttempts": 4,
        "failedDeliveries": 1,
        "lastDeliveryAt": endpoint.delivery()["attempts"][-1]["startedAt"],
        "lastDeliveryStatus": 200,
    }

    world.run(8 * DAY)
    assert endpoint.get()["successRate"] is None
    world.publish()
    world.run()
    assert endpoint.get()["successRate"] == 1
    (counters,) = [item for item in world.items() if item["sk"]["S"] == "counters"]
    assert len([name for name in counters if name.startswith(("ok_", "failed_"))]) == 1
