"""The access token that all senders share for an endpoint with `oauth2`, and when it is replaced.

A token can die before its time, and receivers say so with many statuses besides 401. But token
servers ration tokens, and a receiver may be refusing for another reason. So a refused token is
replaced, and each replacement in a row has to wait longer than the one before.
"""

from enum import StrEnum

import msgspec
from msgspec.structs import replace

from hookpost_core.model import ids
from hookpost_core.model.attempt import attempts
from hookpost_core.model.ids import EndpointId
from hookpost_core.model.request.oauth2 import OAuth2
from hookpost_core.model.structs import Record, Value
from hookpost_core.model.times import HOUR, MINUTE, SECOND, Millis

RENEW_BEFORE = MINUTE  # longer than any attempt
# How long after the last request for a token a refused one may be replaced, by how many have been
# replaced in a row.
WAITS = (0, MINUTE, 5 * MINUTE, 20 * MINUTE, HOUR)
# A redirect may lead to a sign-in page, and some gateways answer a bad token with a 500.
_REFUSALS = set(range(300, 501)) - {408, 429}
# One refusal may be the fault of its event, so only a retry takes a new token for it.
_SURELY_REFUSED = 2
# For this long after a request for a token has failed, attempts take its result for their own.
_FAILURE_STANDS = SECOND


class Method(StrEnum):
    """How the client's credentials are sent to the token server."""

    BASIC = "basic"  # percent-encoded first, as the standard has it
    PLAIN_BASIC = "plainBasic"  # as they are, for servers that do not decode them
    FORM = "form"


class Grant(Value, frozen=True):
    token: str
    lifetime: Millis
    method: Method  # by which the server took the credentials


class SharedToken(Record, frozen=True, kw_only=True):
    endpoint: EndpointId
    client: str  # the `fingerprint` of the settings that it was fetched with
    token: str | None = None
    renew_at: Millis = 0
    method: Method = Method.BASIC
    accepted: bool = False
    refusals: int = 0  # since the receiver's last success, up to `_SURELY_REFUSED`
    revoked: bool = False  # one of those was a 401 or a 403, after the token had been accepted
    forbids_some: bool = False  # the receiver has refused a token that then worked for others
    replacements: int = 0  # requests in a row for a token in place of a refused one
    asked_at: Millis = 0  # when the last request for a token ended
    failure: str | None = None  # why that request gave none
    fetching_until: Millis = 0  # one sender is asking for a token, and the others wait

    def unexpired(self, now: Millis) -> str | None:
        return self.token if now < self.renew_at else None

    def to_send(self, now: Millis, *, retry: bool) -> str | None:
        """The token for an attempt, or None if a new one should be fetched first."""
        if self.refusals < (1 if retry else _SURELY_REFUSED):
            return self.unexpired(now)
        most = 1 if self.revoked else len(WAITS) - 1
        too_soon = now < self.asked_at + WAITS[min(self.replacements, most)]
        return self.unexpired(now) if too_soon else None

    def failed_lately(self, now: Millis) -> bool:
        return self.failure is not None and now < self.asked_at + _FAILURE_STANDS


def fingerprint(client: OAuth2) -> str:
    return ids.digest(msgspec.json.encode(client, order="sorted").decode())[:32]


def fetched(shared: SharedToken, grant: Grant, began_at: Millis, now: Millis) -> SharedToken:
    return replace(
        _asked(shared, now),
        token=grant.token,
        renew_at=began_at + grant.lifetime - min(RENEW_BEFORE, grant.lifetime // 2),
        method=grant.method,
        accepted=False,
        refusals=0,
        revoked=False,
    )


def not_fetched(shared: SharedToken, reason: str, now: Millis) -> SharedToken:
    return replace(_asked(shared, now), failure=reason)


def _asked(shared: SharedToken, now: Millis) -> SharedToken:
    shared = replace(shared, asked_at=now, failure=None, fetching_until=0)
    if shared.unexpired(now):
        return replace(shared, replacements=shared.replacements + 1)
    return replace(shared, replacements=0, forbids_some=False)


def answered(shared: SharedToken, token: str, status_code: int | None) -> SharedToken:
    """After the receiver has answered a request that carried this token."""
    if token != shared.token:
        return shared
    if attempts.is_success(status_code):
        forbids_some = shared.forbids_some or shared.refusals > 0
        return replace(shared, accepted=True, refusals=0, revoked=False, forbids_some=forbids_some)
    if status_code not in _REFUSALS:
        return shared
    refusals = _SURELY_REFUSED if status_code == 401 else min(shared.refusals + 1, _SURELY_REFUSED)
    about_the_token = status_code == 401 or (status_code == 403 and not shared.forbids_some)
    revoked = shared.revoked or (shared.accepted and about_the_token)
    return replace(shared, refusals=refusals, revoked=revoked)
