"""The search box, within one tenant and across all tenants."""

import re

import pytest

from dashboard_pages.site import paging
from hookpost_core.manage import history
from hookpost_core.model.times import rfc3339
from tests.dashboard.visitor import ACME, Browser, listed, words
from tests.world.stack import DAY, HOUR


@pytest.fixture
def small_steps(monkeypatch):
    """Make a search take many requests: each looks at four events of each of two tenants."""
    monkeypatch.setattr(history, "FILTER_WINDOW", 4)
    monkeypatch.setattr(paging, "MOST_READS", 1)
    monkeypatch.setattr("hookpost_core.manage.stack_search.TENANTS_AT_ONCE", 2)


def operator_searches(world, query):
    browser = Browser(world)
    browser.sign_in(world.key)
    browser.get(f"/dashboard/search?{query}")
    return browser


def test_one_box_finds_any_id_a_key_a_tag_a_name_or_text(world, browser, tenant_browser):
    world.call("PUT", "/v1/tenants/acme", {"name": "Northwind Traders"})
    endpoint = world.endpoint()
    event = world.publish({"customer": "Müller"}, idempotencyKey="in 1042", tags=["vip"])
    world.endpoint(tenant="other")
    foreign = world.publish({"customer": "Müller"}, tenant="other")
    delivery, operator = event["deliveries"][0]["id"], type(browser)(world)
    operator.sign_in(world.key)
    for visitor, box in ((tenant_browser, ACME + "/search"), (operator, "/dashboard/search")):
        for sought in (event["id"], endpoint.id, delivery):
            visitor.get(f"{box}?q=+{sought.upper()}")
            assert visitor.path.endswith(sought)
        for sought in ("in+1042", "VIP", "müller"):
            assert event["id"] in visitor.get(f"{box}?q={sought}").text
        assert (foreign["id"] in visitor.page) == (visitor is operator)
        assert '{"customer": " Müller "}' in words(visitor.reload())
    assert "Northwind Traders" in operator.read("/dashboard/search?q=northw")
    assert "No events match" in tenant_browser.read(f"{ACME}/search?q={foreign['id']}")


@pytest.mark.parametrize(
    ("sought", "excerpt"),
    [
        ("izmir", ":&#34;<mark>İzmir</mark>&#34;,"),
        ("%22number%22:+1042", ",<mark>&#34;number&#34;:1042</mark> ,"),
        ("main+street", "&#34;<mark>Main  Street</mark> 1"),
        ("invoice.pa", "Type <mark>invoice.pa</mark>id"),
        ("type", "Tag proto<mark>type</mark>"),
    ],
)
def test_both_searches_mark_the_text_that_matched(world, tenant_browser, sought, excerpt):
    data = '{"pad": "%s", "city":"İzmir","number":1042 , "at": "Main  Street 1"}' % ("İ, ß " * 3000)
    event = f'{{"tenant":"acme","type":"invoice.paid","tags":["prototype"],"data":{data}}}'
    world.post("/v1/events", event.encode())
    assert excerpt in tenant_browser.get(f"{ACME}/search?q={sought}").text
    assert excerpt in operator_searches(world, f"q={sought}").page


def test_the_operator_finds_an_order_behind_many_newer_events_and_tenants(world):
    order = world.publish({"order": "or-1042"})["id"]
    world.publish_many(101)
    for number in range(21):
        world.call("PUT", f"/v1/tenants/t{number}")
    browser = operator_searches(world, "q=or-1042")
    assert not any("Nothing found" in page for page in browser.wait())
    assert listed(browser) == [order]


def test_a_search_goes_on_by_itself_shows_progress_and_says_what_it_covered(world, small_steps):
    orders = []
    for tenant in "abcde":
        orders.insert(0, world.publish({"order": "or-1042"}, tenant=tenant)["id"])
        world.publish_many(9, tenant=tenant)
        world.run(3 * DAY)
    browser = operator_searches(world, "q=OR-1042")
    *under_way, last = browser.wait()
    assert all("Searching" in page and "Stop" in page for page in under_way)
    assert any("All tenants have been searched back to" in page for page in under_way)
    assert re.search("Searched the events of all 5 tenants from .* to ", last)
    assert ("Searching" in last, listed(browser)) == (False, orders)


def test_a_search_can_be_stopped_and_taken_up_again(world, small_steps):
    order = world.publish("needle")["id"]
    world.publish_many(20)
    browser = operator_searches(world, "q=needle")
    browser.follow("Stop")
    (page,) = browser.wait()
    assert ("Stopped before" in page, "Nothing found" in page) == (True, False)
    browser.follow("Search on")
    browser.wait()
    assert listed(browser) == [order]


