"""The receiver that `listen` and `check` post to from the developer's machine."""

from dataclasses import dataclass

from msgspec.structs import replace

from hookpost_core.adapters.post import CERTIFICATE_REFUSED, post
from hookpost_core.model.attempt.attempts import Outcome
from hookpost_core.model.delivery.signed_requests import SignedRequest


@dataclass(frozen=True)
class Receiver:
    url: str
    insecure: bool

    def post(self, message: SignedRequest, timeout_seconds: float) -> Outcome:
        """POST a signed request. If the certificate is rejected, suggest `--insecure`."""
        # `allowed=None` turns off the SSRF guard, because the receiver is usually on this machine.
        outcome = post(message, timeout_seconds, allowed=None, insecure=self.insecure)
        detail = outcome.error_detail or ""
        if not detail.startswith(CERTIFICATE_REFUSED):
            return outcome
        return replace(outcome, error_detail=f"{detail.rstrip('.')}. Pass --insecure to accept it.")
