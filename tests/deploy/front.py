"""A proxy that serves a deployed API at the root of a URL, as AWS does.

The emulator ministack serves it under a path instead.
"""

import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class _Forwarder(BaseHTTPRequestHandler):
    def forward(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
        api = self.server.api
        connection = HTTPConnection(api.netloc, timeout=120)
        connection.request(
            self.command, api.path + self.path, body, headers | {"x-forwarded-proto": "http"}
        )
        answer = connection.getresponse()
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() not in ("connection", "transfer-encoding"):
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.read())
        connection.close()

    do_GET = do_POST = do_PUT = do_DELETE = forward


@contextmanager
def served_at_the_root(api_url):
    """Yield the URL of a proxy that forwards each request to the same path under `api_url`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Forwarder) as server:
        server.api = urlsplit(api_url)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
