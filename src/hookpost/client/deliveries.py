"""The client's methods for an endpoint's deliveries and their attempts."""

from collections.abc import Iterator

from hookpost.client.base import BaseClient, Time, path
from hookpost.resources import Attempt, Delivery, DeliveryInFull, DeliveryStatus, Line, Page


class DeliveryMethods(BaseClient):
    def deliveries(
        self,
        tenant: str,
        endpoint: str,
        *,
        status: DeliveryStatus | None = None,
        type: str | None = None,
        since: Time = None,
        until: Time = None,
    ) -> Iterator[Delivery]:
        """List an endpoint's deliveries, without their attempts."""
        query = {"status": status, "type": type, "since": since, "until": until}
        return self._paginate(path(tenant, endpoint) + "/deliveries", Page[Delivery], query)

    def delivery(self, tenant: str, endpoint: str, id: str) -> DeliveryInFull:
        """Get a delivery with its body and its latest 50 attempts."""
        return self._call("GET", path(tenant, endpoint, id), DeliveryInFull)

    def attempts(self, tenant: str, endpoint: str, delivery: str) -> Iterator[Attempt]:
        """List all attempts of a delivery."""
        return self._paginate(path(tenant, endpoint, delivery) + "/attempts", Page[Attempt])

    def resend(self, tenant: str, endpoint: str, id: str) -> Delivery:
        """Queue one more attempt of a delivery."""
        return self._call(
            "POST", path(tenant, endpoint, id) + "/resend", Delivery, repeatable=False
        )

    def cancel(self, tenant: str, endpoint: str, id: str) -> Delivery:
        """Cancel a delivery that is pending, or held for a disabled endpoint. It is not sent."""
        return self._call("POST", path(tenant, endpoint, id) + "/cancel", Delivery)

    def line(self, tenant: str, endpoint: str) -> Line:
        """Get the first delivery in an ordered endpoint's queue, and how many wait behind it.

        To skip the first delivery, cancel it.
        """
        return self._call("GET", path(tenant, endpoint) + "/line", Line)

    def send_event(self, tenant: str, endpoint: str, event: str) -> Delivery:
        """Send an event to an endpoint that did not match it when it was published."""
        return self._call(
            "POST", path(tenant, endpoint) + "/deliveries", Delivery, body={"eventId": event}
        )
