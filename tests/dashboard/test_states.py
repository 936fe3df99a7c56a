"""How pages show whether an endpoint works, and which buttons each visitor is offered."""

import re

import pytest

from dashboard_pages import overview
from tests.dashboard.visitor import ACME, page_of, words
from tests.world.stack import DAY, MINUTE

ONCE = {"delays": [], "maxAttempts": 1}


def badges(browser, endpoint):
    """Return the endpoint's state as the list shows it, and as its own page shows it."""
    pages = (browser.get(path).text for path in (ACME, page_of(endpoint)))
    return {re.search(r'class="badge \w+">([^<]+)', page)[1] for page in pages}


@pytest.mark.parametrize("mended_by", ["a test", "a new URL"])
def test_a_blocked_line_says_so_and_can_be_tried_now(world, tenant_browser, mended_by):
    endpoint = world.endpoint(world.receiver().first(500), ordered=True)
    world.publish_many(3)
    world.run()
    if mended_by == "a test":
        endpoint.post("/test")
    else:
        endpoint.patch(url=endpoint.receiver.url + "/new")
    world.run()
    assert badges(tenant_browser, endpoint) == {"Blocked"}

    stale = tenant_browser.form(page_of(endpoint), "/try")
    tenant_browser.form(page_of(endpoint), "/try").send()
    world.run(5000)
    assert endpoint.statuses()[:3] == ["succeeded"] * 3
    assert badges(tenant_browser, endpoint) == {"Enabled"}
    before = len(endpoint.requests)
    stale.send()
    world.settle()
    assert len(endpoint.requests) == before


def test_an_endpoint_that_failed_and_went_quiet_is_not_green(world, tenant_browser):
    endpoint = world.endpoint(500, retryPolicy=ONCE)
    world.publish()
    world.run(4 * DAY)
    world.monitor()
    tenant_browser.enter()
    assert endpoint.get()["failingSince"] is None
    assert badges(tenant_browser, endpoint) == {"Last attempt failed"}
    assert "Its last attempt, 4 days ago, got HTTP 500" in tenant_browser.read(page_of(endpoint))
    endpoint.receiver.answer = 200
    endpoint.post("/test")
    world.run()
    assert badges(tenant_browser, endpoint) == {"Enabled"}


def test_the_overview_counts_failing_and_disabled_endpoints(world, browser, monkeypatch):
    monkeypatch.setattr(overview, "ENDPOINTS_SHOWN_PER_STATE", 1)
    receiver = world.receiver(500)
    for disabled in (False, False, False, True, True):
        world.endpoint(receiver, disabled=disabled)
    world.publish()
    world.run()
    text = words(browser.sign_in(world.key))
    assert ("3 failing endpoints" in text, "2 disabled endpoints" in text) == (True, True)


@pytest.mark.parametrize("visitor", ["read-only", "locked", "twin of a locked one"])
def test_no_page_names_or_offers_a_button_that_the_visitor_cannot_use(world, browser, visitor):
    world.publish(type="missed")
    receiver = world.receiver(500)
    endpoints = [
        world.endpoint(receiver, retryPolicy=ONCE),
        world.endpoint(receiver, ordered=True),
        world.endpoint(receiver, disabled=True),
        world.endpoint(receiver, eventTypes=["none"]),
        world.endpoint(receiver, kind="cli"),
    ]
    events = world.publish_many(2)
    world.run(MINUTE)
    if visitor != "read-only":
        for endpoint in endpoints if visitor == "locked" else [world.endpoint(receiver)]:
            endpoint.post("/disable")
    browser.enter(readOnly=visitor == "read-only")
    pages = [f"{ACME}/events", f"{ACME}/events/{events[0]}"]
    for endpoint in endpoints:
        pages.append(page_of(endpoint))
        pages += [f"{page_of(endpoint)}/deliveries/{d['id']}" for d in endpoint.deliveries()]
    named = r"\b(Resend(?! failed)|resend|Recover|Replay|Send|[Rr]e-enabl\w+|test event|Try now)\b"
    for page in pages:
        assert re.findall(named, browser.read(page)) == [], page
        if visitor == "read-only":
            assert not re.search(r"Skip(?! to content)", browser.page), page


def test_a_read_only_visitor_is_not_told_to_add_an_endpoint(browser):
    browser.enter(readOnly=True)
    for page in (ACME, ACME + "/events"):
        assert not re.search("Add |listen|press", browser.read(page))


def test_a_refusal_leads_back_to_the_page_that_it_came_from(world, tenant_browser):
    endpoint = world.endpoint(500)
    world.publish()
    world.run()
    page = f"{page_of(endpoint)}/deliveries/{endpoint.delivery()['id']}"
    resend = tenant_browser.form(page, "/resend")
    endpoint.post("/disable")
    assert resend.send().status == 403
    assert (tenant_browser.follow("Back to the delivery").status, tenant_browser.path) == (
        200,
        page,
    )

    for refused, back in (
        (page_of(endpoint) + "/recover", page_of(endpoint)),
        (page_of(endpoint) + "/deliveries/none", page_of(endpoint)),
        (ACME + "/events/none", ACME + "/events"),
        ("/dashboard/tenants/other/events/none", ACME),
    ):
        assert tenant_browser.get(refused).status in (403, 404)
        assert (tenant_browser.follow("Back to").status, tenant_browser.path) == (200, back)
