"""`World`, which invokes the stack's functions as AWS would, on a clock that the test controls.

Nothing runs in the background. A queue message waits until the test calls `run`, `settle` or
`deliver`. All times and durations are in milliseconds. The tenant is "acme" unless a test names
another.
"""

import json
import os
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from urllib.parse import urlencode

import boto3

from hookpost.local import gateway, provisioning, triggers
from hookpost.local.stack import DEFAULTS
from hookpost.local.template import Template, parameters
from hookpost_core.access import authentication
from hookpost_core.destinations.aws import roles
from hookpost_core.runtime.settings import settings
from hookpost_core.store import compaction, stops_store
from tests.world import aws, customer_aws
from tests.world.permissions import principal
from tests.world.receiver import Receiver

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
ORIGIN = "http://hookpost.test"
EVER = "1970-01-01T00:00:00Z"  # a `since` that leaves nothing out


class Killed(BaseException):
    """Ends an invocation on the spot, as a timeout or a crash would.

    It is a `BaseException` so that the functions' own `except Exception` cannot catch it.
    """


class Clock:
    """A clock that stands still until it is moved. It replaces `hookpost_core.runtime.clock`."""

    def __init__(self):
        self._now = time.time_ns() // 1_000_000
        self._lock = threading.Lock()

    def now(self):
        return self._now

    def set(self, instant):
        """Set the time, even to an earlier one."""
        self._now = instant

    def move_to(self, instant):
        """Move forward to `instant`. Do nothing if that time has already passed."""
        with self._lock:
            self._now = max(self._now, round(instant))

    def sleep(self, duration):
        """Move forward by `duration` at once. Unlike `World.run`, this delivers no messages."""
        self.move_to(self._now + duration)


@dataclass
class Message:
    """A message that waits in a queue, or that Scheduler is going to put there."""

    id: str
    queue: str  # the queue's ARN
    body: str
    at: int  # when it can next be delivered
    group: str | None = None  # the message group, by which SQS shares a queue fairly
    receives: int = 0  # how often a function has received it and failed to handle it
    attributes: dict | None = None


