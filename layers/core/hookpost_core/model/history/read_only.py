"""What a read-only key or link sees in place of a URL, an attempt or an entry of the history.

It must learn nothing with which it could send to a receiver. The path and query of a URL are often
the credential, as they are for Slack and Discord, and with its signature a recent request can be
sent again. For a caller with full access, only `url` hides anything: the user and password.
"""

import re
from collections.abc import Iterable
from urllib.parse import unquote

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from hookpost_core.model.access.callers import Caller
from hookpost_core.model.attempt.attempts import REDIRECT_DETAIL, Attempt
from hookpost_core.model.delivery import signed_requests
from hookpost_core.model.delivery.signed_requests import SHORTEST_CREDENTIAL
from hookpost_core.model.endpoint.endpoints import Endpoint
from hookpost_core.model.history.changes import Change, Difference
from hookpost_core.model.request import urls
from hookpost_core.model.request.headers import MASK, branded

# A signature's header can have any name, so every header that is not named here is masked.
_PUBLIC_HEADERS = ("host", "content-length", "content-type", "webhook-id", "webhook-timestamp")
_PUBLIC_BRANDED_HEADERS = ("delivery", "event", "attempt", "test")
# A signature may stand in `accept` or `user-agent`, so only their usual values are shown.
_PUBLIC_VALUE = re.compile(r"\*/\*|\S+/\d+\.\d+\.\d+")
# JSON may escape the slashes.
_URL_IN_TEXT = re.compile(
    r"""(https?:(?:\\?/){2})(?:[^\s/?#"<>]*@)?([^\s/?#"<>\\]*)([^\s"<>]*)""", re.I
)
_TOKEN_SERVERS_WORDS = re.compile(r"(The token server answered \d+) \(.*", re.DOTALL)


def url(caller: Caller, saved: str) -> str:
    return urls.host_only(saved) if caller.read_only else urls.masked(saved)


def endpoint(caller: Caller, found: Endpoint) -> Endpoint:
    """A copy to show, which must never be stored."""
    if not caller.read_only:
        return found
    oauth2 = found.config.oauth2 and replace(
        found.config.oauth2, token_url=url(caller, found.config.oauth2.token_url)
    )
    return found.with_config(url=url(caller, found.config.url), oauth2=oauth2)


def error(caller: Caller, text: str) -> str:
    """An error's detail. A token server may have quoted a URL that the endpoint no longer has, so
    its words are left out."""
    if not caller.read_only:
        return text
    return _with_hosts_only(_TOKEN_SERVERS_WORDS.sub(r"\1.", text))


def change(caller: Caller, entry: Change) -> Change:
    if not caller.read_only:
        return entry

    def hidden(value: Raw) -> Raw:
        match msgspec.json.decode(value):
            case str(saved):
                return Raw(msgspec.json.encode(urls.host_only(saved)))
            case {"tokenUrl": str(saved)} as client:
                return Raw(msgspec.json.encode({**client, "tokenUrl": urls.host_only(saved)}))
        return value

    with_urls = {
        name: Difference(hidden(difference.old), hidden(difference.new))
        for name, difference in entry.changes.items()
        if name in ("url", "oauth2")
    }
    return replace(entry, changes=entry.changes | with_urls)


def attempt(caller: Caller, found: Attempt, brand: str) -> Attempt:
    """It is judged by its own record, because the endpoint may have changed or gone since."""
    if not caller.read_only:
        return found
    sent = found.request_headers
    public_names = (*_PUBLIC_HEADERS, *(branded(brand, name) for name in _PUBLIC_BRANDED_HEADERS))
    public = {value for name, value in sent.items() if name.lower() in public_names}
    public |= set(filter(_PUBLIC_VALUE.fullmatch, sent.values()))
    detail = found.error_detail or ""
    redirect = detail.removeprefix(REDIRECT_DETAIL) if detail.startswith(REDIRECT_DETAIL) else ""
    location = found.response_headers.get("location", "")
    echoes = _Echoes(
        [
            *(_path_and_query(address) for address in (found.url, redirect, location)),
            *(value for value in sent.values() if value not in public),
        ]
    )
    reply_headers = {name: echoes.hidden(value) for name, value in found.response_headers.items()}
    if location:
        reply_headers["location"] = _location(location)
    if redirect:
        detail = REDIRECT_DETAIL + _location(redirect)
    else:
        detail = echoes.hidden(error(caller, detail))
    return replace(
        found,
        url=urls.host_only(found.url),
        request_headers={name: value if value in public else MASK for name, value in sent.items()},
        response_headers=reply_headers,
        response_body=found.response_body and echoes.hidden(found.response_body),
        error_detail=detail or None,
    )


def _location(address: str) -> str:
    absolute = _URL_IN_TEXT.match(address)
    return _host_only(absolute) if absolute else MASK


def _path_and_query(address: str) -> str:
    absolute = _URL_IN_TEXT.match(address)
    return address[absolute.end(2) :] if absolute else address


def _with_hosts_only(text: str) -> str:
    return _URL_IN_TEXT.sub(_host_only, text)


def _host_only(found: re.Match[str]) -> str:
    scheme, host, rest = found.groups()
    return f"{scheme}{host}/{MASK}" if rest.strip("\\/") else f"{scheme}{host}{rest}"


class _Echoes:
    """Finds secrets in a reply by every short piece of them, because a reply may repeat only a
    part, such as the last segment of a path, and may be cut in the middle of one.

    The word "webhook" is left: it is in most paths, and in most explanations of a failure.
    """

    def __init__(self, secrets: Iterable[str]) -> None:
        plain = {form for secret in secrets for form in (secret, unquote(secret))} - {"", "/", MASK}
        spellings = signed_requests.spellings(plain)
        self._pieces = set().union(*map(_pieces, spellings)) - _pieces("/webhooks/")
        self._short = [spelling for spelling in spellings if len(spelling) < SHORTEST_CREDENTIAL]

    def hidden(self, text: str) -> str:
        text = _with_hosts_only(text)
        letters = list(text)
        for start in range(len(text)):
            if text[start : start + SHORTEST_CREDENTIAL].lower() in self._pieces:
                letters[start : start + SHORTEST_CREDENTIAL] = "\0" * SHORTEST_CREDENTIAL
        text = re.sub("\0+", MASK, "".join(letters))  # stored text holds no control character
        for short in self._short:
            text = re.sub(rf"(?<!\w){re.escape(short)}(?!\w)", MASK, text)
        return text


def _pieces(text: str) -> set[str]:
    ends = range(SHORTEST_CREDENTIAL, len(text) + 1)
    return {text[end - SHORTEST_CREDENTIAL : end].lower() for end in ends}
