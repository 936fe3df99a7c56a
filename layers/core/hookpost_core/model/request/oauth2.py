"""Checking and masking an endpoint's OAuth 2 client credentials."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from msgspec.structs import replace

from hookpost_core.model import text
from hookpost_core.model.refusals import Invalid
from hookpost_core.model.request import headers, urls
from hookpost_core.model.request.addresses import Network
from hookpost_core.model.structs import Input

MAX_LENGTH = 1024
MAX_PARAMS = 10

_PARAM_NAME = re.compile(r"[A-Za-z0-9_.:\[\]-]{1,64}")
# Parameters of the token request that cannot be given in `params`, with the API field to use.
_FIELDS_OF_THEIR_OWN = {
    "client_id": "clientId",
    "client_secret": "clientSecret",
    "scope": "scope",
    "audience": "audience",
}
# Names of parameters that suggest a credential. They are refused, because `params` is shown
# unmasked to anyone who may read the endpoint.
_CREDENTIAL_NAME = re.compile(
    "secret|passw|pwd|(assertion|token|(^|api|access|client|private)[_-]?key|^code)$", re.IGNORECASE
)


class OAuth2(Input, frozen=True, omit_defaults=True):
    """The OAuth 2 client credentials with which an access token is fetched for the endpoint.

    The token is sent as `Authorization: Bearer`. `params` adds fields to the token request.
    `clientSecret` is shown as a mask, and sending the mask back keeps the saved secret.
    """

    token_url: str
    client_id: str
    client_secret: str
    scope: str | None = None
    audience: str | None = None
    params: dict[str, str] | None = None  # for example, the `resource` that Azure needs


def checked(
    given: OAuth2, saved: OAuth2 | None, *, allow_http: bool, allowed: Sequence[Network] | None
) -> OAuth2:
    """Check the settings that a caller has given, and return them as they are stored.

    `saved` is what the endpoint has now. `allow_http` and `allowed` are passed to `urls.checked`.
    """
    try:
        url = urls.checked(given.token_url, allow_http=allow_http, allowed=allowed)
    except Invalid as refusal:
        raise Invalid("oauth2.tokenUrl", refusal.cure) from None
    if urls.userinfo(url):
        raise Invalid("oauth2.tokenUrl", "holds credentials. Give them as the client's instead.")
    return OAuth2(
        token_url=url,
        client_id=_required("oauth2.clientId", given.client_id),
        client_secret=_secret(given.client_secret, url, saved),
        scope=text.optional("oauth2.scope", given.scope, MAX_LENGTH),
        audience=text.optional("oauth2.audience", given.audience, MAX_LENGTH),
        params=_params(given.params or {}) or None,
    )


def masked(client: OAuth2 | None) -> OAuth2 | None:
    return client and replace(client, client_secret=headers.MASK)


def _secret(given: str, token_url: str, saved: OAuth2 | None) -> str:
    """Return the client secret to store: the given one, or the saved one if the mask was given."""
    field = "oauth2.clientSecret"
    if (secret := _required(field, given)) != headers.MASK:
        headers.refuse_mask(field, secret)
        return secret
    if saved is None:
        raise Invalid(field, "is the mask, but none is saved. Give the real one.")
    # The saved secret is kept only for the same server. Otherwise anyone who may edit the endpoint
    # could learn the secret by having it sent to a server of their own.
    if urlsplit(token_url)[:2] != urlsplit(saved.token_url)[:2]:
        raise Invalid(field, "must be given again, because the token URL names another server.")
    return saved.client_secret


def _params(given: dict[str, str]) -> dict[str, str]:
    field = "oauth2.params"
    if len(given) > MAX_PARAMS:
        raise Invalid(field, f"holds more than the limit of {MAX_PARAMS} parameters.")
    for name, value in given.items():
        if not _PARAM_NAME.fullmatch(name):
            raise Invalid(field, f"has the name {name[:60]!r}. Use letters, digits and _ . : -")
        if api_field := _FIELDS_OF_THEIR_OWN.get(name):
            raise Invalid(field, f"has {name}, which has a field of its own. Use {api_field}.")
        if _CREDENTIAL_NAME.search(name):
            raise Invalid(field, f"cannot hold {name}, because parameters are not kept secret.")
        if len(value.strip().splitlines()) > 1:
            raise Invalid(f"{field}.{name}", "must be one line.")
    return {name: _required(f"{field}.{name}", value) for name, value in given.items()}


def _required(field: str, given: str) -> str:
    if (value := text.optional(field, given, MAX_LENGTH)) is None:
        raise Invalid(field, "is required.", code="required")
    return value
