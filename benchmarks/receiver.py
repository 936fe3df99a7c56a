"""Runs webhook receivers in their own process, so that their CPU time is not the sender's."""

import json
import multiprocessing
import random
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FLAKY_SHARE = 0.2
SLOW_SECONDS = 9.5
USUAL_SECONDS = 0.2

_arrivals: list[tuple[str, str, int, float]] = []  # path, event id, status, time
_rng = random.Random(1)


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        if self.path == "/hang":
            time.sleep(15)
            return
        if self.path == "/slow":
            time.sleep(SLOW_SECONDS)
        if self.path == "/usual":
            time.sleep(USUAL_SECONDS)
        fails = self.path == "/down" or (self.path == "/flaky" and _rng.random() < FLAKY_SHARE)
        _arrivals.append(
            (self.path, self.headers["webhook-id"], 500 if fails else 200, time.time())
        )
        self._answer(
            500 if fails else 200, b'{"error":"internal"}' if fails else b'{"received":true}'
        )

    def do_GET(self) -> None:
        self._answer(
            200, json.dumps([row[1:] for row in _arrivals if row[0] == self.path]).encode()
        )

    def _answer(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def _serve(listener: socket.socket, certificate: Path | None) -> None:
    server = ThreadingHTTPServer(listener.getsockname(), _Handler, bind_and_activate=False)
    server.socket = listener
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        server.socket = context.wrap_socket(
            listener, server_side=True, do_handshake_on_connect=False
        )
    server.serve_forever()


@contextmanager
def running(certificate: Path | None = None) -> Iterator[str]:
    """Start the server and yield its origin. The path of a POST decides the answer.

    - /ok answers 200 at once, and /down answers 500.
    - /flaky answers 500 to a random `FLAKY_SHARE` of the requests.
    - /usual and /slow answer 200 after `USUAL_SECONDS` and `SLOW_SECONDS`.
    - /hang closes the connection after 15 seconds, with no answer.

    A GET of a path returns [event id, status, time] for each POST that was answered there.
    """
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        spawning = multiprocessing.get_context("spawn")
        process = spawning.Process(target=_serve, args=(listener, certificate), daemon=True)
        process.start()
        try:
            yield f"{'https' if certificate else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.terminate()
