"""The access token of each endpoint with `oauth2`."""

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
        """It outlasts its token by a day, to remember how the server takes the credentials."""
        return table.expiring(max(record.renew_at, record.asked_at, record.fetching_until) + DAY)


records = _Tokens()


def get(endpoint: EndpointId, client: str) -> SharedToken:
    """The token for the settings with that fingerprint. It is blank if they have changed."""
    stored = records.load(key(endpoint))
    if stored is not None and stored.client == client:
        return stored
    return SharedToken(endpoint=endpoint, client=client, version=stored.version if stored else "")
