import pytest
from standardwebhooks import Webhook

from tests.dashboard.visitor import ACME, Browser, page_of, words
from tests.world.stack import MINUTE, Killed


def test_each_attempt_has_the_template_of_its_time_and_no_page_says_otherwise(world):
    endpoint = world.endpoint(bodyTemplate={"old": "{{ data.n }}", "pad": "x" * 2000})
    world.publish({"n": 7})
    world.run()
    browser = Browser(world)
    browser.enter()
    page = f"{page_of(endpoint)}/deliveries/{endpoint.delivery()['id']}"
    endpoint.patch(bodyTemplate={"new": "n={{ data.n }}"})
    endpoint.resend()
    world.run()
    first, second = endpoint.requests
    assert first.json["old"] == 7
    assert Webhook(endpoint.secret).verify(second.body, second.headers) == {"new": "n=7"}
    assert "n=7" not in str(world.items())
    assert "Body if sent now" in browser.read(page)
    assert all('{"new":"n=7"}' in browser.read(page + rest) for rest in ("/curl", "/body"))
    endpoint.patch(bodyTemplate=None)
    assert "as sent" not in browser.read(page)


def test_too_large_a_body_fails_the_attempt_until_the_template_is_mended(world):
    endpoint = world.endpoint(
        bodyTemplate=["{{ data }}"] * 1000, retryPolicy={"delays": [5], "maxAttempts": 2}
    )
    world.publish("x" * 3000)
    world.run()
    (attempt,) = endpoint.delivery()["attempts"]
    assert attempt["error"] == "template" and "2,097,152" in attempt["errorDetail"]
    endpoint.patch(bodyTemplate=False)
    world.run(MINUTE)
    assert [request.body for request in endpoint.requests] == [b"false"]


def test_a_listener_gets_the_body_that_was_signed(world):
    endpoint = world.endpoint(kind="cli", bodyTemplate=["{{ data }}"] * 1000)
    large, small = (world.publish(data)["deliveries"][0]["id"] for data in ("x" * 3000, 1))
    assert world.request("POST", f"{endpoint.path}/deliveries/{large}/claim").status == 409
    assert endpoint.delivery(large)["attempts"][0]["error"] == "template"
    claim = endpoint.post(f"/deliveries/{small}/claim")
    assert Webhook(endpoint.secret).verify(claim["body"], claim["headers"]) == [1] * 1000


def test_the_form_previews_a_template_and_saves_only_when_asked(world):
    browser, new = Browser(world), ACME + "/new-endpoint"
    browser.enter()
    form = browser.form(new, "/new-endpoint", url="https://example.com", eventTypes="invoice.paid")
    form.fields["bodyTemplate"] = '{"to": "{{ data.name }}"}'
    world.call("PUT", "/v1/event-types/invoice.paid", {"example": {"name": "Example"}})
    assert '{"to":"Example"}' in words(form.send(preview="typed"))
    world.publish({"name": "Ada"})
    world.publish({"name": "Other"}, type="order.shipped")
    assert '{"to":"Ada"}' in words(form.send(preview="typed"))
    assert "is not JSON" in words(form.send(preview="typed", bodyTemplate='{"a": {{ id }}}'))
    assert '"title":"invoice.paid"' in words(form.send(preview="Discord"))
    assert '{"text":"*invoice.paid*' in words(form.send(preview="Slack"))
    assert world.get("/v1/tenants/acme/endpoints")["items"] == []
    browser.shown_form("/new-endpoint").send()
    (saved,) = world.get("/v1/tenants/acme/endpoints")["items"]
    assert saved["bodyTemplate"]["text"].startswith("*{{ type }}*")


@pytest.mark.faults
def test_a_rendering_that_kills_the_sender_is_not_tried_for_ever(world, monkeypatch):
    def out_of_memory(*_):
        raise Killed

    monkeypatch.setattr("hookpost_core.model.body_templates.render", out_of_memory)
    endpoint = world.endpoint(bodyTemplate="{{ data }}")
    world.publish()
    world.settle()
    assert (endpoint.statuses(), endpoint.requests) == (["exhausted"], [])
