import pytest


@pytest.fixture
def app(world):
    """Create the Svix application acme, and return its path."""
    return f"/api/v1/app/{world.post('/api/v1/app', {'name': 'Acme', 'uid': 'acme'})['id']}"


@pytest.fixture
def add(world, app):
    """Return a function that adds an endpoint, and returns the endpoint's path and its receiver."""

    def added(answer=200, **fields):
        receiver = world.receiver(answer)
        made = world.post(f"{app}/endpoint", {"url": receiver.url, **fields})
        return f"{app}/endpoint/{made['id']}", receiver

    return added


@pytest.fixture
def send(world, app):
    def sent(**fields):
        return world.post(f"{app}/msg", {"eventType": "a.b", "payload": {}, **fields})

    return sent
