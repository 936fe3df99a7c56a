"""Makes every call that Hookpost supports and that the installed Svix Python SDK has.

test_svix_sdks.py runs this script once for each version of the SDK. It prints, as JSON, the
requests that it made and the endpoint's signing secret.
"""

import json
import sys
import time
from datetime import UTC, datetime

import httpx
import svix
from svix import api
from svix.exceptions import HttpError, HTTPValidationError

SERVER_URL, TOKEN, APP, URL = sys.argv[1:]
VERSION = tuple(map(int, svix.__version__.split(".")[:2]))
FROM_2024 = VERSION < (1, 60)
NAME, SINCE = f"{APP}.paid", datetime(2020, 1, 1, tzinfo=UTC)
# Version 2 of the SDK renamed these two fields.
TYPES, RATE = ("filter_types", "rate_limit") if VERSION < (2,) else ("event_types", "throttle_rate")

models = api if FROM_2024 else svix.models
requests_made, real_send = [], httpx.Client.send


def recording_send(client, request, **options):
    assert str(request.url).startswith(SERVER_URL + "/")
    requests_made.append((request.method, request.url.path))
    return real_send(client, request, **options)


def client(token):
    return api.Svix(token, api.SvixOptions(server_url=SERVER_URL))


def first_attribute(owner, *names):
    """Return the first of these attributes that `owner` has. SDK versions differ in their names."""
    return next(getattr(owner, name) for name in names if hasattr(owner, name))


def expect_error(kind, call, *arguments):
    """Make a call that must raise an error of this kind, and return the error."""
    try:
        call(*arguments)
    except kind as error:
        return error
    raise AssertionError("it was not refused")


def eventually(probe):
    for _ in range(1200):
        if probe():
            return
        time.sleep(0.05)
    raise AssertionError("it did not happen")


def as_dict(value):
    """Convert a model of an older SDK to a dict. Newer SDKs already return dicts."""
    return value.to_dict() if hasattr(value, "to_dict") else value


def event_types(calls):
    schemas = {"1": {"type": "object", "examples": [{"total": 1}]}}
    calls.create(models.EventTypeIn(name=NAME, description="a"))
    whole = first_attribute(models, "EventTypeUpsertIn", "EventTypeUpdate")(
        description="b", schemas=schemas
    )
    first_attribute(calls, "upsert", "update")(NAME, whole)
    patch = models.EventTypePatch(**({} if FROM_2024 else {"deprecated": True}))
    assert calls.patch(NAME, patch).description == "b"
    assert as_dict(calls.get(NAME).schemas) == schemas
    assert NAME in [found.name for found in calls.list().data]


def applications(calls):
    assert calls.create(models.ApplicationIn(name="A", uid=APP)).id == APP
    assert calls.get_or_create(models.ApplicationIn(name="other", uid=APP)).name == "A"
    whole = models.ApplicationIn(name="B", uid=APP, metadata={"plan": "pro"})
    assert first_attribute(calls, "upsert", "update")(APP, whole).name == "B"
    calls.patch(APP, models.ApplicationPatch(name="C"))
    assert (calls.get(APP).name, as_dict(calls.get(APP).metadata)) == ("C", {"plan": "pro"})
    newest_first = api.ApplicationListOptions(order=models.Ordering("descending"))
    assert calls.list(newest_first).data[0].uid == APP
    refused = expect_error(
        HTTPValidationError, calls.patch, APP, models.ApplicationPatch(**{RATE: 5})
    )
    assert refused.detail[0].loc == ["body", "rateLimit" if VERSION < (2,) else "throttleRate"]


def endpoints(calls):
    new = models.EndpointIn(url=URL, uid="main", **{TYPES: ["a.b"], RATE: 5})
    first = calls.create(APP, new)
    assert (getattr(first, TYPES), getattr(first, RATE)) == (["a.b"], 5)
    assert VERSION >= (2,) or first.version == 1
    assert calls.create(APP, new).id == first.id
    whole = first_attribute(models, "EndpointUpsertIn", "EndpointUpdate")(
        url=URL, **{TYPES: [NAME, "c.d"]}
    )
    assert first_attribute(calls, "upsert", "update")(APP, "main", whole).id == first.id
    calls.patch(APP, first.id, models.EndpointPatch(description="d"))
    found = calls.get(APP, "main")
    assert (getattr(found, TYPES), getattr(found, RATE)) == ([NAME, "c.d"], None)
    assert [(one.id, one.description) for one in calls.list(APP).data] == [(first.id, "d")]


def headers(calls):
    put = first_attribute(calls, "set_headers", "update_headers")
    put(APP, "main", models.EndpointHeadersIn(headers={"X-A": "1"}))
    read = as_dict(calls.get_headers(APP, "main").headers)
    put(APP, "main", models.EndpointHeadersIn(headers=read | {"X-B": "2"}))
    if FROM_2024:
        patch = models.EndpointHeadersIn(headers={"X-B": None, "X-C": "3"})
    else:
        patch = models.EndpointHeadersPatchIn(headers={"X-C": "3"}, delete_headers=["X-B"])
    calls.patch_headers(APP, "main", patch)
    assert calls.get_headers(APP, "main").sensitive == ["X-A", "X-C"]


