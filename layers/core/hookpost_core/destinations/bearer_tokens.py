"""The POST to an endpoint with `oauth2`, and getting the token that it carries.

All senders read the endpoint's token from the table, and only one at a time fetches a new one:
token servers ration tokens, and some revoke the earlier one with each that they issue.
"""

import time
from contextlib import suppress

from msgspec.structs import replace

from hookpost_core.adapters import token_server
from hookpost_core.adapters.post import post
from hookpost_core.adapters.sockets import Deadline
from hookpost_core.adapters.token_server import NoToken
from hookpost_core.model.attempt import access_tokens
from hookpost_core.model.attempt.access_tokens import SharedToken
from hookpost_core.model.attempt.attempts import AttemptError, Outcome
from hookpost_core.model.delivery import signed_requests
from hookpost_core.model.delivery.deliveries import Delivery
from hookpost_core.model.delivery.signed_requests import SignedRequest
from hookpost_core.model.request.oauth2 import OAuth2
from hookpost_core.model.times import SECOND
from hookpost_core.runtime import clock
from hookpost_core.runtime.observability import fault
from hookpost_core.runtime.settings import settings
from hookpost_core.store import token_store
from hookpost_core.store.records import WriteConflict

# The pauses between two looks at the table while another sender fetches.
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 1.0


def post_with_token(
    delivery: Delivery, client: OAuth2, request: SignedRequest, timeout_seconds: int
) -> tuple[SignedRequest, Outcome]:
    """The request as it was sent, and its outcome. One deadline covers the token and the POST."""
    started, deadline = time.monotonic(), Deadline(timeout_seconds)

    def timed(outcome: Outcome) -> Outcome:
        return replace(outcome, duration_ms=round((time.monotonic() - started) * 1000))

    try:
        shared, token = _token(delivery, client, deadline)
        left = round(deadline.left(), 2)
    except (NoToken, TimeoutError) as error:
        late = isinstance(error, TimeoutError)
        detail = f"No token came within {timeout_seconds} s." if late else str(error)
        return request, timed(Outcome(error=AttemptError.AUTH, error_detail=detail))
    request = replace(request, headers=request.headers | {"authorization": f"Bearer {token}"})
    outcome = timed(post(request, left, settings().allowed_networks))
    try:
        token_store.records.update(
            shared, lambda current: access_tokens.answered(current, token, outcome.status_code)
        )
    except Exception:  # noqa: BLE001 - the POST has been made, and must be recorded
        fault("noting how a token was received", endpoint=delivery.endpoint)
    return request, outcome


def _token(delivery: Delivery, client: OAuth2, deadline: Deadline) -> tuple[SharedToken, str]:
    """The token to send, and its record. This fetches one, or waits for the sender that does."""
    fingerprint, pause = access_tokens.fingerprint(client), _FIRST_PAUSE_SECONDS
    shared = first = token_store.get(delivery.endpoint, fingerprint)
    while True:
        now = clock.now()
        if token := shared.to_send(now, retry=delivery.attempt_count > 0):
            return shared, token
        # Another sender has asked since this one began, or has just been refused.
        if shared.asked_at > first.asked_at or shared.failed_lately(now):
            return _result(shared)
        if shared.fetching_until <= now:
            lease = replace(shared, fetching_until=now + round((deadline.left() + 1) * SECOND))
            with suppress(WriteConflict):
                return _fetch(token_store.records.compare_and_swap(shared, lease), client, deadline)
        time.sleep(min(pause, deadline.left()))
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        shared = token_store.get(delivery.endpoint, fingerprint)


def _fetch(leased: SharedToken, client: OAuth2, deadline: Deadline) -> tuple[SharedToken, str]:
    stack, began_at = settings(), clock.now()
    agent = signed_requests.user_agent(stack.brand)
    # Leave time to send the old token, unless that is dead or half the time was too little before.
    if leased.unexpired(began_at) and not (leased.revoked or leased.failure):
        deadline = Deadline(deadline.left() / 2)
    try:
        grant = token_server.fetch(client, deadline, stack.allowed_networks, agent, leased.method)
        after = access_tokens.fetched(leased, grant, began_at, clock.now())
    except NoToken as reason:
        after = access_tokens.not_fetched(leased, str(reason), clock.now())
    # Meanwhile another sender may have noted an answer to the old token, which no longer matters.
    stored = token_store.records.update(leased, lambda _: after)
    return _result(stored or after)


def _result(shared: SharedToken) -> tuple[SharedToken, str]:
    """What the latest request for a token has left. If it failed, a token that the receiver has
    refused is still worth sending."""
    token = shared.unexpired(clock.now()) if shared.failure else shared.token
    if token is None:
        raise NoToken(shared.failure)
    return shared, token
