"""How the dashboard describes the entries of the change history."""

import re

import pytest

from tests.dashboard.visitor import page_of, words, words_in

LONG = "x" * 400
CLIENT = {"tokenUrl": "https://login.test/", "clientId": "id", "clientSecret": "hush-hush"}
TYPES = [f"type.number{number}" for number in range(40)]


def panel(browser, endpoint):
    """Return the text of each entry of the change history on the endpoint's page."""
    page = browser.get(page_of(endpoint)).text.partition('id="history"')[2]
    cells = re.findall(r'(?s)<td class="lead">(.*?)</td>', page)
    return [words_in(cell) for cell in cells]


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ({"ordered": True}, {"ordered": False}, "Deliver in order: on → off"),
        ({}, {"description": "none"}, "Description: none → none"),
        (
            {},
            {"extraSignature": {"header": "Seal", "signs": "body", "encoding": "hex"}},
            "none → an HMAC of the body, as hex in the header Seal",
        ),
        (
            {},
            {"retryPolicy": {"delays": [], "maxAttempts": 1}},
            "default → one attempt, with a timeout of 10 s",
        ),
        ({}, {"rateLimit": 5}, "Rate limit: none → 5 a second"),
        (
            {"eventTypes": TYPES},
            {"eventTypes": [*TYPES[:-1], "b"]},
            "added b; removed type.number39",
        ),
        ({"eventTypes": ["a"]}, {"eventTypes": None}, "Event types: a → all"),
        (
            {"headers": {"A": "1", "B": "hush-hush", "C": "3"}},
            {"headers": {"B": "hush-hush-2", "C": None, "D": "4"}},
            "Headers: added D; removed C; replaced the value of B",
        ),
        (
            {"oauth2": CLIENT},
            {"oauth2": CLIENT | {"clientSecret": "hush-hush-2"}},
            "OAuth 2: a hidden value was replaced",
        ),
        (
            {"retryPolicy": "quick"},
            {"retryPolicy": {"delays": [90], "maxAttempts": 2}},
            "Retry policy: quick → 2 attempts, with delays of 1 min 30 s and a timeout of 10 s",
        ),
        ({}, {"filter": {"data": {"n": [1, 2]}}}, "Filter: none → data.n is 1 or is 2"),
        (
            {"description": f"{LONG}old{LONG}"},
            {"description": f"{LONG}new{LONG}"},
            f"…{'x' * 40}old{'x' * 40}… → …{'x' * 40}new{'x' * 40}…",
        ),
    ],
)
def test_a_change_is_told_in_the_forms_words(world, tenant_browser, before, after, said):
    endpoint = world.endpoint(**before)
    endpoint.patch(**after)
    latest = panel(tenant_browser, endpoint)[0]
    assert (latest.endswith(said), "hush" in latest) == (True, False), latest


def test_no_action_is_told_in_the_apis_words(world, tenant_browser):
    endpoint = world.endpoint()
    endpoint.post("/secret/rotate", {"overlapSeconds": 3600})
    endpoint.post("/recover", {"include": "missed", "since": "2026-01-02T03:04:00Z"})
    endpoint.post("/disable")
    endpoint.post("/enable", {"held": "cancel", "recover": True})
    assert panel(tenant_browser, endpoint)[:4] == [
        "Enabled the endpoint Held deliveries: dropped Exhausted deliveries: recovered",
        "Disabled the endpoint Reason: locked by Hookpost",
        "Started a recovery Sends: missed events From: 2 Jan 2026, 03:04 UTC",
        "Rotated the secret The old one stops signing after: 1 h",
    ]


def test_readings_of_the_secret_leave_the_changes_in_the_panel(world, tenant_browser):
    endpoint = world.endpoint()
    endpoint.patch(description="new")
    for _ in range(30):
        endpoint.get("/secret")
    assert [entry.split()[0] for entry in panel(tenant_browser, endpoint)] == ["Changed", "Added"]
    assert words(tenant_browser.follow("See all")).count("Read the secret") == 25
    entries = world.everything("/v1/tenants/acme/history", endpoint=endpoint.id, limit=7)
    assert [entry["action"] for entry in entries[:31]] == ["secret.read"] * 30 + [
        "endpoint.updated"
    ]


def test_a_long_value_with_several_changes_can_be_seen_whole(world, tenant_browser):
    endpoint = world.endpoint(description=f"a{LONG}before{LONG}a")
    endpoint.patch(description=f"b{LONG}after{LONG}b")
    assert re.search("xbeforex.*xafterx", panel(tenant_browser, endpoint)[0])
    # The element needs an id, so that a refresh of the page can keep it open.
    assert '<details id="change-' in tenant_browser.page
