"""A model of what one endpoint must receive, for the state machine in test_mixed_machine.py.

The model goes by what was asked of the API and by what the receiver saw. It never reads the table.
A "line" is an ordered endpoint's queue of waiting deliveries. A "replay" is the job that a POST to
the endpoint's `/recover` route starts.
"""

from dataclasses import dataclass
from math import inf

POLICY = {"delays": [400], "maxAttempts": 2}


@dataclass
class Publish:
    """When a publish began and was answered, in ticks of a counter that all publishes share.

    `answered` is infinite for a publish that broke off and has not been repeated.
    """

    began: int
    answered: float = inf

    def precedes(self, other):
        """Return whether this publish was answered before `other` began, and so comes first."""
        return self.answered < other.began


class EndpointModel:
    """An endpoint, its receiver, and what that receiver is expected to get.

    An event is identified by its number, which is also its data and its idempotency key.
    `publishes` maps each number to its `Publish`.
    """

    def __init__(self, world, publishes, **fields):
        self.world, self.publishes = world, publishes
        self.endpoint = world.endpoint(self.answer, retryPolicy=POLICY, **fields)
        # The receiver answers 500 while it is not up, and always to the events in `refused`.
        self.up, self.refused = True, set()
        self.enabled, self.ordered = True, fields.get("ordered", False)
        self.posts = []  # (event, status), in the order of arrival
        self.in_order = set()  # the events that must arrive in the order of publishing
        self.dropped = set()  # the events that were cancelled or erased, and need not arrive
        # Events that were resent or replayed after they had ended, and so may arrive out of order.
        self.may_skip_the_line = set()
        # For each event that a replay must send, the index in `posts` from which a POST counts.
        self.replay_due_from = {}
        # While a replay with `include: all` is running: how many POSTs and how many events there
        # were when it was first requested.
        self.replay_all_began = None
        # `in_flight` has the ordered events whose POST is being answered. `during_post` is a
        # function to call once, in the middle of the next POST. `violations` describes each breach
        # of the order.
        self.in_flight, self.during_post, self.violations = [], None, []

    # The receiver

    def answer(self, _sock, request):
        """Record a POST, check that it keeps the order, and return the receiver's status code."""
        event = request.json["data"]
        status = 200 if self.up and event not in self.refused else 500
        from_the_line = event in self.in_order and event not in self.may_skip_the_line
        if from_the_line:
            self.violations += self.violations_of_order(event)
            self.in_flight.append(event)
        self.posts.append((event, status))
        if meanwhile := self.during_post:
            self.during_post = None
            meanwhile(event)
        if from_the_line:
            self.in_flight.remove(event)
        return status

    def violations_of_order(self, event):
        """Yield a message for each way in which a POST of this event now breaks the order."""
        publish = self.publishes[event]
        if self.in_flight:
            yield "two attempts at once"
        if any(self.publishes[other].precedes(publish) for other in self.line):
            yield f"{event} overtook an earlier event"
        sent = {other for other, _ in self.posts} & (self.in_order - self.may_skip_the_line)
        if any(publish.precedes(self.publishes[other]) for other in sent):
            yield f"{event} came after a later event"

    @property
    def arrived(self):
        return {event for event, status in self.posts if status == 200}

    @property
    def line(self):
        """The ordered events that have neither arrived nor been dropped."""
        return sorted(self.in_order - self.arrived - self.dropped)

    # What people ask for

    def deliveries(self):
        """Return the endpoint's deliveries by event number.

        An event whose publish broke off may have no delivery.
        """
        numbers = {
            event["id"]: int(event["idempotencyKey"])
            for event in self.world.everything("/v1/tenants/acme/events")
        }
        listed = self.endpoint.deliveries()
        return {numbers[d["eventId"]]: d for d in listed if d["eventId"] in numbers}

    def act(self, action, event):
        """Ask the API to "cancel" or "resend" the event's delivery, if it has one."""
        if delivery := self.deliveries().get(event):
            path = f"{self.endpoint.path}/deliveries/{delivery['id']}/{action}"
            accepted = self.world.request("POST", path).status < 300
            if accepted and action == "cancel":
                self.drop([event])
            elif accepted and delivery["status"] not in ("pending", "held"):
                self.may_skip_the_line.add(event)

    def drop(self, events):
        """Stop expecting these events to arrive."""
        self.dropped.update(events)
        self.replay_due_from = {
            e: at for e, at in self.replay_due_from.items() if e not in self.dropped
        }

    def change(self, **fields):
        self.endpoint.patch(**fields)
        self.replay_all_began = None
        if "ordered" in fields:
            self.ordered, self.in_order = fields["ordered"], set()

    def disable_or_enable(self, held="send"):
        """Disable the endpoint, or else enable it and "send" or "cancel" its held deliveries."""
        if self.enabled:
            self.endpoint.post("/disable")
            self.replay_due_from = {}  # disabling stops a recovery
        else:
            self.endpoint.post("/enable", {"held": held, "recover": False})
            if held == "cancel":
                self.drop(self.publishes)
                # Which deliveries are cancelled depends on their time, and a later publish may use
                # a clock that is behind. Move on far enough that no later event is cancelled too.
                self.world.clock.sleep(1000)
        self.enabled, self.replay_all_began = not self.enabled, None

    def replay(self, include):
        """Start a replay, and note which events it must send."""
        if self.job().get("state") != "running" or self.job()["kind"] != "recover":
            self.replay_all_began = None
        self.forget_a_replay_that_stopped()
        wanted = {"exhausted": ["exhausted"], "all": ["exhausted", "succeeded"]}.get(include, [])
        for event, delivery in self.deliveries().items():
            if delivery["status"] in wanted and event not in self.dropped:
                self.replay_due_from[event] = self.first_post_that_counts(event)
        if include == "all":
            self.may_skip_the_line.update(self.publishes)
            self.replay_all_began = self.replay_all_began or (len(self.posts), len(self.publishes))
        # If a publish broke off, the replay may create the missing delivery. That delivery does not
        # join the line, so its order is not promised.
        if include in ("all", "missed"):
            self.in_order -= {e for e, publish in self.publishes.items() if publish.answered == inf}
        self.endpoint.post("/recover", {"include": include})

    def first_post_that_counts(self, event):
        """Return the index in `posts` from which a POST of this event satisfies a new replay.

        That is usually the next POST. But a second request for a replay that is still running does
        not send again what the replay has already delivered, so earlier POSTs may count.
        """
        if self.replay_all_began is None or event not in self.arrived:
            return len(self.posts)
        posts, events = self.replay_all_began
        only_its_first_attempt = [e for e, _ in self.posts].count(event) == 1
        return len(self.posts) if event >= events and only_its_first_attempt else posts

    def job(self):
        return self.endpoint.get()["job"] or {}

    def forget_a_replay_that_stopped(self):
        if self.job().get("state") == "stopped":
            self.replay_due_from = {}

    # Checks

    def make_healthy(self):
        """Make the receiver accept every event, and enable the endpoint."""
        self.up, self.refused = True, set()
        if not self.enabled:
            self.disable_or_enable()

    def check_at_rest(self):
        """Check that everything due has been sent, in order, with no attempt made twice.

        Call this once the stack has settled.
        """
        assert not self.violations
        assert not [e for e in self.line if self.publishes[e].answered < inf], "the line stands"
        self.forget_a_replay_that_stopped()
        for event, index in self.replay_due_from.items():
            assert event in dict(self.posts[index:]), f"the replay left out {event}"
        assert self.job().get("state") != "running"
        assert not {d["status"] for d in self.endpoint.deliveries()} & {"pending", "held"}
        numbered = [
            (r.headers["x-hookpost-delivery"], r.headers["x-hookpost-attempt"])
            for r in self.endpoint.requests
        ]
        assert len(numbered) == len(set(numbered))

    def check_job(self, since):
        """Check the latest job's counts against the POSTs from the index `since` on.

        A job counts only the first attempt that it causes for each event, and not the retries.
        """
        statuses, job = list(dict(reversed(self.posts[since:])).values()), self.job()
        figures = [job["delivered"], job["failed"]]
        assert figures == [statuses.count(200), statuses.count(500)]
        assert job["state"] == "stopped" or (job["total"], job["waiting"]) == (len(statuses), 0)
