"""Setting and rotating what an endpoint signs with: a shared secret, or an Ed25519 key pair."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from hookpost_core.model import times
from hookpost_core.model.endpoint.endpoints import Endpoint, Rotation, SigningKeys
from hookpost_core.model.refusals import Invalid
from hookpost_core.model.request import ed25519, signatures
from hookpost_core.model.request.signatures import KeyPair
from hookpost_core.model.structs import Input
from hookpost_core.model.times import SECOND, Millis

MAX_OVERLAP_SECONDS = 365 * 24 * 3600


class PreviousSecret(Input, frozen=True):
    """A secret that also signs until the overlap of a rotation ends."""

    secret: str
    until: Annotated[str, Meta(extra_json_schema={"format": "date-time"})]


def first(blank: Endpoint, secret: str | None, signing: object) -> Endpoint:
    """Give a new endpoint the secret or private key that its owner has sent, or a random one.

    A private key is recognised by its prefix, and chooses Ed25519 even if `signing` is not given.
    """
    if signing == "ed25519" or (signing != "hmac" and signatures.is_private_key(secret)):
        pairs = (ed25519.given_or_new(secret),)
        keys = SigningKeys(secret=signatures.new_secret(), key_pairs=pairs)
        return replace(blank.with_config(signing="ed25519"), keys=keys)
    return replace(blank, keys=SigningKeys(secret=signatures.given_or_new(secret)))


def with_previous(endpoint: Endpoint, previous: PreviousSecret, now: Millis) -> Endpoint:
    """Give a new endpoint an older secret too. This is for an endpoint that is moved here from
    another sender in the middle of a rotation."""
    until = times.parse("previousSecret.until", previous.until)
    if endpoint.config.signing:
        raise Invalid("previousSecret", "does not go with ed25519. Rotate to the newer key.")
    if until > now + MAX_OVERLAP_SECONDS * SECOND:
        raise Invalid("previousSecret.until", "must be within a year.")
    try:
        rotation = Rotation(old_secret=signatures.given_or_new(previous.secret), until=until)
    except Invalid as refusal:
        raise Invalid("previousSecret.secret", refusal.cure) from None
    keys = replace(endpoint.keys, rotation=rotation if until > now else None)
    return replace(endpoint, keys=keys)


def rotated(endpoint: Endpoint, secret: str | None, overlap: Millis, now: Millis) -> Endpoint:
    """Replace the secret or key pair. The old one also signs for the time `overlap`.

    With an overlap, rotating to the current value changes nothing. So a call that is repeated does
    not end the overlap of the old value.
    """
    if endpoint.config.signing:
        keys = _with_key_pair(endpoint.keys, ed25519.given_or_new(secret), overlap, now)
    else:
        keys = _with_secret(endpoint.keys, signatures.given_or_new(secret), overlap, now)
    return replace(endpoint, keys=keys)


def _with_secret(keys: SigningKeys, secret: str, overlap: Millis, now: Millis) -> SigningKeys:
    if not overlap:
        return replace(keys, secret=secret, rotation=None)
    if secret == keys.secret:
        return keys
    rotation = Rotation(old_secret=keys.secret, until=now + overlap)
    return replace(keys, secret=secret, rotation=rotation)


def _with_key_pair(keys: SigningKeys, pair: KeyPair, overlap: Millis, now: Millis) -> SigningKeys:
    if not overlap:
        return replace(keys, key_pairs=(pair,), old_key_until=0)
    if pair == (current := keys.key_pairs[0]):
        return keys
    return replace(keys, key_pairs=(pair, current), old_key_until=now + overlap)


def for_receiver(endpoint: Endpoint) -> str:
    """Return what the receiver verifies with: the public key, or the secret as `whsec_...`."""
    return endpoint.public_key or signatures.standard_form(endpoint.keys.secret)


def as_shown(secret: str) -> str:
    """Return what `for_receiver` would give for an endpoint that was created with this secret."""
    if signatures.is_private_key(secret):
        return ed25519.given_or_new(secret).public
    return signatures.standard_form(signatures.given_or_new(secret))
