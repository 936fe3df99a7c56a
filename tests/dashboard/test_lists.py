import re

import pytest

from dashboard_pages.site import paging
from hookpost_core.manage import history
from tests.dashboard.visitor import ACME, listed, page_of, words
from tests.world.receiver import reply
from tests.world.stack import MINUTE

ONCE = {"delays": [], "maxAttempts": 1}


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(paging, "ROWS", 2)
    monkeypatch.setattr(history, "FILTER_WINDOW", 3)


def scrolled_to(browser):
    """Return the id of the event in the row that the page scrolls to."""
    fragment = browser.location.partition("#")[2]
    return re.search(rf'(?s)<tr id="{fragment}">.*?<code>(evt_\w+)', browser.page)[1]


def all_pages(browser, path):
    browser.get(path)
    pages = [listed(browser)]
    while "Next →" in browser.page:
        browser.follow("Next")
        pages.append(listed(browser))
    return pages


def test_a_filtered_list_has_no_empty_page_before_between_or_after(
    world, tenant_browser, monkeypatch
):
    endpoint, rare = world.endpoint(), []
    for _ in range(4):
        world.publish_many(7)
        rare.insert(0, world.publish("needle", type="rare")["id"])
    world.publish_many(7)
    for path in (
        page_of(endpoint) + "?type=rare",
        ACME + "/events?type=rare",
        ACME + "/events?q=needle",
    ):
        assert all_pages(tenant_browser, path) == [rare[:2], rare[2:]]
    monkeypatch.setattr(paging, "MOST_READS", 1)
    assert "Searching" in tenant_browser.read(ACME + "/events?type=rare")
    text = words(tenant_browser.follow("Stop"))
    assert ("No match so far" in text, "Search on" in text) == (True, True)


def test_a_lagging_index_makes_no_empty_page_and_no_wrong_row(world, tenant_browser):
    endpoint = world.endpoint(500, retryPolicy=ONCE)
    ids = world.publish_many(12)
    world.run()
    stale = {item["sk"]["S"]: item for item in world.items() if item["pk"]["S"].startswith("deliv")}
    endpoint.receiver.answer = 200
    for delivery in endpoint.deliveries():
        if ids.index(delivery["eventId"]) % 4:
            endpoint.resend(delivery["id"])
    world.run()
    # Put the old index keys back, to simulate an index that lags behind the changed records.
    for item in world.items():
        if old := stale.get(item["sk"]["S"]):
            entry = {name: old[name] for name in ("list", "order")}
            world.dynamodb.put_item(TableName=world.template.values["Table"], Item=item | entry)
    pages = all_pages(tenant_browser, page_of(endpoint) + "?status=exhausted")
    assert pages == [[ids[8], ids[4]], [ids[0]]]


def test_the_place_in_a_list_is_kept(world, tenant_browser):
    endpoint = world.endpoint()
    ids = world.publish_many(7)[::-1]
    all_pages(tenant_browser, page_of(endpoint) + "?type=invoice.*")
    tenant_browser.follow("← Previous")
    assert listed(tenant_browser) == ids[4:6]
    tenant_browser.follow("invoice.paid")
    tenant_browser.shown_form("/resend").send()
    tenant_browser.follow("←")
    assert (listed(tenant_browser), scrolled_to(tenant_browser)) == (ids[4:6], ids[4])
    assert 'value="invoice.*"' in tenant_browser.page
    tenant_browser.follow(ids[4])
    assert tenant_browser.path.partition("?back=")[0] == f"{ACME}/events/{ids[4]}"


def test_a_type_that_matches_nothing_gets_a_hint(world, tenant_browser):
    id = world.publish(type="order.paid")["id"]
    tenant_browser.get(ACME + "/events?type=order")
    tenant_browser.follow("*order*")
    assert listed(tenant_browser) == [id]


def test_the_operators_lists_say_who_why_since_when_and_how_many(world, browser):
    world.call("PUT", "/v1/tenants/acme", {"name": "Acme Ltd"})
    endpoint = world.endpoint(503)
    world.publish_many(2)
    world.run()
    browser.sign_in(world.key)
    assert re.search(r"Acme Ltd .*:\d\d HTTP 503 2 ", browser.read("/dashboard/endpoints/failing"))
    key = world.post("/v1/keys", {"scope": "tenant", "tenant": "acme", "name": "CI"})["key"]
    endpoint.post("/disable", key=key)
    assert "Disabled by the tenant: CI HTTP 503 2 " in browser.read("/dashboard/endpoints/disabled")
    world.publish(tenant="unregistered")
    known = [
        "Nothing is known" not in browser.read(f"/dashboard/tenants/{id}")
        for id in ("acme", "unregistered", "acne")
    ]
    assert known == [True, True, False]


