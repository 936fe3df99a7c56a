"""Tests what a person sees in Chromium: messages, colours, and pages that are left open."""

import pytest
from playwright.sync_api import expect

from tests.deploy.chromium import FIND_OVERFLOWING
from tests.world.processes import Dev, eventually
from tests.world.receiver import Receiver, reply

pytestmark = pytest.mark.parametrize("origin", ["http"], indirect=True)


def contrast(one, other):
    """Return the WCAG contrast ratio of two colours that are written like `rgb(1, 2, 3)`."""

    def luminance(color):
        red, green, blue = (
            ((int(value) / 255 + 0.055) / 1.055) ** 2.4 for value in color[4:-1].split(",")
        )
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    darker, lighter = sorted(map(luminance, (one, other)))
    return lighter / darker


@pytest.mark.parametrize("size", [(1280, 800), (375, 740)])
def test_what_keeps_a_form_from_being_saved_is_on_the_screen(dev, tenant, origin, page, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    endpoint = dev.client.create_endpoint(tenant, "https://a.test/")
    page.goto(f"{origin}/dashboard/tenants/{tenant}/endpoints/{endpoint.id}/edit")
    page.get_by_text("Filter by the data").click()
    page.get_by_text("Send a body of your own").click()
    page.get_by_label("Body template").fill("{}")
    page.get_by_label("Field 1").fill("total")
    page.get_by_label("Value 1").fill("1,000")
    for button in ("Save", "Try on recent events", "Preview", "Save"):
        with page.expect_navigation():
            page.get_by_role("button", name=button).click()
        expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1, timeout=3000)

    dev.client.update_endpoint(tenant, endpoint.id, filter={"data": {"total": [5]}})
    page.get_by_label("Value 1").fill("1000")
    for _ in range(2):
        with page.expect_navigation():
            page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1, timeout=3000)
    page.get_by_label("Replace it with mine").check()
    page.get_by_role("button", name="Continue").click()
    expect(page.locator("#settings")).to_contain_text("data.total is 1000")


def test_an_open_page_drops_erased_data_even_if_it_is_selected(dev, tenant, origin, page):
    with Receiver(reply(200, b"private-data")) as receiver:
        endpoint = dev.client.create_endpoint(tenant, receiver.url)
        dev.client.create_endpoint(tenant, receiver.url, filter={"data": ["other"]})
        event = dev.client.publish(tenant, "a", "private-data")
        delivery = dev.delivery(endpoint)
    tabs = []
    for path in (
        f"/endpoints/{endpoint.id}/deliveries/{delivery.id}",
        f"/events/{event.id}",
        "/events?q=private",
    ):
        tabs.append(page.context.new_page())
        tabs[-1].goto(f"{origin}/dashboard/tenants/{tenant}{path}")
        tabs[-1].locator(".reason, #json, .excerpt").first.select_text()
    dev.client.erase_event_data(tenant, event.id)
    for tab in tabs:
        expect(tab.get_by_role("main")).not_to_contain_text("private-data")


def test_a_page_that_cannot_update_says_so_until_it_can(origin, page):
    page.context.set_offline(True)
    expect(page.get_by_role("status")).to_contain_text("not up to date", timeout=15_000)
    page.context.set_offline(False)
    expect(page.get_by_role("status")).to_have_count(0)


def test_a_list_whose_refresh_has_become_a_search_reloads_in_place_of_freezing(origin, page):
    searching = '<meta http-equiv="refresh" content="1; url=/onward">'
    page.route(page.url, lambda route: route.fulfill(body=searching), times=1)
    page.wait_for_event("load", timeout=15_000)
    expect(page.get_by_role("heading", level=1)).to_have_text("Endpoints")


def test_a_tab_says_by_itself_that_its_link_has_expired(dev, tenant, origin, page):
    second = page.context.new_page()
    second.goto(dev.client.portal_link(tenant, read_only=True, expires_in_seconds=3).url)
    expect(second.get_by_role("alert")).to_have_text("Your session has expired.", timeout=15_000)


