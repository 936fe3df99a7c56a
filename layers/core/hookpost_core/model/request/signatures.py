"""Signing secrets, Standard Webhooks signatures, and the extra signature for older receivers."""

import base64
import hmac
import re
import secrets
from collections.abc import Sequence
from typing import Literal

from hookpost_core.model.refusals import Invalid
from hookpost_core.model.request.headers import holds_mask
from hookpost_core.model.structs import Input, Value

PREFIX = "whsec_"
MAX_SECRET_LENGTH = 512

# The two halves of an Ed25519 key pair, as Standard Webhooks writes them.
PRIVATE_PREFIX, PUBLIC_PREFIX = "whsk_", "whpk_"
# Svix also puts a version into those prefixes, as in whsk1_.
_KEY_PREFIX = re.compile(r"^(wh[sp]k)[0-9]*_")
_FROM_URL_SAFE = str.maketrans("-_", "+/")


class CustomSignature(Input, frozen=True, omit_defaults=True):
    """An HMAC-SHA256 in a header of its own, keyed with the text of the secret."""

    header: str
    signs: Literal["body", "timestamp.body"]
    encoding: Literal["hex", "base64"]
    prefix: str | None = None
    timestamp_header: str | None = None


class KeyPair(Value, frozen=True):
    seed: bytes  # the private key, which is never shown
    public: str
    imported: bool = False  # its receiver may know only the older `v1a`


Signing = Literal["hmac", "ed25519"]
NamedSignature = Literal["stripe", "svix"]
ExtraSignature = NamedSignature | CustomSignature

SVIX_HEADERS = ("svix-id", "svix-timestamp", "svix-signature")


def new_secret() -> str:
    return PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def given_or_new(secret: str | None) -> str:
    """A secret as it is kept: as given, because extra signatures are keyed with that text."""
    if secret is None:
        return new_secret()
    if not secret.strip() or len(secret) > MAX_SECRET_LENGTH:
        raise Invalid("secret", f"must be 1 to {MAX_SECRET_LENGTH} characters, or left out.")
    bare = secret.strip()
    if prefix := _KEY_PREFIX.match(bare):
        raise Invalid(
            "secret",
            f"is an Ed25519 key ({prefix[0]}…), which cannot key an HMAC. Give a secret that the "
            f"receiver shares ({PREFIX}…), or set signing to ed25519 and give the private key.",
        )
    if holds_mask(bare):
        raise Invalid("secret", "holds stars that look like a mask. Give the whole real secret.")
    if bare.rstrip("=") == PREFIX:
        raise Invalid("secret", f"has nothing after {PREFIX}. Give the whole secret.")
    return bare if bare.startswith(PREFIX) else secret


def standard_key(key: str) -> str:
    """An Ed25519 key with the prefix that Standard Webhooks gives it."""
    return _KEY_PREFIX.sub(r"\1_", key.strip())


def is_private_key(secret: str | None) -> bool:
    return secret is not None and standard_key(secret).startswith(PRIVATE_PREFIX)


def is_public_key(secret: str) -> bool:
    """A public key must never sign, because anyone could make the same HMAC with it. Earlier
    releases stored some as secrets."""
    return standard_key(secret).startswith(PUBLIC_PREFIX)


def as_svix_reads(secret: str | None) -> str | None:
    """Svix decodes base64 with or without the prefix, so the text itself need not sign."""
    return PREFIX + secret if secret and decoded(secret) else secret


def standard_form(secret: str) -> str:
    """The secret as every stock library takes it. JavaScript's insists on exact padding."""
    return secret if is_public_key(secret) else PREFIX + base64.b64encode(_key(secret)).decode()


def standard_headers(
    signing: Sequence[str], id: str, timestamp: int, body: bytes
) -> dict[str, str]:
    keys = [*map(_key, signing), *(key for secret in signing for key in _base64_keys(secret))]
    macs = (_mac(key, f"{id}.{timestamp}.", body) for key in dict.fromkeys(keys))
    headers = {"webhook-id": id, "webhook-timestamp": str(timestamp)}
    if keys:
        headers["webhook-signature"] = " ".join(f"v1,{base64.b64encode(m).decode()}" for m in macs)
    return headers


def svix_headers(standard: dict[str, str]) -> dict[str, str]:
    return {name.replace("webhook-", "svix-"): value for name, value in standard.items()}


def stripe_signature(signing: Sequence[str], timestamp: int, body: bytes) -> str:
    signed = (_mac(secret.encode(), f"{timestamp}.", body) for secret in signing)
    return ",".join([f"t={timestamp}", *(f"v1={mac.hex()}" for mac in signed)])


def custom_headers(
    scheme: CustomSignature, secret: str, timestamp: int, body: bytes
) -> dict[str, str]:
    mac = _mac(secret.encode(), "" if scheme.signs == "body" else f"{timestamp}.", body)
    encoded = mac.hex() if scheme.encoding == "hex" else base64.b64encode(mac).decode()
    headers = {scheme.header: (scheme.prefix or "") + encoded}
    if scheme.timestamp_header:
        headers[scheme.timestamp_header] = str(timestamp)
    return headers


def _key(secret: str) -> bytes:
    """The key that is shown: the base64 after the prefix, or else the whole text."""
    key = decoded(secret.removeprefix(PREFIX)) if secret.startswith(PREFIX) else None
    return key or secret.encode()


def _base64_keys(secret: str) -> list[bytes]:
    """The keys that a receiver may have decoded from the secret. Nothing tells us which it did.

    The stock libraries decode it with or without the prefix. Python's skips the "-" and "_" of
    URL-safe base64, where other decoders read them.
    """
    if secret.startswith(PRIVATE_PREFIX):  # stored as text, and no library decodes it for an HMAC
        return []
    encoded = re.sub("[\r\n]", "", secret.strip().removeprefix(PREFIX))
    spellings = (encoded.translate(_FROM_URL_SAFE), re.sub("[-_]", "", encoded))
    return [key for spelling in spellings if (key := decoded(spelling))]


def decoded(encoded: str) -> bytes | None:
    encoded = encoded.rstrip("=")
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        return None


def _mac(key: bytes, lead: str, body: bytes) -> bytes:
    mac = hmac.new(key, lead.encode(), "sha256")
    mac.update(body)
    return mac.digest()
