import html
import random
import re

from tests.dashboard.visitor import ACME, MARKUP, page_of, words
from tests.world.stack import HOUR


def test_the_operator_sees_trouble_first_and_finds_tenants_and_events(world, browser):
    failing, event = world.endpoint(500), world.publish()
    world.publish(tenant="unregistered")
    world.run()
    browser.sign_in(world.key)
    text = browser.read("/dashboard")
    assert text.index(failing.receiver.url) < text.index("All tenants")
    for sought, path in (
        ("acme", ACME),
        ("unregistered", "/dashboard/tenants/unregistered"),
    ):
        browser.get(f"/dashboard/search?q={sought}")
        assert (browser.follow(sought).status, browser.path) == (200, path)
    browser.get(f"/dashboard/search?q={event['id']}")
    assert browser.path == f"{ACME}/events/{event['id']}"
    assert "Nothing found" in browser.get("/dashboard/search?q=nobody").text


def test_a_form_error_stands_at_its_field_and_keeps_what_was_typed(tenant_browser):
    typed = {
        "url": "https://a.test",
        "description": MARKUP,
        "retryPolicy": "custom",
        "retryPolicy.delays": "5, 10",
        "retryPolicy.maxAttempts": "99",
        "retryPolicy.timeoutSeconds": "10",
    }
    answer = tenant_browser.post(ACME + "/new-endpoint", **typed)
    assert answer.status == 422
    assert re.search(
        'id="retryPolicy.maxAttempts-note"[^>]*>Attempts must be from 1 to 50', answer.text
    )
    assert f">{html.escape(MARKUP)}</textarea>" in answer.text


def test_editing_keeps_what_is_masked_and_what_the_form_does_not_show(world, tenant_browser):
    receiver = world.receiver()
    url = receiver.url.replace("//", "//a:hush-hush@")
    endpoint = world.endpoint(
        receiver, url=url, headers={"Keep": "hush-hush", "Drop": "1"}, extraSignature="stripe"
    )
    assert "hush-hush" not in tenant_browser.get(page_of(endpoint) + "/edit").text
    tenant_browser.post(
        page_of(endpoint) + "/edit",
        url=endpoint.get()["url"],
        headers="keep: ********\r\n\r\nNew: a: b",
        eventTypes="invoice.*,\nb",
    )
    world.publish()
    world.run()
    headers = receiver.requests[0].headers
    assert (headers["keep"], headers["new"], "drop" in headers) == ("hush-hush", "a: b", False)
    assert {"authorization", "x-hookpost-signature"} <= set(headers)


def test_an_endpoints_page_tells_its_story(world, tenant_browser):
    endpoint = world.endpoint(503, retryPolicy={"delays": [90], "maxAttempts": 2})
    path = page_of(endpoint)
    assert "Send test event to see" in tenant_browser.read(path)
    world.publish_many(2)
    world.run(HOUR)
    text = tenant_browser.read(path)
    for part in (
        "Failing since",
        "Last error: HTTP 503",
        "2 exhausted deliveries",
        "1 min 30 s later",
        "No address",
        "Attempts in all 4 Exhausted now 2",
    ):
        assert part in text

    endpoint.receiver.answer = 200
    world.publish()
    world.run(HOUR)
    text = tenant_browser.read(path)
    assert ("Failing since" in text, "2 exhausted deliveries" in text, "20%" in text) == (
        False,
        True,
        True,
    )
    assert "Recovering: 0 delivered" in words(
        tenant_browser.form(path + "/recover", "/recover").send()
    )
    world.settle()
    assert "exhausted deliver" not in tenant_browser.read(path).partition("Started a recovery")[0]


def test_only_the_operator_is_offered_to_undo_the_operators_disable(world, tenant_browser):
    endpoint = world.endpoint()
    endpoint.post("/disable")
    assert "/enable" not in tenant_browser.get(page_of(endpoint)).text
    assert tenant_browser.post(page_of(endpoint) + "/enable").status == 403


def test_deliveries_are_filtered_and_paged(world, tenant_browser):
    endpoint = world.endpoint()
    rare = world.publish(type="rare.one")
    world.run(HOUR)
    world.publish_many(26)
    path, minute = page_of(endpoint), rare["timestamp"][:16]

    def listed(query):
        return re.findall("<code>(evt_\\w+)", tenant_browser.get(f"{path}?{query}").text)

    for query in ("type=rare.*", "status=succeeded", f"since={minute}&until={minute}"):
        assert listed(query) == [rare["id"]]
    older = re.search(r'\?(after=[^"]+)#list">Next', tenant_browser.get(path).text)[1]
    assert len(set(listed("") + listed(older))) == 27
    assert "Give a date and a time" in tenant_browser.read(f"{path}?since=x&status=x&after=%00")


def test_an_event_that_matched_nothing_can_be_sent_to_an_endpoint(world, tenant_browser):
    event, endpoint = world.publish(), world.endpoint(500)
    assert "Matched no endpoint" in tenant_browser.read(ACME + "/events")
    tenant_browser.post(f"{ACME}/events/{event['id']}/send", endpoint=endpoint.id)
    world.run()
    assert "Pending" in tenant_browser.read(ACME + "/events")
    tenant_browser.post(f"{page_of(endpoint)}/deliveries/{endpoint.delivery()['id']}/resend")
    world.run()
    assert endpoint.receiver.events() == [event["id"]] * 2


def test_test_rotate_disable_and_delete(world, tenant_browser):
    endpoint = world.endpoint()
    path = page_of(endpoint)
    assert endpoint.secret not in tenant_browser.get(path).text
    assert endpoint.secret in tenant_browser.read(path + "/secret")
    assert "hookpost.test" in tenant_browser.post(path + "/test").text
    rotated = words(tenant_browser.post(path + "/secret", overlap="3600"))
    assert (endpoint.get("/secret")["secret"] in rotated, endpoint.secret in rotated) == (
        True,
        False,
    )
    assert "Disabled since" in tenant_browser.post(path + "/disable").text
    assert "No endpoints yet" in tenant_browser.post(path + "/delete").text
    assert "has been deleted" in tenant_browser.read(path)


def test_a_body_of_a_megabyte_fits_a_lambda_reply_and_can_be_saved(world, tenant_browser):
    endpoint = world.endpoint()
    world.publish("'" * 1_000_000 + random.Random(1).randbytes(20_000).hex())
    delivery = endpoint.delivery()
    path = f"{page_of(endpoint)}/deliveries/{delivery['id']}"
    assert len(tenant_browser.get(path).text) < 2_000_000
    assert tenant_browser.get(path + "/body").text == delivery["body"]
    assert tenant_browser.get(path + "/curl").text.endswith("@body.json")
