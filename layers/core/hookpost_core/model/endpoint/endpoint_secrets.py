"""What an endpoint signs with, by its `signing`: a shared secret, or a key pair."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from hookpost_core.model import times
from hookpost_core.model.endpoint import endpoints
from hookpost_core.model.endpoint.endpoints import Endpoint, Rotation
from hookpost_core.model.refusals import Invalid
from hookpost_core.model.request import ed25519, signatures
from hookpost_core.model.structs import Input
from hookpost_core.model.times import SECOND, Millis

MAX_OVERLAP_SECONDS = 365 * 24 * 3600


class PreviousSecret(Input, frozen=True):
    """A secret that also signs until the overlap of a rotation ends."""

    secret: str
    until: Annotated[str, Meta(extra_json_schema={"format": "date-time"})]


def first(blank: Endpoint, secret: str | None, signing: object) -> Endpoint:
    """A private key needs no `signing` to say what it is."""
    if signing == "ed25519" or (signing != "hmac" and signatures.is_private_key(secret)):
        pairs = (ed25519.given_or_new(secret),)
        return replace(blank, signing="ed25519", key_pairs=pairs, secret=signatures.new_secret())
    return replace(blank, secret=signatures.given_or_new(secret))


def with_previous(endpoint: Endpoint, previous: PreviousSecret, now: Millis) -> Endpoint:
    """A new endpoint that comes from another sender in the middle of a rotation."""
    until = times.parse("previousSecret.until", previous.until)
    if endpoint.signing:
        raise Invalid("previousSecret", "does not go with ed25519. Rotate to the newer key.")
    if until > now + MAX_OVERLAP_SECONDS * SECOND:
        raise Invalid("previousSecret.until", "must be within a year.")
    try:
        rotation = Rotation(old_secret=signatures.given_or_new(previous.secret), until=until)
    except Invalid as refusal:
        raise Invalid("previousSecret.secret", refusal.cure) from None
    return replace(endpoint, rotation=rotation if until > now else None)


def rotated(endpoint: Endpoint, secret: str | None, overlap: Millis, now: Millis) -> Endpoint:
    if endpoint.signing:
        return endpoints.with_key_pair(endpoint, ed25519.given_or_new(secret), overlap, now)
    return endpoints.rotated(endpoint, signatures.given_or_new(secret), overlap, now)


def for_receiver(endpoint: Endpoint) -> str:
    """What its receiver verifies with: the public key, or the secret in its `whsec_` form."""
    return endpoint.public_key or signatures.standard_form(endpoint.secret)


def as_shown(secret: str) -> str:
    """What `for_receiver` gives once an endpoint has been given that secret."""
    if signatures.is_private_key(secret):
        return ed25519.given_or_new(secret).public
    return signatures.standard_form(signatures.given_or_new(secret))
