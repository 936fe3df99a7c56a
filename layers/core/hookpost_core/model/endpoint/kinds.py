"""The kinds of endpoint, and how the rules for deliveries differ between them.

How each kind is checked, sent to and shown is in the package `hookpost_core.destinations`. The
rules in the model cannot import that package, so they ask for one of the traits below.
"""

from enum import StrEnum

from msgspec import Struct

from hookpost_core.model.overdue import OVERDUE_AFTER
from hookpost_core.model.times import HOUR, Millis


class Traits(Struct, frozen=True, kw_only=True):
    # True if a queue message wakes a sender to send each delivery. False if deliveries wait until
    # the receiving program, such as `hookpost listen`, collects them.
    pushed: bool
    # How long a due attempt may wait. After that time a pushed delivery is woken again, and a
    # delivery that nobody has collected is cancelled.
    overdue_after: Millis
    # Whether a failed attempt is retried under the endpoint's retry policy.
    retried: bool
    # Whether failures count as an outage. If so, they can lead to warnings, to events such as
    # `delivery.exhausted` and to disabling, and a recovery of all endpoints includes this one.
    monitored: bool


class EndpointKind(StrEnum):
    HTTP = "http"
    CLI = "cli"  # for `hookpost listen`, on a developer's machine

    @property
    def traits(self) -> Traits:
        return _TRAITS[self]


_TRAITS = {
    EndpointKind.HTTP: Traits(
        pushed=True, overdue_after=OVERDUE_AFTER, retried=True, monitored=True
    ),
    EndpointKind.CLI: Traits(pushed=False, overdue_after=HOUR, retried=False, monitored=False),
}
