"""Signing secrets, and the HMAC signatures that are made with them.

Requests carry the signature of Standard Webhooks, whose key is the base64 within a `whsec_` secret.
An endpoint may also have an "extra signature", for a receiver that was written for another sender.
The `svix` kind is a copy of the standard headers under other names. The `stripe` kind and custom
signatures are separate HMACs, whose key is the text of the secret itself.
"""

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

# The prefixes that Standard Webhooks gives to the two halves of an Ed25519 key pair.
PRIVATE_PREFIX, PUBLIC_PREFIX = "whsk_", "whpk_"
# Matches either prefix, also with the version number that Svix puts into it, as in whsk1_.
_KEY_PREFIX = re.compile(r"^(wh[sp]k)[0-9]*_")
_FROM_URL_SAFE = str.maketrans("-_", "+/")


class CustomSignature(Input, frozen=True, omit_defaults=True):
    """An extra HMAC-SHA256 signature in a header of your choice, keyed with the secret's text.

    `signs` says what is signed, and `prefix` is put before the encoded signature. `timestampHeader`
    names a header in which to send the timestamp.
    """

    header: str
    signs: Literal["body", "timestamp.body"]
    encoding: Literal["hex", "base64"]
    prefix: str | None = None
    timestamp_header: str | None = None


class KeyPair(Value, frozen=True):
    """An Ed25519 key pair with which an endpoint's requests are signed."""

    seed: bytes  # the private key, which is never shown
    public: str
    # Whether a caller gave the key. Such a key may come from another sender, whose receivers might
    # know only the older `v1a` signature, so requests carry that as well as `v2a`.
    imported: bool = False


Signing = Literal["hmac", "ed25519"]
NamedSignature = Literal["stripe", "svix"]
ExtraSignature = NamedSignature | CustomSignature

SVIX_HEADERS = ("svix-id", "svix-timestamp", "svix-signature")


def new_secret() -> str:
    return PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def given_or_new(secret: str | None) -> str:
    """Check a shared secret that a caller has given and return it, or generate one for None.

    The secret is stored as it was given, because extra signatures use its exact text as their key.
    Only a `whsec_` secret loses the space around it.
    """
    if secret is None:
        return new_secret()
    if not secret.strip() or len(secret) > MAX_SECRET_LENGTH:
        raise Invalid("secret", f"must be 1 to {MAX_SECRET_LENGTH} characters, or left out.")
    stripped = secret.strip()
    if prefix := _KEY_PREFIX.match(stripped):
        raise Invalid(
            "secret",
            f"is an Ed25519 key ({prefix[0]}…), which cannot key an HMAC. Give a secret that the "
            f"receiver shares ({PREFIX}…), or set signing to ed25519 and give the private key.",
        )
    if holds_mask(stripped):
        raise Invalid("secret", "holds stars that look like a mask. Give the whole real secret.")
    if stripped.rstrip("=") == PREFIX:
        raise Invalid("secret", f"has nothing after {PREFIX}. Give the whole secret.")
    return stripped if stripped.startswith(PREFIX) else secret


def standard_key(key: str) -> str:
    """Return an Ed25519 key with the prefix of Standard Webhooks, so `whsk1_` becomes `whsk_`."""
    return _KEY_PREFIX.sub(r"\1_", key.strip())


def is_private_key(secret: str | None) -> bool:
    return secret is not None and standard_key(secret).startswith(PRIVATE_PREFIX)


def is_public_key(secret: str) -> bool:
    """Return whether a secret is really the public half of an Ed25519 key pair.

    A public key must never be used for an HMAC, because anyone could make the same signature. It is
    refused as a new secret, but an endpoint that an earlier release stored may have one.
    """
    return standard_key(secret).startswith(PUBLIC_PREFIX)


