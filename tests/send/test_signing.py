import base64
import hmac
import json
import shutil
import subprocess

import pytest
import standardwebhooks
import stripe
import svix

from hookpost.local.template import ROOT
from tests.world.earlier_release import store_secret
from tests.world.stack import MINUTE


def received(world, endpoint):
    world.publish({"n": "Жанна 🎉"})
    world.run()
    return endpoint.requests[-1]


def verifies(secret, request):
    try:
        standardwebhooks.Webhook(secret).verify(request.body, request.headers)
    except standardwebhooks.WebhookVerificationError:
        return False
    return True


def test_the_stock_libraries_verify_a_request(world):
    endpoint, other = world.endpoint(), world.endpoint()
    request = received(world, endpoint)
    assert len(base64.b64decode(endpoint.secret.removeprefix("whsec_"))) == 32
    svix.Webhook(endpoint.secret).verify(request.body, request.headers)
    assert verifies(endpoint.secret, request)
    assert not verifies(other.secret, request)


def test_both_secrets_sign_during_a_rotation_and_then_the_new_one_alone(world):
    endpoint = world.endpoint(world.receiver().first(500))
    received(world, endpoint)
    new = endpoint.post("/secret/rotate", {"overlapSeconds": 60})["secret"]
    # A client that repeats the rotation must not push the old secret out.
    endpoint.post("/secret/rotate", {"secret": new, "overlapSeconds": 60})
    world.run(MINUTE)
    during, after = endpoint.requests[1], received(world, endpoint)

    assert endpoint.get("/secret") == {"secret": new}
    assert [verifies(secret, during) for secret in (new, endpoint.secret)] == [True, True]
    assert [verifies(secret, after) for secret in (new, endpoint.secret)] == [True, False]


def test_a_rotation_without_overlap_drops_the_old_secret_at_once(world):
    endpoint = world.endpoint()
    endpoint.post("/secret/rotate", {"overlapSeconds": 0})
    assert not verifies(endpoint.secret, received(world, endpoint))


def test_an_imported_text_secret_is_shown_in_its_standard_form(world):
    endpoint = world.endpoint(secret="pässword from before")
    assert endpoint.secret == "whsec_" + base64.b64encode("pässword from before".encode()).decode()
    assert verifies(endpoint.secret, received(world, endpoint))


@pytest.mark.parametrize(
    "secret", ["whsec_MadeUpForThisTest0123456789abcde", "whsec_abcdefghij", "plain text"]
)
def test_the_stripe_library_verifies_the_stripe_signature_through_a_rotation(world, secret):
    endpoint = world.endpoint(secret=secret, extraSignature="stripe")
    new = endpoint.post("/secret/rotate")["secret"]
    request = received(world, endpoint)
    header = request.headers["x-hookpost-signature"]

    for key in (secret, new):
        assert stripe.WebhookSignature.verify_header(
            request.body.decode(), header, key, tolerance=300
        )
    with pytest.raises(stripe.SignatureVerificationError):
        stripe.WebhookSignature.verify_header(request.body.decode() + " ", header, secret)
    assert verifies(endpoint.secret, request)


def test_a_custom_signature_keeps_the_old_secret_until_the_overlap_ends(world):
    scheme = {
        "header": "X-Hub-Signature-256",
        "signs": "body",
        "encoding": "hex",
        "prefix": "sha256=",
    }
    endpoint = world.endpoint(secret="old secret", extraSignature=scheme)
    endpoint.post("/secret/rotate", {"secret": "new secret", "overlapSeconds": 30})
    during = received(world, endpoint)
    world.run(MINUTE)

    for secret, request in ((b"old secret", during), (b"new secret", received(world, endpoint))):
        expected = "sha256=" + hmac.new(secret, request.body, "sha256").hexdigest()
        assert request.headers["x-hub-signature-256"] == expected
    assert endpoint.get()["extraSignature"] == scheme


def test_a_custom_signature_may_cover_a_timestamp(world):
    scheme = {
        "header": "sig",
        "signs": "timestamp.body",
        "encoding": "base64",
        "timestampHeader": "at",
    }
    request = received(world, world.endpoint(secret="secret", extraSignature=scheme))
    signed = f"{request.headers['at']}.".encode() + request.body
    assert request.headers["at"] == request.headers["webhook-timestamp"]
    assert base64.b64decode(request.headers["sig"]) == hmac.digest(b"secret", signed, "sha256")


URL_SAFE = "whsec_k3-Vd9_pQx7LmT2aZr8uNc4Ye6Hw0sBf"
KEY = bytes(range(224, 256))
BARE = base64.b64encode(KEY).decode()
ODD_SECRETS = [URL_SAFE, "whsec_not base64, né!", "whsec_abcde", "whsec_abcdefghij", "whsec_a=b"]
HUB = {"header": "x-hub", "signs": "body", "encoding": "hex"}


@pytest.mark.parametrize("secret", ODD_SECRETS)
def test_any_text_after_whsec_is_a_secret(world, secret):
    endpoint = world.endpoint(secret=secret, extraSignature="stripe")
    request = received(world, endpoint)
    assert verifies(endpoint.secret, request)
    assert stripe.WebhookSignature.verify_header(
        request.body.decode(), request.headers["x-hookpost-signature"], secret
    )


