"""The Recover page, and how an endpoint's page reports on a job."""

import re

import pytest

from dashboard_pages import recover
from hookpost_core.model.job import jobs
from hookpost_core.model.times import rfc3339
from tests.dashboard.visitor import listed, page_of, words
from tests.world.stack import HOUR, MINUTE, SECOND, finished

ONCE = {"delays": [], "maxAttempts": 1}


def test_recover_asks_first_and_reports_where_its_button_was(world, tenant_browser):
    world.publish(type="a.missed")
    endpoint = world.endpoint(500, retryPolicy=ONCE)
    world.publish_many(4, type="a.exhausted")
    world.publish(type="b")
    world.run()
    endpoint.receiver.first(500).answer = 200
    tenant_browser.get(page_of(endpoint) + "?type=a.*")
    text = words(tenant_browser.follow("Recover…"))
    assert re.search("Of a.* Exhausted: 4 .* Missed: 1 .* All: 5 ", text)
    assert (endpoint.get()["job"], len(endpoint.requests)) == (None, 5)

    assert "Recovering: 0 delivered" in words(tenant_browser.shown_form("/recover").send())
    world.settle()
    text = tenant_browser.read(page_of(endpoint))
    assert "Recovered: 3 of 4 delivered, 1 failed again Show the exhausted deliveries" in text
    assert "2 exhausted deliveries Once your server works" in text
    assert "Exhausted now 2" in text


def test_a_release_is_not_shown_as_an_empty_recovery(world, tenant_browser):
    endpoint = world.endpoint(disabled=True)
    world.publish_many(5)
    tenant_browser.form(page_of(endpoint), "/enable").send()
    world.settle()
    text = tenant_browser.read(page_of(endpoint))
    assert ("5 of 5 delivered" in text, "Recovered" in text) == (True, False)
    assert endpoint.get()["job"]["kind"] == "release"


def test_after_a_new_url_pending_retries_can_go_now_and_lose_no_retry(world, tenant_browser):
    endpoint = world.endpoint(500, retryPolicy={"delays": [7200], "maxAttempts": 2})
    world.publish_many(3)
    world.run(HOUR)
    moved = world.receiver().first(500)
    endpoint.patch(url=moved.url)
    assert "3 pending deliveries" in tenant_browser.read(page_of(endpoint))
    tenant_browser.follow("Send now")
    tenant_browser.shown_form("/recover").send()
    world.run(MINUTE)
    assert sorted(endpoint.statuses()) == ["pending", "succeeded", "succeeded"]
    world.settle()
    assert (endpoint.statuses(), len(moved.requests)) == (["succeeded"] * 3, 4)


def test_recover_counts_neither_what_is_erased_nor_what_it_has_not_seen(
    world, tenant_browser, monkeypatch
):
    monkeypatch.setattr(recover, "MOST_COUNTED", 3)
    world.publish_many(4, type="other")
    endpoint = world.endpoint(500, retryPolicy=ONCE, eventTypes=["invoice.*"])
    event = world.publish()
    world.run()
    world.call("DELETE", f"/v1/tenants/acme/events/{event['id']}/data")
    assert "Exhausted now 0" in tenant_browser.read(page_of(endpoint))
    assert "Missed: not counted" in tenant_browser.read(page_of(endpoint) + "/recover")


def test_recover_sends_only_what_is_typed_and_counts_it_first(world, tenant_browser):
    endpoint = world.endpoint()
    world.publish_many(2, type="order.paid")
    world.run(HOUR)
    since = rfc3339(world.clock.now())[:16]
    meant = world.publish_many(3, type="order.paid")
    world.publish_many(4)
    world.run(MINUTE)
    form = tenant_browser.form(page_of(endpoint) + "/recover", "/recover")
    assert {"type", "since"} <= set(form.fields)

    text = words(form.send(type="order.*", since=since, include="all"))
    assert ("Nothing was sent" in text, "All: 3" in text) == (True, True)
    assert endpoint.get()["job"] is None
    tenant_browser.shown_form("/recover").send()
    world.settle()
    assert sorted(endpoint.receiver.events()[9:]) == sorted(meant)


def test_counting_again_keeps_the_choice_and_sends_nothing(world, tenant_browser):
    endpoint = world.endpoint(500, retryPolicy=ONCE)
    world.publish()
    world.run()
    tenant_browser.form(page_of(endpoint) + "/recover", "/recover").send(include="all", count="1")
    assert endpoint.get()["job"] is None
    assert tenant_browser.shown_form("/recover").fields["include"] == "all"


def test_the_preselected_choice_has_something_to_send_and_is_never_all(world, tenant_browser):
    delivered = world.endpoint()
    world.publish()
    world.run()
    new = tenant_browser.form(page_of(world.endpoint()) + "/recover", "/recover")
    assert new.fields["include"] == "missed"
    answer = tenant_browser.form(page_of(delivered) + "/recover", "/recover").send()
    assert ("Choose what to send" in answer.text, delivered.get()["job"]) == (True, None)


