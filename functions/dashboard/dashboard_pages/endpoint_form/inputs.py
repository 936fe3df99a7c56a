"""Between what is typed into the endpoint form and the endpoint's fields."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Raw, to_builtins
from msgspec.structs import asdict

from dashboard_pages.endpoint_form import body_template, filter_rows
from hookpost_core.manage import endpoint_fields
from hookpost_core.manage.endpoint_fields import MAX_RATE_LIMIT, EndpointFields
from hookpost_core.model.attempt.retries import POLICIES, Policy
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.refusals import Invalid, Refusal
from hookpost_core.model.request import oauth2, urls
from hookpost_core.model.request.headers import MASK
from hookpost_core.model.request.oauth2 import OAuth2
from hookpost_core.runtime.settings import settings

Typed = Mapping[str, str]
Headers = dict[str, str | None]

# When the endpoint was last changed. The form carries it along with what it first showed.
CHANGED_AT = "changedAt"
# The inputs have the API's field names, so that a refusal finds its place.
LABELS = {
    "url": "The URL",
    "description": "The description",
    "eventTypes": "The list of types",
    "channels": "The list of channels",
    "filter": "The filter",
    "email": "The address",
    "headers": "The Headers field",
    "signing": "This choice",
    "oauth2": "OAuth 2",
    "oauth2.tokenUrl": "The token address",
    "oauth2.clientId": "The client id",
    "oauth2.clientSecret": "The client secret",
    "oauth2.scope": "The scope",
    "oauth2.audience": "The audience",
    "oauth2.params": "The list of parameters",
    "bodyTemplate": "The template",
    "rateLimit": "The rate limit",
    "ordered": "The order",
    "retryPolicy": "The policy",
    "retryPolicy.delays": "The delays",
    "retryPolicy.maxAttempts": "Attempts",
    "retryPolicy.timeoutSeconds": "The timeout",
}


def placed(refusal: Refusal) -> dict[str, str]:
    """The refusal in the form's words, by the input that it should stand at."""
    field = refusal.field or ""
    input_name, _, part = field.partition(".")
    if not isinstance(refusal, Invalid) or input_name not in LABELS:
        return {field if field in LABELS else "form": refusal.detail}
    if refusal.code == "rate_out_of_range":  # the API's words speak of null
        return {field: f"{LABELS[field]} must be from 1 to {MAX_RATE_LIMIT:,} a second, or empty."}
    if input_name == "headers" and part:
        return {"headers": f"{part} {refusal.cure}"}
    if input_name == "filter" and part:  # the number of a row
        return {field: f"Filter {refusal.cure}"}
    if field.startswith("oauth2.params."):
        return {"oauth2.params": f"{field.removeprefix('oauth2.params.')} {refusal.cure}"}
    if field not in LABELS:
        return {input_name: refusal.detail}
    return {field: f"{LABELS[field]} {refusal.cure}"}


def mistakes(shown: Typed, typed: Typed, endpoint: Endpoint) -> dict[str, str]:
    """What is wrong with each input that was changed, by itself."""
    found: dict[str, str] = {}
    for name, read in _READERS.items():
        try:
            value = read(typed)
            if not shown or value != read(shown):
                if shown and name == "headers":
                    value = _header_changes(read(shown), value)
                fields = EndpointFields(**{name: value})
                endpoint_fields.edited(
                    _without_rivals(endpoint, name), fields, settings().constraints, 0
                )
        except Invalid as refusal:
            found |= placed(refusal)
    return found


def _without_rivals(endpoint: Endpoint, name: str) -> Endpoint:
    """One save may swap an Authorization header for OAuth 2, or back. Saving checks the whole."""
    if name == "oauth2":
        return endpoint.with_config(url="", headers={})
    return endpoint.with_config(oauth2=None)


def as_sent(form: Typed) -> dict[str, str]:
    """With the ticked types and the typed ones in one list."""
    ticked = [name.removeprefix("type.") for name in form if name.startswith("type.")]
    types = dict.fromkeys([*ticked, *words(form.get("eventTypes", ""))])
    return {**dict.fromkeys(LABELS, ""), **form, "eventTypes": ", ".join(types)}


def as_typed(endpoint: Endpoint | None) -> dict[str, str]:
    choice = endpoint and endpoint.config.retry_policy
    policy = settings().policy(endpoint) if endpoint else POLICIES[settings().default_policy_name]
    typed = dict.fromkeys(LABELS, "") | {
        "retryPolicy": "custom" if isinstance(choice, Policy) else str(choice or ""),
        "retryPolicy.delays": ", ".join(map(str, policy.delays)),
        "retryPolicy.maxAttempts": str(policy.max_attempts),
        "retryPolicy.timeoutSeconds": str(policy.timeout_seconds),
        "retryPolicy.respectRetryAfter": "on" if policy.respect_retry_after else "",
    }
    if endpoint is None:
        return typed
    client = to_builtins(oauth2.masked(endpoint.config.oauth2)) or {}
    client["params"] = "\n".join(map("=".join, client.get("params", {}).items()))
    return typed | {
        **{f"oauth2.{name}": value for name, value in client.items()},
        CHANGED_AT: str(endpoint.updated_at or endpoint.created_at),
        "url": urls.masked(endpoint.config.url),
        "description": re.sub(r"\r\n?", "\n", endpoint.config.description or ""),
        "eventTypes": ", ".join(endpoint.config.event_types),
        "channels": ", ".join(endpoint.config.channels),
        **filter_rows.as_typed(endpoint.config.filter),
        "email": endpoint.config.email or "",
        "headers": "\n".join(f"{name}: {MASK}" for name in endpoint.config.headers),
        "signing": endpoint.config.signing or "",
        "bodyTemplate": body_template.as_typed(endpoint.config.body_template),
        "rateLimit": str(endpoint.config.rate_limit or ""),
        "ordered": "on" if endpoint.config.ordered else "",
    }


