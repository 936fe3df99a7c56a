"""The API function. It serves /v1 and Svix's /api/v1, except for the routes that publish."""

from typing import Any

from api_routes import api


def handle(event: dict[str, Any], _context: object) -> dict[str, Any]:
    if event["rawPath"].startswith("/api/"):
        # Importing Svix's routes takes about 6 ms. Doing it here keeps that out of the cold starts
        # of stacks that never use Svix's API.
        from hookpost_core.svix import all_routes  # noqa: PLC0415

        return all_routes.api.serve(event)
    return api.serve(event)
