"""Each browser tab keeps to one session. When that ends, no other session silently replaces it."""

import html
import re
from itertools import product

import pytest

from dashboard_pages.site import sessions
from tests.dashboard.visitor import ACME, Browser, page_of, words
from tests.world.stack import DAY, HOUR, MINUTE, SECOND


def actor_of_the_latest_change(world):
    return world.get("/v1/tenants/acme/history")["items"][0]["actor"]


def admin_key(world, **fields):
    return world.post("/v1/keys", {"scope": "admin", **fields})


@pytest.mark.parametrize("ending", ["expired", "revoked"])
def test_a_read_only_tab_that_ends_does_not_go_on_as_the_full_link(world, browser, ending):
    endpoint, second = world.endpoint(), browser.new_tab()
    browser.enter(actor="first")
    link = second.enter(actor="second", readOnly=True, expiresInSeconds=8)
    assert second.get(page_of(endpoint)).status == 200
    if ending == "expired":
        world.run(8 * SECOND)
    else:
        world.call("DELETE", f"/v1/keys/{link['id']}")
    answer = second.reload()
    assert (answer.status, ending in answer.text, "first" in answer.text) == (401, True, False)
    assert browser.reload().status == 200


def test_a_tab_that_was_signed_out_elsewhere_leads_to_nobody_elses_pages(world, browser):
    browser.sign_in(world.key)
    browser.new_tab().enter("beta")
    first, second = browser.new_tab(), browser.new_tab()
    second.open(first.enter()["url"])
    first.shown_form("/sign-out").send()
    for tab in (first, second):
        tab.reload()
        for link in set(re.findall(r'<a [^>]*href="(/[^"]*)', tab.page)):
            assert tab.open(html.unescape(link)).status == 401
    assert "Your session has ended" in words(second.get(ACME))


