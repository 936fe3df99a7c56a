"""The signed request of one attempt, and the record of it."""

import json
from collections.abc import Iterable
from html import escape
from itertools import filterfalse
from urllib.parse import quote, unquote

from msgspec import Struct

from hookpost_core import __version__
from hookpost_core.model.attempt.attempts import Outcome, Sent
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.event.events import Event
from hookpost_core.model.request import ed25519, signatures, urls
from hookpost_core.model.request.headers import MASK, branded
from hookpost_core.model.templating import body_templates
from hookpost_core.model.times import SECOND, Millis

# Masking a shorter value wherever it appears in a reply would garble the reply and hide nothing.
SHORTEST_CREDENTIAL = 6
# Case should not matter, but small servers and firewall rules know these by one spelling alone.
_CAPITALIZED = {"host", "user-agent", "accept", "content-length", "content-type", "authorization"}


class SignedRequest(Struct, frozen=True):
    url: str  # without credentials
    headers: dict[str, str]
    body: bytes
    own_names: frozenset[str] = frozenset()  # header names that keep the case their owner gave


def body_for(endpoint: Endpoint, event: Event, body: bytes) -> bytes:
    """The event's body as this endpoint gets it now. A `Conflict` if that would be too large."""
    if endpoint.config.body_template is None:
        return body
    return body_templates.render(endpoint.config.body_template, event, body)


def build(
    endpoint: Endpoint,
    delivery: Delivery,
    body: bytes,
    brand: str,
    now: Millis,
    default_signature: signatures.NamedSignature | None,
) -> SignedRequest:
    timestamp = now // SECOND
    secrets = list(filterfalse(signatures.is_public_key, endpoint.secrets(now)))
    standard = signatures.standard_headers(secrets, delivery.event, timestamp, body)
    if endpoint.config.signing:
        pairs = endpoint.keys.key_pairs[: 2 if now < endpoint.keys.old_key_until else 1]
        signature = ed25519.signature(pairs, endpoint.id, delivery.event, timestamp, body)
        standard["webhook-signature"] = signature
    ours = {
        **standard,
        branded(brand, "delivery"): delivery.id,
        branded(brand, "event"): delivery.type,
        branded(brand, "attempt"): str(delivery.attempt_count + 1),
    }
    if delivery.test:
        ours[branded(brand, "test")] = "true"
    own_names = set(endpoint.config.headers)
    scheme = endpoint.config.extra_signature or default_signature
    if not (secrets or (endpoint.config.signing and scheme == "svix")):  # all others are HMACs
        scheme = None
    if isinstance(scheme, signatures.CustomSignature):
        custom = signatures.custom_headers(scheme, secrets[-1], timestamp, body)
        ours |= custom
        own_names.update(custom)
    elif scheme == "stripe":
        ours[branded(brand, "signature")] = signatures.stripe_signature(secrets, timestamp, body)
    elif scheme == "svix":
        ours |= signatures.svix_headers(standard)

    # A saved header can clash with ours after a change of the stack's parameters; ours wins.
    taken = {name.lower() for name in ours}
    given = ours | {k: v for k, v in private_headers(endpoint).items() if k.lower() not in taken}
    # What both curl and requests send, in their order. Firewalls refuse a request that lacks one.
    usual = {
        "host": urls.host_header(endpoint.config.url),
        "user-agent": user_agent(brand),
        "accept": "*/*",
        "content-length": str(len(body)),
        "content-type": "application/json",
    }
    replaced = {name.lower() for name in given}
    headers = {name: value for name, value in usual.items() if name not in replaced} | given
    return SignedRequest(
        urls.with_userinfo(endpoint.config.url, ""), headers, body, frozenset(own_names)
    )


def user_agent(brand: str) -> str:
    return f"{'-'.join(brand.split())}/{__version__}"


def wire_headers(request: SignedRequest) -> dict[str, str]:
    return {
        name.title() if name in _CAPITALIZED and name not in request.own_names else name: value
        for name, value in request.headers.items()
    }


def shown_headers(endpoint: Endpoint, request: SignedRequest) -> dict[str, str]:
    private = private_headers(endpoint)
    return {name: MASK if name in private else value for name, value in request.headers.items()}


def as_sent(endpoint: Endpoint, request: SignedRequest, outcome: Outcome) -> Sent:
    return Sent(outcome, shown_headers(endpoint, request), _credentials(endpoint, request))


def private_headers(endpoint: Endpoint) -> dict[str, str]:
    if endpoint.config.oauth2:  # the sender puts the token in
        return endpoint.config.headers | {"authorization": MASK}
    basic = urls.basic_auth(endpoint.config.url)
    return endpoint.config.headers | ({"authorization": basic} if basic else {})


def _credentials(endpoint: Endpoint, request: SignedRequest) -> list[str]:
    """What must not be kept if a reply repeats it."""
    values = list(private_headers(endpoint).values())
    if endpoint.config.oauth2:
        values += [request.headers["authorization"], endpoint.config.oauth2.client_secret]
    tokens = [value.rpartition(" ")[2] for value in values]  # "Bearer abc" may come back as "abc"
    in_url = unquote(urls.userinfo(endpoint.config.url))
    found = {*values, *tokens, in_url, in_url.partition(":")[2]}
    return spellings(value for value in found if len(value) >= SHORTEST_CREDENTIAL)


def spellings(credentials: Iterable[str]) -> list[str]:
    """Longest first, which is the order to mask them in."""
    return sorted(
        {form for value in credentials for form in _spellings(value)}, key=len, reverse=True
    )


def _spellings(value: str) -> list[str]:
    """As it is, and as JSON, HTML and URLs escape it."""
    in_json, in_html = json.dumps(value)[1:-1], escape(value)
    return [
        value,
        quote(value, safe=""),
        *(in_json.replace("/", slash) for slash in ("/", r"\/")),
        *(in_html.replace("/", slash) for slash in ("/", "&#47;", "&#x2F;", "&#x2f;")),
    ]
