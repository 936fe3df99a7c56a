"""Tests the POST of an attempt against real sockets and real TLS."""

import gzip
import socket
import threading
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from ipaddress import ip_network

import pytest

from hookpost_core.adapters import post as posting
from hookpost_core.model.delivery.signed_requests import SignedRequest
from tests.world.receiver import Receiver, reply

LOOPBACK = [ip_network("127.0.0.0/8")]
OK = b"HTTP/1.1 200 OK\r\n"
DEADLINE = 0.5


@pytest.fixture(params=["http", "https"])
def serve(request, certificate, monkeypatch):
    monkeypatch.setattr(posting, "REST_OF_REPLY_SECONDS", 0.3)
    with ExitStack() as servers:
        tls = certificate() if request.param == "https" else None
        yield lambda answer=200: servers.enter_context(Receiver(answer, tls=tls))


def post(url, body=b"{}", timeout=10, allowed=LOOPBACK):
    headers = {"host": "receiver", "content-length": str(len(body))}
    return posting.post(SignedRequest(url, headers, body), timeout, allowed)


def drip(start, then=b"x"):
    """Return a receiver's answer that sends `start`, and then `then` every 50 ms for a minute."""

    def answer(sock, _):
        sock.sendall(start)
        for _ in range(1200):
            sock.sendall(then)
            time.sleep(0.05)

    return answer


ODD_REPLIES = {
    "202": (reply(202), 202),
    "204 with a length": (b"HTTP/1.1 204 No Content\r\ncontent-length: 5\r\n\r\n", 204),
    "5 MB": (reply(200, b"x" * 5_000_000), 200),
    "binary": (reply(200, b"\x00\xff"), 200),
    "a body that never ends": (drip(OK + b"\r\n"), 200),
    "headers that never end": (drip(OK, b"a: b\r\n"), 200),
    "only a status line": (b"HTTP/1.1 200", 200),
    "bare line feeds": (b"HTTP/1.0 201 Created\nserver: x\n\n", 201),
    "blank lines first": (b"\r\n\r\n" + reply(200), 200),
    "another version": (b"HTTP/2 200\r\n\r\n", 200),
    "interim replies": (
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nlink: </a>\r\n\r\n" + reply(200),
        200,
    ),
    "interim, then an error": (b"HTTP/1.1 102 Processing\r\n\r\n" + reply(500), 500),
    "500 headers": (OK + b"a: b\r\n" * 500 + b"\r\n", 200),
    "a header of 100 KB": (OK + b"a: " + b"b" * 100_000 + b"\r\n\r\n", 200),
    "broken headers": (OK + b"no colon\r\n\xff\xfe: \x00\r\n\r\n", 200),
    "two lengths": (OK + b"content-length: 1\r\ncontent-length: 2\r\n\r\nab", 200),
    "a short body": (OK + b"content-length: 100\r\n\r\nab", 200),
    "broken chunks": (OK + b"transfer-encoding: chunked\r\n\r\nzz\r\n", 200),
    "broken gzip": (reply(200, b"plain", content_encoding="gzip"), 200),
    "a reason that is not ASCII": (b"HTTP/1.1 404 \xd0\x9d\xd0\xb5\xd1\x82\r\n\r\n", 404),
    "an unknown status": (reply(999), 999),
}


@pytest.mark.parametrize(("answer", "status"), ODD_REPLIES.values(), ids=ODD_REPLIES)
def test_the_final_status_line_decides(serve, answer, status):
    receiver = serve(answer)
    outcome = post(receiver.url)
    assert (outcome.status_code, outcome.error, len(receiver.requests)) == (status, None, 1)
    assert len(outcome.reply) <= posting.READ_BYTES


def test_chunked_and_compressed_replies_are_read_as_text(serve):
    chunked = OK + b"transfer-encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n"
    bomb = reply(500, gzip.compress(b"a" * 20_000_000), content_encoding="gzip")
    assert post(serve(chunked).url).reply == b"hello"
    assert post(serve(bomb).url).reply == b"a" * posting.READ_BYTES


@pytest.mark.parametrize("then", ["closes", "stays open"])
def test_an_answer_from_a_server_that_never_reads_the_body_counts(serve, then):
    def answer(sock, request):
        sock.sendall(reply(202))
        if then == "stays open":
            receiver.hang(sock, request)

    receiver = serve(answer)
    receiver.reads_body = False
    assert post(receiver.url, b"x" * 20_000_000, timeout=2).status_code == 202


@pytest.mark.parametrize("answer", [b"", b"SSH-2.0-OpenSSH\r\n", b"<html>200</html>"])
def test_what_is_not_http_is_a_connection_error(serve, answer):
    outcome = post(serve(answer).url)
    assert (outcome.status_code, outcome.error) == (None, "connection")


def test_a_redirect_is_not_followed_and_shows_where_it_pointed(serve):
    elsewhere = serve()
    outcome = post(serve(reply(301, location=elsewhere.url)).url)
    assert (outcome.status_code, elsewhere.requests) == (301, [])
    assert elsewhere.url in outcome.error_detail


def test_the_request_holds_only_what_it_was_given(serve, monkeypatch, tmp_path):
    receiver, proxy = serve(reply(200, set_cookie="a=b")), serve()
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login a password b")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.delenv("no_proxy")
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, proxy.url)
    target = "/a/../b//%7e%2f[x]|?q=%zz&r=a+b&&s"

    for _ in range(2):
        post(receiver.url + target)

    assert [r.header_lines for r in receiver.requests] == [
        [("Host", "receiver"), ("Content-Length", "2")]
    ] * 2
    assert (receiver.requests[1].target, proxy.requests) == ("/hook" + target, [])


