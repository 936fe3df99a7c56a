"""Public-key signatures: an endpoint's key pairs, and Standard Webhooks' `v2a` and `v1a`."""

import base64
import hashlib
import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING

from hookpost_core.model.refusals import Invalid
from hookpost_core.model.request import signatures
from hookpost_core.model.request.signatures import PRIVATE_PREFIX, PUBLIC_PREFIX, KeyPair

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

_SEED_BYTES = 32


def given_or_new(secret: str | None) -> KeyPair:
    """A `whsk_` key is the seed alone, or the seed and then the public key."""
    if secret is None:
        return _pair(secrets.token_bytes(_SEED_BYTES), imported=False)
    if not signatures.is_private_key(secret):
        raise Invalid(
            "secret",
            f"must be a private key ({PRIVATE_PREFIX}…) to sign with ed25519, or left out.",
        )
    key = signatures.decoded(signatures.standard_key(secret).removeprefix(PRIVATE_PREFIX)) or b""
    if len(key) not in (_SEED_BYTES, 2 * _SEED_BYTES):
        raise Invalid("secret", f"must be {PRIVATE_PREFIX} and then 32 or 64 bytes in base64.")
    pair = _pair(key[:_SEED_BYTES], imported=True)
    if (public := key[_SEED_BYTES:]) and PUBLIC_PREFIX + _base64(public) != pair.public:
        raise Invalid("secret", "ends in a public key that is not its own. Copy it again.")
    return pair


def signature(pairs: Sequence[KeyPair], endpoint: str, id: str, timestamp: int, body: bytes) -> str:
    content = f"{id}.{timestamp}.".encode() + body
    digest = hashlib.sha256(f"{endpoint}.".encode() + content).digest()
    signed = []
    for pair in pairs:
        key = _private_key(pair.seed)
        signed.append(f"v2a,{_base64(key.sign(digest))}")
        if pair.imported:
            signed.append(f"v1a,{_base64(key.sign(content))}")
    return " ".join(signed)


def _pair(seed: bytes, *, imported: bool) -> KeyPair:
    public = _private_key(seed).public_key().public_bytes_raw()
    return KeyPair(seed, PUBLIC_PREFIX + _base64(public), imported)


def _private_key(seed: bytes) -> "Ed25519PrivateKey":
    # Loading the library would slow every cold start.
    from cryptography.hazmat.primitives.asymmetric import ed25519  # noqa: PLC0415

    return ed25519.Ed25519PrivateKey.from_private_bytes(seed)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