def test_the_front_page_is_the_operators_whatever_portals_are_open(world, browser):
    browser.enter(expiresInSeconds=2 * DAY // SECOND, actor="dev@acme.example")
    operator = browser.new_tab()
    assert (operator.open("/dashboard").status, 'name="key"' in operator.page) == (401, True)
    operator.shown_form("/sign-in").send(key=world.key)
    assert "All tenants" in words(operator.open("/dashboard"))
    world.run(12 * HOUR)
    for address in (operator.address, "/dashboard", ACME):
        answer = operator.open(address)
        assert (answer.status, "Your session has expired" in answer.text) == (401, True)
        assert 'name="key"' in answer.text


def test_an_address_from_elsewhere_asks_which_session_unless_only_one_can_be_meant(world, browser):
    page, colleague = page_of(world.endpoint()), Browser(world)
    colleague.enter()
    colleague.get(page)
    browser.new_tab().enter("beta", actor="stranger")
    browser.new_tab().enter(actor="ann")
    assert (browser.open(page).status, browser.path) == (200, page)

    browser.new_tab().enter(actor="ben", readOnly=True)
    for address in (page, colleague.address):
        answer = browser.open(address)
        assert (answer.status, "stranger" in answer.text) == (401, False)
        assert "Read-only" in words(browser.follow("Continue as ben"))
        assert browser.path == page


def test_no_mix_of_cookies_gives_a_tab_more_than_its_own_sessions_rights(world, browser):
    """Each tab tries four requests, with each of the five session cookies absent, live or ended."""
    path = page_of(world.endpoint())
    actions_to_try = {
        "read": ("GET", ACME + "/history"),
        # The endpoint is already enabled, so this request stores nothing.
        "change": ("POST", path + "/enable"),
        "read beta": ("GET", "/dashboard/tenants/beta/history"),
        "operate": ("GET", "/dashboard/endpoints/failing"),
    }
    reader = admin_key(world, readOnly=True)["key"]
    people = [
        (lambda tab: tab.sign_in(world.key), set(actions_to_try)),
        (lambda tab: tab.sign_in(reader), set(actions_to_try) - {"change"}),
        (lambda tab: tab.enter(), {"read", "change"}),
        (lambda tab: tab.enter(readOnly=True), {"read"}),
        (lambda tab: tab.enter("beta"), {"read beta"}),
    ]
    tabs, cookies = [], []
    for sign_in, _ in people:
        sign_in(tab := Browser(world))
        ((name, live),) = tab.jar.items()
        tabs.append((tab.tab, tab.csrf))
        cookies.append([{}, {name: live}, {name: f"{name}=hps_ended"}])

    def allowed(tab, tokens):
        browser.tab = tab
        return {
            action
            for action, (method, target) in actions_to_try.items()
            for token in (tokens if method == "POST" else tokens[:1])
            if browser.send(method, target, {"csrf": token}).status == 200
        }

    for number, ((tab, token), (_, rights)) in enumerate(zip(tabs, people, strict=True)):
        own, others = cookies[number], cookies[:number] + cookies[number + 1 :]
        everyone_else = {name: text for _, live, _ in others for name, text in live.items()}
        for mix in [everyone_else, *(cookie for other in others for cookie in other), {}]:
            for state, newest in product(own, (True, False)):
                browser.jar = mix | state if newest else state | mix
                tokens = [token] if state is own[1] else [token for _, token in tabs]
                assert allowed(tab, tokens) == (rights if state is own[1] else set())


@pytest.fixture
def typed(world, browser):
    """An edit form that Ann has filled in. Her portal link expires in a minute."""
    endpoint = world.endpoint()
    browser.enter(expiresInSeconds=60, actor="ann")
    return endpoint, browser.form(page_of(endpoint) + "/edit", "/edit", description="Mine")


@pytest.mark.parametrize("told_to", [True, False])
@pytest.mark.parametrize("ending", ["expired", "signed out", "revoked"])
def test_the_first_save_after_signing_in_again_works(world, browser, typed, ending, told_to):
    endpoint, form = typed
    if ending == "expired":
        world.run(MINUTE)
    elif ending == "revoked":
        world.call("DELETE", "/v1/tenants/acme/portal-links")
    else:
        browser.new_tab().form(browser.address, "/sign-out").send()
    if told_to:
        assert (form.send().status, endpoint.get()["description"]) == (401, None)
        form = browser.shown_form("/edit")
    browser.new_tab().enter(actor="ann")
    assert "Changes saved" in form.send().text
    assert (endpoint.get()["description"], actor_of_the_latest_change(world)) == ("Mine", "ann")


def test_a_form_is_saved_under_another_name_only_on_request(world, browser, typed):
    endpoint, form = typed
    world.run(MINUTE)
    form.send()
    for _ in range(2):
        browser.new_tab().enter(actor="ben")
        answer = browser.shown_form("/edit").send()
        assert (answer.status, endpoint.get()["description"]) == (401, None)
    (choice,) = re.findall(r'name="saveAs" value="([^"]+)">Save as ben<', answer.text)
    assert "Changes saved" in browser.shown_form("/edit").send(saveAs=choice).text
    assert actor_of_the_latest_change(world) == "ben"


@pytest.mark.parametrize("ending", ["expired", "revoked"])
def test_links_without_an_actor_are_not_taken_for_one_person(world, browser, ending):
    endpoint, link = world.endpoint(), browser.enter(expiresInSeconds=60)
    form = browser.form(page_of(endpoint) + "/edit", "/edit", description="Mine")
    browser.new_tab().enter()
    world.run(MINUTE) if ending == "expired" else world.call("DELETE", f"/v1/keys/{link['id']}")
    for _ in range(2):
        assert (form.send().status, endpoint.get()["description"]) == (401, None)
        form = browser.shown_form("/edit")
    browser.new_tab().enter()
    assert "Changes saved" in form.send().text


def test_signing_in_again_keeps_the_cookie_that_the_form_needs(world, browser, typed, monkeypatch):
    monkeypatch.setattr(sessions, "MOST_TABS", 3)
    for tenant in "bc":
        browser.new_tab().enter(tenant)
    world.run(MINUTE)
    browser.new_tab().enter(actor="ann")
    assert "Changes saved" in typed[1].send().text


def test_a_form_is_never_saved_by_an_earlier_session_or_one_with_other_rights(world, browser):
    endpoint, others = world.endpoint(), [browser.new_tab() for _ in range(4)]
    others[0].enter(actor="ann")
    browser.enter(expiresInSeconds=60, actor="ann")
    form = browser.form(page_of(endpoint) + "/edit", "/edit", description="Mine")
    world.run(MINUTE)
    others[1].sign_in(admin_key(world, name="ann")["key"])
    others[2].enter("beta", actor="ann")
    others[3].enter(readOnly=True, actor="ann")
    for choice in ({}, *({"saveAs": other.tab.removeprefix("/s")} for other in others)):
        answer = form.send(**choice)
        assert (answer.status, "Save as" in answer.text) == (401, False)
    assert endpoint.get()["description"] is None


def test_another_site_cannot_make_up_a_form_to_be_saved_after_signing_in(world, browser, typed):
    endpoint, form = typed
    world.run(MINUTE)
    browser.new_tab().enter(actor="ann")
    for made_up in ("", "0..", "x", form.fields["resume"].replace(".", "0.", 1)):
        assert form.send(resume=made_up).status == 401
        browser.new_tab().enter(actor="ann")
        assert browser.shown_form("/edit").send().status == 401
    assert endpoint.get()["description"] is None


def test_a_signed_out_form_of_an_impossible_tenant_is_refused(browser):
    assert browser.post("/dashboard/tenants/a%20b/new-endpoint").status == 401


def test_signing_out_in_a_tab_that_has_ended_signs_the_other_tabs_out(world, browser):
    other = browser.new_tab()
    other.enter()
    browser.enter(expiresInSeconds=60)
    form = browser.shown_form("/sign-out")
    world.run(MINUTE)
    assert (form.send(csrf="made up").status, other.reload().status) == (403, 200)
    assert "You have signed out" in form.send().text
    assert other.reload().status == 401
    world.configure(PortalUrl="https://app.example/hooks?account={tenant}")
    assert "account=acme" in form.send().text


def test_the_cookies_of_ended_sessions_go_before_that_of_a_live_one(world, browser, monkeypatch):
    monkeypatch.setattr(sessions, "MOST_TABS", 3)
    browser.enter()
    for _ in range(10):
        browser.new_tab().enter(expiresInSeconds=60)
        world.run(MINUTE)
    assert (browser.reload().status, len(browser.jar) < 10) == (200, True)
