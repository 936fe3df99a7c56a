import base64
import json

import pytest

from tests.world.earlier_release import endpoint_with, store_secret
from tests.world.stack import DAY, HOUR

URL = "https://shop.example/hook"
HUB = {"header": "X-Hub", "signs": "timestamp.body", "encoding": "hex", "timestampHeader": "X-At"}
FILTER = b'{"data":{"n":[0.123456789012345678,1e2]}}'
TEMPLATE = b'{"n":"{{ data.n }}","fee":1.10}'


@pytest.fixture
def export(hookpost, served):
    return lambda *options: hookpost("endpoints", "export", *options)


def rows(ran):
    return [json.loads(line) for line in ran.out.splitlines()]


def requests_at(world, instant, receivers):
    """Publish an event at `instant`, and return each receiver's request without its delivery id."""
    world.clock.set(instant)
    event = b'{"tenant": "acme", "type": "a.b", "idempotencyKey": "%d", "data": {"n": 100}}'
    world.post("/v1/events", event % instant)
    world.run()
    last = [receiver.requests.pop() for receiver in receivers]
    return [(r.headers | {"x-hookpost-delivery": ""}, r.body) for r in last]


def test_endpoints_sign_the_same_in_an_empty_stack(world, new_world, hookpost, export):
    world.configure(DefaultExtraSignature="stripe")
    kinds = [
        {},
        {"secret": " plain text, with spaces ", "extraSignature": HUB},
        {"secret": base64.b64encode(b"without its prefix").decode(), "extraSignature": "svix"},
        {"secret": "whsec_" + base64.urlsafe_b64encode(b"\xfb\xff" * 12).decode()},
        {"secret": "whsec_" + base64.b64encode(b"padded secret").decode().rstrip("=")},
        {"secret": "in a rotation", "extraSignature": HUB, "externalId": "rotated"},
        {"bodyTemplate": {"text": "[{{ type }}]"}, "ordered": True, "retryPolicy": "quick"},
        {"bodyTemplate": "[{{ type }}] is one string"},
        {"bodyTemplate": '\n["{{ type }}"]'},
    ]
    endpoints = [world.endpoint(**fields) for fields in kinds]
    endpoints[5].post("/secret/rotate", {"secret": "the newer one"})
    exact = b'{"filter": %s, "bodyTemplate": %s}' % (FILTER, TEMPLATE)
    world.call("PATCH", endpoints[0].path, exact)
    receivers, start = [e.receiver for e in endpoints], world.clock.now() // HOUR * HOUR
    file = export().out
    assert FILTER.decode() in file and TEMPLATE.decode() in file
    instants = (start + 2 * HOUR, start + 2 * DAY)  # during the rotation's overlap, and after it
    before = [requests_at(world, instant, receivers) for instant in instants]

    world.receivers = []  # keeps the receivers running when this stack is replaced
    empty = new_world()
    empty.receivers = receivers
    assert empty.items() == []
    for added in (9, 0):
        ran = hookpost("endpoints", "import", "-", "--json", stdin=file.encode())
        assert (ran.code, ran.json["added"], ran.json["different"]) == (0, added, 0), ran.err
    assert [requests_at(empty, instant, receivers) for instant in instants] == before
    assert export().out.count("\n") == 9


