"""Tests double clicks and taps, made at a person's speed and at a fixed place on the screen."""

import pytest
from playwright.sync_api import expect

from tests.world.processes import eventually
from tests.world.receiver import Receiver

PHONE, DESKTOP = {"width": 375, "height": 740}, {"width": 1280, "height": 800}


@pytest.fixture(params=[True, False], ids=["scripts", "no scripts"])
def tab(dev, tenant, chromium, needs, request):
    with needs(chromium, "Chromium on PATH").new_context(
        java_script_enabled=request.param
    ) as context:
        page = context.new_page()
        page.goto(dev.client.portal_link(tenant).url)
        yield page


def click_twice(page, name, apart):
    """Click a button, and then click the same place on the screen again.

    The second click comes `apart` milliseconds later, or when the next page has loaded if that
    takes longer.
    """
    button = page.get_by_role("button", name=name, exact=True)
    page.wait_for_timeout(700)  # a person reads the page first
    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    place = box["x"] + box["width"] / 3, box["y"] + box["height"] / 2
    with page.expect_navigation():
        page.mouse.click(*place)
        page.wait_for_timeout(apart)
    page.mouse.click(*place)
    page.wait_for_timeout(500)


def endpoint_page(dev, endpoint):
    return f"{dev.url}/dashboard/tenants/{endpoint.tenant}/endpoints/{endpoint.id}"


def test_resend_clicked_twice_sends_once(dev, tenant, tab):
    with Receiver() as receiver:
        endpoint = dev.client.create_endpoint(tenant, receiver.url)
        for apart in (150, 400):
            event = dev.client.publish(tenant, "a", 1)
            tab.goto(f"{endpoint_page(dev, endpoint)}/deliveries/{dev.delivery(endpoint).id}")
            click_twice(tab, "Resend", apart)
            dev.delivery(endpoint, lambda d: d.attempt_count >= 2)
            tab.wait_for_timeout(1000)
            assert receiver.events().count(event.id) == 2


def test_cancel_tapped_twice_on_a_phone_sends_nothing(dev, tenant, tab):
    tab.set_viewport_size(PHONE)
    with Receiver(500) as receiver:
        endpoint = dev.client.create_endpoint(tenant, receiver.url, ordered=True)
        for number in range(2):
            (waiting,) = dev.client.publish(tenant, "a", number).deliveries
        eventually(lambda: receiver.requests)
        tab.goto(f"{endpoint_page(dev, endpoint)}/deliveries/{waiting.id}")
        click_twice(tab, "Cancel delivery", 250)
        tab.wait_for_timeout(1000)
        assert (dev.delivery(endpoint).status, len(receiver.requests)) == ("cancelled", 1)


@pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_skip_clicked_twice_skips_one(dev, tenant, tab, size):
    tab.set_viewport_size(size)
    with Receiver(500) as receiver:
        endpoint = dev.client.create_endpoint(tenant, receiver.url, ordered=True)
        for number in range(5):
            dev.client.publish(tenant, "a", number)
        eventually(lambda: receiver.requests)
        tab.goto(endpoint_page(dev, endpoint))
        for skipped in (1, 2):  # the second time, the page looks the same before and after
            click_twice(tab, "Skip", 250)
            assert (
                len(list(dev.client.deliveries(tenant, endpoint.id, status="cancelled"))) == skipped
            )


def test_no_button_takes_a_click_until_it_can_have_been_seen(dev, tenant, tab):
    endpoint = dev.client.create_endpoint(tenant, "https://a.test/")
    tab.goto(endpoint_page(dev, endpoint) + "/delete")
    box = tab.get_by_role("button", name="Delete endpoint").bounding_box()
    tab.reload()
    tab.mouse.click(box["x"] + 10, box["y"] + 10)
    tab.wait_for_timeout(700)
    assert len(list(dev.client.endpoints(tenant))) == 1
    tab.mouse.click(box["x"] + 10, box["y"] + 10)
    expect(tab.get_by_role("status")).to_have_text("Endpoint deleted.")


def test_stop_can_be_pressed_straight_after_a_refresh(dev, tenant, context):
    with Receiver() as receiver:
        for number in range(30):
            dev.client.publish(tenant, "a", number)
        endpoint = dev.client.create_endpoint(tenant, receiver.url, rate_limit=1)
        dev.client.recover(tenant, endpoint.id, include="missed")
        page = context.new_page()
        page.goto(dev.client.portal_link(tenant).url)
        page.goto(endpoint_page(dev, endpoint))
        expect(page.get_by_role("status")).to_contain_text("of 30 delivered")
        seen = page.get_by_role("status").inner_text()
        expect(page.get_by_role("status")).not_to_have_text(seen, use_inner_text=True)
        page.get_by_role("button", name="Stop").click(force=True)
        expect(page.get_by_role("status")).to_contain_text("Recovery stopped")
