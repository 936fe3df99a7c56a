"""The functions, invoked as AWS would invoke them, on a clock that only the test moves."""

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
from hookpost_core.manage import access
from hookpost_core.runtime.settings import settings
from tests.world import aws
from tests.world.receiver import Receiver

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
ORIGIN = "http://hookpost.test"


class Killed(BaseException):
    """The invocation ends here, as on a timeout or a crash."""


class Clock:
    def __init__(self):
        self._now = time.time_ns() // 1_000_000
        self._lock = threading.Lock()

    def now(self):
        return self._now

    def set(self, instant):
        self._now = instant

    def move_to(self, instant):
        with self._lock:
            self._now = max(self._now, round(instant))

    def sleep(self, duration):
        self.move_to(self._now + duration)


@dataclass
class Message:
    id: str
    queue: str
    body: str
    at: int
    group: str | None = None
    receives: int = 0
    attributes: dict | None = None


@dataclass
class Answer:
    status: int
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class World:
    def __init__(self, mocked, template, clock):
        self.aws, self.template, self.clock = mocked, template, clock
        self.messages, self.dead_letters, self.schedules, self.crashes = [], [], [], []
        self.receivers = []
        self._ids = count()
        self.dynamodb = _client("dynamodb")
        mocked.empty()
        access._cache.clear()
        self.configure()
        self.key = provisioning.admin_key(template)

    def configure(self, **given):
        """Deploy with these parameters."""
        template = Template(self.template.values | parameters(DEFAULTS | given))
        self.gateway, self.handlers, self.triggers = gateway.Gateway(), {}, {}
        for function in template.functions():
            os.environ.update(function.environment)
            self.handlers[function.name] = handler = _as_invocation(function.name, function.load())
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
        self.receivers.append(Receiver(answer, now=self.clock.now, **options))
        return self.receivers[-1]

    def request(self, method, path, body=None, *, key=..., headers=None, **query):
        self.clock.sleep(1)
        key = self.key if key is ... else key
        sent = {"host": "hookpost.test", "content-type": "application/json"}
        sent |= {"authorization": f"Bearer {key}"} if key else {}
        raw = (
            body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
        )
        target = f"{path}?{urlencode(query)}" if query else path
        answer = self.gateway.answer(gateway.event(method, target, sent | (headers or {}), raw))
        return Answer(answer["statusCode"], answer["headers"], answer["body"])

    def call(self, method, path, body=None, **options):
        answer = self.request(method, path, body, **options)
        assert answer.status < 300, answer.text
        return answer.json if answer.text else None

    def get(self, path, **query):
        return self.call("GET", path, **query)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def pages(self, path, **query):
        page = self.get(path, **query)
        yield page["items"]
        while page["nextCursor"]:
            page = self.get(path, **query, cursor=page["nextCursor"])
            yield page["items"]

    def everything(self, path, **query):
        return [item for page in self.pages(path, **query) for item in page]

    def endpoint(self, answer=200, tenant="acme", **fields):
        receiver = answer if isinstance(answer, Receiver) else self.receiver(answer)
        made = self.post(f"/v1/tenants/{tenant}/endpoints", {"url": receiver.url, **fields})
        return Endpoint(self, tenant, made["id"], made["secret"], receiver)

    def publish(self, data=None, tenant="acme", type="invoice.paid", **more):
        return self.post("/v1/events", {"tenant": tenant, "type": type, "data": data, **more})

    def publish_many(self, number, tenant="acme", type="invoice.paid"):
        events = [{"tenant": tenant, "type": type, "data": n} for n in range(number)]
        batches = (events[start : start + 100] for start in range(0, number, 100))
        answers = [self.post("/v1/events/batch", {"events": batch}) for batch in batches]
        return [result["event"]["id"] for answer in answers for result in answer["results"]]

    def enqueue(self, body):
        """Send to the intake queue. Gives the message."""
        text = body if isinstance(body, str) else json.dumps(body)
        _client("sqs").send_message(QueueUrl=self.template.values["IntakeQueue"], MessageBody=text)
        return self.queued()[-1]

    def rejects(self):
        """(body, key, reason) of each."""
        found = _client("sqs").receive_message(
            QueueUrl=self.template.values["IntakeRejects"],
            MaxNumberOfMessages=10,
            MessageAttributeNames=["All"],
            VisibilityTimeout=0,
        )
        names = ("hookpost.key", "hookpost.reason")
        return [
            (m["Body"], *(m["MessageAttributes"][name]["StringValue"] for name in names))
            for m in found.get("Messages", ())
        ]

    # What AWS does

    def queued(self):
        """The messages on their way, to look at, drop, repeat or reorder."""
        now = self.clock.now()
        rejects = self.template.values["IntakeRejects.Arn"]  # which no function reads
        for queue, body, delay, group, attributes in self.aws.take_messages(but=rejects):
            at = now + delay * SECOND
            self.messages.append(
                Message(str(next(self._ids)), queue, body, at, group, attributes=attributes)
            )
        for schedule in self.aws.take_schedules():
            at = datetime.strptime(schedule.schedule_expression + "Z", "at(%Y-%m-%dT%H:%M:%S)%z")
            assert at > datetime.fromtimestamp(now / 1000, UTC), "Scheduler was given a past time"
            self.schedules.append(schedule)
            latest = int(at.timestamp()) * SECOND + 59 * SECOND  # it is exact to a minute
            target = schedule.target
            self.messages.append(
                Message(str(next(self._ids)), target["Arn"], target["Input"], latest)
            )
        return self.messages

    def deliver(self, batch):
        """Invoke a queue's function. What it does not serve comes back, up to the queue's limit."""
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
            done = triggers.served(handler, received)
        except (Exception, Killed) as crash:  # noqa: BLE001
            self.crashes.append(crash)
            done = []
        for message in batch:
            if message.id not in {m["MessageId"] for m in done}:
                message.receives += 1
                message.at = self.clock.now() + queue["VisibilityTimeout"] * SECOND
                spent = message.receives >= queue["RedrivePolicy"]["maxReceiveCount"]
                (self.dead_letters if spent else self.messages).append(message)
        self.clock.sleep(1)

    def monitor(self):
        """Its next run, which is late enough for the indexes to show what the test has done."""
        self.clock.sleep(self.aws.indexes.lag + 1)
        self.handlers["MonitorFunction"]({}, None)

    def sweep(self):
        """The backlog function's daily run."""
        self.handlers["BacklogFunction"]({}, None)
        self.run()

    def delete_what_ttl_may(self):
        """DynamoDB usually takes days, but may be this quick."""
        for item in self.items():
            if "ttl" in item and int(item["ttl"]["N"]) * SECOND <= self.clock.now():
                key = {name: item[name] for name in ("pk", "sk")}
                self.dynamodb.delete_item(TableName=settings().table, Key=key)

    def run(self, duration=0):
        """Deliver each message that comes due within that time. The monitor does not run."""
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

    def settle(self):
        """Run queues and monitor until nothing is queued and nothing owes work."""
        for _ in range(200):
            times = [m.at for m in self.queued()]
            checks = [int(item["checkAt"]["N"]) for item in self.items() if "checkAt" in item]
            if not times and not checks:
                self.clock.sleep(self.aws.indexes.lag)
                return
            if times and (not checks or min(times) <= min(checks)):
                self.run(max(min([max(times) + 2 * MINUTE, *checks]) - self.clock.now(), 0))
            else:
                self.clock.move_to(min(checks))
                self.monitor()
                self.run()
        raise AssertionError("the stack does not come to rest")

    # What is stored

    def items(self):
        pages = self.dynamodb.get_paginator("scan").paginate(TableName=settings().table)
        return [item for page in pages for item in page["Items"]]

    def objects(self):
        listing = _client("s3").list_objects_v2(Bucket=settings().bucket)
        return [entry["Key"] for entry in listing.get("Contents", ())]

    @property
    def mail(self):
        return self.aws.mail


