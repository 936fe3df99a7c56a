"""Who asks for a change, as far as the rules need to know."""

from msgspec import Struct

from hookpost_core.model.refusals import Forbidden
from hookpost_core.model.times import Millis

MONITOR = "monitor"  # the actor where no person is


class Caller(Struct, frozen=True, kw_only=True):
    operator: bool
    actor: str  # as the history names it
    read_only: bool = False
    for_customer: bool = False  # the operator's backend, passing on what a customer has asked for
    key_created_at: Millis
    request: str  # a short token, the same for a form that is sent twice

    @property
    def passes_locks(self) -> bool:
        return self.operator and not self.for_customer

    def require_full_access(self) -> None:
        if self.read_only:
            raise Forbidden(
                "This access is read-only. It can change nothing, send nothing and see no secret.",
                code="read_only",
            )
