"""The ingest function, which serves the routes that publish events.

They are `POST /v1/events`, `POST /v1/events/batch` and Svix's `POST /api/v1/app/{tenant}/msg`.
"""

# ruff: noqa: E402
import gc

# Garbage collection is off during the imports. What they load lives as long as the process, so
# searching it for garbage would only slow the cold start.
gc.disable()

from typing import Any

from hookpost_core.runtime import aws
from hookpost_core.web.publish_routes import api

aws.warm_up()
gc.freeze()  # exempts everything loaded so far from later collections
gc.enable()


def handle(event: dict[str, Any], _context: object) -> dict[str, Any]:
    if event["rawPath"].startswith("/api/"):
        # Importing Svix's route takes about 6 ms. Doing it here keeps that out of the cold starts
        # of stacks that never use Svix's API.
        from hookpost_core.svix import message_creation  # noqa: PLC0415

        return message_creation.api.serve(event)
    return api.serve(event)
