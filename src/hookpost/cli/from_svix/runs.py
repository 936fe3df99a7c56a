"""The settings of one run of the import, and the results that it reports."""

from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from hookpost.cli.from_svix.svix_api import Resource, SvixApi
from hookpost.client import Client

# What a note says about its subject. "disabled": the endpoint is disabled in Hookpost. "left out":
# it is skipped on purpose. "refused": it could not be copied. "differs": it does not match Svix,
# and is changed only with `--update`.
Verdict = Literal["disabled", "left out", "refused", "differs"]


@dataclass(frozen=True)
class ImportRun:
    """The two APIs and the command's options. `svix_ids` is true for `--ids svix`."""

    source: SvixApi
    client: Client
    svix_ids: bool
    keep_retries: bool
    update: bool
    dry_run: bool

    @property
    def applies_differences(self) -> bool:
        return self.update and not self.dry_run

    def name(self, theirs: Resource) -> str:
        """Return the tenant id for a Svix application, or the external id for a Svix endpoint."""
        return theirs.id if self.svix_ids else theirs.uid or theirs.id


class Note(Struct, frozen=True):
    """A line of the report, about one event type, application, endpoint or destination."""

    subject: str
    verdict: Verdict
    reason: str


@dataclass
class CopyResult:
    """The result of copying one event type, or one application with its endpoints."""

    is_copied: bool = True  # false if the event type or application was left out or refused
    added: int = 0  # the number of endpoints that were added
    existing: int = 0  # the number of endpoints that Hookpost already had
    notes: list[Note] = field(default_factory=list)
    # The values of existing endpoints that could not be compared with Svix's, because Hookpost's
    # API masks them. There is one description, such as "header values", for each endpoint and kind.
    not_compared: list[str] = field(default_factory=list)

    def note(self, subject: str, verdict: Verdict, reason: str) -> None:
        self.notes.append(Note(subject, verdict, reason))
