"""Tests importing a whole Svix environment, although Svix throttles and then hangs up half way."""

import re
from collections import Counter

from svix import Webhook

from hookpost.resources import NewEvent
from tests.world.processes import HOOKPOST, Dev, Process, eventually
from tests.world.receiver import Receiver
from tests.world.svix_server import TOKEN, SvixServer

# The type and the channels of the events that are published to each tenant after the import.
EVENTS = [("a.paid", None), ("a.sent", None), ("a.paid", ["eu"])]
# Each kind of endpoint has its fields in Svix, and the indexes in EVENTS of the events that it must
# receive. None means that the endpoint is imported as disabled.
KINDS = [
    ({}, [0, 1, 2]),
    ({"eventTypes": ["a.sent"]}, [1]),
    ({"channels": ["eu"]}, [2]),
    ({"eventTypes": ["a.sent"], "channels": ["eu"]}, []),
    ({"eventTypes": ["a.paid"], "throttleRate": 50, "_headers": {"X-Shop": "1"}}, [0, 2]),
    ({"disabled": True}, None),
    ({"_headers": {"Authorization": "withheld"}}, None),
    ({"_transformation": {"enabled": True, "code": "x"}}, None),
]


def test_200_applications_move_through_a_429_and_a_break(tmp_path):
    with Dev(tmp_path) as dev, SvixServer(page_size=30) as svix, Receiver() as receiver:
        expected, secrets, disabled = Counter(), {}, set()
        for n in range(200):
            fields, event_indexes = KINDS[n % len(KINDS)]
            endpoint = svix.endpoint(svix.app(f"c{n}"), f"{receiver.url}/{n}", **fields)
            secrets[f"/hook/{n}"] = endpoint["_secret"]
            expected.update((f"/hook/{n}", index) for index in event_indexes or ())
            disabled |= {f"c{n}"} if event_indexes is None else set()

        def run_import():
            environment = {"HOOKPOST_URL": dev.url, "HOOKPOST_API_KEY": dev.key}
            command = [*HOOKPOST, "import", "svix", "--from", svix.url]
            with Process(command, SVIX_AUTH_TOKEN=TOKEN, **environment) as process:
                process.child.wait(600)
            return process.child.returncode, process.output

        def trouble(path):
            if svix.apps[100]["id"] in path and path.endswith("/secret"):
                return "hang up"
            return 429 if len(svix.asked) == 3 else None

        svix.trouble = trouble
        code, output = run_import()
        assert (code, "stopped after 100 of 200 applications" in output) == (1, True), output
        assert svix.asked.count("/api/v1/app") == 7 + 1

        svix.trouble = lambda _: None
        code, output = run_import()
        assert (code, "200 applications and 200 endpoints (96 new)" in output) == (0, True), output
        assert len(re.findall(r"^\d+ of 200 applications$", output, re.MULTILINE)) == 8
        assert output.count(": disabled. ") == 50
        assert {e.tenant for e in dev.client.endpoints_in_state("disabled")} == disabled

        results = dev.client.publish_batch(
            NewEvent(f"c{n}", type, index, channels=channels)
            for n in range(200)
            for index, (type, channels) in enumerate(EVENTS)
        )
        routed = sum(len(result.event.deliveries) for result in results)
        # The deliveries to disabled endpoints are created too, and are held.
        assert routed == expected.total() + len(disabled) * len(EVENTS)
        eventually(lambda: len(receiver.requests) >= expected.total(), 300)
    assert Counter((r.target, r.json["data"]) for r in receiver.requests) == expected
    for request in receiver.requests:
        headers = {name: v for name, v in request.headers.items() if name.startswith("svix-")}
        Webhook(secrets[request.target]).verify(request.body, headers)