def test_a_search_keeps_to_its_span_and_offers_what_is_earlier(world):
    old = world.publish("needle")["id"]
    world.run(40 * DAY)
    middle = world.publish("needle")["id"]
    world.run(HOUR)
    until = rfc3339(world.clock.now())[:16]
    world.run(HOUR)
    new = world.publish("needle")["id"]
    browser = operator_searches(world, "q=needle")
    assert listed(browser) == [new, middle]
    browser.follow("Search earlier")
    assert listed(browser) == [old]
    assert listed(operator_searches(world, f"q=needle&since=&until={until}")) == [middle, old]


def test_a_search_with_many_results_pauses_and_loses_none(world, small_steps, monkeypatch):
    monkeypatch.setattr("hookpost_core.manage.stack_search.RESULTS_PER_PAGE", 3)
    events = [world.publish("needle", tenant=tenant)["id"] for tenant in "aaaaabbccd"]
    events.append(world.publish(tenant="d", idempotencyKey="needle")["id"])
    world.run(2 * HOUR)
    browser, found = operator_searches(world, "q=needle"), []
    while True:
        browser.wait()
        found += listed(browser)
        if "Search on" not in browser.page:
            break
        browser.follow("Search on")
    assert sorted(found) == sorted(events)


def test_a_query_that_is_a_tenants_id_still_lists_the_other_results(world):
    world.endpoint(tenant="1042")
    world.call("PUT", "/v1/tenants/shop", {"name": "Shop 1042"})
    order = world.publish({"order": 1042})["id"]
    browser = operator_searches(world, "q=1042")
    assert re.findall(r'row-link" href="[^"]*/tenants/(\w+)"', browser.page) == ["1042", "shop"]
    assert listed(browser) == [order]


def test_the_operator_finds_a_delivery_of_any_tenant(world, small_steps):
    world.endpoint()
    (delivery,) = world.publish()["deliveries"]
    for tenant in "abcd":
        world.endpoint(tenant=tenant)
    browser = operator_searches(world, f"q={delivery['id']}")
    browser.wait()
    assert browser.path.endswith(f"/deliveries/{delivery['id']}")


# The damaged states are text that is not JSON, an empty object, and a time that is out of range.
@pytest.mark.parametrize(
    "progress", ["x", "e30", "eyJwcm9ncmVzcyI6eyJzaW5jZSI6LTEsInVudGlsIjowfX0"]
)
def test_a_damaged_address_starts_the_search_anew(world, progress):
    order = world.publish("needle")["id"]
    assert listed(operator_searches(world, f"q=needle&progress={progress}")) == [order]


def test_a_tenants_search_goes_on_by_itself_until_it_finds_something(
    world, tenant_browser, small_steps
):
    world.publish_many(5)
    order = world.publish("needle")["id"]
    world.publish_many(12)
    tenant_browser.get(ACME + "/search?q=needle")
    *under_way, last = tenant_browser.wait()
    assert [("Searching" in page, "Stop" in page) for page in under_way] == [(True, True)] * 3
    assert (listed(tenant_browser), "Previous" in last) == ([order], False)
    assert "Searched back to" in last
    tenant_browser.follow("Search on")
    assert "Searched back to the first" in tenant_browser.wait()[-1]


@pytest.mark.parametrize(
    ("data", "query", "match"),
    [
        ({"a": "x" * 500, "order": "OR-1042", "b": "y" * 500}, "or-1042", "OR-1042"),
        ({"a": "ß" * 500 + "\ud83d", "name": "Große <b>"}, "grosse+<b>", "Große &lt;b&gt;"),
        ({"a": "é" * 9000, "name": "x" * 40 + "ß" * 9000, "b": "Ende"}, "ende", "Ende"),
        ({"a": "e\u0301" * 200, "name": "Rene\u0301e"}, "renée", "Rene\u0301e"),
    ],
)
def test_rows_show_the_text_around_the_match(world, tenant_browser, data, query, match):
    world.publish(data)
    tenant_browser.get(f"{ACME}/events?q={query}")
    for browser in (tenant_browser, operator_searches(world, f"q={query}")):
        assert re.search(f"….*: &#34;<mark>{match}</mark>&#34;", browser.page)


def test_the_way_back_from_a_result_leads_to_the_search(world, tenant_browser):
    endpoint = world.endpoint()
    order = world.publish("needle")["id"]
    world.publish()
    tenant_browser.get(ACME + "/search?q=needle")
    for browser in (tenant_browser, operator_searches(world, "q=needle")):
        browser.follow("invoice.paid")
        browser.follow(endpoint.receiver.url)
        browser.shown_form("/resend").send()
        browser.follow(order)
        browser.follow("←")
        assert ("q=needle" in browser.address, listed(browser)) == (True, [order])
        assert f'<tr id="{browser.location.partition("#")[2]}">' in browser.page


def test_a_results_link_to_its_tenant_keeps_the_type_and_the_span(world):
    world.publish("needle", type="other")
    order = world.publish("needle")["id"]
    browser = operator_searches(world, "q=needle&type=invoice.*")
    browser.follow("acme")
    assert listed(browser) == [order]