def test_save_as_a_long_name_fits_a_phone(dev, tenant, origin, page):
    page.set_viewport_size({"width": 375, "height": 740})
    page.get_by_role("link", name="Add endpoint").click()
    page.get_by_label("URL").fill("https://a.test/")
    dev.client.revoke_portal_links(tenant)
    actor = f"{'firstname.lastname' * 3}@acme.example"
    page.context.new_page().goto(dev.client.portal_link(tenant, actor=actor).url)
    page.get_by_role("button", name="Add endpoint").click()
    expect(page.get_by_role("alert")).to_contain_text(actor)
    assert page.evaluate(FIND_OVERFLOWING) == []
    page.get_by_role("button", name="Save as").click()
    expect(page.locator("#history")).to_contain_text(actor)


def test_the_type_picker_hides_no_group(dev, tenant, origin, page):
    names = [f"group{number}.type" for number in range(25)]
    for name in names:
        dev.client.put_event_type(name)
    try:
        page.get_by_role("link", name="Add endpoint").click()
        assert page.locator(".picker").evaluate("(box) => box.scrollHeight <= box.clientHeight")
    finally:
        for name in names:
            dev.client.delete_event_type(name)


@pytest.fixture(scope="module")
def branded(tmp_path_factory):
    settings = {
        "Brand": "NorthwindTradersGlobal",
        "BrandColor": "#111111",
        "PortalUrl": "https://app.example/hooks?account={tenant}",
    }
    options = [part for name, value in settings.items() for part in ("--set", f"{name}={value}")]
    with Dev(tmp_path_factory.mktemp("branded"), *options) as running:
        yield running


def test_a_long_brand_fits_the_sign_in_card(branded, origin, context):
    page = context.new_page()
    page.goto(f"{branded.url}/dashboard")
    for width in (320, 375, 1280):
        page.set_viewport_size({"width": width, "height": 740})
        assert page.evaluate(FIND_OVERFLOWING) == []


def test_a_black_brand_has_visible_buttons_in_the_dark(branded, origin, context):
    page = context.new_page()
    page.emulate_media(color_scheme="dark")
    page.goto(f"{branded.url}/dashboard")
    styles = "(part) => [getComputedStyle(part).backgroundColor, getComputedStyle(part).color]"
    (card, _), (button, text) = (
        page.locator(part).evaluate(styles) for part in (".card", "a.primary")
    )
    assert (contrast(button, card) >= 3, contrast(button, text) >= 4.5) == (True, True)


def test_the_emails_page_shows_the_events_arrive(tmp_path, origin, context):
    with Dev(tmp_path) as dev, Receiver(503) as receiver:
        policy = {"delays": [], "maxAttempts": 1}
        dev.client.create_endpoint("acme", receiver.url, retry_policy=policy, rate_limit=1)
        for number in range(3):
            dev.client.publish("acme", "a", number)
        eventually(lambda: len(receiver.requests) == 3)
        (mail,) = eventually(dev.monitored_mail)
        receiver.answer = 200
        page = context.new_page()
        page.goto(next(word for word in mail["text"].split() if "token=" in word))
        page.get_by_role("button", name="Recover").click(timeout=5000)
        expect(page.get_by_role("main")).to_contain_text("Recovered: 3 of 3 delivered")


def test_a_search_goes_on_by_itself_without_scripts_and_can_be_stopped(
    tmp_path, origin, chromium, needs
):
    browser = needs(chromium, "Chromium on PATH")
    with Dev(tmp_path) as dev, browser.new_context(java_script_enabled=False) as context:
        dev.client.publish("first", "a", {"order": "or-1042"})
        for number in range(220):  # more tenants than one request can search
            dev.client.put_tenant(f"t{number}")
        page = context.new_page()
        page.goto(f"{dev.url}/dashboard/search?q=or-1042")
        page.get_by_label("API key").fill(dev.key)
        page.get_by_label("API key").press("Enter")
        page.get_by_role("link", name="Stop").click()
        expect(page.get_by_role("status")).to_contain_text("Stopped before the end")
        page.get_by_role("searchbox").press("Enter")
        expect(page.get_by_role("status")).to_contain_text("Searching")
        expect(page.get_by_role("status")).to_contain_text("all 221 tenants", timeout=120_000)
        expect(page.locator("mark")).to_have_text("or-1042")
