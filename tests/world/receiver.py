"""A real HTTP server on loopback that records the requests it gets and answers as it is told."""

import json
import socket
import socketserver
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass


@dataclass
class Received:
    """A request that a receiver has got."""

    target: str  # the path and the query
    header_lines: list[tuple[str, str]]  # in the order and spelling in which they were sent
    body: bytes
    at: int  # when it arrived, on the test's clock
    status: int | None = None  # the receiver's answer, if that was given as a plain status code

    @property
    def headers(self):
        return {name.lower(): value for name, value in self.header_lines}

    @property
    def json(self):
        return json.loads(self.body)


def reply(status, body=b"", **headers):
    """Build a raw HTTP response. A keyword like `retry_after` becomes the header `retry-after`."""
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} X\r\ncontent-length: {len(body)}\r\n{lines}\r\n".encode() + body


class Receiver(socketserver.ThreadingTCPServer):
    """A webhook receiver at `url`, which collects what it gets in `requests`.

    `answer`, which a test may change at any time, is one of these:

    - a status code
    - the raw bytes of a response, as `reply` builds them
    - a function of the socket and the request, which returns either of those, or None to send
      nothing more and close the connection
    """

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, answer=200, *, now=lambda: 0, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.script = deque()  # answers for the next requests, which take priority over `answer`
        self.reads_body = True
        self.requests = []
        self.now, self.tls = now, tls
        self.closing = threading.Event()
        self.port = self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/hook"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def first(self, *answers):
        """Give these answers to the next requests, one each, and return the receiver."""
        self.script.extend(answers)
        return self

    def hang(self, _sock, _request):
        """Send no response until the receiver is closed, or for a minute. Use it as an answer."""
        self.closing.wait(60)

    def events(self, status=None):
        """Return the event id of each request, or of each that was answered with `status`."""
        return [r.headers["webhook-id"] for r in self.requests if status in (None, r.status)]

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        server = self.server
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            sock = (
                server.tls.wrap_socket(self.request, server_side=True)
                if server.tls
                else self.request
            )
            with sock, sock.makefile("rb") as stream:
                if request := self._read(stream):
                    self._answer(sock, request)

    def _read(self, stream):
        start = stream.readline().decode("latin-1").split(" ")
        if len(start) != 3:
            return None
        lines = iter(lambda: stream.readline().decode("latin-1").rstrip("\r\n"), "")
        request = Received(
            start[1], [tuple(line.split(": ", 1)) for line in lines], b"", self.server.now()
        )
        if self.server.reads_body:
            request.body = stream.read(int(request.headers.get("content-length", 0)))
        return request

    def _answer(self, sock, request):
        try:
            answer = self.server.script.popleft()
        except IndexError:
            answer = self.server.answer
        self.server.requests.append(request)
        if callable(answer):
            answer = answer(sock, request)
        if isinstance(answer, int):
            request.status, answer = answer, reply(answer)
        if answer:
            sock.sendall(answer)
