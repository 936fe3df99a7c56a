import pytest
from standardwebhooks import Webhook

from tests.dashboard.visitor import ACME, Browser, page_of, words
from tests.world import earlier_release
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


def test_a_stored_template_with_a_malformed_placeholder_is_sent_and_saved_as_before(world):
    old = {"text": "{{{ data.n }}} ${data.n} {{ é", "more": "{{ id | default: '{}' }}"}
    endpoint, browser = earlier_release.endpoint_with(world, body_template=old), Browser(world)
    browser.enter()
    form = browser.form(page_of(endpoint) + "/edit", "/edit")
    assert "{} ${data.n}" in words(form.send(preview="typed"))
    assert "Changes saved" in form.send(description="by the form").text
    endpoint.patch(description="by the API", bodyTemplate=dict(reversed(old.items())))
    changed = {"bodyTemplate": old | {"new": 1}}
    assert world.request("PATCH", endpoint.path, changed).status == 422
    world.publish({"n": "hello"})
    world.run()
    assert endpoint.requests[0].json == old | {"text": "{hello} ${data.n} {{ é"}


def test_the_starters_show_data_within_the_receivers_limits_and_mention_nobody(world):
    slack, discord, browser = world.endpoint(), world.endpoint(), Browser(world)
    browser.enter()
    for endpoint, starter in ((slack, "Slack"), (discord, "Discord")):
        browser.form(page_of(endpoint) + "/edit", "/edit").send(preview=starter)
        browser.shown_form("/edit").send()
    world.publish("<!channel> @everyone" + "&" * 10_000, type="a" * 128)
    world.run()
    text, message = slack.requests[0].json["text"], discord.requests[0].json
    assert "&lt;!channel&gt;" in text and "<" not in text and len(text) <= 4000
    (embed,) = message["embeds"]
    assert "@everyone" in embed["description"] and len(embed["description"]) <= 4096
    assert message["allowed_mentions"] == {"parse": []}


@pytest.mark.faults
def test_a_rendering_that_kills_the_sender_is_not_tried_for_ever(world, monkeypatch):
    def out_of_memory(*_):
        raise Killed

    monkeypatch.setattr("hookpost_core.model.templating.body_templates.render", out_of_memory)
    endpoint = world.endpoint(bodyTemplate="{{ data }}")
    world.publish()
    world.settle()
    assert (endpoint.statuses(), endpoint.requests) == (["exhausted"], [])
