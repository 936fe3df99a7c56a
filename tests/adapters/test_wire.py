"""Tests that Hookpost's requests look like those of curl and `requests` on the wire.

A receiver or a firewall that accepts those clients must find no reason to block Hookpost.
"""

import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import requests

from hookpost_core.adapters.post import post
from hookpost_core.model.delivery.signed_requests import SignedRequest

RANDOM_EXTENSIONS = {21, 51}  # TLS padding and key share, which vary between connections


def plain_post(url):
    with requests.Session() as session:
        session.trust_env = False
        session.post(url, json={}, timeout=10)


def client_hello(send):
    """Return the ciphers and the extensions, in order, of the TLS ClientHello that `send` makes."""
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        server.settimeout(10)
        sending = pool.submit(send, f"https://localhost:{server.getsockname()[1]}/")
        with server.accept()[0] as sock, sock.makefile("rb") as stream:

            def field(length_bytes):
                return stream.read(int.from_bytes(stream.read(length_bytes)))

            # Skip the record header, the handshake header, the version and the random bytes.
            stream.read(43)
            _session, ciphers, _compression, rest = field(1), field(2), field(1), field(2)
        with suppress(requests.RequestException):
            sending.result()
    extensions = []
    while rest:
        kind, end = int.from_bytes(rest[:2]), 4 + int.from_bytes(rest[2:4])
        extensions.append((kind, None if kind in RANDOM_EXTENSIONS else rest[4:end]))
        rest = rest[end:]
    return ciphers, extensions


def test_the_tls_handshake_is_that_of_requests():
    ours = client_hello(lambda url: post(SignedRequest(url, {}, b""), 10, None))
    assert ours == client_hello(plain_post)


def test_the_headers_that_curl_and_requests_share_come_in_their_order_and_spelling(world, needs):
    needs(shutil.which("curl"), "curl")
    receiver = world.receiver()
    url = receiver.url.replace("//", "//alice:open-sesame@")
    world.endpoint(receiver, url=url)
    world.publish()
    world.run()
    plain_post(url)
    subprocess.run(["curl", "-q", "-s", "--noproxy", "*", "-d", "{}", url], check=True)

    ours, *theirs = ([name for name, _ in request.header_lines] for request in receiver.requests)
    shared = set(theirs[0]) & set(theirs[1])
    assert {"Accept", "Authorization"} < shared <= set(ours)
    ordered = shared - {"Authorization"}  # curl and `requests` put it in different places
    for names in theirs:
        assert [n for n in ours if n in ordered] == [n for n in names if n in ordered]
    assert receiver.requests[0].headers["accept"] == "*/*"


@pytest.mark.parametrize(
    "own",
    [
        ("Content-Type", "application/cloudevents+json"),
        ("content-type", "application/json; charset=utf-8"),
        ("ACCEPT", "application/json"),
        ("user-agent", "Mine"),
    ],
)
def test_an_endpoints_header_takes_the_place_of_the_default_as_it_is_given(world, own):
    endpoint = world.endpoint(headers=dict([own]))
    world.publish()
    world.run()
    lines = endpoint.requests[0].header_lines
    assert [line for line in lines if line[0].lower() == own[0].lower()] == [own]


@pytest.mark.parametrize("field", ["header", "timestampHeader"])
def test_a_signature_cannot_take_the_place_of_the_media_type(world, field):
    scheme = {"header": "sig", "signs": "body", "encoding": "hex", field: "Content-Type"}
    fields = {"url": "https://example.test", "extraSignature": scheme}
    answer = world.request("POST", "/v1/tenants/acme/endpoints", fields)
    assert (answer.status, answer.json["field"]) == (422, f"extraSignature.{field}")


def test_a_signatures_header_keeps_its_spelling(world):
    scheme = {"header": "authorization", "signs": "body", "encoding": "hex"}
    endpoint = world.endpoint(extraSignature=scheme)
    world.publish()
    world.run()
    assert "authorization" in dict(endpoint.requests[0].header_lines)
