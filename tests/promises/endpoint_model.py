"""What one endpoint is owed, judging by what was asked of the API and what its receiver saw."""

from dataclasses import dataclass
from math import inf

POLICY = {"delays": [400], "maxAttempts": 2}


@dataclass
class Publish:
    """When it began and was answered, on a counter that all publishes share."""

    began: int
    answered: float = inf

    def precedes(self, other):
        return self.answered < other.began


class EndpointModel:
    """Events are known by their data, which is their number."""

    def __init__(self, world, publishes, **fields):
        self.world, self.publishes = world, publishes
        self.endpoint = world.endpoint(self.answer, retryPolicy=POLICY, **fields)
        self.up, self.refused = True, set()
        self.enabled, self.ordered = True, fields.get("ordered", False)
        self.posts = []  # (event, status), in the order of arrival
        self.in_order = set()  # the events that are promised their turn
        self.dropped = set()  # cancelled or erased
        self.may_skip_the_line = set()  # resent or replayed once they had ended
        self.owed_again = {}  # event -> a replay owes it a POST from this index of `posts` on
        self.first_ask = None  # of the replay of all that is under way: (posts, events) until then
        self.in_flight, self.during_post, self.violations = [], None, []

    # The receiver

    def answer(self, _sock, request):
        event = request.json["data"]
        status = 200 if self.up and event not in self.refused else 500
        from_the_line = event in self.in_order and event not in self.may_skip_the_line
        if from_the_line:
            self.violations += self.faults_of_order(event)
            self.in_flight.append(event)
        self.posts.append((event, status))
        if meanwhile := self.during_post:
            self.during_post = None
            meanwhile(event)
        if from_the_line:
            self.in_flight.remove(event)
        return status

    def faults_of_order(self, event):
        own = self.publishes[event]
        if self.in_flight:
            yield "two attempts at once"
        if any(self.publishes[other].precedes(own) for other in self.line):
            yield f"{event} overtook an earlier event"
        sent = {other for other, _ in self.posts} & (self.in_order - self.may_skip_the_line)
        if any(own.precedes(self.publishes[other]) for other in sent):
            yield f"{event} came after a later event"

    @property
    def arrived(self):
        return {event for event, status in self.posts if status == 200}

    @property
    def line(self):
        return sorted(self.in_order - self.arrived - self.dropped)

    # What people ask for

    def deliveries(self):
        """By event. A publish that broke off may have made none."""
        numbers = {
            event["id"]: int(event["idempotencyKey"])
            for event in self.world.everything("/v1/tenants/acme/events")
        }
        found = self.endpoint.deliveries()
        return {numbers[d["eventId"]]: d for d in found if d["eventId"] in numbers}

    def act(self, action, event):
        if delivery := self.deliveries().get(event):
            path = f"{self.endpoint.path}/deliveries/{delivery['id']}/{action}"
            accepted = self.world.request("POST", path).status < 300
            if accepted and action == "cancel":
                self.drop([event])
            elif accepted and delivery["status"] not in ("pending", "held"):
                self.may_skip_the_line.add(event)

    def drop(self, events):
        self.dropped.update(events)
        self.owed_again = {e: at for e, at in self.owed_again.items() if e not in self.dropped}

    def change(self, **fields):
        self.endpoint.patch(**fields)
        self.first_ask = None
        if "ordered" in fields:
            self.ordered, self.in_order = fields["ordered"], set()

    def disable_or_enable(self, held="send"):
        if self.enabled:
            self.endpoint.post("/disable")
            self.owed_again = {}  # disabling stops a recovery
        else:
            self.endpoint.post("/enable", {"held": held, "recover": False})
            if held == "cancel":
                self.drop(self.publishes)
                self.world.clock.sleep(1000)  # what is dropped goes by the clock
        self.enabled, self.first_ask = not self.enabled, None

    def replay(self, include):
        if self.job().get("state") != "running" or self.job()["kind"] != "recover":
            self.first_ask = None
        self.forget_a_replay_that_stopped()
        wanted = {"exhausted": ["exhausted"], "all": ["exhausted", "succeeded"]}.get(include, [])
        for event, delivery in self.deliveries().items():
            if delivery["status"] in wanted and event not in self.dropped:
                self.owed_again[event] = self.owed_from(event)
        if include == "all":
            self.may_skip_the_line.update(self.publishes)
            self.first_ask = self.first_ask or (len(self.posts), len(self.publishes))
        if include in ("all", "missed"):  # the job may make their deliveries, outside the line
            self.in_order -= {e for e, publish in self.publishes.items() if publish.answered == inf}
        self.endpoint.post("/recover", {"include": include})

    def owed_from(self, event):
        """Asking again for the same replay does not repeat what it has delivered."""
        if self.first_ask is None or event not in self.arrived:
            return len(self.posts)
        posts, events = self.first_ask
        only_its_first_attempt = [e for e, _ in self.posts].count(event) == 1
        return len(self.posts) if event >= events and only_its_first_attempt else posts

    def job(self):
        return self.endpoint.get()["job"] or {}

    def forget_a_replay_that_stopped(self):
        if self.job().get("state") == "stopped":
            self.owed_again = {}

    # Checks

    def mend(self):
        self.up, self.refused = True, set()
        if not self.enabled:
            self.disable_or_enable()

    def check_at_rest(self):
        assert not self.violations
        assert not [e for e in self.line if self.publishes[e].answered < inf], "the line stands"
        self.forget_a_replay_that_stopped()
        for event, index in self.owed_again.items():
            assert event in dict(self.posts[index:]), f"the replay left out {event}"
        assert self.job().get("state") != "running"
        assert not {d["status"] for d in self.endpoint.deliveries()} & {"pending", "held"}
        numbered = [
            (r.headers["x-hookpost-delivery"], r.headers["x-hookpost-attempt"])
            for r in self.endpoint.requests
        ]
        assert len(numbered) == len(set(numbered))

    def check_job(self, since):
        """A job counts each event's first attempt. The retries that may follow are not its own."""
        statuses, job = list(dict(reversed(self.posts[since:])).values()), self.job()
        figures = [job["delivered"], job["failed"]]
        assert figures == [statuses.count(200), statuses.count(500)]
        assert job["state"] == "stopped" or (job["total"], job["waiting"]) == (len(statuses), 0)
