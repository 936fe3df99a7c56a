import html
import json
import random
import re
from decimal import Decimal

import pytest

from tests.dashboard.visitor import ACME, filter_rows, page_of, problems, words
from tests.world.faults import Fault, Injection

NEW = ACME + "/new-endpoint"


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
    answer = form.send(**filter_rows(("total", ">", "1,000")))
    errors = re.findall(r'class="error"[^>]*>([^<]+)', answer.text)
    assert (answer.status, len(errors)) == (422, 5)
    assert not [error for error in errors if error.startswith("The list")]
    assert all(html.unescape(error) in problems(answer) for error in errors)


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
        ('{"data":{"a b ":[1]},"$literal":["a b "]}', False),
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
    typed = filter_rows(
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


def test_types_are_ticked_and_a_misspelt_one_is_kept_only_on_request(
    world, tenant_browser, catalogue
):
    form = tenant_browser.form(NEW, "/new-endpoint", url="https://a.test")
    assert "invoice.voided" not in tenant_browser.page
    answer = form.send(eventTypes="invoice.payed, *.paid", **{"type.orders/*": "on"})
    assert "No known type matches invoice.payed." in words(answer)
    answer = tenant_browser.shown_form("/new-endpoint").send()
    assert (saved(world), "invoice.payed" in problems(answer)) == ([], True)
    tenant_browser.shown_form("/new-endpoint").send(unmatched="invoice.payed")
    assert saved(world)[0]["eventTypes"] == ["orders/*", "invoice.payed", "*.paid"]


def test_the_picker_counts_the_types_that_it_offers(world, tenant_browser, catalogue):
    world.call("PUT", "/v1/event-types/legacy.one", {"deprecated": True})
    text = tenant_browser.read(NEW)
    assert ("invoice 1 type " in text, "legacy" in text) == (True, False)


def test_a_template_that_a_starter_replaced_can_be_put_back(tenant_browser):
    mine = '{"text": "{{ data.note }}",\r\n "unfinished'
    tenant_browser.form(NEW, "/new-endpoint", bodyTemplate=mine).send(preview="Discord")
    assert "embeds" in tenant_browser.shown_form("/new-endpoint").fields["bodyTemplate"]
    tenant_browser.shown_form("/new-endpoint").send(preview="Slack")
    tenant_browser.shown_form("/new-endpoint").send(preview="Discord", bodyTemplate='"second"')
    tenant_browser.shown_form("/new-endpoint").send(preview="undo")
    assert tenant_browser.shown_form("/new-endpoint").fields["bodyTemplate"] == '"second"'
    assert "Put mine back" in tenant_browser.shown_form("/new-endpoint").send(trial="1").text
    tenant_browser.shown_form("/new-endpoint").send(preview="undo")
    assert tenant_browser.shown_form("/new-endpoint").fields["bodyTemplate"] == mine


@pytest.mark.parametrize(
    "name", ["rateLimit", "retryPolicy.maxAttempts", "retryPolicy.timeoutSeconds"]
)
def test_the_number_that_an_error_suggests_can_be_saved(world, tenant_browser, name):
    page = page_of(world.endpoint()) + "/edit"
    form = tenant_browser.form(page, "/edit", retryPolicy="custom")
    suggested = re.search(r'whole numbers?, like ([^"<]+)', form.send(**{name: "many"}).text)[1]
    for number in re.findall(r"\d+", suggested):
        assert "Changes saved" in form.send(**{name: number}).text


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
