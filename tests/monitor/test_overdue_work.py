import pytest

from tests.world.metrics import metrics
from tests.world.stack import MINUTE


@pytest.mark.sharded
def test_a_lost_wakeup_is_rearmed_by_the_monitor(world):
    endpoint = world.endpoint()
    world.publish()
    world.queued().clear()
    world.monitor()
    assert world.queued() == []
    world.run(2 * MINUTE)
    world.monitor()
    world.run()
    assert endpoint.statuses() == ["succeeded"]


def test_wakeups_that_keep_getting_lost_come_ever_more_slowly_and_raise_the_alarm(world, capsys):
    world.endpoint()
    world.publish()
    rearmed = []
    for minute in range(1, 32):
        world.queued().clear()
        world.run(MINUTE)
        world.monitor()
        rearmed += [minute] * len(world.queued())
    assert (rearmed, metrics(capsys, "Overdue")) == ([2, 6, 14, 30], [1, 1])


def test_an_abandoned_listener_does_not_use_up_the_monitor(world, monkeypatch):
    monkeypatch.setattr("hookpost_core.monitor.overdue_work.PER_SHARD", 3)
    abandoned, endpoint = world.endpoint(kind="cli"), world.endpoint(tenant="other")
    world.publish_many(12)
    world.run(61 * MINUTE)
    world.publish()
    world.publish(tenant="other")
    world.queued().clear()
    world.run(2 * MINUTE)
    world.monitor()
    world.run(MINUTE)
    assert endpoint.statuses() == ["succeeded"]
    assert abandoned.statuses() == ["cancelled"] * 12 + ["pending"]
