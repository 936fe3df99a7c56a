"""How an event's page explains why an endpoint did not get the event."""

import re

import pytest

from tests.dashboard.visitor import ACME, words_in

DATA = {
    "total": 500,
    "currency": "EUR",
    "id": "42",
    "lines": [{"sku": "a", "gift": True}, {"sku": "b"}],
}
BIG = {"total": [{"numeric": [">", 1000]}]}


def reasons(browser, event):
    page = browser.get(f"{ACME}/events/{event['id']}").text
    found = re.findall(r'(?s)<li class="reason">(.*?)</li>', page)
    return [words_in(text) for text in found]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"eventTypes": ["order.*"]}, ["It did not listen to this type, only to order.*."]),
        ({"channels": ["us"]}, ["It took only the channel us. This event is in eu."]),
        (
            {"filter": {"data": {"currency": ["EUR"], "id": [42]} | BIG}},
            [
                'Its filter required: data.id is 42 . This event has "42" .',
                "Its filter required: data.total is more than 1000 . This event has 500 .",
            ],
        ),
        (
            {"filter": {"$or": [{"type": ["a"]}, {"data.id": ["b"]}]}},
            ['Its filter required: {"$or":[{"type":["a"]},{"data.id":["b"]}]} .'],
        ),
        (
            {"filter": {"data": {'a\\"b': ["x"]}}},
            [r'Its filter required: {"data":{"a\\\"b":["x"]}} .'],
        ),
        (
            {"filter": {"data.anything-but": [1]}},
            ['Its filter required: {"data.anything-but":[1]} .'],
        ),
        (
            {"filter": {"data.lines.0.sku": ["a"], "$literal": ["0"]}},
            ['Its filter required: {"data.lines.0.sku":["a"]} .'],
        ),
        (
            {"filter": {"data": {"lines": {"sku": ["b"], "gift": [True]}}}},
            ["Each condition of its filter is met, but not all by the same item of a list."],
        ),
    ],
)
def test_the_event_page_gives_the_reason(world, browser, fields, expected):
    world.endpoint(**fields)
    world.endpoint()
    event = world.publish(DATA, channels=["eu"])
    browser.enter(readOnly=True)
    assert reasons(browser, event) == expected


def test_each_endpoint_has_its_description_its_state_and_its_own_send_button(world, tenant_browser):
    world.endpoint(description="Warehouse", eventTypes=["order.*"], disabled=True)
    event = world.publish()
    late = world.endpoint(description="Books")
    text = tenant_browser.read(f"{ACME}/events/{event['id']}")
    assert re.search("Books Enabled It was added later.*Warehouse Disabled It did not", text)
    tenant_browser.forms()[1].send()
    world.run()
    assert late.receiver.events() == [event["id"]]


def test_the_reason_is_that_of_the_time_when_the_event_was_published(world, tenant_browser):
    endpoint = world.endpoint(filter={"data": BIG})
    event = world.publish(DATA)
    endpoint.patch(filter=None, eventTypes=["order.*"])
    endpoint.patch(filter={"data": {"currency": ["USD"]}})
    assert reasons(tenant_browser, event) == [
        "Its filter required: data.total is more than 1000 . This event has 500 .",
        "Its settings have been changed since. See the history.",
    ]


def test_erased_data_is_not_quoted_as_a_reason(world, tenant_browser):
    world.endpoint(filter={"data": BIG})
    event = world.publish(DATA)
    world.call("DELETE", f"/v1/tenants/acme/events/{event['id']}/data")
    assert reasons(tenant_browser, event) == ["Its filter did not match."]
