"""What one of Svix's endpoints becomes here, and what of it cannot be carried."""

import textwrap
from dataclasses import dataclass

from hookpost import resources
from hookpost.cli.endpoints.rows import Row
from hookpost.cli.from_svix.svix_api import Details, Endpoint, Headers
from hookpost_core.manage.endpoint_fields import MAX_RATE_LIMIT
from hookpost_core.model.endpoint import endpoint_secrets
from hookpost_core.model.endpoint.endpoints import MAX_NOTE_LENGTH
from hookpost_core.model.refusals import Invalid
from hookpost_core.model.request import headers, signatures
from hookpost_core.model.text import printable

SVIX_RETRIES = {
    "delays": [5, 300, 1800, 7200, 18000, 36000],
    "maxAttempts": 8,
    "timeoutSeconds": 15,
}


@dataclass
class Plan:
    row: Row  # as `endpoints import` would read it
    # Each is a reason to keep it disabled. Its customer reads these too, so they do not name Svix.
    gaps: list[str]

    @property
    def note(self) -> str | None:
        """The gaps, as the note on the disabled endpoint."""
        whole = " ".join(["This endpoint was moved here from another system.", *self.gaps])
        return textwrap.shorten(printable(whole), MAX_NOTE_LENGTH) if self.gaps else None

    def leave_out(self, field: str | None, reason: str) -> bool:
        """False for a field without which the endpoint would get other events, or none."""
        name = (field or "").partition(".")[0]
        if name not in ("headers", "metadata", "description") or name not in self.row:
            return False
        del self.row[name]
        self.gaps.append(f"Its {name} could not be copied: {reason}")
        return True


def of(theirs: Endpoint, details: Details, ours: resources.Endpoint | None) -> Plan:
    """`ours` is the endpoint that an earlier run added. What has been set on it fills a gap."""
    if any("*" in name for name in theirs.types or ()):
        raise Invalid("eventTypes", "holds a *, which here would match other types too.")
    plan = Plan(
        {
            "url": theirs.url,
            "description": theirs.description,
            "eventTypes": theirs.types,
            "channels": theirs.channels,
            "rateLimit": theirs.rate and min(theirs.rate, MAX_RATE_LIMIT),
            "metadata": theirs.metadata,
            "extraSignature": "svix",
        },
        gaps=[],
    )
    _take_headers(plan, details.headers, ours)
    _take_secret(plan, details.secret, ours)
    if details.transformed is not False and (ours is None or ours.body_template is None):
        doubt = "" if details.transformed else ", if it has one,"
        plan.gaps.append(
            f"Its transformation{doubt} could not be copied, so events would arrive unchanged."
        )
    if [] in (theirs.types, theirs.channels):
        plan.gaps.append("Its list of event types or channels was empty, which now means all.")
    return plan


def _take_secret(plan: Plan, secret: str, ours: resources.Endpoint | None) -> None:
    if signatures.is_public_key(secret):
        if ours is None or ours.public_key != signatures.standard_key(secret):
            plan.gaps.append(
                "Its private Ed25519 key could not be copied, so its receiver would refuse the "
                "signature."
            )
        return
    try:
        endpoint_secrets.as_shown(secret)
    except Invalid as refusal:
        plan.gaps.append(f"Its signing secret could not be copied: it {refusal.cure}")
    else:
        plan.row["secret"] = signatures.as_svix_reads(secret)
        plan.row["signing"] = "ed25519" if signatures.is_private_key(secret) else "hmac"


def _take_headers(plan: Plan, theirs: Headers, ours: resources.Endpoint | None) -> None:
    """A header whose value Svix withholds keeps the value that has been set here."""
    given = plan.row["headers"] = {}
    for name, value in theirs.headers.items():
        try:
            given |= headers.merged({}, {name: value}, brand="")
        except Invalid as refusal:
            plan.gaps.append(f"Its header {name} could not be copied: {refusal.detail}")
    saved = {name.lower() for name in ours.headers} if ours else set()
    for name in theirs.sensitive:
        if name.lower() in saved:
            given[name] = headers.MASK
        elif not (ours and ours.oauth2 and name.lower() == "authorization"):
            plan.gaps.append(f"The value of its header {name} could not be copied. Set it again.")
