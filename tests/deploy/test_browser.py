"""Tests the dashboard of `hookpost dev` in Chromium."""

import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.deploy.chromium import FIND_OVERFLOWING
from tests.world.processes import Process
from tests.world.receiver import Receiver, reply


def test_add_an_endpoint_see_a_failure_read_it_and_resend(dev, tenant, page):
    assert ("token" in page.url, page.evaluate("document.cookie")) == (False, "")
    with Receiver(reply(500, b"database is locked")) as receiver:
        page.get_by_role("link", name="Add endpoint").click()
        page.get_by_label("URL").fill("example.com")
        page.get_by_label("Description").fill("Billing")
        page.get_by_label("URL").press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("must start with https://")
        page.get_by_role("alert").get_by_role("link").click()
        expect(page.get_by_label("URL")).to_be_focused()
        page.get_by_label("URL").fill(receiver.url)
        page.get_by_role("button", name="Add endpoint").click()
        expect(page.locator(".sub")).to_contain_text("Billing")

        dev.client.publish(tenant, "invoice.paid", {"total": 1})
        expect(page.get_by_role("row", name="invoice.paid")).to_contain_text("HTTP 500")
        page.get_by_role("link", name="invoice.paid").click()
        for seen in ("database is locked", "webhook-signature: v1,", "Next attempt"):
            expect(page.get_by_role("main")).to_contain_text(seen)

        receiver.answer = 200
        page.get_by_role("button", name="Resend").click()
        expect(page.locator("#status")).to_contain_text("Succeeded")
        expect(page.locator("#attempt-2")).to_contain_text("HTTP 200")

        page.get_by_role("link", name="Copy as curl").click()
        expect(page.get_by_role("link", name="Copied")).to_be_visible()
        assert receiver.url in page.evaluate("navigator.clipboard.readText()")


def test_reenable_and_see_the_held_ones_go_without_reloading(dev, tenant, origin, page):
    with Receiver() as receiver:
        endpoint = dev.client.create_endpoint(tenant, receiver.url, rate_limit=1)
        page.goto(f"{origin}/dashboard/tenants/{tenant}/endpoints/{endpoint.id}")
        page.get_by_role("button", name="Disable").click()
        expect(page.get_by_role("region", name="Disabled")).to_be_visible()
        ids = [dev.client.publish(tenant, "a", n).id for n in range(3)]
        expect(page.get_by_role("region", name="Disabled")).to_contain_text("3 held deliveries")
        expect(page.get_by_label("Also recover")).to_be_checked()

        page.get_by_role("button", name="Re-enable").click()
        expect(page.get_by_role("cell", name="Succeeded")).to_have_count(3)
        expect(page.get_by_role("progressbar")).to_have_count(0)
        assert sorted(receiver.events()) == sorted(ids)


def test_markup_in_a_payload_and_a_reply_is_shown_as_text(dev, tenant, origin, page):
    markup = "</pre><script>alert(1)</script><img src=x onerror=alert(2)>"
    with Receiver(reply(200, markup.encode())) as receiver:
        endpoint = dev.client.create_endpoint(tenant, receiver.url)
        dev.client.publish(tenant, "a", f'{{\r\n "a": 1.10, "m": "{markup} Жанна 🎉"}}'.encode())
        delivery = dev.delivery(endpoint)
    page.goto(
        f"{origin}/dashboard/tenants/{tenant}/endpoints/{endpoint.id}/deliveries/{delivery.id}"
    )
    assert page.locator("#json").text_content() == delivery.body
    assert page.locator(".reply").text_content() == markup
    expect(page.locator("main img, main script")).to_have_count(0)


def test_another_tenants_page_is_refused(dev, tenant, origin, page):
    other = dev.client.create_endpoint(f"{tenant}-other", "https://private.test/")
    assert page.goto(f"{page.url}-other/endpoints/{other.id}").status == 403
    expect(page.get_by_role("main")).to_contain_text("another tenant")
    assert "private.test" not in page.content()


def test_a_refused_link_stays_refused_after_a_reload(origin, page):
    page.goto(f"{origin}/dashboard/enter?token=hpl_old")
    assert page.reload().status == 401
    expect(page.get_by_role("alert")).to_contain_text("expired")


@pytest.mark.parametrize("origin", ["http"], indirect=True)
def test_a_refresh_does_not_eat_a_click(dev, tenant, origin, page):
    dev.client.publish(tenant, "first", 1)
    page.clock.install()
    page.goto(f"{origin}/dashboard/tenants/{tenant}/events")
    page.get_by_role("link", name="first").hover()
    page.mouse.down()
    dev.client.publish(tenant, "second", 2)
    with page.expect_response(page.url) as refresh:
        page.clock.run_for(6000)
    assert "second" in refresh.value.text()
    page.clock.run_for(1000)
    page.mouse.up()
    expect(page.get_by_role("heading", level=1)).to_have_text("first")


@pytest.mark.parametrize("origin", ["http"], indirect=True)
def test_long_names_are_not_clipped_at_any_width(dev, tenant, origin, page):
    long = "subscription_schedule.released_after_a_very_long_grace_period_with_no_break_in_it"
    dev.client.put_tenant(tenant, name="Northwind Traders International Holdings Ltd")
    endpoint = dev.client.create_endpoint(
        tenant, "https://a.test/", event_types=[long], disabled=True
    )
    dev.client.publish(tenant, long, long)
    for rest in ("", "/events", "/history", f"/endpoints/{endpoint.id}"):
        page.goto(f"{origin}/dashboard/tenants/{tenant}{rest}")
        for width in (375, 800):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(FIND_OVERFLOWING) == [], (rest, width)
            assert page.locator(".brand").bounding_box()["height"] < 30


def test_the_example_frames_the_portal_on_another_site_without_third_party_cookies(dev, context):
    example = Path(__file__).parents[2] / "examples" / "portal_host.py"
    settings = {"HOOKPOST_URL": dev.url, "HOOKPOST_API_KEY": dev.key}
    with Process([sys.executable, example, 0], **settings) as host:
        page = context.new_page()
        page.goto(host.wait_for(r"http://localhost:\d+")[0])
        frame = page.frame_locator("iframe")
        frame.get_by_role("link", name="Add endpoint").click()
        frame.get_by_label("URL").fill("https://a.test/framed")
        frame.get_by_label("Event types").fill("none")
        frame.get_by_role("button", name="Add endpoint").click()
        expect(frame.locator("#history")).to_contain_text("dev@acme.example")
        expect(frame.get_by_role("banner")).to_have_count(0)
        ordinary = 'document.cookie = "a=1; SameSite=None; Secure", document.cookie'
        assert page.frames[1].evaluate(ordinary) == ""