@dataclass
class Answer:
    """An HTTP response from the API or the dashboard."""

    status: int
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class World:
    """A freshly deployed, empty stack. A test uses it to act both as a user and as AWS.

    `key` is the admin key. `crashes` collects the exceptions that escaped from a queue's function,
    `dead_letters` the messages that ran out of receives, and `schedules` the schedules that
    `queued` has taken from Scheduler.
    """

    def __init__(self, mocked, template, clock):
        self.aws, self.template, self.clock = mocked, template, clock
        self.messages, self.dead_letters, self.schedules, self.crashes = [], [], [], []
        self.receivers = []
        self.pollers = []  # functions that `settle` calls, since no queue drives a poller
        self._ids = count()
        self.dynamodb = _client("dynamodb")
        mocked.empty()
        authentication._cache.clear()
        roles._session.cache_clear()
        stops_store.forget_copy()
        self.configure()
        self.key = provisioning.admin_key(template)

    def configure(self, **overrides):
        """Deploy again with these template parameters, and keep the stored data.

        A parameter that is not given goes back to its default, even if an earlier call has set it.
        """
        template = Template(self.template.values | parameters(DEFAULTS | overrides))
        self.gateway, self.handlers, self.triggers = gateway.Gateway(), {}, {}
        for function in template.functions():
            os.environ.update(function.environment)
            handler = _as_invocation(principal(function), function.load())
            self.handlers[function.name] = handler
            self.gateway.add_function(function, handler)
            for source in function.events("SQS"):
                if source.get("Enabled", True):
                    self.triggers[source["Queue"]] = (handler, source["BatchSize"])
        settings.cache_clear()

    def close(self):
        for receiver in self.receivers:
            receiver.server_close()

    # What users do

    def receiver(self, answer=200, **options):
        """Start a `Receiver` that gives this answer, and that is closed with the world."""
        self.receivers.append(Receiver(answer, now=self.clock.now, **options))
        return self.receivers[-1]

    def request(self, method, path, body=None, *, key=..., headers=None, **query):
        """Make an HTTP request to the stack, and return its `Answer` whatever the status.

        It carries the admin key, unless `key` is another key or None. A `body` of bytes is sent as
        it is, and any other as JSON. Each request moves the clock by 1 ms, so that no two have the
        same time.
        """
        self.clock.sleep(1)
        key = self.key if key is ... else key
        default_headers = {"host": "hookpost.test", "content-type": "application/json"}
        default_headers |= {"authorization": f"Bearer {key}"} if key else {}
        raw_body = (
            body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
        )
        target = f"{path}?{urlencode(query)}" if query else path
        answer = self.gateway.answer(
            gateway.event(method, target, default_headers | (headers or {}), raw_body)
        )
        return Answer(answer["statusCode"], answer["headers"], answer["body"])

    def call(self, method, path, body=None, **options):
        """Make a request that must succeed, and return its JSON, or None if it has no body."""
        answer = self.request(method, path, body, **options)
        assert answer.status < 300, answer.text
        return answer.json if answer.text else None

    def get(self, path, **query):
        return self.call("GET", path, **query)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def pages(self, path, **query):
        """Yield the items of each page of a list, following its cursor to the end."""
        page = self.get(path, **query)
        yield page["items"]
        while page["nextCursor"]:
            page = self.get(path, **query, cursor=page["nextCursor"])
            yield page["items"]

    def everything(self, path, **query):
        """Return the items of all pages of a list."""
        return [item for page in self.pages(path, **query) for item in page]

    def endpoint(self, answer=200, tenant="acme", **fields):
        """Create an endpoint with these API fields, and return it with its receiver.

        `answer` is an existing `Receiver`, or the answer that a new one is to give.
        """
        receiver = answer if isinstance(answer, Receiver) else self.receiver(answer)
        created = self.post(f"/v1/tenants/{tenant}/endpoints", {"url": receiver.url, **fields})
        return Endpoint(self, tenant, created["id"], created["secret"], receiver)

    def aws_endpoint(self, arn=customer_aws.QUEUE, tenant="acme", **fields):
        """Create an `aws` endpoint whose role trusts its tenant. `AwsDestinations` must be on."""
        self.aws.customer.trust(self.get(f"/v1/tenants/{tenant}/trust-policy")["stsExternalId"])
        target = {"arn": arn, "roleArn": customer_aws.ROLE}
        return self._without_url(tenant, kind="aws", target=target, **fields)

    def poll_endpoint(self, tenant="acme", **fields):
        return self._without_url(tenant, kind="poll", **fields)

    def _without_url(self, tenant, **fields):
        created = self.post(f"/v1/tenants/{tenant}/endpoints", fields)
        return Endpoint(self, tenant, created["id"], created["secret"], None)

    def publish(self, data=None, tenant="acme", type="invoice.paid", **fields):
        """Publish one event, and return the API's answer. Its attempts wait for `run`."""
        return self.post("/v1/events", {"tenant": tenant, "type": type, "data": data, **fields})

    def publish_many(self, number, tenant="acme", type="invoice.paid"):
        """Publish `number` events, whose data is 0, 1, 2 and so on, and return their ids."""
        events = [{"tenant": tenant, "type": type, "data": n} for n in range(number)]
        batches = (events[start : start + 100] for start in range(0, number, 100))
        answers = [self.post("/v1/events/batch", {"events": batch}) for batch in batches]
        return [result["event"]["id"] for answer in answers for result in answer["results"]]

    def new_key(self, scope, **fields):
        """Create an API key, and return the API's answer, which has its `id` and the `key`."""
        return self.post("/v1/keys", {"scope": scope, **fields})

    def enqueue(self, body):
        """Send a message to the intake queue, and return that `Message`."""
        text = body if isinstance(body, str) else json.dumps(body)
        _client("sqs").send_message(QueueUrl=self.template.values["IntakeQueue"], MessageBody=text)
        return self.queued()[-1]

    def rejects(self):
        """Return (body, key, reason) for up to ten messages that the intake has rejected."""
        response = _client("sqs").receive_message(
            QueueUrl=self.template.values["IntakeRejects"],
            MaxNumberOfMessages=10,
            MessageAttributeNames=["All"],
            VisibilityTimeout=0,
        )
        names = ("hookpost.key", "hookpost.reason")
        return [
            (m["Body"], *(m["MessageAttributes"][name]["StringValue"] for name in names))
            for m in response.get("Messages", ())
        ]

    # What AWS does

    def queued(self):
        """Collect new messages and schedules from moto, and return all the messages that wait.

        The result is the world's own list, so a test can change it to drop, repeat or reorder
        messages.
        """
        now = self.clock.now()
        # Rejected intake messages stay in moto, because no function reads their queue.
        rejects = self.template.values["IntakeRejects.Arn"]
        for queue, body, delay, group, attributes in self.aws.take_messages(except_queue=rejects):
            at = now + delay * SECOND
            self.messages.append(
                Message(str(next(self._ids)), queue, body, at, group, attributes=attributes)
            )
        for schedule in self.aws.take_schedules():
            at = datetime.strptime(schedule.schedule_expression + "Z", "at(%Y-%m-%dT%H:%M:%S)%z")
            assert at > datetime.fromtimestamp(now / 1000, UTC), "Scheduler was given a past time"
            self.schedules.append(schedule)
            # Scheduler is exact only to a minute, so assume that it fires as late as it may.
            latest = int(at.timestamp()) * SECOND + 59 * SECOND
            target = schedule.target
            self.messages.append(
                Message(str(next(self._ids)), target["Arn"], target["Input"], latest)
            )
        return self.messages

    def deliver(self, batch):
        """Invoke a queue's function with these messages, whether or not they are due.

        As in SQS, a message that the function fails to handle is queued again for after the
        visibility timeout, or becomes a dead letter once the queue's limit of receives is reached.
        The caller must take the messages out of `queued()` first, or they are delivered again.
        """
        handler, _ = self.triggers[batch[0].queue]
        (queue,) = (
            properties
            for name, properties in self.template.resources("AWS::SQS::Queue")
            if self.template.values[f"{name}.Arn"] == batch[0].queue
        )
        received = [
            {"MessageId": m.id, "Body": m.body, "MessageAttributes": m.attributes or {}}
            for m in batch
        ]
        try:
            handled = triggers.served(handler, received)
        except (Exception, Killed) as crash:  # noqa: BLE001
            self.crashes.append(crash)
            handled = []
        for message in batch:
            if message.id not in {m["MessageId"] for m in handled}:
                message.receives += 1
                message.at = self.clock.now() + queue["VisibilityTimeout"] * SECOND
                out_of_receives = message.receives >= queue["RedrivePolicy"]["maxReceiveCount"]
                (self.dead_letters if out_of_receives else self.messages).append(message)
        self.clock.sleep(1)

    def monitor(self):
        """Run the monitor once, after waiting for the indexes to show what the test has done."""
        self.clock.sleep(self.aws.indexes.lag + 1)
        self.handlers["MonitorFunction"]({}, None)

    def sweep(self):
        """Run the backlog function's daily job, which deletes expired data from the bucket."""
        self.handlers["BacklogFunction"]({}, None)
        self.run()

    def delete_what_ttl_may(self):
        """Delete every item whose TTL has passed. DynamoDB usually takes days, but need not."""
        for item in self.items():
            if "ttl" in item and int(item["ttl"]["N"]) * SECOND <= self.clock.now():
                key = {name: item[name] for name in ("pk", "sk")}
                self.dynamodb.delete_item(TableName=settings().table, Key=key)

    def run(self, duration=0):
        """Let `duration` pass, and deliver each message as it comes due.

        With no duration, this delivers only what is due now. The monitor does not run.
        """
        end = self.clock.now() + duration
        while waiting := [m for m in self.queued() if m.queue in self.triggers]:
            first = min(waiting, key=lambda message: message.at)
            if first.at > max(end, self.clock.now()):
                break
            self.clock.move_to(first.at)
            due = [m for m in waiting if m.queue == first.queue and m.at <= self.clock.now()]
            batch = due[: self.triggers[first.queue][1]]
            self.messages = [m for m in self.messages if m not in batch]
            self.deliver(batch)
        self.clock.move_to(end)

    def live(self, duration, monitor_every=MINUTE):
        """Let `duration` pass as `run` does, and also run the monitor at intervals."""
        end = self.clock.now() + duration
        while self.clock.now() < end:
            self.run(min(monitor_every, end - self.clock.now()))
            self.monitor()
        self.run()

    def settle(self):
        """Run the queues and the monitor until no message waits and the `due` index is empty.

        The clock moves as far as that takes, which can be days if there are retries.
        """
        for _ in range(200):
            for poll in self.pollers:
                poll()
            message_times = [m.at for m in self.queued()]
            monitor_times = list(filter(None, map(_work_due_at, self.items())))
            if not message_times and not monitor_times:
                self.clock.sleep(self.aws.indexes.lag)
                return
            if message_times and (not monitor_times or min(message_times) <= min(monitor_times)):
                self.run(
                    max(
                        min([max(message_times) + 2 * MINUTE, *monitor_times]) - self.clock.now(), 0
                    )
                )
            else:
                self.clock.move_to(min(monitor_times))
                self.monitor()
                self.run()
        raise AssertionError("the stack does not come to rest")

    # What is stored

    def stored_items(self):
        """Return every item of the table, in DynamoDB's own format."""
        pages = self.dynamodb.get_paginator("scan").paginate(TableName=settings().table)
        return [item for page in pages for item in page["Items"]]

    def items(self):
        """Return every item in its ordinary form, so that compaction hides nothing from a test."""
        return list(map(compaction.ordinary, self.stored_items()))

    def items_but_erasures(self):
        """Return the items, except the entries of the stack's history that record an erasure."""
        return [item for item in self.items() if '"action":"tenant.erased"' not in str(item)]

    def objects(self):
        """Return the keys of the objects in the bucket."""
        listing = _client("s3").list_objects_v2(Bucket=settings().bucket)
        return [entry["Key"] for entry in listing.get("Contents", ())]

    @property
    def mail(self):
        """The emails that SES has accepted so far."""
        return self.aws.mail