def rotated_secret(calls):
    before = calls.get_secret(APP, "main").key
    answer = calls.rotate_secret(APP, "main", models.EndpointSecretRotateIn())
    key = calls.get_secret(APP, "main").key
    assert key != before and (VERSION < (2, 7) or answer.key == key)
    return key


def messages(calls):
    first = models.MessageIn(event_type=NAME, payload={"n": 1}, event_id="e1")
    sent = calls.create(APP, first)
    assert calls.create(APP, first).id == sent.id
    with_content = () if FROM_2024 else (api.MessageGetOptions(with_content=True),)
    assert calls.get(APP, "e1", *with_content).payload == {"n": 1}
    listed = calls.list(APP, api.MessageListOptions(event_types=["c.d", NAME]))
    assert [one.id for one in listed.data] == [sent.id]
    brief = models.MessageIn(event_type=NAME, payload={}, payload_retention_period=5)
    refused = expect_error(HTTPValidationError, calls.create, APP, brief)
    assert refused.detail[0].loc == ["body", "payloadRetentionPeriod"]
    unheard = calls.create(APP, models.MessageIn(event_type="e.f", payload={"n": 2}))
    calls.expunge_content(APP, unheard.id)
    assert calls.get(APP, unheard.id, *with_content).payload == {"expired": True}


def attempts(calls, endpoint):
    eventually(lambda: endpoint.get_stats(APP, "main").success == 1)
    assert calls.list_attempted_destinations(APP, "e1").data[0].status == 0
    assert calls.list_attempted_messages(APP, "main").data[0].event_id == "e1"
    calls.resend(APP, "e1", "main")
    eventually(lambda: [a.trigger_type for a in calls.list_by_msg(APP, "e1").data] == [1, 0])
    ids = [attempt.id for attempt in calls.list_by_endpoint(APP, "main").data]
    assert ids == [attempt.id for attempt in calls.list_by_msg(APP, "e1").data]
    if FROM_2024:
        assert ids == [a.id for a in calls.list_attempts_for_endpoint(APP, "e1", "main").data]
    calls.expunge_content(APP, "e1", ids[1])
    assert calls.get(APP, "e1", ids[1]).response == "EXPUNGED"


def replays(calls, tasks):
    example = calls.send_example(APP, "main", models.EventExampleIn(event_type=NAME))
    assert as_dict(example.payload) == {"total": 1}
    started = [
        calls.recover(APP, "main", models.RecoverIn(since=SINCE)),
        calls.replay_missing(APP, "main", models.ReplayIn(since=SINCE)),
    ]
    if not FROM_2024:
        started.append(calls.bulk_replay(APP, "main", models.BulkReplayIn(since=SINCE)))
    kinds = ["endpoint.recover", "endpoint.replay", "endpoint.bulk-replay"]
    assert [task.task for task in started] == kinds[: len(started)]
    eventually(lambda: tasks.get(started[-1].id).status == "finished")


def cancelled_delivery(sdk):
    """Cancel a held delivery by erasing its message's data, and check how it is shown."""
    off = sdk.endpoint.create(APP, models.EndpointIn(url=URL, disabled=True)).id
    sent = sdk.message.create(APP, models.MessageIn(event_type="g.h", payload={}))
    sdk.message.expunge_content(APP, sent.id)
    (of_endpoint,) = sdk.message_attempt.list_attempted_messages(APP, off).data
    (of_message,) = sdk.message_attempt.list_attempted_destinations(APP, sent.id).data
    assert (of_endpoint.status, of_message.status) == (2 if VERSION < (1, 95) else 4, 2)
    sdk.endpoint.delete(APP, off)


def portal(calls):
    def opens(link):
        return httpx.get(link.url).status_code < 400

    own, other = (calls.app_portal_access(APP, models.AppPortalAccessIn()) for _ in range(2))
    assert opens(own) and own.url.endswith(own.token)
    client(own.token).authentication.logout()
    assert (opens(own), opens(other)) == (False, True)
    if FROM_2024:
        assert opens(calls.dashboard_access(APP))
    else:
        calls.expire_all(APP, models.ApplicationTokenExpireIn())
        assert not opens(other)


httpx.Client.send = recording_send
sdk = client(TOKEN)
if VERSION >= (2,):
    sdk.health.get()
event_types(sdk.event_type)
applications(sdk.application)
endpoints(sdk.endpoint)
headers(sdk.endpoint)
secret = rotated_secret(sdk.endpoint)
messages(sdk.message)
attempts(sdk.message_attempt, sdk.endpoint)
replays(sdk.endpoint, api.BackgroundTask(sdk._client) if FROM_2024 else sdk.background_task)
cancelled_delivery(sdk)
portal(sdk.authentication)
sdk.event_type.delete(NAME)
sdk.application.delete(APP)
gone = expect_error(HttpError, sdk.application.get, APP)
assert (gone.status_code, gone.code) == (404, "not_found")
json.dump({"made": requests_made, "key": secret}, sys.stdout)
