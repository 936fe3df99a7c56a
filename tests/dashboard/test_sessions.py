import pytest

from dashboard_pages.site import sessions
from tests.dashboard.visitor import ACME, TAB, Browser, page_of, words
from tests.world.faults import Fault, Injection
from tests.world.stack import HOUR, MINUTE

LINKS = "/v1/tenants/acme/portal-links"
PORTAL = "https://app.example/hooks?account={tenant}&endpoint={endpoint}"


def test_tabs_of_tenants_and_of_the_operator_work_side_by_side(world, browser):
    endpoint = world.endpoint()
    browser.sign_in(world.key)
    tabs = {"key_": browser}
    for actor, tenant in (("first", "acme"), ("other", "beta"), ("second", "acme")):
        tabs[actor] = browser.new_tab()
        tabs[actor].enter(tenant, actor=actor)
    other = tabs.pop("other")

    for actor, tab in tabs.items():
        if tab is browser:
            tab.get(ACME)
        tab.follow(endpoint.receiver.url)
        tab.follow("Edit")
        assert "Changes saved" in tab.shown_form("/edit").send(description=actor).text
        assert world.get("/v1/tenants/acme/history")["items"][0]["actor"].startswith(actor)
        assert ("Operator" in tab.page) == (tab is browser)

    assert "You have signed out" in other.shown_form("/sign-out").send().text
    assert {tab.get(tab.address).status for tab in tabs.values()} == {200}
    tabs["first"].shown_form("/sign-out").send()
    assert "Operator" in browser.read("/dashboard")
    assert tabs["second"].reload().status == 401


def test_a_tab_whose_link_has_expired_never_becomes_the_operators(world, browser):
    browser.sign_in(world.key)
    browser.enter(expiresInSeconds=60)
    world.run(MINUTE)
    answer = browser.get(browser.address)
    assert (answer.status, "Your session has expired" in answer.text) == (401, True)


def test_a_session_that_timed_out_does_not_blame_its_key(world, browser):
    browser.sign_in(world.key)
    world.run(12 * HOUR)
    text = browser.get("/dashboard").text
    assert ("expired" in text, "revoked" in text) == (True, False)


def test_the_cookies_stay_few_and_the_operators_stays(world, browser):
    browser.sign_in(world.key)
    for number in range(sessions.MOST_TABS + 3):
        browser.enter(f"t{number}")
    assert len(browser.jar) == sessions.MOST_TABS + 1
    assert "Operator" in words(browser.open("/dashboard"))
    for _ in range(sessions.MOST_TABS + 3):
        browser.sign_in(world.key)
    assert len(browser.jar) == 2 * sessions.MOST_TABS


@pytest.mark.faults
def test_a_link_can_be_tried_again_after_a_passing_fault(world, browser):
    link = world.post(LINKS)
    with Injection(world, "DashboardFunction GetItem key", 0, Fault.FAILS_BEFORE):
        assert browser.get(link["url"]).status == 503
    assert (browser.follow("Try again").status, browser.path) == (200, ACME)


def test_links_are_listed_and_revoked_one_or_all(world):
    key = world.post("/v1/keys", {"scope": "tenant", "tenant": "acme"})["key"]
    by_key, first, second, other = (Browser(world) for _ in range(4))
    by_key.sign_in(key)
    links = [first.enter(actor="a"), second.enter(readOnly=True)]
    other.enter("other")

    def still_in():
        return [b.get("/dashboard").status == 200 for b in (by_key, first, second, other)]

    assert [link["id"] for link in world.everything(LINKS, limit=1)] == [k["id"] for k in links][
        ::-1
    ]
    world.call("DELETE", f"/v1/keys/{links[0]['id']}")
    assert still_in() == [True, False, True, True]
    world.call("DELETE", LINKS)
    assert (still_in(), world.everything(LINKS)) == ([True, False, False, True], [])
    assert first.get(links[1]["url"]).status == 401
    first.enter()
    assert first.path == ACME


def test_every_signed_out_page_links_to_the_operators_own(world, browser):
    world.configure(PortalUrl=PORTAL)
    endpoint = world.endpoint()
    assert f"account=acme&amp;endpoint={endpoint.id}" in browser.get(page_of(endpoint)).text
    pages = [
        browser.get("/dashboard"),
        browser.get("/dashboard/enter?token=x"),
        browser.sign_in("x"),
    ]
    browser.enter()
    pages.append(browser.shown_form("/sign-out").send())
    assert all("https://app.example/hooks?" in page.text for page in pages)
    assert "account=acme&" in pages[-1].text


@pytest.mark.parametrize("wanted", [ACME + "/", ACME + "/events/#list", ACME + "#a"])
def test_next_keeps_a_trailing_slash_and_a_fragment(world, browser, wanted):
    browser.sign_in(world.key, next=wanted)
    assert TAB.sub("", browser.location) == wanted


def test_reloading_after_a_refused_form_leads_to_its_page(world, tenant_browser):
    path = page_of(world.endpoint())
    assert (tenant_browser.get(path + "/disable").status, tenant_browser.path) == (200, path)


def test_only_a_tenants_pages_can_be_framed_and_only_where_allowed(world, browser):
    def ancestors(visitor, path=ACME):
        answer = visitor.send("GET", path, **{"sec-fetch-dest": "iframe"})
        assert 'type="password"' not in answer.text
        return answer.headers["content-security-policy"].partition("frame-ancestors ")[2]

    operator = Browser(world)
    operator.sign_in(world.key)
    browser.enter()
    assert ancestors(browser) == "'none'"
    world.configure(PortalOrigins="https://a.example/, https://*.b.example")
    assert (
        ancestors(browser) == ancestors(Browser(world)) == "https://a.example https://*.b.example"
    )
    assert ancestors(operator) == ancestors(operator, "/dashboard/tenants/..") == "'none'"
    with_key_field = Browser(world).get(ACME)
    assert with_key_field.headers["content-security-policy"].endswith("'none'")


def test_an_embedded_page_has_no_header_bar(browser):
    browser.enter(embedded=True)
    assert "Sign out" not in words(browser.get(browser.address))
