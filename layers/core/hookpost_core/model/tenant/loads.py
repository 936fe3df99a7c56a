"""The load that a tenant puts on Hookpost: its use of the senders' time, and its own requests."""

from msgspec.structs import replace

from hookpost_core.model.ids import EndpointId, TenantId
from hookpost_core.model.refusals import TooManyRequests
from hookpost_core.model.structs import Record
from hookpost_core.model.times import SECOND, Millis

# The rate limit on tests, resends and recoveries that a tenant's own keys ask for: a burst of 100,
# and then one a second.
REQUEST_BURST, REQUEST_INTERVAL = 100, SECOND


class TenantLoad(Record, frozen=True, kw_only=True):
    tenant: TenantId

    # `fairness/shares.py` keeps these three fields.
    # When the tenant's attempts so far would end, if it had only its fair share of the senders.
    busy_until: Millis = 0
    # Until this time its slow endpoints use a separate queue, because it has exceeded that share.
    heavy_until: Millis = 0
    durations: dict[EndpointId, Millis] = {}  # how long each endpoint's recent attempts took

    requests_full_at: Millis = 0  # when its allowance of requests will have refilled


def requested(load: TenantLoad, now: Millis) -> TenantLoad:
    """Take one request from the tenant's allowance, or raise `TooManyRequests`."""
    full_at = max(load.requests_full_at, now) + REQUEST_INTERVAL
    if full_at - now > REQUEST_BURST * REQUEST_INTERVAL:
        raise TooManyRequests(
            f"Tests, resends and recoveries are limited to {REQUEST_BURST} at once, and then one a "
            "second. Wait a moment. To resend many deliveries, recover them with one call."
        )
    return replace(load, requests_full_at=full_at)