_clients = {}


def _client(service):
    if service not in _clients:
        _clients[service] = boto3.client(service)
    return _clients[service]


def _as_invocation(name, handler):
    def invoke(event, context):
        method = event.get("requestContext", {}).get("http", {}).get("method")
        token = aws.invocation.set(aws.Invocation(name, lambda: invoke(event, context), method))
        try:
            return handler(event, context)
        finally:
            aws.invocation.reset(token)

    return invoke


@dataclass
class Endpoint:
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
        return self.receiver.requests

    def get(self, rest="", **query):
        return self.world.get(self.path + rest, **query)

    def post(self, rest, body=None, **options):
        return self.world.post(self.path + rest, body, **options)

    def patch(self, **fields):
        return self.world.call("PATCH", self.path, fields)

    def deliveries(self, **query):
        return self.world.everything(self.path + "/deliveries", **query)

    def statuses(self):
        """Oldest first."""
        return [delivery["status"] for delivery in reversed(self.deliveries(limit=250))]

    def delivery(self, id=None):
        """In full; the newest unless an id is given."""
        return self.get(f"/deliveries/{id or self.get('/deliveries', limit=1)['items'][0]['id']}")

    def resend(self, id=None):
        return self.post(f"/deliveries/{id or self.delivery()['id']}/resend")


def instant(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


def finished(kind, delivered, failed=0):
    """How a job that sends shows once it is done."""
    total = delivered + failed
    counts = {"total": total, "delivered": delivered, "failed": failed, "waiting": 0}
    return {"kind": kind, "state": "done", "done": total} | counts