def _work_due_at(item):
    """Return the item's time in the `due` index. The endless checks for a poller do not count."""
    at = item.get("checkAt", {}).get("N")
    return at and f'"pollingCheckAt":{at}' not in item["doc"]["S"] and int(at)


_clients = {}


def _client(service):
    if service not in _clients:
        _clients[service] = boto3.client(service)
    return _clients[service]


def _as_invocation(name, handler):
    """Wrap a handler so that the AWS calls that it makes are attributed to the function `name`.

    Each function also gets its own copy of the pause and the recalls, as it would in its own
    process.
    """
    copies = {}

    def invoke(event, context):
        method = event.get("requestContext", {}).get("http", {}).get("method")
        token = aws.invocation.set(aws.Invocation(name, lambda: invoke(event, context), method))
        others, stops_store._copies = stops_store._copies, copies
        try:
            return handler(event, context)
        finally:
            stops_store._copies = others
            aws.invocation.reset(token)

    return invoke


@dataclass
class Endpoint:
    """A test's handle on an endpoint: its receiver, and shorthands for its routes in the API."""

    world: World
    tenant: str
    id: str
    secret: str
    receiver: Receiver

    @property
    def path(self):
        return f"/v1/tenants/{self.tenant}/endpoints/{self.id}"

    @property
    def requests(self):
        """The requests that the endpoint's receiver has got, oldest first."""
        return self.receiver.requests

    def get(self, subpath="", **query):
        return self.world.get(self.path + subpath, **query)

    def post(self, subpath, body=None, **options):
        return self.world.post(self.path + subpath, body, **options)

    def patch(self, **fields):
        return self.world.call("PATCH", self.path, fields)

    def deliveries(self, **query):
        """Return the endpoint's deliveries as the API lists them, newest first."""
        return self.world.everything(self.path + "/deliveries", **query)

    def statuses(self):
        """Return the status of each of the endpoint's deliveries, oldest first."""
        return [delivery["status"] for delivery in reversed(self.deliveries(limit=250))]

    def delivery(self, id=None):
        """Return a delivery with its attempts. Without an id, return the newest."""
        return self.get(f"/deliveries/{id or self.get('/deliveries', limit=1)['items'][0]['id']}")

    def triggers(self):
        """Return the triggers of each delivery's attempts, by the event's data, oldest first."""
        deliveries = (self.delivery(d["id"]) for d in reversed(self.deliveries(limit=250)))
        return {
            json.loads(d["body"])["data"]: [attempt["trigger"] for attempt in d["attempts"]]
            for d in deliveries
        }

    def receive(self, **body):
        """Poll the endpoint once the indexes have caught up, and return the items."""
        self.world.clock.sleep(self.world.aws.indexes.lag)
        return self.post("/receive", body)["items"]

    def ack(self, items):
        """Acknowledge items from `receive`, and return the receipts that came too late."""
        return self.post("/ack", {"receipts": [item["receipt"] for item in items]})["late"]

    def resend(self, id=None):
        """Ask for a resend of a delivery. Without an id, resend the newest."""
        return self.post(f"/deliveries/{id or self.delivery()['id']}/resend")


def instant(text):
    """Convert a timestamp from the API to milliseconds since the epoch."""
    return round(datetime.fromisoformat(text).timestamp() * 1000)


def finished(kind, delivered, failed=0):
    """Return the `job` that the API shows once a job that sends, such as a recovery, is done."""
    total = delivered + failed
    counts = {"total": total, "delivered": delivered, "failed": failed, "waiting": 0}
    return {"kind": kind, "state": "done", "done": total} | counts
