"""What the holder of an email's link can see and do."""

import html
import re

import pytest

from tests.dashboard.visitor import ACME, page_of, words
from tests.world.stack import DAY, MINUTE

POLICY = {"delays": [40], "maxAttempts": 3}


def link_in(mail):
    return html.unescape(re.search(r'href="([^"]+)"', mail.body)[1])


@pytest.fixture
def disabled(world):
    world.configure(DisableAfterSeconds="60")
    receiver = world.receiver(503)
    endpoint = world.endpoint(receiver, url=receiver.url + "/hush", retryPolicy=POLICY)
    world.publish("private-data")
    world.run(70_000)
    world.publish_many(2)
    world.run(15_000)
    world.monitor()
    world.run()
    assert endpoint.get()["disabledReason"] == "failing"
    receiver.answer = 200
    return endpoint


def test_the_holder_sees_why_and_reenables_with_a_button(world, browser, disabled):
    text = browser.read(link_in(world.mail[-1]))
    assert "Last error HTTP 503 Exhausted 1 Still to be sent 2" in text
    assert not re.search("hush|private-data|whsec", browser.page)
    assert disabled.get()["status"] == "disabled"

    form = browser.shown_form("/outage")
    for _ in range(2):
        assert "Endpoint enabled" in form.send().text
    world.settle()
    assert disabled.statuses() == ["succeeded"] * 3
    latest, before = world.get("/v1/tenants/acme/history")["items"][:2]
    assert (latest["actor"], before["actor"]) == ("the link mailed to the operator", "monitor")
    assert latest["changes"]["recover"]["new"] is True


def test_the_email_counts_deliveries_that_are_not_held_yet(world, disabled):
    assert re.search("Still to be sent.{1,80}>2 deliveries", world.mail[-1].body)


def test_the_link_opens_nothing_else_and_expires(world, browser, disabled):
    link, other = link_in(world.mail[-1]), world.endpoint()
    token = link.partition("token=")[2]
    browser.get(link)
    for path in (ACME, page_of(disabled), f"/dashboard/enter?token={token}"):
        assert browser.get(path).status == 401
    assert browser.sign_in(token).status == 401
    assert world.request("GET", disabled.path, key=token).status == 401
    assert browser.get(f"{page_of(other)}/outage?token={token}").status == 403
    world.run(14 * DAY)
    assert (browser.post(link).status, disabled.get()["status"]) == (401, "disabled")


@pytest.mark.parametrize("scope", [{"scope": "admin"}, {"scope": "tenant", "tenant": "acme"}])
def test_the_link_never_undoes_a_persons_disable(world, browser, disabled, scope):
    form = browser.form(link_in(world.mail[-1]), "/outage")
    disabled.post("/disable", key=world.post("/v1/keys", scope)["key"])
    assert "Re-enable" not in words(form.send())
    assert disabled.get()["status"] == "disabled"


def test_the_operators_disable_is_mailed_to_the_owner_once(world, browser):
    operator = world.endpoint(tenant="_operator")
    endpoint, undone = (world.endpoint(email=f"{name}@acme.example") for name in "ab")
    for one in (endpoint, endpoint, undone, world.endpoint()):
        one.post("/disable")
    undone.post("/enable")
    world.run(MINUTE)
    world.settle()
    (mail,) = world.mail
    assert (mail.destinations["ToAddresses"], operator.requests) == (["a@acme.example"], [])
    assert "only they can enable it" in browser.read(link_in(mail))


def press(browser, action):
    (form,) = (form for form in browser.forms() if form.fields.get("action") == action)
    return form.send()


def counted_in(mail):
    return sum(map(int, re.findall(r">(\d+) deliver", mail.body)))


def test_the_warnings_page_has_the_recover_button_that_the_email_names(world, browser):
    endpoint = world.endpoint(503, retryPolicy=POLICY)
    world.publish_many(3)
    world.run(2 * MINUTE)
    world.monitor()
    assert "press Recover" in world.mail[-1].body
    endpoint.receiver.answer = 200
    browser.get(link_in(world.mail[-1]))
    assert "Recovering: 0 delivered" in words(press(browser, "recover"))
    assert "data-refresh" in browser.page
    world.settle()
    assert "Recovered: 3 of 3 delivered" in words(browser.reload())
    assert endpoint.statuses() == ["succeeded"] * 3


def test_reenabling_sends_all_that_the_email_counts_also_from_an_earlier_outage(world, browser):
    world.configure(DisableAfterSeconds="60")
    endpoint = world.endpoint(503, retryPolicy={"delays": [], "maxAttempts": 1})
    world.publish_many(2)
    world.run(MINUTE // 2)
    endpoint.receiver.first(200)
    for _ in range(5):
        world.publish()
        world.run(MINUTE // 2)
    world.monitor()
    assert (endpoint.get()["status"], counted_in(world.mail[-1])) == ("disabled", 6)
    endpoint.receiver.answer = 200
    browser.form(link_in(world.mail[-1]), "/outage").send()
    world.settle()
    assert endpoint.statuses() == ["succeeded"] * 7


@pytest.mark.parametrize("ordered", [False, True])
def test_reenabling_too_early_leaves_a_way_to_get_everything(world, browser, disabled, ordered):
    disabled.patch(ordered=ordered, retryPolicy={"delays": [3000], "maxAttempts": 9})
    world.publish()
    disabled.receiver.answer = 503
    browser.form(link_in(world.mail[-1]), "/outage").send()
    world.run(3 * MINUTE)
    disabled.receiver.answer = 200
    for action in ("recover", "retry"):
        browser.reload()
        press(browser, action)
        world.run(MINUTE)
    assert disabled.statuses() == ["succeeded"] * 4


@pytest.mark.parametrize("action", ["recover", "retry"])
def test_the_link_sends_nothing_to_an_endpoint_that_a_person_disabled(
    world, browser, disabled, action
):
    key = world.post("/v1/keys", {"scope": "tenant", "tenant": "acme"})["key"]
    link, before = link_in(world.mail[-1]), len(disabled.requests)
    disabled.post("/disable", key=key)
    assert "<button" not in browser.post(link, action=action).text
    world.settle()
    assert (len(disabled.requests), disabled.get()["status"]) == (before, "disabled")


def test_the_link_offers_nothing_for_a_url_that_is_locked(world, browser, disabled):
    world.endpoint(url=disabled.get()["url"]).post("/disable")
    assert "has disabled another endpoint with this URL" in browser.read(link_in(world.mail[-1]))
    assert "<button" not in browser.page


def test_the_link_can_recover_while_another_replay_runs(world, browser):
    world.publish_many(20, type="other")
    endpoint = world.endpoint(503, retryPolicy=POLICY, rateLimit=1)
    world.publish_many(3)
    world.run(3 * MINUTE)
    world.monitor()
    endpoint.receiver.answer = 200
    endpoint.post("/recover", {"include": "missed", "type": "other"})
    browser.get(link_in(world.mail[-1]))
    press(browser, "recover")
    world.settle()
    assert endpoint.statuses() == ["succeeded"] * 23
