"""Tests intake messages to which a publisher's tooling has added fields, such as a trace id."""

import json

import pytest

from tests.intake.test_intake import DATA, EVENT, GOOD, events, from_rule, from_topic


@pytest.mark.parametrize(
    "wrapped",
    [str, "\ufeff{}".format, from_topic, from_rule, lambda event: from_topic(from_rule(event))],
    ids=["plain", "after a byte order mark", "topic", "rule", "rule through a topic"],
)
def test_a_trace_reaches_no_receiver_and_a_repeat_may_have_another(world, wrapped):
    endpoint = world.endpoint()
    for added in ('"_datadog": {"x-datadog-trace-id": "t-1"},', '"_datadog": "t-2 \\ud83d",', ""):
        world.enqueue(wrapped(f'{{{added} "idempotencyKey": "k", {EVENT[1:]}'))
        world.run()
        assert (len(events(world)), world.rejects()) == (1, [])
    (request,) = endpoint.requests
    assert request.body.endswith(f'"data":{DATA}}}'.encode())
    assert b"datadog" not in request.body


def test_the_fields_of_tracers_and_serializers_are_ignored(world):
    names = (
        "traceparent tracestate baggage sentry-trace sentryTrace sentry_baggage traceContext b3 "
        "X-Amzn-Trace-Id x-request-id correlationId span_id newrelic otel __context__ _meta "
        "$type @type __type __typename $schema x-date instana sw8"
    )
    world.enqueue(from_rule(json.dumps(GOOD | dict.fromkeys(names.split(), "x"))))
    world.run()
    assert ([event["type"] for event in events(world)], world.rejects()) == (["a"], [])


@pytest.mark.parametrize(
    "name",
    [
        *("idempotency_key", "chanels", "Tags", "_tags", "_chanels", "x-idempotency-key", "_type"),
        *("eventId", "eventType", "payload", "hotel", "x-event-id", "_dedupe_key"),
    ],
)
def test_a_field_that_may_be_meant_for_us_is_still_refused_by_name(world, name):
    body = from_rule(json.dumps({"_datadog": {}} | GOOD | {name: ["x"]}))
    world.enqueue(body)
    world.run()
    ((kept, _, reason),) = world.rejects()
    assert (kept, events(world)) == (body, [])
    assert reason.startswith(f"{name} is not a known field")


def test_the_api_which_can_answer_still_refuses_an_added_field(world):
    assert world.request("POST", "/v1/events", GOOD | {"_datadog": {}}).status == 422
