import base64
import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from standardwebhooks import Webhook, WebhookAsymmetric, WebhookVerificationError

from tests.dashboard.visitor import Browser, page_of
from tests.world.stack import MINUTE

# The first test vector of RFC 8032.
SEED = bytes.fromhex("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60")
PUBLIC = bytes.fromhex("d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a")


def written(prefix, key):
    return prefix + base64.b64encode(key).decode()


def received(world, endpoint):
    world.publish({"n": "Жанна 🎉"})
    world.run()
    return endpoint.requests[-1]


def verifies(id, key, request):
    try:
        WebhookAsymmetric(id, [key]).verify(request.body, request.headers)
    except WebhookVerificationError:
        return False
    return True


def versions(request):
    return [each.partition(",")[0] for each in request.headers["webhook-signature"].split()]


def test_the_stock_library_verifies_it_and_no_hmac_goes_with_it(world):
    world.configure(DefaultExtraSignature="stripe")
    endpoint = world.endpoint(signing="ed25519")
    request, key = received(world, endpoint), endpoint.get()["publicKey"]
    assert verifies(endpoint.id, key, request)
    assert not verifies("ep_other", key, request)
    assert versions(request) == ["v2a"] and "x-hookpost-signature" not in request.headers


@pytest.mark.parametrize("key", [SEED, SEED + PUBLIC])
@pytest.mark.parametrize("prefix", ["whsk_", "whsk1_"])
def test_an_imported_key_also_signs_v1a_and_is_never_shown(world, prefix, key):
    endpoint = world.endpoint(secret=written(prefix, key), extraSignature="svix")
    request, public = received(world, endpoint), written("whpk_", PUBLIC)
    assert verifies(endpoint.id, public, request) and versions(request) == ["v2a", "v1a"]
    headers = request.headers
    Ed25519PublicKey.from_public_bytes(PUBLIC).verify(
        base64.b64decode(headers["svix-signature"].partition("v1a,")[2]),
        f"{headers['svix-id']}.{headers['svix-timestamp']}.".encode() + request.body,
    )
    svix = world.get(f"/api/v1/app/acme/endpoint/{endpoint.id}/secret")
    assert endpoint.secret == endpoint.get("/secret")["secret"] == svix["key"] == public
    browser = Browser(world)
    browser.enter()
    pages = [browser.read(page_of(endpoint) + rest) for rest in ("", "/secret")]
    assert all(public in page for page in pages)
    shown = json.dumps([pages, endpoint.get(), world.get("/v1/tenants/acme/history")])
    assert written("", SEED)[:40] not in shown


def test_both_keys_sign_until_the_overlap_ends(world):
    endpoint = world.endpoint(signing="ed25519", description="large " * 160)
    for _ in range(2):
        rotation = {"secret": written("whsk_", SEED), "overlapSeconds": 60}
        new = endpoint.post("/secret/rotate", rotation)["secret"]
    request = received(world, endpoint)
    assert verifies(endpoint.id, new, request) and verifies(endpoint.id, endpoint.secret, request)
    world.run(MINUTE)
    request = received(world, endpoint)
    assert verifies(endpoint.id, new, request)
    assert not verifies(endpoint.id, endpoint.secret, request)


def test_a_switch_in_the_form_can_be_undone(world):
    endpoint, browser = world.endpoint(), Browser(world)
    browser.enter()
    browser.form(page_of(endpoint) + "/edit", "/edit").send(signing="ed25519")
    key = endpoint.get()["publicKey"]
    assert verifies(endpoint.id, key, received(world, endpoint))
    assert endpoint.patch(signing=None)["publicKey"] is None
    request = received(world, endpoint)
    Webhook(endpoint.secret).verify(request.body, request.headers)
    assert endpoint.patch(signing="ed25519")["publicKey"] == key


def test_what_does_not_fit_the_signing_is_refused(world):
    for fields, words in [
        ({"secret": written("whsk_", SEED[:31])}, "32 or 64"),
        ({"secret": written("whsk_", SEED + SEED)}, "not its own"),
        ({"secret": written("whsk_", SEED), "signing": "hmac"}, "cannot key an HMAC"),
        ({"secret": written("whpk_", PUBLIC), "signing": "ed25519"}, "private key"),
        ({"signing": "ed25519", "extraSignature": "stripe"}, "Keep one"),
    ]:
        body = {"url": "https://example.com", **fields}
        answer = world.request("POST", "/v1/tenants/acme/endpoints", body)
        assert answer.status == 422 and words in answer.text
    rotation = {"secret": written("whsk_", SEED)}
    assert world.request("POST", world.endpoint().path + "/secret/rotate", rotation).status == 422
