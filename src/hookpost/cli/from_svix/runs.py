"""What one run of the import is asked to do, and what it has to report."""

from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from hookpost.cli.from_svix.svix_api import Resource, Source
from hookpost.client import Client

# What "differs" is applied only with `--update`.
Verdict = Literal["disabled", "left out", "refused", "differs"]


@dataclass(frozen=True)
class Run:
    source: Source
    client: Client
    svix_ids: bool
    keep_retries: bool
    update: bool
    dry_run: bool

    @property
    def applies_differences(self) -> bool:
        return self.update and not self.dry_run

    def name(self, theirs: Resource) -> str:
        """The tenant id of an application, or the external id of an endpoint."""
        return theirs.id if self.svix_ids else theirs.uid or theirs.id


class Note(Struct, frozen=True):
    subject: str
    verdict: Verdict
    reason: str


@dataclass
class Copied:
    """The result for one event type, or for one application with its endpoints."""

    whole: bool = True
    added: int = 0  # endpoints
    existing: int = 0
    notes: list[Note] = field(default_factory=list)
    not_compared: list[str] = field(default_factory=list)

    def note(self, subject: str, verdict: Verdict, reason: str) -> None:
        self.notes.append(Note(subject, verdict, reason))
