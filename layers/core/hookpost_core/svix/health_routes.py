"""Health checks, for load balancers and uptime monitors."""

from hookpost_core.svix.dialect import api
from hookpost_core.web.api import Call, Who


@api.route("GET", "/api/v1/health", Who.ANYONE, 204)
@api.route("HEAD", "/api/v1/health", Who.ANYONE, 204)
@api.route("GET", "/api/v1/health/ping", Who.ANYONE, 204)
@api.route("HEAD", "/api/v1/health/ping", Who.ANYONE, 204)
def health(_call: Call) -> None:
    """That it answers shows that the API is up."""
