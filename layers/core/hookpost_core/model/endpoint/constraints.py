"""The stack's parameters that limit what an endpoint's settings may be."""

from collections.abc import Sequence

from msgspec import Struct

from hookpost_core.model.request.addresses import Network


class Constraints(Struct, frozen=True):
    brand: str  # it is part of the names of our own headers, which an endpoint cannot set
    allow_http: bool
    # The private networks that URLs may point to. None switches the SSRF guard off.
    allowed_networks: Sequence[Network] | None
