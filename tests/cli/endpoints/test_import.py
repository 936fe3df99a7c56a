import csv
import io
import json

import pytest
from standardwebhooks import Webhook

pytestmark = pytest.mark.usefixtures("served")

CSV = (
    "tenant,url,secret,eventTypes,description,rateLimit,headers\n"
    'acme,https://a.test/1,old-secret,"invoice.*, order.paid",Süd,5,"{""X-Key"":""k""}"\n'
    "acme,https://a.test/2,NULL,\\N,,,\n"
)
JSON_LINES = (
    '{"tenant":"acme","url":"https://a.test/1","secret":"old-secret","event_types":["invoice.*",'
    '"order.paid"],"description":"Süd","rateLimit":5,"headers":{"X-Key":"k"}}\n'
    '{"tenant":"acme","url":"https://a.test/2","email":null}\n'
)
SPREADSHEET = (
    "\ufeffOur endpoints;;;;;;;\r\n\r\n"
    "Tenant;URL;Secret;Event types;Description;Rate_Limit;Headers;\r\n"
    ' acme ;https://a.test/1;old-secret;invoice.*, order.paid;Süd;5;"{""X-Key"":""k""}";\r\n'
    ";;;;;;;\r\nacme;https://a.test/2"
)


def records(world):
    """Return the table's items, without the history entries that comparing a secret adds."""
    return [item for item in world.items() if "secret.read" not in str(item)]


def run_import(hookpost, content, *options):
    return hookpost("endpoints", "import", "-", *options, stdin=content.encode())


@pytest.mark.parametrize(
    "content", [CSV, JSON_LINES, SPREADSHEET], ids=["csv", "jsonl", "spreadsheet"]
)
def test_an_import_adds_each_row_once_however_often_it_runs(world, hookpost, content):
    assert (
        run_import(hookpost, content, "--dry-run").out
        == "Would add 2 endpoints. Already there: 0.\n"
    )
    assert world.items() == []
    assert run_import(hookpost, content).out == "Added 2 endpoints. Already there: 0.\n"
    again = run_import(hookpost, CSV)
    assert (again.code, again.out) == (0, "Added 0 endpoints. Already there: 2.\n")

    _, first = world.get("/v1/tenants/acme/endpoints")["items"]
    expected = {
        "eventTypes": ["invoice.*", "order.paid"],
        "description": "Süd",
        "rateLimit": 5,
        "headers": {"X-Key": "********"},
    }
    assert first == first | expected


def test_a_receiver_keeps_verifying_with_its_old_secret(world, hookpost):
    receiver, secret = world.receiver(), "whsec_" + "A" * 32
    run_import(
        hookpost, f"url,secret,extraSignature\n{receiver.url},{secret},Stripe", "--tenant", "acme"
    )
    world.publish()
    world.run()
    Webhook(secret).verify(receiver.requests[0].body, receiver.requests[0].headers)
    assert "x-hookpost-signature" in receiver.requests[0].headers


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
def test_each_refused_row_is_listed_and_the_others_go_in(hookpost, options):
    rows = [
        "tenant,url,externalId,description",
        'acme,https://a.test,1,"two\nlines"',
        "acme,https://10.0.0.1,2",
        "acme,https://b.test,1",
        ",https://c.test,3",
        "acme,https://d.test,4,a,b",
        "acme,https://e.test,5",
    ]
    ran = run_import(hookpost, "\n".join(rows), "--json", *options)
    assert (ran.code, ran.json["added"]) == (1, 2)
    assert [refusal["line"] for refusal in ran.json["refused"]] == [4, 5, 6, 7]


def test_a_misspelt_column_is_refused_and_not_dropped(world, hookpost):
    ran = run_import(hookpost, "tenant,url,secrte\nacme,https://a.test,s")
    assert (ran.code, "secrte is not a known column" in ran.err, world.items()) == (1, True, [])


def test_an_endpoint_added_by_hand_is_not_doubled_and_another_secret_is_pointed_out(
    world, hookpost
):
    world.endpoint(url="https://a.test/1")
    ran = run_import(hookpost, CSV)
    assert ran.out == "Added 1 endpoint. Already there: 1, of which 1 different.\n"
    assert "secret differs" in ran.err


