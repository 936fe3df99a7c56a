import gc
import logging
import os
import socket
import ssl
import sys
import uuid
from ipaddress import ip_address

import pytest
import trustme

from hookpost import transport
from hookpost.local import provisioning
from hookpost.local.stack import DEFAULTS, serving
from hookpost.local.template import parameters
from hookpost_core.adapters import sockets
from hookpost_core.runtime import clock
from hookpost_core.store import endpoint_store, table
from tests.world import aws
from tests.world.permissions import Permissions
from tests.world.processes import Dev
from tests.world.stack import ORIGIN, Clock, World

pytest.register_assert_rewrite("tests.promises.endpoint_model", "tests.promises.stories")
pytest_plugins = ["tests.world.thoroughness", "tests.world.unused_grants"]

gc.set_threshold(50_000)  # each full collection walks all of botocore's and moto's models
provisioning.isolate()
for name in ("HOOKPOST_URL", "HOOKPOST_API_KEY"):
    os.environ.pop(name, None)


def _loopback_only(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        address = ip_address(arguments[1][0])
        if not (getattr(address, "ipv4_mapped", None) or address).is_loopback:
            raise RuntimeError(f"a test tried to connect to {address}")


sys.addaudithook(_loopback_only)


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    """The only names that resolve. A value is a list of addresses, or a function that gives one."""
    names = {"localhost": ["127.0.0.1"], "127.0.0.1": ["127.0.0.1"]}
    names["0.0.0.0"] = ["127.0.0.1"]  # waitress parses its default address, and never binds it
    real = socket.getaddrinfo

    def look_up(host, *args, **kwargs):
        if host not in names:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        addresses = names[host]() if callable(names[host]) else names[host]
        return [entry for address in addresses for entry in real(address, *args, **kwargs)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return names


@pytest.fixture(scope="session")
def deployed():
    with aws.Aws().running() as mocked:
        yield mocked, provisioning.provision(parameters(DEFAULTS), aws.ACCOUNT, ORIGIN)


@pytest.fixture(scope="session")
def permissions(deployed, pytestconfig):
    mocked, template = deployed
    permissions = Permissions(template)
    mocked.observers.append(permissions.check)
    yield permissions
    pytestconfig.grants.add(permissions)


@pytest.fixture
def new_world(deployed, permissions, monkeypatch, request):
    """For tests that need several worlds, one after another."""
    if not request.node.get_closest_marker("sharded"):  # each shard is a query in each monitor run
        monkeypatch.setattr(table, "DUE_SHARDS", 1)
        monkeypatch.setattr(endpoint_store, "_LIST_SHARDS", 1)
    worlds = []

    def new():
        if worlds:
            worlds.pop().close()
        moved = Clock()
        monkeypatch.setattr(clock, "now", moved.now)
        monkeypatch.setattr(clock, "sleep", moved.sleep)
        worlds.append(World(*deployed, moved))
        return worlds[0]

    yield new
    deployed[0].interceptor = None
    for world in worlds:
        world.close()
    denied, permissions.denied = permissions.denied, []
    assert not denied, "the template does not allow these calls"


@pytest.fixture
def world(new_world, logs, request):
    world = new_world()
    yield world
    if not request.node.get_closest_marker("faults"):
        assert not world.crashes
        assert not [record.getMessage() for record in logs if record.levelno >= logging.ERROR]


@pytest.fixture
def path_values(world):
    """Real things of the tenant acme, by the names that routes give them."""
    endpoint, event = world.endpoint(), world.publish()
    delivery = event["deliveries"][0]["id"]
    ids = {"tenant": "acme", "endpoint": endpoint.id, "event": event["id"], "delivery": delivery}
    return ids | {"name": world.call("PUT", "/v1/event-types/invoice.paid", {})["name"]}


@pytest.fixture
def served(world, monkeypatch):
    """The world's API on a real port, named in the environment for the client and the commands."""

    def application(environ, start_response):
        world.clock.sleep(1)
        return world.gateway(environ, start_response)

    with socket.create_server(("127.0.0.1", 0)) as listener, serving(application, listener):
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        monkeypatch.setenv("HOOKPOST_URL", url)
        monkeypatch.setenv("HOOKPOST_API_KEY", world.key)
        monkeypatch.setattr(transport, "pause", lambda _: None)
        yield url


@pytest.fixture(scope="session")
def dev(tmp_path_factory):
    """A real `hookpost dev`, shared: each test keeps to its own tenant."""
    with Dev(
        tmp_path_factory.mktemp("dev"), "--set", "PortalOrigins=http://localhost:*"
    ) as running:
        yield running


@pytest.fixture
def tenant():
    return f"t-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def needs():
    """Skips a test whose tool is missing, except in CI, which installs them all."""

    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"left out: it needs {what}")
        return found

    return check


@pytest.fixture
def logs():
    records = []
    handler = logging.Handler()
    handler.emit = records.append
    logging.getLogger("hookpost").addHandler(handler)
    yield records
    logging.getLogger("hookpost").removeHandler(handler)


@pytest.fixture
def certificate(monkeypatch, tmp_path):
    """Makes server contexts. The sender trusts their authority and no other."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    sockets.tls_context.cache_clear()

    def issue(name="127.0.0.1", *, trusted=True, **options):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        (authority if trusted else trustme.CA()).issue_cert(name, **options).configure_cert(context)
        return context

    yield issue
    sockets.tls_context.cache_clear()
