"""A state machine that mixes features, faults and users' actions at random.

It drives two endpoints of one tenant: "ordered", and "limited", which has a rate limit. A rule's
`side` says which of the two it acts on. The machine checks that the order is kept, that every event
is sent in the end, and that a job's counts match what the receiver saw. The last two tests break
the product on purpose, to show that the machine would notice.
"""

from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from math import inf

import pytest
from botocore.exceptions import ConnectionClosedError
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from msgspec import structs

from hookpost_core.model.delivery import transitions
from hookpost_core.ordering import lines
from hookpost_core.runtime import concurrency
from tests.promises.endpoint_model import EndpointModel, Publish
from tests.world import thoroughness
from tests.world.stack import MINUTE, SECOND, Killed

# A number with which a rule picks a message or an event, modulo how many there are.
PICK = st.integers(0, 20)
SIDE = st.sampled_from(["ordered", "ordered", "limited"])


@pytest.fixture(autouse=True)
def repeatable(monkeypatch):
    """Use one thread, because no seed can reproduce a race between threads.

    The rules stage their own races instead.
    """
    monkeypatch.setattr(concurrency, "MAX_WORKERS", 1)


def event(number):
    return {"tenant": "acme", "type": "a", "data": number, "idempotencyKey": str(number)}


class Machine(RuleBasedStateMachine):
    """Hypothesis calls the rules in a random order, and checks the invariant after each."""

    def __init__(self, world):
        super().__init__()
        # Start on a whole second. Schedules are in whole seconds, so a run would otherwise depend
        # on the fraction of a second at which it began.
        world.clock.sleep(-world.clock.now() % SECOND)
        self.world, self.publishes, self.ticks, self.erased = world, {}, count(), set()
        self.sides = {
            "ordered": EndpointModel(world, self.publishes, ordered=True),
            "limited": EndpointModel(world, self.publishes, rateLimit=2),
        }

    @initialize(lag=st.sampled_from([0, 500, 1500]), rate=st.sampled_from([None, 1, 1]))
    def set_up(self, lag, rate):
        self.world.aws.indexes.lag = lag
        self.sides["ordered"].change(rateLimit=rate)

    def pick_event(self, pick):
        return pick % len(self.publishes)

    def take_message(self, pick):
        queued = self.world.queued()
        return queued.pop(pick % len(queued))

    @contextmanager
    def intercepting_after(self, calls, disturb):
        """Let the first `calls` AWS calls through, and hand each later one to `disturb(send)`."""
        calls_left = iter(range(calls))
        self.world.aws.interceptor = lambda _, send: (
            disturb(send) if next(calls_left, None) is None else send()
        )
        yield
        self.world.aws.interceptor = None

    # Publishing

    def begin_publish(self):
        """Tell the models that a new event is about to be published, and return its number."""
        number = len(self.publishes)
        self.publishes[number] = Publish(next(self.ticks))
        for side in self.sides.values():
            side.in_order |= {number} if side.ordered else set()
        return number

    @rule(size=st.integers(1, 3), behind=st.sampled_from([0, 0, 200]))
    def publish(self, size, behind=0):
        """Publish `size` events in one request, on a machine whose clock is `behind` ms slow."""
        now, events = self.world.clock.now(), []
        for _ in range(size):
            events.append(event(number := self.begin_publish()))
            self.publishes[number].answered = next(self.ticks)
        self.world.clock.set(now - behind)
        if size == 1:
            self.world.post("/v1/events", events[0])
        else:
            results = self.world.post("/v1/events/batch", {"events": events})["results"]
            assert {result["status"] for result in results} == {202}
        self.world.clock.move_to(now + 1)

    @rule(calls=st.integers(1, 9), fault=st.sampled_from([Killed, ConnectionClosedError]))
    def a_publish_breaks_off(self, calls, fault):
        def fail(_send):
            raise fault(endpoint_url="aws") if fault is ConnectionClosedError else fault

        number = self.begin_publish()
        with self.intercepting_after(calls, fail), suppress(Killed):
            if self.world.request("POST", "/v1/events", event(number)).status == 202:
                self.publishes[number].answered = next(self.ticks)

    def unanswered(self):
        """Return the events whose publish broke off, and that have not been repeated or erased."""
        return [n for n, p in self.publishes.items() if p.answered == inf and n not in self.erased]

    @precondition(unanswered)
    @rule()
    def a_publish_is_repeated(self):
        number = self.unanswered()[0]
        self.world.post("/v1/events", event(number))
        self.publishes[number].answered = next(self.ticks)

    # What goes wrong

    @rule(side=SIDE, up=st.booleans())
    def receiver_goes(self, side, up):
        self.sides[side].up = up

    @precondition(lambda self: self.world.queued())
    @rule(pick=PICK, fate=st.sampled_from(["dropped", "repeated", "late", "early"]))
    def disturb_a_wakeup(self, pick, fate):
        message = self.take_message(pick)
        if fate == "repeated":
            self.world.queued().extend([message, replace(message, id=f"{message.id}+")])
        elif fate == "late":
            self.world.queued().append(replace(message, at=message.at + 5 * MINUTE))
        elif fate == "early":
            self.world.deliver([message])

    @precondition(lambda self: self.world.queued())
    @rule(pick=PICK, skipped=st.booleans())
    def a_second_sender_comes_during_a_post(self, pick, skipped):
        """Deliver a message again while its POST to the ordered endpoint is still under way.

        With `skipped`, the delivery is cancelled first, so that the next one becomes first in line.
        """
        message, side = self.take_message(pick), self.sides["ordered"]

        def meanwhile(number):
            if skipped:
                side.act("cancel", number)
            self.world.deliver([replace(message)])

        side.during_post = meanwhile
        self.world.deliver([message])
        side.during_post = None

    @precondition(lambda self: self.world.queued())
    @rule(pick=PICK, calls=st.integers(0, 12), fate=st.sampled_from(["killed", "raced"]))
    def a_function_is_struck(self, pick, calls, fate):
        """Deliver a message, and kill or race its function after `calls` AWS calls."""
        message = self.take_message(pick)

        def disturb(send):
            if fate == "killed":
                raise Killed
            self.world.aws.interceptor = None
            self.world.deliver([replace(message)])
            return send()

        with self.intercepting_after(calls, disturb):
            self.world.deliver([message])

    @rule(duration=st.sampled_from([0, SECOND, 30 * SECOND, 15 * MINUTE]))
    def time_passes(self, duration):
        self.world.run(duration)
        if duration > SECOND:
            self.world.monitor()

    # What people do

    @precondition(lambda self: self.publishes)
    @rule(side=SIDE, pick=PICK, action=st.sampled_from(["cancel", "resend", "resend"]))
    def act_on_a_delivery(self, side, pick, action):
        line = self.sides[side].line
        number = line[pick % len(line)] if line and pick < 15 else self.pick_event(pick)
        self.sides[side].act(action, number)

    @precondition(lambda self: self.publishes)
    @rule(pick=PICK)
    def erase(self, pick):
        number = self.pick_event(pick)
        for found in self.world.everything("/v1/tenants/acme/events", idempotencyKey=number):
            self.world.call("DELETE", f"/v1/tenants/acme/events/{found['id']}/data")
            self.erased.add(number)
            for side in self.sides.values():
                side.drop([number])

    @rule(side=SIDE, include=st.sampled_from(["exhausted", "missed", "all", "all", "pending"]))
    def replay(self, side, include):
        self.sides[side].replay(include)

    @rule(side=SIDE)
    def new_url(self, side):
        model = self.sides[side]
        model.change(url=f"{model.endpoint.receiver.url}/{next(self.ticks)}")

    @rule(side=SIDE, rate=st.sampled_from([None, 1, 3]))
    def new_rate_limit(self, side, rate):
        if self.sides[side].endpoint.get()["rateLimit"] != rate:
            self.sides[side].change(rateLimit=rate)

    @rule(side=SIDE, held=st.sampled_from(["send", "send", "send", "cancel"]))
    def disable_or_enable(self, side, held="send"):
        self.sides[side].disable_or_enable(held)

    @precondition(lambda self: len(self.sides["ordered"].line) > 2 or not self.ordered)
    @rule()
    def switch_ordered(self):
        self.sides["ordered"].change(ordered=not self.ordered)

    @property
    def ordered(self):
        return self.sides["ordered"].ordered

    # Checks

    @invariant()
    def the_order_holds(self):
        assert not [fault for side in self.sides.values() for fault in side.violations]

    def come_to_rest(self):
        """Make both endpoints healthy, let the stack settle, and check both models."""
        for side in self.sides.values():
            side.make_healthy()
        self.world.settle()
        for side in self.sides.values():
            side.check_at_rest()

    @precondition(lambda self: len(self.publishes) > 2)
    @rule(side=SIDE, pick=PICK, moved=st.booleans())
    def a_replay_counts_what_the_receiver_saw(self, side, pick, moved):
        """Check a replay's counts. With `moved`, a new URL first cuts an earlier replay short."""
        self.come_to_rest()
        model = self.sides[side]
        if moved:
            model.replay("all")
            self.world.run(SECOND // 2)
            self.new_url(side)
        model.refused, since = {self.pick_event(pick)}, len(model.posts)
        model.replay("all")
        self.world.settle()
        model.check_job(since)
        model.check_at_rest()
        model.refused = set()

    @rule(size=st.integers(1, 3))
    def a_release_counts_what_the_receiver_saw(self, size):
        """Check the counts of a release: the job that sends held deliveries after enabling."""
        self.come_to_rest()
        model = self.sides["limited"]
        model.disable_or_enable()
        model.refused, since = {len(self.publishes)}, len(model.posts)
        self.publish(size)
        model.disable_or_enable()
        self.world.settle()
        model.check_job(since)
        model.refused = set()

    def teardown(self):
        """Check that nothing is lost or stuck: every event arrives, unless it was dropped."""
        while self.unanswered():
            self.a_publish_is_repeated()
        self.come_to_rest()
        for side in self.sides.values():
            side.replay("exhausted")
        self.come_to_rest()
        for side in self.sides.values():
            assert set(self.publishes) <= side.arrived | side.dropped


def test_the_promises_hold_where_features_meet(new_world, machine_seed, pytestconfig):
    thoroughness.play(lambda: Machine(new_world()), machine_seed, pytestconfig)


@pytest.mark.faults
def test_a_resend_that_waits_in_line_does_not_use_up_the_pace_of_the_release(world):
    """Event 0 is older than event 1, but behind it in the line because its publish broke off."""
    machine = Machine(world)
    machine.set_up(lag=500, rate=1)
    machine.disable_or_enable("ordered")
    machine.a_publish_breaks_off(calls=5, fault=ConnectionClosedError)
    machine.publish(size=1)
    machine.a_publish_is_repeated()
    machine.sides["ordered"].act("resend", 0)
    machine.time_passes(SECOND)
    machine.disable_or_enable("ordered")
    world.run(MINUTE)
    assert machine.sides["ordered"].posts == [(1, 200), (0, 200)]


def test_without_the_lock_the_order_does_not_hold(world, monkeypatch):
    locked = lines.locked
    monkeypatch.setattr(
        lines, "locked", lambda line, *rest: locked(structs.replace(line, locked_until=0), *rest)
    )
    machine = Machine(world)
    machine.disable_or_enable("limited")
    world.queued().clear()
    machine.publish(size=2)
    machine.a_second_sender_comes_during_a_post(pick=0, skipped=True)
    with pytest.raises(AssertionError, match="two attempts at once"):
        machine.the_order_holds()


def test_a_resend_that_outlived_its_place_in_line_would_be_noticed(world, monkeypatch):
    monkeypatch.setattr(transitions, "_ended", transitions._unscheduled)
    machine = Machine(world)
    machine.publish(size=2)
    for _ in range(2):
        machine.sides["ordered"].act("resend", 0)
    world.run(MINUTE)
    with pytest.raises(AssertionError, match="0 came after a later event"):
        machine.the_order_holds()
