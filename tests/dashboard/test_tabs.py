"""A tab is one session. When that ends, the tab says so, and no other session stands in for it."""

import html
import re
from itertools import product

import pytest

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
    """Each tab tries four things, with each of the five cookies absent, live or ended."""
    path = page_of(world.endpoint())
    deeds = {
        "read": ("GET", ACME + "/history"),
        "change": ("POST", path + "/enable"),  # it is enabled, so this stores nothing
        "read beta": ("GET", "/dashboard/tenants/beta/history"),
        "operate": ("GET", "/dashboard/endpoints/failing"),
    }
    reader = admin_key(world, readOnly=True)["key"]
    people = [
        (lambda tab: tab.sign_in(world.key), set(deeds)),
        (lambda tab: tab.sign_in(reader), set(deeds) - {"change"}),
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
            deed
            for deed, (method, target) in deeds.items()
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
    """Ann's edit form, filled in, whose link expires in a minute."""
    endpoint = world.endpoint()
    browser.enter(expiresInSeconds=60, actor="ann")
    return endpoint, browser.form(page_of(endpoint) + "/edit", "/edit", description="Mine")


def test_the_first_save_after_signing_in_again_works(world, browser, typed):
    endpoint, form = typed
    world.run(MINUTE)
    for _ in range(2):
        assert (form.send().status, endpoint.get()["description"]) == (401, None)
        form = browser.shown_form("/edit")
    browser.new_tab().enter(actor="ann again")
    assert "Changes saved" in form.send().text
    assert endpoint.get()["description"] == "Mine"
    assert actor_of_the_latest_change(world) == "ann again"


def test_it_also_works_for_someone_who_signed_in_again_before_being_told_to(world, browser, typed):
    world.run(MINUTE)
    browser.new_tab().enter(actor="ann")
    assert "Changes saved" in typed[1].send().text


def test_a_form_is_not_saved_by_an_earlier_session_or_someone_elses(world, browser, typed):
    endpoint, form = typed
    browser.new_tab().enter(actor="ann")
    world.run(MINUTE)
    browser.new_tab().enter(actor="ben")
    assert form.send().status == 401
    form = browser.shown_form("/edit")
    browser.new_tab().sign_in(world.key)
    browser.new_tab().enter("beta")
    browser.new_tab().enter(readOnly=True)
    assert (form.send().status, endpoint.get()["description"]) == (401, None)


def test_another_site_cannot_make_up_a_form_to_be_saved_after_signing_in(world, browser, typed):
    endpoint, form = typed
    world.run(MINUTE)
    browser.new_tab().enter(actor="ann")
    for made_up in ("", "0..", "x", form.fields["resume"].replace(".", "0.", 1)):
        assert form.send(resume=made_up).status == 401
        browser.new_tab().enter(actor="ann")
        assert browser.shown_form("/edit").send().status == 401
    assert endpoint.get()["description"] is None
