"""Asking an authorization server for an access token, with OAuth 2's client credentials grant."""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from hookpost_core.adapters.post import post
from hookpost_core.adapters.sockets import Deadline
from hookpost_core.model.attempt import attempts
from hookpost_core.model.attempt.access_tokens import Grant, Method
from hookpost_core.model.attempt.attempts import Outcome
from hookpost_core.model.delivery import signed_requests
from hookpost_core.model.delivery.signed_requests import SignedRequest
from hookpost_core.model.request import headers, urls
from hookpost_core.model.request.addresses import Network
from hookpost_core.model.request.oauth2 import OAuth2
from hookpost_core.model.times import HOUR, MINUTE, SECOND

UNSTATED_LIFETIME = 5 * MINUTE
LONGEST_LIFETIME = 24 * HOUR

# No longer than a header's value, which is the most that can be masked where a reply is cut.
_TOKEN = re.compile(rf"[\x21-\x7e]{{1,{headers.MAX_BYTES}}}")
_CREDENTIALS_REFUSED = (400, 401, 403, 422)
# The names under which a token server reports a refusal, and those under which it explains one.
_ERROR = re.compile("err(ors?)?_?(code|description)?|error_?message|fault", re.IGNORECASE)
_EXPLAINS = re.compile(
    "(err(ors?)?|fault)?_?(code|string|summary|title|reason|detail|description|message|msg)?",
    re.IGNORECASE,
)
_DEEPEST_EXPLANATION = 4


class NoToken(Exception):
    """Its text is the reason, and holds no credential."""


def fetch(
    client: OAuth2, deadline: Deadline, allowed: Sequence[Network], agent: str, first: Method
) -> Grant:
    """Try each way of sending the credentials in turn, because many servers refuse two at once."""
    reasons = []
    for method in _methods(client, first):
        try:
            seconds = round(deadline.left(), 2)
        except TimeoutError:
            reasons.append("No time was left.")
            break
        outcome = post(_request(client, agent, method), seconds, allowed, whole_reply=True)
        answer = _fields(outcome.reply)
        answered_2xx = attempts.is_success(outcome.status_code)
        if answered_2xx and not _refuses(answer):
            return _grant(outcome, answer, method)
        reasons.append(_reason(client, outcome, answer))
        if not answered_2xx and outcome.status_code not in _CREDENTIALS_REFUSED:
            break
    raise NoToken(" Asked another way: ".join(dict.fromkeys(reasons)))


def _methods(client: OAuth2, first: Method) -> list[Method]:
    methods = list(dict.fromkeys([first, *Method]))
    same = _basic(client, Method.BASIC) == _basic(client, Method.PLAIN_BASIC)
    if same or ":" in client.client_id:  # a colon would end the id
        methods.remove(Method.PLAIN_BASIC)
    return methods


def _request(client: OAuth2, agent: str, method: Method) -> SignedRequest:
    form = {"grant_type": "client_credentials", "scope": client.scope, "audience": client.audience}
    form |= client.params or {}
    if method is Method.FORM:
        form |= {"client_id": client.client_id, "client_secret": client.client_secret}
    body = urlencode({name: value for name, value in form.items() if value}, quote_via=quote)
    sent = {
        "host": urls.host_header(client.token_url),
        "user-agent": agent,
        "accept": "application/json",
        "content-length": str(len(body)),
        "content-type": "application/x-www-form-urlencoded",
    }
    if method is not Method.FORM:
        sent["authorization"] = f"Basic {_basic(client, method)}"
    return SignedRequest(client.token_url, sent, body.encode())


def _basic(client: OAuth2, method: Method) -> str:
    parts = [client.client_id, client.client_secret]
    if method is Method.BASIC:
        parts = [quote(part, safe="") for part in parts]
    return base64.b64encode(":".join(parts).encode()).decode()


def _grant(outcome: Outcome, answer: dict[str, Any], method: Method) -> Grant:
    """A reply that cannot be read is not quoted, because a token may be somewhere in it."""
    token, answered = answer.get("access_token"), f"The token server answered {outcome.status_code}"
    if not isinstance(token, str):
        raise NoToken(f"{answered}, but not with JSON that holds an access_token. Check tokenUrl.")
    if not _TOKEN.fullmatch(token):
        raise NoToken(f"{answered} with an access_token that does not fit in a header.")
    seconds = re.fullmatch(r"([0-9]{1,15})(\.[0-9]*)?", str(answer.get("expires_in")))
    lifetime = int(seconds[1]) * SECOND if seconds else UNSTATED_LIFETIME
    return Grant(token, min(lifetime, LONGEST_LIFETIME), method)


def _reason(client: OAuth2, outcome: Outcome, answer: dict[str, Any]) -> str:
    if outcome.status_code is None:
        return f"The token request failed ({outcome.error}). {outcome.error_detail}"
    answered = f"The token server answered {outcome.status_code}"
    if outcome.status_code in range(300, 400):
        return f"{answered}. Redirects are not followed. Check tokenUrl."
    text = outcome.reply.decode(errors="replace").strip()
    plain_text = not answer and not text.startswith(("<", "{", "[")) and "\n" not in text
    explanation = [text] if plain_text else _explanation(answer)
    said = ": ".join(dict.fromkeys(explanation)).encode(errors="replace")
    basics = (_basic(client, method) for method in (Method.BASIC, Method.PLAIN_BASIC))
    as_in_a_form = client.client_secret.replace("+", " ")
    credentials = signed_requests.spellings([client.client_secret, as_in_a_form, *basics])
    shown = attempts.masked(said, credentials)
    if attempts.is_success(outcome.status_code):  # it may have been no refusal after all
        shown = re.sub(r"\S{20,}", _masked_if_like_a_token, shown)
    words = attempts.cut(shown, attempts.DETAIL_BYTES // 3)
    return f"{answered} ({words})." if words else f"{answered}."


def _masked_if_like_a_token(word: re.Match[str]) -> str:
    return headers.MASK if re.search("[0-9]", word[0]) else word[0]


def _refuses(answer: dict[str, Any]) -> bool:
    """Whether an answer with a 2xx says that it is a refusal."""
    if answer.get("access_token"):
        return False
    return (
        any(value for name, value in answer.items() if _ERROR.fullmatch(name))
        or any(answer.get(name) is False for name in ("ok", "success"))
        or str(answer.get("status")).lower().startswith(("error", "fail"))
        or str(answer.get("code", 0)).lower() not in ("0", "200", "ok", "success")
    )


def _explanation(value: object, depth: int = 0) -> Iterator[str]:
    """The texts of a refusal. The standard has `error` and `error_description`, but servers also
    use other names, and put them inside objects and lists."""
    if isinstance(value, str) and value:
        yield value
    elif isinstance(value, list) and depth < _DEEPEST_EXPLANATION:
        for item in value:
            yield from _explanation(item, depth + 1)
    elif isinstance(value, dict) and depth < _DEEPEST_EXPLANATION:
        for name in filter(_EXPLAINS.fullmatch, value):
            yield from _explanation(value[name], depth + 1)


def _fields(reply: bytes) -> dict[str, Any]:
    """A reply's JSON object. Some servers answer with a form instead, such as `error=…`."""
    if re.match(rb"\w+=\S*\s*$", reply):
        return dict(parse_qsl(reply.decode(errors="replace").strip()))
    try:
        answer = json.loads(reply)
    except (ValueError, RecursionError):
        return {}
    return answer if isinstance(answer, dict) else {}
