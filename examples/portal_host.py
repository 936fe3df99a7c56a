"""A page of your product with the portal inside it.

    hookpost dev --set PortalOrigins=http://localhost:4000
    python examples/portal_host.py 4000

It needs HOOKPOST_URL and HOOKPOST_API_KEY.
"""

import sys
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from hookpost import Client

PAGE = """<!doctype html>
<title>Settings</title>
<body style="margin: 0; height: 100vh; display: flex; flex-direction: column; font: 15px system-ui">
<h1 style="margin: 16px 24px; font-size: 18px">Settings</h1>
<iframe src="{link}" title="Webhooks" allow="clipboard-write" style="flex: 1; border: 0"></iframe>
"""


class Settings(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path != "/":
            self.send_error(404)
            return
        # Take the tenant, the user and their rights from your own session, never from the URL.
        tenant, user, may_edit = "acme", "dev@acme.example", True
        link = Client().portal_link(tenant, actor=user, read_only=not may_edit, embedded=True)
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Cache-Control", "no-store")  # the link is a credential
        self.end_headers()
        self.wfile.write(PAGE.format(link=escape(link.url)).encode())


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Settings)
    print(f"http://localhost:{server.server_port}", flush=True)
    server.serve_forever()