def with_prefix_if_base64(secret: str | None) -> str | None:
    """Return the secret with `whsec_` added if it is plain base64, which is how Svix reads it.

    Svix decodes base64 with or without the prefix. With the prefix, only the decoded key signs.
    Without it, requests would carry a needless second signature, keyed with the text itself.
    """
    return PREFIX + secret if secret and decoded(secret) else secret


def standard_form(secret: str) -> str:
    """Return the secret in the form that every Standard Webhooks library accepts.

    That is `whsec_` followed by the key in base64 with exact padding, which the JavaScript library
    insists on. A public key is returned unchanged.
    """
    return (
        secret if is_public_key(secret) else PREFIX + base64.b64encode(_main_key(secret)).decode()
    )


def standard_headers(
    signing_secrets: Sequence[str], id: str, timestamp: int, body: bytes
) -> dict[str, str]:
    """Return the Standard Webhooks headers of a request, signed with each of these secrets.

    A secret that can be decoded in several ways gives one signature for each way.
    """
    keys = [
        *map(_main_key, signing_secrets),
        *(key for secret in signing_secrets for key in _base64_keys(secret)),
    ]
    macs = (_mac(key, f"{id}.{timestamp}.", body) for key in dict.fromkeys(keys))
    headers = {"webhook-id": id, "webhook-timestamp": str(timestamp)}
    if keys:
        headers["webhook-signature"] = " ".join(f"v1,{base64.b64encode(m).decode()}" for m in macs)
    return headers


def svix_headers(standard: dict[str, str]) -> dict[str, str]:
    """Return the Standard Webhooks headers under the names that Svix gives them."""
    return {name.replace("webhook-", "svix-"): value for name, value in standard.items()}


def stripe_signature(signing_secrets: Sequence[str], timestamp: int, body: bytes) -> str:
    """Return a header value in Stripe's format, with one signature for each secret."""
    macs = (_mac(secret.encode(), f"{timestamp}.", body) for secret in signing_secrets)
    return ",".join([f"t={timestamp}", *(f"v1={mac.hex()}" for mac in macs)])


def custom_headers(
    scheme: CustomSignature, secret: str, timestamp: int, body: bytes
) -> dict[str, str]:
    """Return the header of a custom signature, and the header of its timestamp if it has one."""
    mac = _mac(secret.encode(), "" if scheme.signs == "body" else f"{timestamp}.", body)
    encoded = mac.hex() if scheme.encoding == "hex" else base64.b64encode(mac).decode()
    headers = {scheme.header: (scheme.prefix or "") + encoded}
    if scheme.timestamp_header:
        headers[scheme.timestamp_header] = str(timestamp)
    return headers


def _main_key(secret: str) -> bytes:
    """Return a secret's main HMAC key, which is the key that `standard_form` shows.

    That is the decoded base64 after `whsec_`. For any other secret it is the whole text.
    """
    key = decoded(secret.removeprefix(PREFIX)) if secret.startswith(PREFIX) else None
    return key or secret.encode()


def _base64_keys(secret: str) -> list[bytes]:
    """Return each key that a receiver may have decoded from the secret. We cannot tell which.

    The Standard Webhooks libraries decode a secret with or without its prefix. The Python library
    skips the "-" and "_" of URL-safe base64, whereas other decoders read them as digits.
    """
    # A private key that is stored as a shared secret is only text: no library decodes it for an
    # HMAC.
    if secret.startswith(PRIVATE_PREFIX):
        return []
    encoded = re.sub("[\r\n]", "", secret.strip().removeprefix(PREFIX))
    spellings = (encoded.translate(_FROM_URL_SAFE), re.sub("[-_]", "", encoded))
    return [key for spelling in spellings if (key := decoded(spelling))]


def decoded(encoded: str) -> bytes | None:
    """Decode base64 whatever its padding, or return None if the text is not base64."""
    encoded = encoded.rstrip("=")
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        return None


def _mac(key: bytes, signed_prefix: str, body: bytes) -> bytes:
    mac = hmac.new(key, signed_prefix.encode(), "sha256")
    mac.update(body)
    return mac.digest()
