"""What happens when two people edit one endpoint at the same time."""

import re

import pytest

from tests.dashboard.visitor import filter_rows, page_of, problems


def choose(browser, whose):
    """Save the edit form, answering every question about a conflict in favour of `whose` change."""
    choices = re.findall(rf'name="(clash\.[^"]+)" value="({whose}[^"]*)"', browser.page)
    return browser.shown_form("/edit").send(**dict(choices))


@pytest.mark.parametrize("whose", ["mine", "theirs"])
def test_two_edits_of_one_field_ask_until_one_is_chosen(world, tenant_browser, whose):
    endpoint = world.endpoint()
    form = tenant_browser.form(page_of(endpoint) + "/edit", "/edit")
    endpoint.patch(url="https://theirs.test/", filter={"data": {"by": ["theirs"]}}, rateLimit=5)
    form.send(url="https://mine.test/", description="mine", **filter_rows(("by", "is", "mine")))
    answer = tenant_browser.shown_form("/edit").send()
    assert (answer.status, endpoint.get()["url"]) == (409, "https://theirs.test/")
    assert re.search("https://theirs.test/.* data.by is theirs", problems(answer))

    assert "Changes saved" in choose(tenant_browser, whose).text
    shown = endpoint.get()
    assert (shown["url"], shown["filter"]) == (f"https://{whose}.test/", {"data": {"by": [whose]}})
    assert (shown["description"], shown["rateLimit"]) == ("mine", 5)


def test_an_answer_does_not_cover_a_change_that_came_after_the_question(world, tenant_browser):
    endpoint = world.endpoint()
    form = tenant_browser.form(page_of(endpoint) + "/edit", "/edit")
    endpoint.patch(description="first")
    form.send(description="mine")
    endpoint.patch(description="second")
    assert "second" in problems(choose(tenant_browser, "mine"))


@pytest.mark.parametrize(
    ("theirs", "mine", "kept"),
    [
        ({"key": "hush-hush"}, "Key: mine", ["hush-hush", None]),
        ({"Key": None}, "Key: mine", [None, None]),
        ({"Key": "hush-hush"}, "", ["hush-hush", None]),
        ({"New": "hush-hush"}, "Key: ********\nnew: mine", ["old", "hush-hush"]),
    ],
)
def test_a_clash_on_one_header_is_asked_about(world, tenant_browser, theirs, mine, kept):
    endpoint = world.endpoint(headers={"Key": "old"})
    form = tenant_browser.form(page_of(endpoint) + "/edit", "/edit")
    endpoint.patch(headers=theirs)
    answer = form.send(headers=f"{mine}\nOther: mine")
    assert (answer.status, "hush-hush" in answer.text) == (409, False)
    assert problems(answer).count("the header") == 1
    choose(tenant_browser, "theirs")
    world.publish()
    world.run()
    assert list(map(endpoint.requests[0].headers.get, ("key", "new", "other"))) == [*kept, "mine"]


def test_changes_to_different_headers_do_not_clash(world, tenant_browser):
    endpoint = world.endpoint(headers={"A": "1", "B": "2", "C": "3"})
    endpoint.patch(headers={"A": "earlier"})
    form = tenant_browser.form(page_of(endpoint) + "/edit", "/edit")
    endpoint.patch(headers={"B": "theirs", "C": None})
    assert "Changes saved" in form.send(headers="A: mine\nB: ********").text


def test_a_clash_on_a_password_in_the_url_is_asked_about(world, tenant_browser):
    endpoint = world.endpoint(url="https://a:old@a.test/")
    form = tenant_browser.form(page_of(endpoint) + "/edit", "/edit")
    endpoint.patch(url="https://a:hush-hush@a.test/")
    answer = form.send(url="https://a:mine@a.test/")
    assert (answer.status, "hush-hush" in answer.text) == (409, False)


def test_a_header_that_was_removed_and_added_again_clashes(world, tenant_browser):
    endpoint = world.endpoint(headers={"Key": "old"})
    form = tenant_browser.form(page_of(endpoint) + "/edit", "/edit")
    for value in (None, "theirs"):
        endpoint.patch(headers={"Key": value})
    assert form.send(headers="Key: mine").status == 409


def test_keeping_their_oauth_client_needs_no_secret_of_mine(world, tenant_browser):
    endpoint = world.endpoint()
    form = tenant_browser.form(page_of(endpoint) + "/edit", "/edit")
    client = {"tokenUrl": "https://login.test/", "clientId": "theirs", "clientSecret": "hush"}
    endpoint.patch(oauth2=client)
    form.send(**{f"oauth2.{name}": value for name, value in (client | {"clientId": "me"}).items()})
    assert "Changes saved" in choose(tenant_browser, "theirs").text
    assert endpoint.get()["oauth2"]["clientId"] == "theirs"


def test_the_same_change_in_other_words_is_no_clash(world, tenant_browser):
    endpoint = world.endpoint()
    form = tenant_browser.form(page_of(endpoint) + "/edit", "/edit")
    endpoint.patch(filter={"data": {"a": [1]}})
    assert "Changes saved" in form.send(filter='{ "data": { "a": [1] } }').text


def test_my_client_is_never_saved_with_their_secret(world, tenant_browser):
    client = {"tokenUrl": "https://login.test/", "clientId": "old", "clientSecret": "old"}
    endpoint = world.endpoint(oauth2=client)
    form = tenant_browser.form(page_of(endpoint) + "/edit", "/edit")
    endpoint.patch(oauth2=client | {"clientId": "new", "clientSecret": "new"})
    form.send(**{"oauth2.scope": "mine"})
    assert "in place of ********" in problems(choose(tenant_browser, "mine"))
    assert endpoint.get()["oauth2"]["clientId"] == "new"
    tenant_browser.shown_form("/edit").send(**{"oauth2.clientSecret": "old"})
    assert endpoint.get()["oauth2"]["clientId"] == "old"


def test_types_that_were_given_up_are_not_asked_about(world, tenant_browser):
    world.call("PUT", "/v1/event-types/invoice.paid", {})
    endpoint = world.endpoint()
    form = tenant_browser.form(page_of(endpoint) + "/edit", "/edit")
    endpoint.patch(eventTypes=["invoice.paid"])
    form.send(eventTypes="invoice.payed")
    assert "Changes saved" in choose(tenant_browser, "theirs").text
