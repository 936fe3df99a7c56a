"""The promises under every single fault.

Each story is first played undisturbed, to find the AWS calls that it makes. It is then played
again for each of those calls and each way in which a call can fail. Without `--thorough`, each way
of failing strikes just one of the calls.
"""

import random
from collections import Counter
from itertools import groupby

import pytest

from hookpost_core.runtime import concurrency
from hookpost_core.store import event_store
from tests.promises.stories import STORIES, Ending
from tests.world import faults
from tests.world.faults import Fault, Injection
from tests.world.stack import SECOND


@pytest.fixture(autouse=True)
def repeatable_and_quick(monkeypatch):
    monkeypatch.setattr(concurrency, "WIDTH", 1)
    monkeypatch.setattr(event_store, "PARTITIONS", 1)


def calls_of(world, story):
    calls = []
    play = story(world)
    next(play)
    world.aws.observers.append(lambda call: calls.append(faults.describe(call)))
    try:
        ending = next(play)
    finally:
        world.aws.observers.pop()
    check(world, ending, None)
    return [(call, number) for call, times in Counter(calls).items() for number in range(times)]


def check(world, ending, struck):
    """Gives the number of attempts that are listed as interrupted."""
    world.settle()
    if not isinstance(ending, Ending):
        return ending()
    return sum(check_endpoint(e, ending, struck) for e in (ending.endpoint, ending.twin) if e)


def check_endpoint(endpoint, ending, struck):
    deliveries = [endpoint.delivery(d["id"]) for d in reversed(endpoint.deliveries())]
    real = [[a for a in d["attempts"] if a["error"] != "interrupted"] for d in deliveries]

    # 1: each event has arrived, or stands in the list.
    assert [d["status"] for d in deliveries] == ending.statuses
    assert {d["eventId"] for d in deliveries if d["status"] == "succeeded"} == set(
        endpoint.receiver.events(200)
    )

    # 2: every POST is listed, and only a fault at the claim or the record interrupts one.
    assert [len(attempts) for attempts in real] == ending.attempts
    interrupted = sum(len(d["attempts"]) for d in deliveries) - sum(map(len, real))
    assert interrupted <= (struck is not None and struck.startswith("SenderFunction"))
    for delivery, attempts in zip(deliveries, real, strict=True):
        posts = [r for r in endpoint.requests if r.headers["x-hookpost-delivery"] == delivery["id"]]
        posted = [int(r.headers["x-hookpost-attempt"]) for r in posts]
        listed = [a["number"] for a in delivery["attempts"]]
        assert listed == list(range(1, delivery["attemptCount"] + 1))
        assert len(posted) == len(set(posted))
        assert {a["number"] for a in attempts} <= set(posted) <= set(listed)

        # 3: the same bytes and ids each time, signed for that moment.
        for request in posts:
            assert request.body.decode() == (delivery["body"] or posts[0].body.decode())
            assert request.headers["webhook-id"] == delivery["eventId"]
            assert int(request.headers["webhook-timestamp"]) == request.at // SECOND

    if ending.order:
        assert [
            data for data, _ in groupby(r.json["data"] for r in endpoint.requests)
        ] == ending.order
    assert endpoint.get()["deliveryStats"]["totalAttempts"] <= sum(map(len, real))
    if ending.operator:
        heard = {r.headers["webhook-id"]: r.json["type"] for r in ending.operator.requests}
        assert list(heard.values()) == ending.announced
    return interrupted


def check_mail(world, ending, struck, fault):
    # SES may have taken an email although we never learned of it, or noted it.
    may_repeat = fault not in (Fault.REQUEST_LOST, Fault.RACED) and (
        "SendEmail" in struck or "PutItem tenant" in struck
    )
    assert ending.emails <= len(world.mail) <= ending.emails + may_repeat * ending.emails


def play(world, story, description, number, fault):
    steps = story(world)
    next(steps)
    with Injection(world, description, number, fault) as injection:
        ending = next(steps)
    assert injection.struck, "the story did not repeat itself"
    interrupted = check(world, ending, description)
    assert not interrupted or fault.name.startswith(("FAILS", "KILLED"))
    if isinstance(ending, Ending) and ending.emails is not None:
        check_mail(world, ending, description, fault)


@pytest.mark.parametrize("story", STORIES)
def test_the_promises_hold_whichever_call_fails(new_world, story, pytestconfig):
    calls = calls_of(new_world(), story)
    assert calls
    dice = random.Random(story.__name__)
    for fault in Fault:
        struck = [call for call in calls if faults.applies(fault, call[0])]
        if not pytestconfig.option.thorough:
            struck = dice.sample(struck, min(len(struck), 1))
        for description, number in struck:
            try:
                play(new_world(), story, description, number, fault)
            except AssertionError as error:
                error.add_note(f"At call {number} of {description}: {fault.value}.")
                raise
