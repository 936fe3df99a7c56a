"""All that differs between an `http` endpoint and a `cli` one, which `hookpost listen` serves.

Other modules ask for a trait, and never which kind it is.
"""

from enum import StrEnum

from msgspec import Struct

from hookpost_core.model.job.jobs import OVERDUE_AFTER
from hookpost_core.model.times import HOUR, Millis


class Traits(Struct, frozen=True, kw_only=True):
    # A sender is woken and POSTs to the URL, which must therefore pass the address guard. Otherwise
    # deliveries wait in a list until a listener claims them, and the URL is only shown.
    pushed: bool
    # How long a due attempt may wait. After that a pushed one is woken again, and any other is
    # cancelled.
    overdue_after: Millis
    retried: bool
    # Its failures count as an outage: they make streaks, warnings and operator events, and the
    # recovery of all endpoints includes it.
    monitored: bool


class EndpointKind(StrEnum):
    HTTP = "http"
    CLI = "cli"

    @property
    def traits(self) -> Traits:
        return _TRAITS[self]


_TRAITS = {
    EndpointKind.HTTP: Traits(
        pushed=True, overdue_after=OVERDUE_AFTER, retried=True, monitored=True
    ),
    EndpointKind.CLI: Traits(pushed=False, overdue_after=HOUR, retried=False, monitored=False),
}
