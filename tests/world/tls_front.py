"""An HTTPS proxy in front of a plain HTTP port, as a custom domain is in front of the API."""

import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from select import select

import trustme


class TlsFront(socketserver.ThreadingTCPServer):
    """Serves HTTPS for the host `name` at `url`, and forwards to the loopback port `behind`."""

    daemon_threads = True

    def __init__(self, name, behind):
        super().__init__(("127.0.0.1", 0), _Pipe)
        self.behind, self.url = behind, f"https://{name}:{self.server_address[1]}"
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        trustme.CA().issue_cert(name).configure_cert(self.context)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class _Pipe(socketserver.BaseRequestHandler):
    """Copies bytes both ways, and adds `X-Forwarded-Proto` to requests as API Gateway does."""

    def handle(self):
        with (
            suppress(OSError),
            self.server.context.wrap_socket(self.request, server_side=True) as browser,
            socket.create_connection(("127.0.0.1", self.server.behind)) as stack,
        ):
            while True:
                (source, *_), _, _ = select([browser, stack], [], [])
                if not (data := source.recv(65_536)):
                    return
                if source is stack:
                    browser.sendall(data)
                else:
                    stack.sendall(
                        data.replace(b" HTTP/1.1\r\n", b" HTTP/1.1\r\nX-Forwarded-Proto: https\r\n")
                    )
