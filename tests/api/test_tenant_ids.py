"""Tests tenant ids with unusual characters, which occur because other systems choose the ids."""

import html
import random
import re
import shlex
from urllib.parse import quote

import pytest

from tests.dashboard.visitor import Browser
from tests.world.stack import HOUR

PUNCTUATION = "".join(c for c in map(chr, range(0x21, 0x7F)) if not c.isalnum() and c not in "/%?#")


@pytest.mark.parametrize(
    "id", ["auth0|64f1c2", PUNCTUATION, "~", "_x", "<aws.scheduler.execution-id>"]
)
def test_an_id_works_in_the_api_the_dashboard_links_and_mail(world, id):
    path, browser = f"/v1/tenants/{quote(id, safe='')}", Browser(world)
    browser.enter(quote(id, safe=""))
    command = re.search("hookpost listen.*(?=</pre>)", browser.get(browser.path).text)[0]
    assert shlex.split(html.unescape(command))[3] == id

    policy = {"delays": [1000], "maxAttempts": 2}
    endpoint = world.endpoint(500, quote(id, safe=""), retryPolicy=policy)
    world.publish(random.Random(1).randbytes(10_000).hex(), id)
    world.run(HOUR)
    world.monitor()
    assert (endpoint.get()["tenant"], len(endpoint.requests)) == (id, 2)
    # Scheduler would replace a placeholder like <aws.scheduler.execution-id> in its input.
    assert "<aws" not in world.schedules[0].target["Input"]

    link = re.search(r'href="http://hookpost.test([^"]+)"', world.mail[0].body)[1]
    operator = Browser(world)
    assert "Failing since" in operator.read(link)
    link = link.partition("/outage")[0]
    wanted = re.search('name="next" value="([^"]+)"', operator.get(link).text)[1]
    assert "Failing since" in operator.sign_in(world.key, next=html.unescape(wanted)).text
    for href in set(re.findall(r'<a [^>]*href="(/[^"#]*)', browser.get(f"{link}?after=~").text)):
        assert re.fullmatch(r"[\w/.~%?=&;-]+", href)
        assert browser.get(html.unescape(href)).status == 200
    results = operator.get(f"/dashboard/search?q={quote(id, safe='')}").text
    first = re.search('class="row-link" href="([^"]+)"', results)[1]
    assert "Add endpoint" in operator.open(html.unescape(first)).text

    world.call("PUT", "/v1/tenants/last")
    world.call("PUT", "/v1/tenants/very-last")
    world.call("DELETE", "/v1/tenants/last")
    assert [t["id"] for t in world.everything("/v1/tenants", limit=1)] == ["very-last", id]
    world.call("DELETE", path)
    world.settle()
    assert world.objects() == []


@pytest.mark.parametrize("id", [".", "...", "a/b", "a%41", "a?", "é"])
def test_an_id_that_a_url_cannot_carry_is_refused(world, id):
    answer = world.request("POST", "/v1/events", {"tenant": id, "type": "a", "data": 1})
    assert (answer.status, answer.json["field"]) == (422, "tenant")


def test_a_path_is_decoded_once(world):
    world.endpoint()
    assert world.request("GET", "/v1/tenants/%61cme/endpoints").json["items"]
    # API Gateway decodes a path once, so this is what a request for %2561cme arrives as.
    event = {"rawPath": "/v1/tenants/%61cme/endpoints"}
    event |= {"headers": {"authorization": f"Bearer {world.key}"}}
    event |= {"requestContext": {"domainName": "a", "http": {"method": "GET"}}}
    assert world.handlers["ApiFunction"](event, None)["statusCode"] == 422