def test_a_failure_keeps_its_reply_headers_masked_and_marks_a_cut(world, tenant_browser):
    headers = {"WWW_Authenticate": 'Bearer error="hush-hush"', "Set_Cookie": "id=private"}
    receiver = world.receiver(reply(401, **headers)).first(reply(500, b"x" * 5000))
    endpoint = world.endpoint(receiver, headers={"Key": "hush-hush"}, retryPolicy="quick")
    world.publish()
    world.run(MINUTE)
    delivery = endpoint.delivery()
    text = tenant_browser.read(f"{page_of(endpoint)}/deliveries/{delivery['id']}")
    assert 'www-authenticate: Bearer error="********"' in text
    assert (text.count("The reply was longer"), "private" in text) == (1, False)
    assert "replace FILL_IN with your value for Key" in text
    assert [attempt["responseCut"] for attempt in delivery["attempts"][:2]] == [True, False]


def test_the_way_back_keeps_the_place_of_a_row_that_has_left_the_list(world, tenant_browser):
    endpoint = world.endpoint(500, retryPolicy=ONCE)
    ids = world.publish_many(5)[::-1]
    world.run()
    endpoint.receiver.answer = 200
    tenant_browser.get(page_of(endpoint) + "?status=exhausted")
    tenant_browser.follow("Next")
    tenant_browser.follow("invoice.paid")
    tenant_browser.shown_form("/resend").send()
    world.run()
    tenant_browser.follow("←")
    assert (listed(tenant_browser), scrolled_to(tenant_browser)) == (ids[3:5], ids[3])


@pytest.mark.parametrize("which", ["deliveries", "events", "filtered", "history", "tenants"])
def test_previous_goes_back_page_by_page_however_far(world, browser, monkeypatch, which):
    monkeypatch.setattr(paging, "ROWS", 1)
    endpoint = world.endpoint()
    for number in range(24):
        if which == "history":
            endpoint.patch(description=f"number {number}")
        else:
            world.publish(number, tenant=f"t{number}" if which == "tenants" else "acme")
        if which == "filtered":
            world.publish(type="other")
    browser.sign_in(world.key)
    paths = {"deliveries": page_of(endpoint), "tenants": "/dashboard"}
    paths |= {"filtered": f"{ACME}/events?type=invoice.*"}

    def walk(link):
        yield re.search(r'(?s)id="list".*?<tbody>(.*?)</tbody>', browser.page)[1]
        if link in browser.page:
            browser.follow(link)
            yield from walk(link)

    browser.get(paths.get(which, f"{ACME}/{which}"))
    forth = list(walk("Next"))
    assert (len(forth) >= 24, list(walk("← Previous"))) == (True, forth[::-1])


def test_a_costly_list_keeps_its_rows_up_to_date_cheaply_and_says_what_it_leaves(
    world, tenant_browser
):
    endpoint = world.endpoint()
    rare = world.publish("private-data", type="rare")["id"]
    world.publish_many(20)
    for path in (page_of(endpoint) + "?type=rare", ACME + "/events?q=private"):
        assert "Reload to look for new ones" in tenant_browser.read(path)
        calls = []
        world.aws.observers.append(calls.append)
        assert rare in tenant_browser.refresh().text
        world.aws.observers.pop()
        assert not re.search(
            "'(log|deliveries)#", str([c for c in calls if c.operation == "Query"])
        )
        world.run()
        assert "Succeeded" in words(tenant_browser.refresh()).partition(rare)[2]


def test_a_refresh_cannot_be_made_to_show_another_tenants_rows(world, tenant_browser):
    foreign = world.publish("private-data", tenant="other")["id"]
    assert "private-data" not in tenant_browser.read(f"{ACME}/events?only={foreign}+x")


def test_every_page_with_an_events_data_drops_it_once_it_is_erased(world, browser):
    endpoint = world.endpoint(reply(200, b"private-data"))
    event = world.publish("private-data")
    world.run()
    browser.sign_in(world.key)
    tabs = []
    for path in (
        page_of(endpoint),
        f"{page_of(endpoint)}/deliveries/{event['deliveries'][0]['id']}",
        f"{ACME}/events",
        f"{ACME}/events?q=private",
        f"{ACME}/events/{event['id']}",
        "/dashboard/search?q=private",
    ):
        tabs.append(browser.new_tab())
        assert "-data" in words(tabs[-1].open(path))
    world.call("DELETE", f"/v1/tenants/acme/events/{event['id']}/data")
    for tab in tabs:
        text = words(tab.refresh())
        assert ("erased" in text, "-data" in text) == (True, False), tab.path


def test_the_way_back_finds_a_row_that_newer_ones_have_pushed_off_its_page(world, tenant_browser):
    event = world.publish()["id"]
    tenant_browser.get(ACME + "/events")
    tenant_browser.follow("invoice.paid")
    world.publish_many(5)
    tenant_browser.follow("←")
    assert (scrolled_to(tenant_browser), "Previous" in tenant_browser.page) == (event, True)
    tenant_browser.follow("← Previous")
    assert event not in listed(tenant_browser)
