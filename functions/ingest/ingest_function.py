"""The ingest function, which serves the routes that publish events.

They are `POST /v1/events`, `POST /v1/events/batch` and Svix's `POST /api/v1/app/{tenant}/msg`.
"""

from typing import Any

from hookpost_core.runtime import aws
from hookpost_core.web.publish_routes import api

aws.warm_up()


def handle(event: dict[str, Any], _context: object) -> dict[str, Any]:
    if event["rawPath"].startswith("/api/"):
        # Importing Svix's route takes about 6 ms. Doing it here keeps that out of the cold starts
        # of stacks that never use Svix's API.
        from hookpost_core.svix import message_creation  # noqa: PLC0415

        return message_creation.api.serve(event)
    return api.serve(event)