def test_the_javascript_library_verifies_with_the_secret_that_is_shown(world, needs):
    example = ROOT / "examples/express"
    installed = shutil.which("node") and (example / "node_modules/standardwebhooks").exists()
    needs(installed, "npm install in examples/express")
    endpoints = [world.endpoint(secret=secret) for secret in [*ODD_SECRETS, BARE]]
    received(world, endpoints[0])
    cases = [(e.secret, e.requests[0].body.decode(), e.requests[0].headers) for e in endpoints]
    cases.append((BARE, *cases[-1][1:]))
    script = f"""
        import {{ Webhook }} from "standardwebhooks";
        for (const [secret, body, headers] of {json.dumps(cases)})
            console.log(new Webhook(secret).verify(body, headers).type);
    """
    ran = subprocess.run(
        ["node", "--input-type=module"],
        input=script,
        cwd=example,
        text=True,
        capture_output=True,
        check=False,
    )
    assert ran.stdout.split() == ["invoice.paid"] * len(cases), ran.stderr


@pytest.mark.parametrize(
    ("secret", "key"),
    [
        (BARE, KEY),
        (BARE.rstrip("="), KEY),
        (f"{BARE[:20]}\n{BARE[20:]}\n", KEY),
        (base64.urlsafe_b64encode(KEY).decode(), KEY),
        (URL_SAFE, base64.urlsafe_b64decode(URL_SAFE.removeprefix("whsec_"))),
    ],
    ids=["base64", "unpadded", "wrapped", "URL-safe", "URL-safe after whsec_"],
)
def test_a_secret_signs_as_text_and_as_base64_also_after_it_is_rotated_out(world, secret, key):
    endpoint = world.endpoint(secret=secret)
    before = received(world, endpoint)
    new = endpoint.post("/secret/rotate", {"overlapSeconds": 30})["secret"]
    during = received(world, endpoint)
    world.run(MINUTE)
    after = received(world, endpoint)

    for held in (secret.encode(), key, endpoint.secret):
        assert [verifies(held, r) for r in (before, during, after)] == [True, True, False]
    assert verifies(new, during)


@pytest.mark.parametrize("secret", [BARE, URL_SAFE, "their-old-secret"])
def test_the_python_library_verifies_with_the_secret_as_it_was_imported(world, secret):
    assert verifies(secret, received(world, world.endpoint(secret=secret)))


@pytest.mark.parametrize("secret", [None, f"whsec_{BARE}", "two words", "abcde", "----!"])
def test_a_secret_with_one_reading_gives_one_signature(world, secret):
    request = received(world, world.endpoint(secret=secret))
    assert len(request.headers["webhook-signature"].split()) == 1


@pytest.mark.parametrize(
    ("secret", "words"),
    [
        (f" whpk_{BARE}\n", "Ed25519"),
        (f"whpk1_{BARE}", "Ed25519"),
        ("whsec_", "nothing after"),
        ("whsec_********", "mask"),
        ("********", "mask"),
    ],
)
def test_what_is_no_shared_secret_is_refused_when_adding_and_rotating(world, secret, words):
    endpoint = world.endpoint()
    for path, fields in (
        ("/v1/tenants/acme/endpoints", {"url": endpoint.receiver.url}),
        (endpoint.path + "/secret/rotate", {}),
    ):
        answer = world.request("POST", path, fields | {"secret": secret})
        assert (answer.status, answer.json.get("field")) == (422, "secret")
        assert words in answer.json["detail"]
        assert BARE not in answer.text


def with_stored_secret(world, secret, **fields):
    endpoint = world.endpoint(**fields)
    store_secret(endpoint, secret)
    return endpoint


def test_a_stored_private_key_goes_on_signing_for_the_receiver_that_holds_it(world):
    endpoint = with_stored_secret(world, f"whsk_{BARE}")
    shown = endpoint.get("/secret")["secret"]
    assert shown == "whsec_" + base64.b64encode(f"whsk_{BARE}".encode()).decode()
    assert verifies(shown, received(world, endpoint))


@pytest.mark.parametrize(("scheme", "name"), [("stripe", "x-hookpost-signature"), (HUB, "x-hub")])
@pytest.mark.parametrize("key", [f"whpk_{BARE}", f"whpk1_{BARE}"])
def test_a_stored_public_key_signs_nothing_and_a_rotation_mends_it_at_once(
    world, scheme, name, key
):
    endpoint = with_stored_secret(world, key, extraSignature=scheme)
    assert {"webhook-signature", name}.isdisjoint(received(world, endpoint).headers)
    assert endpoint.get("/secret")["secret"] == key

    new = endpoint.post("/secret/rotate")["secret"]
    request = received(world, endpoint)
    assert verifies(new, request)
    assert not verifies(key.encode(), request)
    lead = f"{request.headers['webhook-timestamp']}." if scheme == "stripe" else ""
    mac = hmac.new(new.encode(), lead.encode() + request.body, "sha256")
    assert request.headers[name].endswith(mac.hexdigest())
