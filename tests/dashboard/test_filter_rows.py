"""Filter rows are saved as they were meant, or not at all."""

import json

import pytest

from tests.dashboard.visitor import filter_rows, page_of, problems, words
from tests.world import earlier_release


@pytest.fixture
def save(world, tenant_browser):
    """A function that submits filter rows, and returns the saved filter and the form's errors."""
    endpoint = world.endpoint()

    def saved(*rows):
        form = tenant_browser.form(page_of(endpoint) + "/edit", "/edit")
        answer = form.send(**filter_rows(*rows))
        return endpoint.get()["filter"], problems(answer)

    return saved


@pytest.mark.parametrize(
    ("rows", "cure"),
    [
        ([("name", "prefix", "inv-"), ("name", "suffix", ".pdf")], "cannot require both"),
        *(
            ([("currency", operator, typed)], "a row of its own")
            for operator, typed in (
                ("is", "EUR, USD"),
                ("anything-but", "EUR;USD"),
                ("prefix", "EUR or USD"),
                ("is", "EUR|USD"),
                ("anything-but", "EUR OR USD"),
                ("anything-but", "EUR and USD"),
                ("is", '["EUR"]'),
                ("is", '"EUR", "USD"'),
            )
        ),
        *(
            ([("total", operator, typed)], "like 1000")
            for operator, typed in (
                ("is", "1,000"),
                ("is", "1 000"),
                ("is", "9,95"),
                ("is", ".5"),
                ("is", "+5"),
                ("is", "1'000.50"),
                (">", "1.000"),
                ("is", "-12.500"),
                ("<", "1.000.000"),
            )
        ),
        ([("currency", "is", "'EUR'")], "double quotes"),
        ([("paid", "is", "True")], "Write true"),
        ([("name", "is", "inv-*")], "“starts with”"),
        ([("name", "is", "inv-*.pdf")], "no wildcard"),
        ([("total", "is", ">100")], "Choose the comparison"),
        ([("$data.total", "is", "1")], "like data.total"),
        ([("/data/total", "is", "1")], "like data.total"),
        ([("lines[0].sku", "is", "a")], "lines.sku"),
        ([("lines.0.sku", "is", "a")], "lines.sku"),
        ([("{{ data.total }}", "is", "1")], "like data.total"),
        ([('data["total"]', "is", "1")], "like data.total"),
        ([("Data.total", "is", "1")], "like data.total"),
        ([("status.$in", "is", "a")], "Choose the comparison"),
        ([("schema.$ref", "is", "a")], "$literal"),
        ([("lines.-1.sku", "is", "a")], "lines.sku"),
        ([("lines.#.sku", "is", "a")], "lines.sku"),
        ([("total >", "is", "1")], "Choose the comparison"),
        ([("type", "is", '"invoice.*"')], "no type can"),
        ([("type", "anything-but", "Invoice paid")], "no type can"),
        ([("type", ">", "5")], "always a text"),
        ([("paid", "exists", "false")], "“is missing”"),
        ([("paid", "missing", "no")], "takes no value"),
        ([("paid", "anything-but", "true")], "“is” false"),
        ([("note", "anything-but", "null")], "only texts and numbers"),
        ([("n", "anything-but", "1"), ("n", "anything-but", "a")], "only texts or only numbers"),
        ([("n", ">", "1"), ("n", ">=", "2")], "one lower and one upper"),
        ([("n", ">", "2"), ("n", "<", "1")], "No number"),
    ],
)
def test_a_row_that_could_mean_something_else_is_refused_in_the_forms_words(save, rows, cure):
    saved, said = save(("first", "is", "fine"), *rows)
    assert (saved, cure in said, f"row {1 + len(rows)}" in said) == (None, True, True), said
    assert not any(word in said for word in ("anything-but", "numeric", "prefix", "filter at"))


@pytest.mark.parametrize(
    ("rows", "data"),
    [
        ([("$.data.total", "is", "5")], {"total": [5]}),
        (
            [("$.lines[*].sku", "is", "a"), ("lines[].n", "is", "1")],
            {"lines": {"sku": ["a"], "n": [1]}},
        ),
        (
            [("name", "is", "“Smith, John”"), ("name", "is", '"1,000"')],
            {"name": ["Smith, John", "1,000"]},
        ),
        (
            [("rate", ">", "0.125"), ("rate", "<", "1.1250")],
            {"rate": [{"numeric": [">", 0.125, "<", 1.125]}]},
        ),
        ([("version", "prefix", "1.000")], {"version": [{"prefix": "1.000"}]}),
        ([("paid", "exists", "true")], {"paid": [{"exists": True}]}),
        ([("paid", "is", "false"), ("paid", "missing", "")], {"paid": [False, {"exists": False}]}),
        (
            [("name", "is", "O'Brien"), ("name", "prefix", "a b")],
            {"name": ["O'Brien", {"prefix": "a b"}]},
        ),
    ],
)
def test_a_row_with_one_meaning_is_saved(save, rows, data):
    assert save(*rows) == ({"data": data}, "")


def test_rows_say_that_a_key_or_a_quoted_text_is_literal_and_stay_rows(world, tenant_browser):
    endpoint = world.endpoint()
    edit = page_of(endpoint) + "/edit"
    rows = filter_rows(("data.name.prefix", "is", "Dr"), ("data.card", "is", '"**42"'))
    tenant_browser.form(edit, "/edit").send(**rows)
    data = {"name": {"prefix": ["Dr"]}, "card": ["**42"]}
    assert endpoint.get()["filter"] == {"data": data, "$literal": ["prefix", "**42"]}
    assert rows.items() <= tenant_browser.form(edit, "/edit").fields.items()


@pytest.mark.parametrize(
    "data",
    [
        {"name": [{"prefix": "inv-"}, {"suffix": ".pdf"}]},
        {"name": ["EUR, USD", "1,000", "True", "a*", "'a'", "“a”"]},
        {"rate": [1.125]},
        {"lines[0]": [1]},
        {"lines": {"0": [1]}},
        {"$": {"a": [1]}},
    ],
)
def test_a_saved_filter_that_rows_would_question_is_kept_by_an_edit(world, tenant_browser, data):
    endpoint = earlier_release.endpoint_with(world, filter={"data": data})
    form = tenant_browser.form(page_of(endpoint) + "/edit", "/edit")
    assert "Changes saved" in form.send(description="new").text
    assert json.dumps(endpoint.get()["filter"]) == json.dumps({"data": data})


def test_a_stored_filter_keeps_its_meaning_and_may_be_saved_again(world, tenant_browser):
    old = {"data": {"s": {"$in": ["é"]}, "years.2024": [1.5]}}
    endpoint = earlier_release.endpoint_with(world, filter=old)
    assert "years.2024" in tenant_browser.read(page_of(endpoint) + "/edit")
    form = tenant_browser.form(page_of(endpoint) + "/edit", "/edit")
    assert "no events to try" in words(form.send(trial="1"))
    assert "Changes saved" in form.send(description="by the form").text
    reordered = {"data": dict(reversed(old["data"].items()))}
    assert endpoint.patch(description="by the API", filter=reordered)["filter"] == old
    changed = {"filter": old | {"type": ["a"]}}
    assert world.request("PATCH", endpoint.path, changed).status == 422
    assert world.publish({"s": {"$in": "é"}, "years": {"2024": 1.5}})["deliveries"]
    assert not world.publish({"s": "é", "years": {"2024": 1.5}})["deliveries"]