def test_a_quote_that_is_never_closed_takes_no_other_rows_with_it(world, hookpost):
    ran = run_import(
        hookpost, 'tenant,url,description\na,https://a.test,"Main\nb,https://b.test,x\n'
    )
    assert (ran.code, ran.err.startswith("error: line 2: "), world.items()) == (1, True, [])


@pytest.mark.parametrize(
    "second", ['{"tenant":1,"url":"https://a.test"}', '{"tenant":true,"url":"https://b.test"}']
)
def test_a_repeated_row_and_a_tenant_that_is_no_id_are_refused(hookpost, second):
    ran = run_import(hookpost, '{"tenant":1,"url":"https://a.test"}\n' + second, "--json")
    assert (ran.json["added"], [refusal["line"] for refusal in ran.json["refused"]]) == (1, [2])


def test_a_file_without_rows_is_an_error(hookpost):
    ran = run_import(hookpost, "tenant,url\n")
    assert (ran.code, "no endpoints" in ran.err) == (1, True)


def as_csv(*rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def import_cells(hookpost, cells):
    rows = ({"url": f"https://a.test/{n}", "eventTypes": cell} for n, cell in enumerate(cells))
    return run_import(hookpost, as_csv(*rows), "--tenant", "acme", "--json")


def stored(world):
    return world.get("/v1/tenants/acme/endpoints")["items"][::-1]


def test_lists_are_read_as_databases_and_languages_write_them(world, hookpost):
    two = [
        *("{a.paid,b.*}", '{"a.paid","b.*"}', '{a.paid,NULL,"b.*"}', "{ a.paid , b.* }"),
        *("[0:1]={a.paid,b.*}", "'{a.paid,b.*}'", "ARRAY['a.paid', 'b.*']::text[]"),
        *("[a.paid, b.*]", '["a.paid",null,"b.*"]', '["a.paid", nil, "b.*"]'),
        *("['a.paid', None, 'b.*']", "('a.paid', 'b.*',)", "{'a.paid', 'b.*'}", "['a.paid' 'b.*']"),
        *("'a.paid', 'b.*'", "a.paid|b.*", "a.paid\nb.*", "---\n- a.paid\n- b.*\n"),
    ]
    none = ["{}", "{NULL}", "[]", "()", "set()", "None", "null", "NaN", "--- []"]
    expected = dict.fromkeys(two, ("a.paid", "b.*")) | dict.fromkeys(none, ())
    expected |= {'{"NULL"}': ("NULL",), '["a\\/b"]': ("a/b",)}

    assert import_cells(hookpost, expected).json["refused"] == []
    read = (tuple(endpoint["eventTypes"]) for endpoint in stored(world))
    assert dict(zip(expected, read, strict=True)) == expected


def test_a_cell_that_is_no_list_of_types_is_refused(world, hookpost):
    cells = [
        "{a,b",
        "[a,b}",
        '{"a":true}',
        "{a: true}",
        "{{a},{b}}",
        '{"a,b"}',
        "{a,,b}",
        "[1]",
        ",",
    ]
    ran = import_cells(hookpost, cells)
    assert (len(ran.json["refused"]), world.items()) == (len(cells), [])


ROW = {
    "tenant": "acme",
    "externalId": "we_1",
    "url": "https://user:pass-one@a.test/1",
    "secret": "secret-one",
    "eventTypes": "a.paid,b.*",
    "description": "Süd",
    "headers": '{"X-Key": "value-one"}',
    "retryPolicy": '{"delays": [5], "maxAttempts": 2}',
    "rateLimit": "5",
    "email": "ops@a.test",
    "extraSignature": '{"header": "X-Sig", "signs": "body", "encoding": "hex"}',
}
CHANGES = {
    "url": "https://user:pass-two@a.test/2",
    "description": "Nord",
    "eventTypes": "{a.paid}",
    "headers": '{"X-Token": "value-two"}',
    "retryPolicy": "quick",
    "rateLimit": "6",
    "email": "dev@a.test",
    "extraSignature": "stripe",
    "secret": "secret-two",
}


def different_fields(ran):
    (endpoint,) = ran.json["endpoints"]
    return [difference["field"] for difference in endpoint["differences"]]


def test_each_difference_is_named_and_only_update_applies_it(world, hookpost):
    run_import(hookpost, as_csv(ROW))
    before, changed = records(world), as_csv(ROW | CHANGES)
    for options, code in [((), 1), (("--dry-run",), 1), (("--update", "--dry-run"), 0)]:
        ran = run_import(hookpost, changed, "--json", *options)
        assert (ran.code, different_fields(ran), records(world)) == (code, list(CHANGES), before)
        assert all(f" {field} " in ran.err for field in CHANGES)
        assert not any(hidden in ran.out + ran.err for hidden in ("-one", "-two", "whsec_"))

    updated = run_import(hookpost, changed, "--update")
    assert (updated.code, updated.out) == (
        0,
        "Added 0 endpoints. Already there: 1, of which 1 updated.\n",
    )
    assert stored(world)[0]["headers"] == {"X-Token": "********"}
    assert different_fields(run_import(hookpost, changed, "--json")) == []


def test_a_row_in_another_spelling_has_no_difference(hookpost):
    run_import(hookpost, as_csv(ROW))
    respelled = ROW | {
        "url": "HTTPS://user:pass-one@A.test/1",
        "secret": "whsec_c2VjcmV0LW9uZQ==",
        "eventTypes": ["b.*", " a.paid", "b.*", None],
        "description": " Su\N{COMBINING DIAERESIS}d ",
        "headers": "{'x-key': '********', 'X-Unset': None}",
        "retryPolicy": {"maxAttempts": 2, "delays": [5], "timeoutSeconds": 10},
        "rateLimit": 5.0,
        "email": "ops@A.TEST",
        "extraSignature": json.loads(ROW["extraSignature"]) | {"prefix": None},
    }
    ran = run_import(hookpost, json.dumps(respelled), "--json")
    assert (ran.code, different_fields(ran)) == (0, [])


def test_an_emptied_cell_is_a_difference_and_a_missing_column_is_none(world, hookpost):
    run_import(hookpost, as_csv(ROW))
    names = {name: ROW[name] for name in ("tenant", "externalId", "url")}
    assert different_fields(run_import(hookpost, as_csv(names), "--json")) == []

    emptied = as_csv(dict.fromkeys(ROW, "") | names)
    ran = run_import(hookpost, emptied, "--json", "--update")
    assert different_fields(ran) == [name for name in CHANGES if name not in ("url", "secret")]
    assert (stored(world)[0]["eventTypes"], stored(world)[0]["headers"]) == ([], {})
    assert run_import(hookpost, emptied).code == 0


def test_update_writes_what_cannot_be_compared_and_rotates_the_secret(world, hookpost):
    receiver, secrets = world.receiver(), ["whsec_" + letter * 32 for letter in "AB"]

    def file(n):
        headers = json.dumps({"X-Key": f"value-{n}"})
        return as_csv(
            {"tenant": "acme", "url": receiver.url, "secret": secrets[n], "headers": headers}
        )

    run_import(hookpost, file(0))
    same = run_import(hookpost, file(0), "--json")
    assert (same.code, same.json["endpoints"][0]["notCompared"]) == (0, ["header values"])
    assert "could not be compared" in same.err

    for _ in range(2):
        run_import(hookpost, file(1), "--update")
    world.publish()
    world.run()
    (request,) = receiver.requests
    assert request.headers["x-key"] == "value-1"
    assert all(Webhook(secret).verify(request.body, request.headers) for secret in secrets)


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
@pytest.mark.parametrize("bad", [{"url": "https://10.0.0.1"}, {"secret": "s" * 600}])
def test_an_update_that_is_refused_changes_nothing(world, hookpost, bad, options):
    run_import(hookpost, as_csv(ROW))
    before = records(world)
    ran = run_import(hookpost, as_csv(ROW | CHANGES | bad), "--update", "--json", *options)
    assert (ran.code, len(ran.json["refused"]), records(world)) == (1, 1, before)


def test_two_rows_never_stand_for_one_endpoint(world, hookpost):
    world.endpoint(url="https://a.test")
    rows = "tenant,url,eventTypes\nacme,https://a.test,a\nacme,https://a.test,b"
    run_import(hookpost, rows, "--update")
    assert [endpoint["eventTypes"] for endpoint in stored(world)] == [["a"], ["b"]]
    assert run_import(hookpost, rows).code == 0


@pytest.mark.parametrize("column", ["tenant", "externalId"])
def test_an_id_that_a_spreadsheet_took_for_a_number_is_refused(hookpost, column):
    ids = ["1042.0", "1.23457E+15", "1042", "12e34", "1.2"]
    ran = run_import(hookpost, as_csv(*(ROW | {column: id} for id in ids)), "--json")
    assert (ran.json["added"], [refusal["line"] for refusal in ran.json["refused"]]) == (3, [2, 3])


def test_null_in_lower_case_is_not_taken_for_a_secret(hookpost):
    assert "had no secret" in run_import(hookpost, as_csv(ROW | {"secret": "null"})).err


DIGITS = "0.123456789012345678"
EXACT_FILTER = f'{{"data": {{"n": [{DIGITS}]}}}}'


@pytest.mark.parametrize(
    "file",
    [
        '{"url": "URL", "filter": FILTER, "bodyTemplate": {"fee": 1.10}}',
        '[\n{"url": "URL", "filter": FILTER, "body_template": "{\\"fee\\": 1.10}"}\n]',
        'url,filter,bodyTemplate\nURL,"QUOTED","{""fee"": 1.10}"',
    ],
)
def test_numbers_keep_their_digits(world, hookpost, served, file):
    receiver = world.receiver()
    text = file.replace("URL", receiver.url).replace("FILTER", EXACT_FILTER)
    text = text.replace("QUOTED", EXACT_FILTER.replace('"', '""'))
    for _ in range(2):
        assert hookpost("endpoints", "import", "-", "-t", "acme", stdin=text.encode()).code == 0
    world.post(
        "/v1/events", b'{"tenant": "acme", "type": "a", "data": {"n": %s}}' % DIGITS.encode()
    )
    world.run()
    assert [request.body for request in receiver.requests] == [b'{"fee":1.10}']


def test_a_filter_that_was_rounded_is_a_difference_and_is_shown_exactly(world, hookpost, served):
    endpoint = world.endpoint(filter={"data": {"n": [float(DIGITS)]}})
    file = f'{{"tenant": "acme", "url": "{endpoint.receiver.url}", "filter": {EXACT_FILTER}}}'
    ran = hookpost("endpoints", "import", "-", "--update", stdin=file.encode())
    assert (ran.code, f"the file has {EXACT_FILTER.replace(' ', '')}" in ran.err) == (0, True)
    for options in ((), ("--json",)):
        assert DIGITS in hookpost("endpoints", "show", endpoint.id, "-t", "acme", *options).out


def test_a_python_dict_whose_number_would_be_rounded_is_refused(hookpost, served):
    file = "url,filter\nhttps://a.example,{'data': {'n': [%s]}}\n"
    codes = [
        hookpost("endpoints", "import", "-", "-t", "a", stdin=(file % number).encode()).code
        for number in (DIGITS, "0.25")
    ]
    assert codes == [1, 0]


def test_true_differs_from_1_in_a_filter(world, hookpost, served):
    endpoint = world.endpoint(filter={"data": {"n": [1]}})
    row = {"tenant": "acme", "url": endpoint.receiver.url, "filter": {"data": {"n": [True]}}}
    assert "filter is" in hookpost("endpoints", "import", "-", stdin=json.dumps(row).encode()).err


@pytest.mark.parametrize("value", [r'"\ud800"', "9" * 5000], ids=["half a character", "huge"])
def test_a_value_that_cannot_be_read_spoils_its_own_row_alone(hookpost, served, value):
    file = f'{{"url": "https://a.example", "description": {value}}}\n{{"url": "https://b.example"}}'
    ran = hookpost("endpoints", "import", "-", "-t", "a", "--json", stdin=file.encode())
    assert (ran.code, ran.json["added"], len(ran.json["refused"])) == (1, 1, 1)