def test_a_running_recovery_can_be_stopped(world, tenant_browser):
    endpoint = world.endpoint(rateLimit=2)
    world.publish_many(12)
    world.settle()
    endpoint.receiver.first(500)
    endpoint.post("/recover", {"include": "all"})
    world.run(2 * SECOND)
    assert "Recovery stopped" in words(tenant_browser.form(page_of(endpoint), "/stop").send())
    world.settle()
    assert (endpoint.get()["job"]["state"], len(endpoint.requests) <= 12 + 6) == ("stopped", True)
    text = tenant_browser.read(page_of(endpoint))
    assert ("Stopped a recovery" in text, "kept failing" in text) == (True, False)


def test_failures_in_a_replay_of_successes_can_be_listed_and_sent_again(world, tenant_browser):
    endpoint = world.endpoint()
    world.publish_many(5)
    world.run(MINUTE)
    endpoint.receiver.first(500, 500, 500)
    endpoint.post("/recover", {"include": "all"})
    world.settle()
    failed = sorted(endpoint.receiver.events()[5:8])
    assert "2 of 5 delivered, 3 failed again" in tenant_browser.read(page_of(endpoint))
    tenant_browser.follow("Show the deliveries whose resend failed")
    assert sorted(listed(tenant_browser)) == failed

    assert "Resend failed: 3" in words(tenant_browser.follow("Replay…"))
    tenant_browser.shown_form("/recover").send()
    world.settle()
    assert sorted(endpoint.receiver.events()[10:]) == failed
    assert "No deliveries match" in tenant_browser.read(page_of(endpoint) + "?status=resendFailed")


@pytest.mark.parametrize("first_answer", [200, 500])
def test_a_recoverys_failures_go_down_as_they_are_delivered(world, tenant_browser, first_answer):
    endpoint = world.endpoint(500, retryPolicy=ONCE)
    world.publish_many(101, type="other")
    world.run()
    endpoint.receiver.answer = first_answer
    world.publish_many(3)
    world.run(MINUTE)
    endpoint.receiver.answer = 500
    endpoint.post("/recover", {"include": "all", "type": "invoice.*"})
    world.settle()
    endpoint.receiver.answer = 200
    shown = []
    for delivery in endpoint.deliveries(type="invoice.*"):
        endpoint.resend(delivery["id"])
        world.run(MINUTE)
        shown += re.findall(r"(\d) failed again", tenant_browser.read(page_of(endpoint)))
    assert shown == ["2", "1"]
    assert "Recovered: 3 of 3 delivered" in tenant_browser.read(page_of(endpoint))


def test_failures_are_called_delivered_only_if_they_were(world, tenant_browser, monkeypatch):
    endpoint = world.endpoint()
    events = world.publish_many(3)
    world.run(MINUTE)
    endpoint.receiver.answer = 500
    endpoint.post("/recover", {"include": "all"})
    world.settle()
    world.call("DELETE", f"/v1/tenants/acme/events/{events[0]}/data")
    text = tenant_browser.read(page_of(endpoint))
    assert "0 of 3 delivered, 2 failed again, 1 failed and later cancelled or removed" in text

    monkeypatch.setattr(jobs, "MOST_FAILURES_NAMED", 1)
    endpoint.post("/recover", {"include": "all"})
    world.settle()
    text = tenant_browser.read(page_of(endpoint))
    assert "0 of 2 delivered, 2 failed at the time Show the deliveries whose resend" in text


def test_stop_on_an_old_page_leaves_a_later_recovery_alone(world, tenant_browser):
    endpoint = world.endpoint()
    endpoint.post("/recover")
    stale = tenant_browser.form(page_of(endpoint), "/stop")
    world.settle()
    endpoint.post("/recover")
    stale.send()
    assert endpoint.get()["job"]["state"] == "running"


def test_failures_that_are_sent_again_while_the_replay_runs_count_once(world, tenant_browser):
    endpoint = world.endpoint(rateLimit=1)
    world.publish_many(10)
    world.settle()
    endpoint.receiver.first(500, 500, 500)
    endpoint.post("/recover", {"include": "all"})
    world.run(6 * SECOND)
    assert endpoint.get()["job"]["failed"] == 3
    endpoint.post("/recover", {"include": "resendFailed"})
    world.settle()
    assert (endpoint.get()["job"], len(endpoint.requests)) == (finished("recover", 10), 23)


def test_a_report_of_many_failures_links_to_no_empty_list(world, tenant_browser, monkeypatch):
    monkeypatch.setattr(jobs, "MOST_FAILURES_NAMED", 1)
    endpoint = world.endpoint(500, retryPolicy=ONCE)
    world.publish_many(2)
    world.run(MINUTE)
    endpoint.post("/recover", {"include": "all"})
    world.settle()
    assert "2 failed at the time 2 exhausted deliveries" in tenant_browser.read(page_of(endpoint))
