"""Tests that the asterisks shown in place of a credential are never saved as the credential."""

import pytest

ALTERED = ["Bearer ********", "*" * 7, "*" * 9, "****", "**", "Bearer ***", "********x", "***x****"]


@pytest.fixture
def endpoint(world):
    receiver = world.receiver()
    url = receiver.url.replace("//", "//alice:open-sesame@")
    return world.endpoint(receiver, url=url, headers={"X-Token": "Bearer real"})


def with_credentials(endpoint, credentials):
    return endpoint.receiver.url.replace("//", f"//{credentials}@")


def sent(world, endpoint):
    world.publish()
    world.run()
    return endpoint.requests[-1].headers


def test_a_mask_that_was_altered_is_refused_and_the_credentials_stay(world, endpoint):
    in_urls = [*ALTERED, "alice:********", "********:new", "alice:***", "alice:" + "%2A" * 8]
    changes = [
        *(({"headers": {"X-Token": value}}, "headers.X-Token") for value in ALTERED),
        ({"headers": {"X-New": "Bearer ********"}}, "headers.X-New"),
        *(({"url": with_credentials(endpoint, value)}, "url") for value in in_urls),
    ]
    before = world.items()
    for change, field in changes:
        answer = world.request("PATCH", endpoint.path, change)
        assert (answer.status, answer.json.get("field")) == (422, field), change
        assert "******** alone" in answer.json["detail"]
    assert world.items() == before


@pytest.mark.parametrize(("value", "in_url"), [("*" * 8, "*" * 8), (" ********\t", "%2A" * 8)])
def test_the_whole_mask_leaves_the_credentials_as_they_are(world, endpoint, value, in_url):
    endpoint.patch(url=with_credentials(endpoint, in_url), headers={"X-Token": value})
    headers = sent(world, endpoint)
    assert (headers["x-token"], headers["authorization"]) == (
        "Bearer real",
        "Basic YWxpY2U6b3Blbi1zZXNhbWU=",
    )


def test_honest_stars_are_saved(world, endpoint):
    honest = {"accept": "*/*", "if-match": "*", "a": "/a/**", "b": "* * * * *", "c": "p***w*rd"}
    endpoint.patch(url=with_credentials(endpoint, "a:b**c"), headers=honest)
    assert (honest | {"authorization": "Basic YTpiKipj"}).items() <= sent(world, endpoint).items()
