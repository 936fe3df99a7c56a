import json

from standardwebhooks import WebhookAsymmetric, WebhookVerificationError

from tests.send.test_ed25519 import PUBLIC, SEED, written
from tests.world.receiver import Receiver

PRIVATE_KEY, PUBLIC_KEY = written("whsk_", SEED), written("whpk_", PUBLIC)


def imported(hookpost, row, *options):
    line = json.dumps({"tenant": "acme", "url": "https://example.com/h", **row}).encode()
    return hookpost("endpoints", "import", "-", *options, stdin=line)


def test_check_knows_ed25519(hookpost):
    def answer(_, request):
        try:
            WebhookAsymmetric("ep_1", [PUBLIC_KEY]).verify(request.body, request.headers)
        except WebhookVerificationError:
            return 401
        return 200

    with Receiver(answer) as receiver:
        check = ("check", receiver.url, "--secret")
        assert hookpost(*check, PRIVATE_KEY, "--endpoint-id", "ep_1").code == 0
        other_id = hookpost(*check, PRIVATE_KEY)
        assert other_id.code == 1 and PUBLIC_KEY in other_id.out
        assert "cannot sign" in hookpost(*check, PUBLIC_KEY).err


def test_listen_keeps_its_key_from_run_to_run(hookpost, served, monkeypatch, tmp_path):
    monkeypatch.setattr("typer.get_app_dir", lambda _: str(tmp_path))
    listen = ("listen", "-t", "acme", "--print-secret")
    key = hookpost(*listen, "--signing", "ed25519").out
    assert key.startswith("whpk_") and hookpost(*listen).out == key


def test_a_private_key_is_imported_once(hookpost, served, world):
    assert [imported(hookpost, {"secret": PRIVATE_KEY}).code for _ in range(2)] == [0, 0]
    assert imported(hookpost, {"secret": "shared text"}, "--update").code == 1
    (endpoint,) = world.get("/v1/tenants/acme/endpoints")["items"]
    assert endpoint["publicKey"] == PUBLIC_KEY


def test_oauth2_is_imported_and_changed(hookpost, served, world, tmp_path):
    client = {"tokenUrl": "https://example.com/t", "clientId": "id", "clientSecret": "s3cret"}
    assert [imported(hookpost, {"oauth2": client}).code for _ in range(2)] == [0, 0]
    differing = imported(hookpost, {"oauth2": client | {"scope": "a"}})
    assert differing.code == 1 and "s3cret" not in differing.err
    (endpoint,) = world.get("/v1/tenants/acme/endpoints")["items"]
    (file := tmp_path / "client.json").write_text(json.dumps(client | {"scope": "b"}))
    update = ("endpoints", "update", endpoint["id"], "-t", "acme", "--json", "--oauth2")
    assert hookpost(*update, f"@{file}").json["oauth2"]["scope"] == "b"
    assert hookpost(*update, "").json["oauth2"] is None


def test_a_template_is_imported_and_changed(hookpost, served, world):
    for template in ('{"Text": "{{ type }}"}', {"Text": "{{ type }}"}):
        assert imported(hookpost, {"bodyTemplate": template}).code == 0
    assert imported(hookpost, {"bodyTemplate": "{{ data.Name }}"}, "--update").code == 0
    (endpoint,) = world.get("/v1/tenants/acme/endpoints")["items"]
    assert endpoint["bodyTemplate"] == "{{ data.Name }}"
    update = ("endpoints", "update", endpoint["id"], "-t", "acme", "--body-template")
    assert '{"my_id": "{{ id }}"}' in hookpost(*update, '{"my_id": "{{ id }}"}').out
