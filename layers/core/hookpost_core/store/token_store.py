"""Storing the OAuth access token that all senders share for an endpoint with `oauth2`."""

from hookpost_core.model.attempt.access_tokens import SharedToken
from hookpost_core.model.ids import EndpointId
from hookpost_core.model.times import DAY
from hookpost_core.store import table
from hookpost_core.store.records import Records
from hookpost_core.store.table import Item, ItemKey


def key(endpoint: EndpointId) -> ItemKey:
    return ItemKey(f"token#{endpoint}", "token")


class _Tokens(Records[SharedToken]):
    kind = SharedToken

    def key(self, record: SharedToken) -> ItemKey:
        return key(record.endpoint)

    def attributes(self, record: SharedToken) -> Item:
        """Return a TTL that keeps the item for a day longer than its token is used.

        The item also records how the token server accepts the client's credentials, which is still
        of use when the next token is fetched.
        """
        return table.ttl_attribute(
            max(record.renew_at, record.asked_at, record.fetching_until) + DAY
        )


records = _Tokens()


def get(endpoint: EndpointId, client: str) -> SharedToken:
    """Return the endpoint's token record for the OAuth settings whose fingerprint is `client`.

    If the stored token was fetched with other settings, return a blank record. It has the stored
    record's version, so that writing it replaces that record.
    """
    stored = records.load(key(endpoint))
    if stored is not None and stored.client == client:
        return stored
    return SharedToken(endpoint=endpoint, client=client, version=stored.version if stored else "")
