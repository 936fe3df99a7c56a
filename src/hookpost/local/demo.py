"""`hookpost dev --demo`: three receivers, and some events for them."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from hookpost.client import Client
from hookpost.local.stopping import StopSignal

TENANT = "acme"
SAMPLE = '{"tenant":"acme","type":"invoice.paid","data":{"total":4200}}'

_RECEIVERS = {
    "healthy": "Billing service",
    "flaky": "CRM sync, which fails each first try",
    "down": "Old warehouse system, which is down",
}
_EVENTS = {
    "invoice.paid": {
        "invoice": "in_1042",
        "customer": "Жанна Ли",
        "total": 12900,
        "currency": "EUR",
    },
    "order.shipped": {
        "order": "or_7781",
        "carrier": "DHL",
        "items": [{"sku": "MUG-01", "count": 2}],
    },
    "customer.updated": {"customer": "cu_315", "changes": {"plan": ["starter", "team"]}},
}
_MAX_WAIT_SECONDS = 20


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        first = any(k.endswith("-attempt") and v == "1" for k, v in self.headers.items())
        if self.path == "/down":
            status, reply = 503, b"Service unavailable"
        elif self.path == "/flaky" and first:
            status, reply = 500, b'{"error":"database is locked"}'
        else:
            status, reply = 200, b'{"received":true}'
        self.send_response(status)
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def receivers(client: Client) -> Iterator[dict[str, str]]:
    """Run the three receivers, each with an endpoint, and yield their names by endpoint id.

    A later run reuses the same endpoints, and points them at its own port.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        client.put_tenant(TENANT, name="Acme Inc.", email="developers@acme.example")
        names = {}
        for name, description in _RECEIVERS.items():
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            endpoint = client.create_endpoint(
                TENANT,
                url,
                external_id=f"demo-{name}",
                description=description,
                retry_policy="quick",
            )
            names[client.update_endpoint(TENANT, endpoint.id, url=url).id] = name
        try:
            yield names
        finally:
            server.shutdown()


def publish_events(client: Client, stopping: StopSignal) -> None:
    """Publish the sample events, and wait until no delivery is pending.

    The wait also ends on a stop signal, or after `_MAX_WAIT_SECONDS`.
    """
    ids = [client.publish(TENANT, type, data).id for type, data in _EVENTS.items()]
    give_up_at = time.monotonic() + _MAX_WAIT_SECONDS
    while not stopping.wait(0.25) and time.monotonic() < give_up_at:
        if all(d.status != "pending" for id in ids for d in client.event(TENANT, id).deliveries):
            return
