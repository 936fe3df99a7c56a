"""The Lambda function that serves the dashboard, whose pages are rendered on the server."""

from typing import Any

from dashboard_pages.site import routing
from hookpost_core.web.gateway import Request


def handle(event: dict[str, Any], _context: object) -> dict[str, Any]:
    return routing.serve(Request.of(event)).payload
