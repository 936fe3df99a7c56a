"""Random mixes of traffic, queue faults and people's actions, checked against a plain model."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from tests.world import thoroughness
from tests.world.stack import HOUR, MINUTE, SECOND, instant

POLICY = {"delays": [20, 1000], "maxAttempts": 3}
PICK = st.integers(0, 20)


@dataclass
class Owed:
    """What the model knows of one delivery."""

    event: str
    data: int
    resends: int = 0
    recoveries: int = 0
    dropped: bool = False  # it may have been open when it, or the backlog, was cancelled
    cancelled_after: int | None = None  # attempts
    asked_for: bool = False  # by a replay of what was missed


class Machine(RuleBasedStateMachine):
    def __init__(self, world):
        super().__init__()
        self.world = world
        self.endpoint = world.endpoint(retryPolicy=POLICY)
        self.owed = {}
        self.missed = {}  # events that the endpoint did not take, until a replay makes a delivery
        self.state = "enabled"
        self.posts_checked = 0
        self.sent_before = []
        self.was_ever_disabled = False

    def teardown(self):
        self.everything_settles()

    @rule(times=st.integers(1, 2))
    def publish(self, times):
        data = len(self.owed)
        for _ in range(times):
            event = self.world.publish(data, idempotencyKey=f"{data}-{self.state == 'deleted'}")
        assert len(event["deliveries"]) == (self.state != "deleted")
        for delivery in event["deliveries"]:
            self.owed[delivery["id"]] = Owed(event["id"], data)

    @precondition(lambda self: self.state != "deleted")
    @rule()
    def publish_one_that_is_missed(self):
        self.endpoint.patch(eventTypes=["other"])
        event = self.world.publish(-1)
        self.endpoint.patch(eventTypes=[])
        self.missed[event["id"]] = Owed(event["id"], -1)

    @rule(up=st.booleans())
    def receiver_goes(self, up):
        self.endpoint.receiver.answer = 200 if up else 500

    @precondition(lambda self: self.world.queued())
    @rule(pick=PICK, fate=st.sampled_from(["dropped", "repeated", "late", "early", "raced"]))
    def disturb_a_wakeup(self, pick, fate):
        queued = self.world.queued()
        message = queued.pop(pick % len(queued))
        self.sent_before.append(message)
        if fate == "repeated":
            queued += [message, replace(message, id=f"{message.id}+")]
        elif fate == "late":
            queued.append(replace(message, at=message.at + 5 * MINUTE))
        elif fate == "early":
            self.world.deliver([message])
        elif fate == "raced":
            self.race(message)

    def race(self, message):
        """A second sender serves the same message between the first one's read and its claim."""

        def second_sender(call, send):
            if call.operation == "PutItem":
                self.world.aws.interceptor = None
                self.world.deliver([replace(message)])
            return send()

        self.world.aws.interceptor = second_sender
        self.world.deliver([message])
        self.world.aws.interceptor = None

    @precondition(lambda self: self.sent_before)
    @rule(pick=PICK)
    def an_old_wakeup_comes_again(self, pick):
        self.world.deliver([replace(self.sent_before[pick % len(self.sent_before)])])

    @rule(duration=st.sampled_from([0, 30 * SECOND, 5 * MINUTE, HOUR]))
    def time_passes(self, duration):
        self.world.run(duration)
        self.world.monitor()

    @precondition(lambda self: self.owed and self.state != "deleted")
    @rule(pick=PICK)
    def resend(self, pick):
        id = list(self.owed)[pick % len(self.owed)]
        self.endpoint.resend(id)
        self.owed[id].resends += 1

    @precondition(lambda self: self.state == "enabled")
    @rule(include=st.sampled_from(["exhausted", "missed", "all"]))
    def replay(self, include):
        self.endpoint.post("/recover", {"include": include})
        for owed in self.owed.values():
            owed.recoveries += include != "missed"
        for owed in self.missed.values():
            owed.asked_for |= include != "exhausted"
            owed.recoveries += include != "missed"

    @precondition(lambda self: self.owed)
    @rule(pick=PICK)
    def cancel(self, pick):
        id = list(self.owed)[pick % len(self.owed)]
        before = self.endpoint.delivery(id)["status"]
        answer = self.world.request("POST", f"{self.endpoint.path}/deliveries/{id}/cancel")
        assert answer.status == (409 if before in ("succeeded", "exhausted") else 200)
        if answer.status == 200:
            self.owed[id].dropped = True
            self.owed[id].cancelled_after = answer.json["attemptCount"]

    @precondition(lambda self: self.state == "enabled")
    @rule()
    def disable(self):
        self.state = self.endpoint.post("/disable")["status"]
        self.was_ever_disabled = True

    @precondition(lambda self: self.state == "disabled")
    @rule(held=st.sampled_from(["send", "send", "cancel"]), recover=st.booleans())
    def enable(self, held, recover):
        self.state = self.endpoint.post("/enable", {"held": held, "recover": recover})["status"]
        for owed in (*self.owed.values(), *self.missed.values()):
            owed.dropped |= held == "cancel"
            owed.recoveries += recover

    @precondition(lambda self: len(self.owed) > 3 and self.state != "deleted")
    @rule()
    def delete(self):
        self.world.call("DELETE", self.endpoint.path)
        self.state = "deleted"

    @invariant()
    def no_post_is_repeated_or_forbidden(self):
        for delivery in self.endpoint.deliveries() if self.missed else ():
            if owed := self.missed.pop(delivery["eventId"], None):
                assert owed.asked_for
                self.owed[delivery["id"]] = owed
        requests = self.endpoint.requests
        numbered = [
            (r.headers["x-hookpost-delivery"], r.headers["x-hookpost-attempt"]) for r in requests
        ]
        assert len(numbered) == len(set(numbered))
        for request in requests[self.posts_checked :]:
            owed = self.owed[request.headers["x-hookpost-delivery"]]
            assert (request.json["id"], request.json["data"]) == (owed.event, owed.data)
            assert self.state == "enabled" or (
                self.state == "disabled" and (owed.resends or owed.recoveries)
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
        used_up = sum(self.check_delivery(id, owed) for id, owed in self.owed.items())
        if self.state == "enabled" and not self.was_ever_disabled:
            stopped = (self.endpoint.get()["job"] or {}).get("state") == "stopped"
            assert stopped or not any(owed.asked_for for owed in self.missed.values())
        if self.state != "deleted":
            assert self.endpoint.get()["deliveryStats"]["failedDeliveries"] == used_up

    def check_delivery(self, id, owed):
        """Returns whether it used up its retries."""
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
        assert triggers["manual"] <= owed.resends + owed.recoveries
        if owed.cancelled_after is None:
            assert triggers["manual"] >= owed.resends or self.state == "deleted"
        else:
            assert all(a["trigger"] == "manual" for a in attempts[owed.cancelled_after :])

        scheduled = [a for a in attempts if a["trigger"] == "scheduled"]
        used_up = [a["statusCode"] for a in scheduled] == [500] * POLICY["maxAttempts"]
        if not self.was_ever_disabled:  # enabling sends what is held at once
            for delay, (one, other) in zip(POLICY["delays"], pairwise(scheduled), strict=False):
                assert instant(other["startedAt"]) - instant(one["startedAt"]) >= delay * SECOND

        if 200 in codes:
            expected = "succeeded"
        elif used_up:
            expected = "exhausted"
        elif owed.dropped or self.state == "deleted":
            expected = "cancelled"
        else:
            expected = "held" if self.state == "disabled" else "succeeded or exhausted"
        assert delivery["status"] == expected
        return used_up


def test_the_promises_hold_in_any_mix(new_world, machine_seed, pytestconfig):
    thoroughness.play(lambda: Machine(new_world()), machine_seed, pytestconfig)
