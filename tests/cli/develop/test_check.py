import base64
import hmac
import json
import time
from dataclasses import replace

import pytest

from hookpost.cli.develop import check
from tests.world.receiver import Receiver

KEY = b"0123456789abcdef"
SECRET = "whsec_" + base64.b64encode(KEY).decode()


def receiver_with(flaw, tls=None):
    seen = set()

    def answer(_, request):
        headers, body = request.headers, request.body
        if flaw == "verifies re-encoded JSON":
            body = json.dumps(json.loads(body), separators=(",", ":")).encode()
        mac = hmac.digest(
            KEY,
            f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body,
            "sha256",
        )
        given = headers.get("webhook-signature", "").split()[
            : 1 if flaw == "reads one signature" else None
        ]
        signed = f"v1,{base64.b64encode(mac).decode()}" in given
        fresh = (
            time.time() - int(headers["webhook-timestamp"]) < 300 or flaw == "ignores the timestamp"
        )
        if flaw == "refuses all" or (flaw != "skips verification" and not (signed and fresh)):
            return 401
        repeat = headers["webhook-id"] in seen
        seen.add(headers["webhook-id"])
        return 409 if repeat and flaw == "refuses repeats" else 200

    return Receiver(answer, tls=tls)


@pytest.mark.parametrize(
    ("flaw", "failing"),
    [
        (None, []),
        (
            "skips verification",
            ["wrong signature", "missing signature", "changed body", "stale timestamp"],
        ),
        ("verifies re-encoded JSON", ["non-ASCII JSON"]),
        ("ignores the timestamp", ["stale timestamp"]),
        ("reads one signature", ["two signatures"]),
        ("refuses repeats", ["a repeat", "at once"]),
        ("refuses all", ["good request"]),
    ],
)
def test_check_finds_exactly_a_receivers_flaws(hookpost, flaw, failing):
    with receiver_with(flaw) as receiver:
        ran = hookpost("check", receiver.url, "--secret", SECRET)
    found = [line.partition(" (")[0] for line in ran.out.splitlines() if line.startswith("FAIL")]
    assert [" ".join(line.split()[-2:]) for line in found] == failing
    assert (ran.code, "cannot see" in ran.out) == (bool(failing), True)


def test_check_fails_a_slow_receiver(hookpost, monkeypatch):
    monkeypatch.setattr(check, "MAX_ANSWER_MS", 50)
    with receiver_with(None) as receiver:
        receiver.first(lambda *_: (time.sleep(0.1), 200)[1])
        ran = hookpost("check", receiver.url, "--secret", SECRET, "--json")
    assert [c["name"] for c in ran.json["checks"] if not c["passed"]] == [
        "Answers well inside the 10 s timeout"
    ]


@pytest.mark.parametrize("secret", [SECRET.removeprefix("whsec_"), KEY.decode()])
def test_check_passes_a_receiver_that_reads_its_secret_as_base64_or_as_text(hookpost, secret):
    with receiver_with(None) as receiver:
        assert hookpost("check", receiver.url, "--secret", secret).code == 0


def test_check_refuses_a_key_that_is_no_shared_secret(hookpost):
    with receiver_with(None) as receiver:
        ran = hookpost("check", receiver.url, "--secret", SECRET.replace("whsec_", "whpk_"))
    assert (ran.code, "Ed25519" in ran.err, receiver.requests) == (1, True, [])


@pytest.mark.parametrize("host", ["shop.localhost", "API.my-shop.Localhost.", "127.0.0.1"])
def test_check_takes_a_loopback_host_without_a_scheme(hookpost, host):
    with receiver_with(None) as receiver:
        assert hookpost("check", f"{host}:{receiver.port}/h", "--secret", SECRET).code == 0
    assert receiver.requests[0].headers["host"] == f"{host.lower()}:{receiver.port}"


@pytest.mark.parametrize("typed", ["localhost.test/h", "notlocalhost:3000", "localhost:1@a.test"])
def test_check_takes_no_other_host_without_a_scheme(hookpost, typed):
    assert "must start with https://" in hookpost("check", typed, "--secret", SECRET).err


def test_check_accepts_an_untrusted_certificate_only_with_the_flag_that_it_names(
    hookpost, certificate
):
    with receiver_with(None, certificate("other.test", trusted=False)) as receiver:
        command = ("check", receiver.url, "--secret", SECRET)
        assert hookpost(*command, "--insecure").code == 0
        refused = hookpost(*command)
    assert (refused.code, "--insecure" in refused.out) == (1, True)


def wanting_svix(flaw):
    """Wrap a receiver so that it reads the three webhook headers only under Svix's names."""
    receiver = receiver_with(flaw)
    verify = receiver.answer

    def answer(sock, request):
        svix = {k: v for k, v in request.headers.items() if k.startswith("svix-")}
        renamed = [(name.replace("svix-", "webhook-"), value) for name, value in svix.items()]
        return verify(sock, replace(request, header_lines=renamed)) if svix else 400

    receiver.answer = answer
    return receiver


@pytest.mark.parametrize(
    ("flaw", "options", "failing"),
    [
        (None, [], ["Reads the webhook-* headers"]),
        (None, ["--extra-signature", "svix"], []),
        ("ignores the timestamp", [], ["Reads the webhook-* headers", "Refuses a stale timestamp"]),
        ("refuses all", [], ["Accepts a good request"]),
    ],
)
def test_check_tells_a_receiver_that_wants_svix_headers_from_a_broken_one(
    hookpost, flaw, options, failing
):
    with wanting_svix(flaw) as receiver:
        ran = hookpost("check", receiver.url, "--secret", SECRET, "--json", *options)
    failed = [c for c in ran.json["checks"] if not c["passed"]]
    assert ([c["name"] for c in failed], ran.code) == (failing, bool(failing))
    named = any('extraSignature "svix"' in c["cure"] for c in failed)
    assert named == ("Reads the webhook-* headers" in failing)