def fields(typed: Typed) -> EndpointFields:
    return EndpointFields(**{name: read(typed) for name, read in _READERS.items()})


def routing(typed: Typed, *more: str) -> EndpointFields:
    names = ("event_types", "channels", "filter", *more)
    return EndpointFields(**{name: _READERS[name](typed) for name in names})


def changes(shown: Typed, typed: Typed) -> EndpointFields:
    """Only what differs from what the form showed, so that saving it undoes nobody's change."""
    before, after = asdict(fields(shown)), asdict(fields(typed))
    changed = {name: value for name, value in after.items() if value != before[name]}
    if set(after["event_types"]) == set(
        before["event_types"]
    ):  # ticking puts them in another order
        changed.pop("event_types", None)
    if "headers" in changed:
        changed["headers"] = _header_changes(before["headers"], after["headers"])
    return EndpointFields(**changed)


def _header_changes(before: Headers, after: Headers) -> Headers:
    kept = {name.lower() for name in after}
    removed: Headers = {name: None for name in before if name.lower() not in kept}
    return removed | {name: value for name, value in after.items() if value != before.get(name)}


def _headers(text: str) -> Headers:
    return {**_named_lines("headers", text, ":", "has no colon in line {}. Write Name: value.")}


def _named_lines(field: str, text: str, separator: str, cure: str) -> dict[str, str]:
    """Read lines that each hold a name and a value. `cure` gets the number of one that does not."""
    found: dict[str, str] = {}
    for number, line in enumerate(text.splitlines(), 1):
        name, separated, value = (part.strip() for part in line.partition(separator))
        if name in found:
            raise Invalid(field, f"has {name} twice.")
        if separated:
            found[name] = value
        elif name:
            raise Invalid(field, cure.format(number))
    return found


def _oauth2(typed: Typed) -> OAuth2 | None:
    values = [typed[f"oauth2.{name}"].strip() for name in OAuth2.__struct_encode_fields__]
    if not set(values) - {"", MASK}:
        return None
    token_url, client_id, client_secret, scope, audience, params = values
    named = _named_lines("oauth2.params", params, "=", "has no = in line {}. Write name=value.")
    return OAuth2(token_url, client_id, client_secret, scope, audience, named)


def _policy(typed: Typed) -> str | Policy | None:
    if typed["retryPolicy"] != "custom":
        return typed["retryPolicy"] or None
    return Policy(
        delays=_delays(typed["retryPolicy.delays"]),
        max_attempts=_whole("retryPolicy.maxAttempts", typed["retryPolicy.maxAttempts"]),
        timeout_seconds=_whole("retryPolicy.timeoutSeconds", typed["retryPolicy.timeoutSeconds"]),
        respect_retry_after=bool(typed.get("retryPolicy.respectRetryAfter")),
    )


def _delays(text: str) -> tuple[int, ...]:
    """In `3,600` or `3 600` the mark may group thousands. In `30,120,600` it plainly does not."""
    delays = tuple(_whole("retryPolicy.delays", word) for word in words(text))
    marks = set(re.findall(r"(?<=\d)\D+(?=\d)", text))
    plain_list = len(delays) > 2 and len(marks) == 1 and list(delays) == sorted(delays)
    if not plain_list and (grouped := re.search(r"(?<!\d)\d{1,3}[,\s]\d{3}(?!\d)", text)):
        first, second = words(grouped[0])
        raise Invalid(
            "retryPolicy.delays",
            f"hold {grouped[0]}. Write {first}{second} for one, or {first}, {second} for two.",
        )
    return delays


def words(text: str) -> list[str]:
    return re.findall(r"[^\s,;]+", text)


def _whole(field: str, text: str) -> int:
    if not re.fullmatch(r"0|[1-9][0-9]{0,9}", text.strip()):
        if field == "retryPolicy.delays":
            raise Invalid(field, "must be plain whole numbers, like 30 or 3600.")
        raise Invalid(field, "must be a plain whole number, like 5.")
    return int(text)


def _rate_limit(text: str) -> int | None:
    return _whole("rateLimit", text) if text.strip() else None


# By the name of the endpoint's field.
_READERS: dict[str, Callable[[Typed], Any]] = {
    "url": lambda typed: typed["url"].strip(),
    "description": lambda typed: typed["description"].strip(),
    "event_types": lambda typed: words(typed["eventTypes"]),
    "channels": lambda typed: re.findall(r"[^\s,]+", typed["channels"]),
    "filter": lambda typed: Raw(filter_rows.as_json(typed)),
    "email": lambda typed: typed["email"].strip(),
    "headers": lambda typed: _headers(typed["headers"]),
    "signing": lambda typed: "ed25519" if typed["signing"] == "ed25519" else None,
    "oauth2": _oauth2,
    "body_template": lambda typed: body_template.as_json(typed["bodyTemplate"]),
    "rate_limit": lambda typed: _rate_limit(typed["rateLimit"]),
    "ordered": lambda typed: bool(typed.get("ordered")),
    "retry_policy": _policy,
}
