"""A state machine that mixes traffic, queue faults and users' actions on one endpoint at random.

What the receiver gets and what the API shows are checked against a simple model of each delivery.
test_mixed_machine.py does the same for ordering and rate limits.
"""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from tests.world import thoroughness
from tests.world.stack import HOUR, MINUTE, SECOND, instant

POLICY = {"delays": [20, 1000], "maxAttempts": 3}
# A number with which a rule picks a message or a delivery, modulo how many there are.
PICK = st.integers(0, 20)


@dataclass
class ExpectedDelivery:
    """What the model knows of one delivery."""

    event: str
    data: int
    resends: int = 0  # how many were requested
    recoveries: int = 0  # how many were requested that may have sent it again
    # True if the delivery may have been cancelled, individually or with all held deliveries.
    dropped: bool = False
    attempts_when_cancelled: int | None = None  # set if it was cancelled individually
    replay_requested: bool = False  # for a missed event: a replay was told to include it


class Machine(RuleBasedStateMachine):
    """Hypothesis calls the rules in a random order, and checks the invariants after each."""

    def __init__(self, world):
        super().__init__()
        self.world = world
        self.endpoint = world.endpoint(retryPolicy=POLICY)
        self.expected = {}  # by delivery id
        # Events that did not match the endpoint when they were published, by event id. Each moves
        # to `expected` once a replay has created its delivery.
        self.missed = {}
        self.state = "enabled"
        self.posts_checked = 0
        self.old_wakeups = []
        self.was_ever_disabled = False

    def teardown(self):
        self.everything_settles()

    @rule(times=st.integers(1, 2))
    def publish(self, times):
        """Publish one event, `times` times with the same idempotency key."""
        data = len(self.expected)
        for _ in range(times):
            event = self.world.publish(data, idempotencyKey=f"{data}-{self.state == 'deleted'}")
        assert len(event["deliveries"]) == (self.state != "deleted")
        for delivery in event["deliveries"]:
            self.expected[delivery["id"]] = ExpectedDelivery(event["id"], data)

    @precondition(lambda self: self.state != "deleted")
    @rule()
    def publish_one_that_is_missed(self):
        self.endpoint.patch(eventTypes=["other"])
        event = self.world.publish(-1)
        self.endpoint.patch(eventTypes=[])
        self.missed[event["id"]] = ExpectedDelivery(event["id"], -1)

    @rule(up=st.booleans())
    def receiver_goes(self, up):
        self.endpoint.receiver.answer = 200 if up else 500

    @precondition(lambda self: self.world.queued())
    @rule(pick=PICK, fate=st.sampled_from(["dropped", "repeated", "late", "early", "raced"]))
    def disturb_a_wakeup(self, pick, fate):
        queued = self.world.queued()
        message = queued.pop(pick % len(queued))
        self.old_wakeups.append(message)
        if fate == "repeated":
            queued += [message, replace(message, id=f"{message.id}+")]
        elif fate == "late":
            queued.append(replace(message, at=message.at + 5 * MINUTE))
        elif fate == "early":
            self.world.deliver([message])
        elif fate == "raced":
            self.race(message)

    def race(self, message):
        """Let a second sender serve the message between the first one's read and its claim."""

        def second_sender(call, send):
            if call.operation == "PutItem":
                self.world.aws.interceptor = None
                self.world.deliver([replace(message)])
            return send()

        self.world.aws.interceptor = second_sender
        self.world.deliver([message])
        self.world.aws.interceptor = None

    @precondition(lambda self: self.old_wakeups)
    @rule(pick=PICK)
    def an_old_wakeup_comes_again(self, pick):
        self.world.deliver([replace(self.old_wakeups[pick % len(self.old_wakeups)])])

    @rule(duration=st.sampled_from([0, 30 * SECOND, 5 * MINUTE, HOUR]))
    def time_passes(self, duration):
        self.world.run(duration)
        self.world.monitor()

    @precondition(lambda self: self.expected and self.state != "deleted")
    @rule(pick=PICK)
    def resend(self, pick):
        id = list(self.expected)[pick % len(self.expected)]
        self.endpoint.resend(id)
        self.expected[id].resends += 1

    @precondition(lambda self: self.state == "enabled")
    @rule(include=st.sampled_from(["exhausted", "missed", "all"]))
    def replay(self, include):
        self.endpoint.post("/recover", {"include": include})
        for expected in self.expected.values():
            expected.recoveries += include != "missed"
        for expected in self.missed.values():
            expected.replay_requested |= include != "exhausted"
            expected.recoveries += include != "missed"

    @precondition(lambda self: self.expected)
    @rule(pick=PICK)
    def cancel(self, pick):
        id = list(self.expected)[pick % len(self.expected)]
        before = self.endpoint.delivery(id)["status"]
        answer = self.world.request("POST", f"{self.endpoint.path}/deliveries/{id}/cancel")
        assert answer.status == (409 if before in ("succeeded", "exhausted") else 200)
        if answer.status == 200:
            self.expected[id].dropped = True
            self.expected[id].attempts_when_cancelled = answer.json["attemptCount"]

    @precondition(lambda self: self.state == "enabled")
    @rule()
    def disable(self):
        self.state = self.endpoint.post("/disable")["status"]
        self.was_ever_disabled = True

    @precondition(lambda self: self.state == "disabled")
    @rule(held=st.sampled_from(["send", "send", "cancel"]), recover=st.booleans())
    def enable(self, held, recover):
        self.state = self.endpoint.post("/enable", {"held": held, "recover": recover})["status"]
        for expected in (*self.expected.values(), *self.missed.values()):
            expected.dropped |= held == "cancel"
            expected.recoveries += recover

    @precondition(lambda self: len(self.expected) > 3 and self.state != "deleted")
    @rule()
    def delete(self):
        self.world.call("DELETE", self.endpoint.path)
        self.state = "deleted"

    @invariant()
    def no_post_is_repeated_or_forbidden(self):
        """Check that no attempt was sent twice, and that the endpoint's state allowed each POST.

        A disabled endpoint may get only resends and recoveries, and a deleted one nothing.
        Deliveries that a replay has created are first added to the model.
        """
        for delivery in self.endpoint.deliveries() if self.missed else ():
            if expected := self.missed.pop(delivery["eventId"], None):
                assert expected.replay_requested
                self.expected[delivery["id"]] = expected
        requests = self.endpoint.requests
        numbered = [
            (r.headers["x-hookpost-delivery"], r.headers["x-hookpost-attempt"]) for r in requests
        ]
        assert len(numbered) == len(set(numbered))
        for request in requests[self.posts_checked :]:
            expected = self.expected[request.headers["x-hookpost-delivery"]]
            assert (request.json["id"], request.json["data"]) == (expected.event, expected.data)
            assert self.state == "enabled" or (
                self.state == "disabled" and (expected.resends or expected.recoveries)
            )
        self.posts_checked = len(requests)

    @invariant()
    def delivery_stats_are_what_the_receiver_saw(self):
        if self.state != "deleted":
            shown, statuses = self.endpoint.get(), [r.status for r in self.endpoint.requests]
            assert shown["deliveryStats"]["totalAttempts"] == len(statuses)
            assert shown["successRate"] == (
                statuses.count(200) / len(statuses) if statuses else None
            )

    @rule()
    def everything_settles(self):
        self.world.settle()
        self.no_post_is_repeated_or_forbidden()
        used_up = sum(self.check_delivery(id, expected) for id, expected in self.expected.items())
        if self.state == "enabled" and not self.was_ever_disabled:
            stopped = (self.endpoint.get()["job"] or {}).get("state") == "stopped"
            assert stopped or not any(
                expected.replay_requested for expected in self.missed.values()
            )
        if self.state != "deleted":
            assert self.endpoint.get()["deliveryStats"]["failedDeliveries"] == used_up

    def check_delivery(self, id, expected):
        """Check a settled delivery against the model, and return whether it used up its retries."""
        delivery = self.endpoint.delivery(id)
        attempts = delivery["attempts"]
        posts = [r for r in self.endpoint.requests if r.headers["x-hookpost-delivery"] == id]
        assert [(r.status, r.body.decode()) for r in posts] == [
            (a["statusCode"], delivery["body"]) for a in attempts
        ]

        codes = [a["statusCode"] for a in attempts]
        after_success = attempts[codes.index(200) + 1 :] if 200 in codes else []
        assert all(a["trigger"] == "manual" for a in after_success)
        triggers = Counter(a["trigger"] for a in attempts)
        assert triggers["manual"] <= expected.resends + expected.recoveries
        if expected.attempts_when_cancelled is None:
            assert triggers["manual"] >= expected.resends or self.state == "deleted"
        else:
            assert all(
                a["trigger"] == "manual" for a in attempts[expected.attempts_when_cancelled :]
            )

        scheduled = [a for a in attempts if a["trigger"] == "scheduled"]
        used_up = [a["statusCode"] for a in scheduled] == [500] * POLICY["maxAttempts"]
        # Enabling sends held retries at once, so after that the retry delays need not hold.
        if not self.was_ever_disabled:
            for delay, (one, other) in zip(POLICY["delays"], pairwise(scheduled), strict=False):
                assert instant(other["startedAt"]) - instant(one["startedAt"]) >= delay * SECOND

        if 200 in codes:
            expected_status = "succeeded"
        elif used_up:
            expected_status = "exhausted"
        elif expected.dropped or self.state == "deleted":
            expected_status = "cancelled"
        else:
            expected_status = "held" if self.state == "disabled" else "succeeded or exhausted"
        assert delivery["status"] == expected_status
        return used_up


def test_the_promises_hold_in_any_mix(new_world, machine_seed, pytestconfig):
    thoroughness.play(lambda: Machine(new_world()), machine_seed, pytestconfig)
