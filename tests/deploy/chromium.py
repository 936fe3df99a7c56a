"""Fixtures that open the dashboard of `hookpost dev` in Chromium."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.world.tls_front import TlsFront

expect.set_options(timeout=30_000)

HOST = "hooks.example"
# A script that returns the text of the page, or of any card, whose content overflows sideways.
FIND_OVERFLOWING = """[...document.querySelectorAll("html, .card")]
    .filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.innerText)"""


@pytest.fixture(scope="module")
def chromium():
    """Yield a browser that blocks third-party cookies, or None if Chromium is not installed."""
    names = ("chromium", "chromium-browser", "google-chrome")
    if (path := next(filter(None, map(shutil.which, names)), None)) is None:
        yield None
        return
    flags = ["--test-third-party-cookie-phaseout", f"--host-resolver-rules=MAP {HOST} 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture(params=["http", "https"])
def origin(dev, request):
    """Yield the dashboard's origin, once over HTTP and once over HTTPS on a custom domain."""
    if request.param == "http":
        yield dev.url
    else:
        with TlsFront(HOST, urlsplit(dev.url).port) as front:
            yield front.url


@pytest.fixture
def context(chromium, needs):
    permissions = ["clipboard-read", "clipboard-write"]
    browser = needs(chromium, "Chromium on PATH")
    with browser.new_context(permissions=permissions, ignore_https_errors=True) as context:
        yield context


@pytest.fixture
def page(dev, tenant, origin, context):
    """Yield a page that is signed in to the tenant's portal.

    The test fails on a script error, a dialog, a breach of the Content Security Policy, or a
    request to another origin.
    """
    page, problems = context.new_page(), []
    page.on("pageerror", problems.append)
    page.on("dialog", problems.append)
    page.on("console", lambda m: "Content Security Policy" in m.text and problems.append(m.text))
    page.on("request", lambda r: r.url.startswith(origin) or problems.append(r.url))
    page.goto(dev.client.portal_link(tenant).url.replace(dev.url, origin))
    (cookie,) = context.cookies()
    assert cookie["name"].startswith("__Host-") == origin.startswith("https")
    yield page
    assert problems == []
