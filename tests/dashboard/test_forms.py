import json
import random
import re
from decimal import Decimal

import pytest

from tests.dashboard.visitor import ACME, page_of, words
from tests.world.faults import Fault, Injection

NEW = ACME + "/new-endpoint"


def rows(*these):
    parts = ("field", "operator", "value")
    return {
        f"filter.{number}.{part}": text
        for number, row in enumerate(these)
        for part, text in zip(parts, row, strict=True)
    }


def saved(world):
    return world.get("/v1/tenants/acme/endpoints")["items"]


@pytest.fixture
def catalogue(world):
    example = {"id": random.Random(1).randbytes(20_000).hex()}
    paid = {"description": "Money came in.", "schema": {"type": "object"}, "example": example}
    world.call("PUT", "/v1/event-types/invoice.paid", paid)
    world.call("PUT", "/v1/event-types/invoice.voided", {"deprecated": True})
    world.call("PUT", "/v1/event-types/orders/new", {})


def test_all_errors_come_at_once(tenant_browser):
    form = tenant_browser.form(NEW, "/new-endpoint", url="a", email="b", headers="c", rateLimit="0")
    answer = form.send(**rows(("total", ">", "1,000")))
    errors = re.findall(r'class="error"[^>]*>([^<]+)', answer.text)
    assert (answer.status, len(errors)) == (422, 5)
    assert not [error for error in errors if error.startswith("The list")]


@pytest.mark.faults
@pytest.mark.parametrize(
    ("call", "fault"),
    [("GetItem key", Fault.FAILS_BEFORE), ("TransactWriteItems", Fault.FAILS_AFTER)],
)
def test_after_a_fault_the_form_comes_back_filled_and_saves_once(
    world, tenant_browser, catalogue, call, fault
):
    form = tenant_browser.form(NEW, "/new-endpoint", url="https://a.test", description="Mine")
    form.fields["type.orders/new"] = "on"
    with Injection(world, f"DashboardFunction {call}", 0, fault):
        assert form.send().status == 503
    assert "Endpoint added" in tenant_browser.shown_form("/new-endpoint").send().text
    assert [(e["description"], e["eventTypes"]) for e in saved(world)] == [("Mine", ["orders/new"])]


@pytest.mark.parametrize(
    ("filter", "as_rows"),
    [
        (
            '{"data":{"t":[{"numeric":[">",10.10,"<=",1e30]}],"c":["EUR","42",42,""," a",null]}}',
            True,
        ),
        (
            '{"type":[{"prefix":"1"}],"data":{"a":[{"anything-but":["x","y"]}],"b":[{"exists":false}]}}',
            True,
        ),
        ('{"data":{"a":[{"equals-ignore-case":"x"}]}}', False),
        ('{"data":{"a b ":[1]}}', False),
        ('{"data":{"$or":[{"a":[1]},{"b":[2]}]}}', False),
    ],
)
def test_an_edit_keeps_what_it_did_not_touch(world, tenant_browser, catalogue, filter, as_rows):
    types = ["x.*", "orders/new", "invoice.voided", "invoice.*"]
    endpoint = world.endpoint(description="One\ntwo", eventTypes=types, channels=["a;b"])
    world.call("PATCH", endpoint.path, b'{"filter": %s}' % filter.encode())
    before = endpoint.get()
    form = tenant_browser.form(page_of(endpoint) + "/edit", "/edit")
    assert (bool(form.fields["filter.0.field"]), bool(form.fields["filter"])) == (
        as_rows,
        not as_rows,
    )
    assert "Changes saved" in form.send().text
    assert endpoint.get() == before
    form.send(description="One\r\ntwo\r\nthree")
    assert endpoint.get()["description"] == "One\ntwo\nthree"


def test_rows_become_a_filter_that_can_be_tried_first(world, tenant_browser):
    for total, currency in ((500, "EUR"), (1500, "EUR"), (1500, "USD"), (1500, "GBP")):
        world.publish({"total": total, "currency": currency}, channels=["x"])
    typed = rows(
        ("data.total", ">", "1000.50"), ("currency", "is", "EUR"), ("currency", "is", "GBP")
    )
    form = tenant_browser.form(NEW, "/new-endpoint", channels="x, y", **typed)
    assert "2 of the latest 4" in words(form.send(trial="1"))
    assert not saved(world)

    tenant_browser.shown_form("/new-endpoint").send(url="https://a.test")
    text = world.request("GET", "/v1/tenants/acme/endpoints").text
    assert json.loads(text, parse_float=Decimal)["items"][0]["filter"] == {
        "data": {"total": [{"numeric": [">", Decimal("1000.50")]}], "currency": ["EUR", "GBP"]}
    }
    assert "both rows and JSON" in form.send(filter='{"type": ["a"]}').text


def test_types_are_ticked_and_a_misspelt_one_is_questioned_once(world, tenant_browser, catalogue):
    form = tenant_browser.form(NEW, "/new-endpoint", url="https://a.test")
    assert "invoice.voided" not in tenant_browser.page
    answer = form.send(eventTypes="invoice.payed, *.paid", **{"type.orders/*": "on"})
    assert ("No known type matches invoice.payed." in answer.text, saved(world)) == (True, [])
    tenant_browser.shown_form("/new-endpoint").send()
    assert saved(world)[0]["eventTypes"] == ["orders/*", "invoice.payed", "*.paid"]


def test_the_catalogue_is_shown_and_its_examples_can_be_sent(world, tenant_browser, catalogue):
    endpoint = world.endpoint()
    tenant_browser.get(ACME)
    assert "Money came in" in tenant_browser.follow("Event types").text
    assert '"type": "object"' in words(tenant_browser.follow("invoice.paid"))
    assert "has no example" in tenant_browser.read(ACME + "/event-types/orders/new")
    tenant_browser.get(page_of(endpoint))
    assert "orders/new" not in tenant_browser.follow("Send test event").text
    tenant_browser.shown_form("/test").send(type="invoice.paid")
    world.run()
    assert len(endpoint.requests[0].json["data"]["id"]) == 40_000