def test_no_connection_is_kept_to_go_stale(serve):
    closed = threading.Event()

    def keep_alive(sock, _):
        sock.sendall(reply(200, connection="keep-alive"))
        if sock.recv(1) == b"":
            closed.set()

    assert post(serve(keep_alive).url).status_code == 200
    assert closed.wait(10)


@pytest.mark.parametrize(
    "answer",
    [drip(b"HTTP/1.1 ", b" "), drip(b"", b"HTTP/1.1 102 Processing\r\n\r\n"), drip(b"", b"\r\n")],
    ids=["a dripping status line", "endless interim replies", "endless blank lines"],
)
def test_the_timeout_is_a_deadline_and_leaves_no_socket(serve, answer):
    hung_up = threading.Event()

    def until_hung_up(sock, request):
        try:
            answer(sock, request)
        except OSError:
            hung_up.set()

    outcome = post(serve(until_hung_up).url, timeout=DEADLINE)
    assert outcome.error == "timeout"
    assert outcome.duration_ms >= DEADLINE * 1000 - 1
    assert hung_up.wait(10)


def test_the_deadline_covers_sending(serve):
    receiver = serve()
    receiver.answer, receiver.reads_body = receiver.hang, False
    assert post(receiver.url, b"x" * 20_000_000, timeout=DEADLINE).error == "timeout"


def test_the_deadline_covers_a_dripping_handshake():
    with socket.create_server(("127.0.0.1", 0)) as server:

        def accept():
            with server.accept()[0] as sock, pytest.raises(ConnectionError):
                drip(b"\x16\x03\x03\x40\x00", b"\x00")(sock, None)

        accepting = threading.Thread(target=accept)
        accepting.start()
        assert (
            post(f"https://127.0.0.1:{server.getsockname()[1]}/", timeout=DEADLINE).error
            == "timeout"
        )
        accepting.join(10)
        assert not accepting.is_alive()


def test_the_deadline_covers_a_resolver_that_hangs_and_its_late_answer_sends_nothing(serve, dns):
    receiver, gives_up = serve(), threading.Event()
    dns["slow.test"] = lambda: (gives_up.wait(60), ["127.0.0.1"])[1]
    assert post(receiver.url.replace("127.0.0.1", "slow.test"), timeout=DEADLINE).error == "timeout"

    resolvers = [thread for thread in threading.enumerate() if thread.name == "resolver"]
    gives_up.set()
    for thread in resolvers:
        thread.join(10)
    assert (receiver.requests, [t for t in resolvers if t.is_alive()]) == ([], [])


def test_a_refused_connection_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        outcome = post(f"http://127.0.0.1:{unused.getsockname()[1]}/")
    assert (outcome.error, outcome.error_detail) == ("connection", "Connection refused.")


def test_the_next_address_is_tried_when_one_refuses(dns):
    dns["two.test"] = ["127.0.0.2", "127.0.0.1"]
    with Receiver() as receiver:
        assert post(receiver.url.replace("127.0.0.1", "two.test")).status_code == 200


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"name": "shop.test"}, None),
        ({"name": "other.test"}, "tls"),
        ({"name": "shop.test", "trusted": False}, "tls"),
        ({"name": "shop.test", "not_after": datetime(2020, 1, 1, tzinfo=UTC)}, "tls"),
    ],
    ids=["valid", "another name", "unknown authority", "expired"],
)
def test_certificates_are_verified_against_the_host_name(certificate, dns, options, error):
    dns["shop.test"] = ["127.0.0.1"]
    with Receiver(tls=certificate(**options)) as receiver:
        outcome = post(f"https://shop.test:{receiver.port}/")
    assert (outcome.error, len(receiver.requests)) == (error, error is None)


@pytest.mark.parametrize("host", ["localhost", "shop.localhost", "a.b.localhost."])
def test_localhost_names_are_loopback_whatever_the_resolver_says(dns, host):
    dns[host] = ["127.0.0.2"]
    with Receiver() as receiver:
        assert post(f"http://{host}:{receiver.port}/", allowed=None).status_code == 200


def test_a_guarded_post_cannot_skip_verification(certificate):
    with Receiver(tls=certificate(trusted=False)) as receiver:
        outcome = posting.post(SignedRequest(receiver.url, {}, b""), 10, LOOPBACK, insecure=True)
    assert (outcome.error, receiver.requests) == ("tls", [])
    assert "--insecure" not in outcome.error_detail


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "localhost", "shop.localhost", "[::ffff:127.0.0.1]", "inside.test"]
)
def test_the_guard_blocks_loopback_however_it_is_named(dns, host):
    dns["inside.test"] = ["::ffff:127.0.0.1"]
    with Receiver() as receiver:
        outcome = post(f"http://{host}:{receiver.port}/", allowed=[])
    assert (outcome.error, receiver.requests) == ("blocked", [])


@pytest.mark.parametrize("answers", [[["127.0.0.2"], ["127.0.0.1"]], [["127.0.0.1", "127.0.0.2"]]])
def test_the_connection_goes_only_to_an_address_that_was_checked(dns, answers):
    dns["shifty.test"] = iter(answers).__next__
    with Receiver() as forbidden:
        outcome = post(
            f"http://shifty.test:{forbidden.port}/", allowed=[ip_network("127.0.0.2/32")]
        )
    assert (outcome.error_detail, forbidden.requests) == ("Connection refused.", [])
