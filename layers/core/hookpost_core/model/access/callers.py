"""The caller of a request, reduced to what the model's rules need to know about it.

The "operator" is the company that runs Hookpost, and whose customers the tenants are.
"""

from msgspec import Struct

from hookpost_core.model.refusals import Forbidden
from hookpost_core.model.times import Millis

# The actor that the change history names for a change that Hookpost has made by itself.
MONITOR = "monitor"


class Caller(Struct, frozen=True, kw_only=True):
    """Who is making one request, and with what rights."""

    operator: bool  # whether it has admin rights, as opposed to those of one tenant
    actor: str  # the caller's name in the change history
    read_only: bool = False
    # Whether this is the operator's backend passing on what one of its customers has asked for.
    for_customer: bool = False
    # When the caller's API key or portal link was created. Erasing a tenant revokes those that it
    # had until then, and this time shows whether the caller's was among them.
    key_created_at: Millis
    # An id for this request. A form that is sent twice has the same id, so that it acts only once.
    request: str

    @property
    def may_override_locks(self) -> bool:
        """Whether the caller may enable or send to an endpoint that the operator has disabled.

        Such an endpoint is called locked. Only the operator may, and only when it acts for itself.
        """
        return self.operator and not self.for_customer

    def require_full_access(self) -> None:
        if self.read_only:
            raise Forbidden(
                "This access is read-only. It can change nothing, send nothing and see no secret.",
                code="read_only",
            )