def test_what_cannot_be_given_is_named_and_never_imported_without_it(world, hookpost, export):
    oauth2 = {"tokenUrl": "https://login.example/t", "clientId": "id", "clientSecret": "hidden"}
    withheld = {
        "the value of the header X-Key": {"url": URL, "headers": {"X-Key": "hidden"}},
        "the credentials in the URL": {"url": "https://user:hidden@shop.example/basic"},
        "the OAuth client secret": {"url": URL + "/oauth", "oauth2": oauth2},
        "the private Ed25519 key": {"url": URL + "/ed", "signing": "ed25519"},
    }
    ids = {w: world.post("/v1/tenants/acme/endpoints", f)["id"] for w, f in withheld.items()}
    ran = export()
    assert (ran.code, "hidden" in ran.out + ran.err, "whsk_" in ran.out) == (0, False, False)
    for what, id in ids.items():
        assert f"acme/{id}: not given: {what}." in ran.err

    again = hookpost("endpoints", "import", "-", "--update", "--json", stdin=ran.out.encode())
    assert (again.code, again.json["existing"], again.json["different"]) == (0, 4, 0)
    elsewhere = ran.out.replace('"acme"', '"other"').encode()
    refused = hookpost("endpoints", "import", "-", "--json", stdin=elsewhere)
    assert (refused.code, refused.json["added"], len(refused.json["refused"])) == (1, 0, 4)


def test_it_takes_all_tenants_or_one_and_records_each_reading(world, export):
    for tenant in ("b", "a", "a"):
        world.endpoint(tenant=tenant)
    world.post("/v1/tenants/a/endpoints", {"url": "http://localhost:3000", "kind": "cli"})
    assert [row["tenant"] for row in rows(export())] == ["a", "a", "b"]
    assert [row["tenant"] for row in rows(export("--tenant", "b"))] == ["b"]
    assert export("--tenant", "misspelt").code == 1
    for tenant in "ab":
        history = world.get(f"/v1/tenants/{tenant}/history")["items"]
        assert [change["action"] for change in history].count("secret.read") == 2


def test_a_disabled_endpoint_stays_disabled_and_a_lock_is_named(world, export):
    world.endpoint().post("/disable", {"note": "Pay first."})
    ran = export()
    assert [(row["disabled"], row["disabledNote"]) for row in rows(ran)] == [(True, "Pay first.")]
    assert "the operator's lock" in ran.err


def test_a_private_key_that_was_stored_as_a_shared_secret_stays_one(world, export):
    store_secret(endpoint := world.endpoint(), "whsk_" + "A" * 43)
    ran = export()
    assert rows(ran)[0]["secret"] == endpoint.get("/secret")["secret"]
    assert "not given: the text of its secret" in ran.err


def test_an_endpoint_that_goes_to_another_stack_and_back_stays_one(world, hookpost, export):
    world.endpoint()
    for source, target in ("acme", "other"), ("other", "acme"):
        file = export("--tenant", source).out.replace(f'"{source}"', f'"{target}"')
        assert hookpost("endpoints", "import", "-", stdin=file.encode()).code == 0
    assert [row["tenant"] for row in rows(export())] == ["acme", "other"]


@pytest.mark.parametrize(
    "key", [{"scope": "tenant", "tenant": "acme"}, {"scope": "admin", "readOnly": True}]
)
def test_only_an_admin_key_with_full_access_exports(world, export, monkeypatch, key):
    world.endpoint()
    key = world.post("/v1/keys", key)["key"]
    assert world.request("GET", "/v1/tenants/acme/endpoints/export", key=key).status == 403
    monkeypatch.setenv("HOOKPOST_API_KEY", key)
    ran = export("--tenant", "acme")
    assert (ran.code, ran.out) == (1, "")


def test_settings_that_would_be_refused_as_new_are_no_difference(world, hookpost, export):
    endpoint_with(world, filter={"data": {"totals.2024": [0]}})
    endpoint_with(world, body_template={"text": "{{{ data.n }}}"})
    file = export().out
    for options in ((), ("--update", "--dry-run")):
        assert hookpost("endpoints", "import", "-", *options, stdin=file.encode()).code == 0

    elsewhere = file.replace('"acme"', '"other"').encode()
    ran = hookpost("endpoints", "import", "-", "--json", stdin=elsewhere)
    assert (ran.json["added"], [row["line"] for row in ran.json["refused"]]) == (1, [2])
    assert len(world.publish({"totals": {"2024": 0}}, tenant="other")["deliveries"]) == 1
