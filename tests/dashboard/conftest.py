import pytest

from tests.dashboard.visitor import Browser


@pytest.fixture
def browser(world):
    return Browser(world)


@pytest.fixture
def tenant_browser(browser):
    """A browser that has signed in as the tenant acme, through a portal link."""
    browser.enter()
    return browser
