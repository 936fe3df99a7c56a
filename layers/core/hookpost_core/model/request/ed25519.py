"""Public-key signatures: making an endpoint's Ed25519 key pair, and signing requests with it.

The signatures are Standard Webhooks' `v2a` and the older `v1a`.
"""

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
    """Return the key pair of a private key that a caller has given, or a new pair for None.

    A private key is `whsk_` followed by base64: of the seed alone, or of the seed and the public
    key.
    """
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
    """Return the value of the `webhook-signature` header, with signatures by each key pair.

    `v2a` signs a SHA-256 that also covers the endpoint's id. A key that a caller has given also
    makes a `v1a` signature, of the content itself, because its receiver may know only that version.
    """
    content = f"{id}.{timestamp}.".encode() + body
    digest = hashlib.sha256(f"{endpoint}.".encode() + content).digest()
    entries = []
    for pair in pairs:
        key = _private_key(pair.seed)
        entries.append(f"v2a,{_base64(key.sign(digest))}")
        if pair.imported:
            entries.append(f"v1a,{_base64(key.sign(content))}")
    return " ".join(entries)


def _pair(seed: bytes, *, imported: bool) -> KeyPair:
    public = _private_key(seed).public_key().public_bytes_raw()
    return KeyPair(seed, PUBLIC_PREFIX + _base64(public), imported)


def _private_key(seed: bytes) -> "Ed25519PrivateKey":
    # Imported here, because loading the library with the module would slow every cold start.
    from cryptography.hazmat.primitives.asymmetric import ed25519  # noqa: PLC0415

    return ed25519.Ed25519PrivateKey.from_private_bytes(seed)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
