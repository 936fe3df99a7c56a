"""The `hookpost import svix` command, with its progress display and its report."""

import os
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from hookpost.cli import options, output
from hookpost.cli.endpoints import updates
from hookpost.cli.from_svix import copying
from hookpost.cli.from_svix.runs import CopyResult, ImportRun
from hookpost.cli.from_svix.svix_api import Application, SvixApi
from hookpost.cli.options import AsJson
from hookpost.cli.output import Failure, counted, err, out
from hookpost.client import Client
from hookpost.transport import HookpostError
from hookpost_core.runtime.concurrency import chunks, map_concurrently

app = typer.Typer(no_args_is_help=True, help="Copy from another sender.")

_APPLICATIONS_PER_PROGRESS_LINE = 25


class Ids(StrEnum):
    UID = "uid"
    SVIX = "svix"


@app.command()
def svix(
    *,
    url: Annotated[str, typer.Option("--from", metavar="URL", help="The address of Svix's API.")],
    ids: Annotated[
        Ids, typer.Option(help="What your code calls applications and endpoints by.")
    ] = Ids.UID,
    apps: Annotated[
        list[str] | None,
        typer.Option(
            "--app", metavar="ID", help="Only this application, by id or uid. Repeatable."
        ),
    ] = None,
    keep_retries: Annotated[
        bool, typer.Option("--keep-retries", help="Give endpoints Svix's schedule and timeout.")
    ] = False,
    update: Annotated[
        bool, typer.Option("--update", help="Make what is already here match Svix.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check everything and change nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Copy event types, applications and endpoints from Svix, with its token in `SVIX_AUTH_TOKEN`.

    An endpoint that cannot be copied completely is added disabled, and is named. A second run adds
    what is new at Svix. Where something differs from Svix, the command says how and fails, unless
    `--update` is given. It also fails if something could not be copied at all.
    """
    source = SvixApi(url, os.environ.get("SVIX_AUTH_TOKEN", ""))
    run = ImportRun(source, Client(), ids is Ids.SVIX, keep_retries, update, dry_run)
    existing_types = {event_type.name for event_type in run.client.event_types(brief=True)}
    listed = _list_applications(source, apps)
    types = [
        _print_notes(copying.copy_event_type(run, theirs, exists=theirs.name in existing_types))
        for theirs in source.event_types()
        # With `--app`, an event type that is already here is left alone, because customers who have
        # moved earlier may rely on it.
        if not (apps and theirs.name in existing_types)
    ]
    applications = list(_copy_applications(run, listed))

    notes = [note for copied in (*types, *applications) for note in copied.notes]
    verdicts = Counter(verdict for _, verdict in {(n.subject, n.verdict) for n in notes})
    counts = {
        "eventTypes": sum(copied.is_copied for copied in types),
        "applications": sum(copied.is_copied for copied in applications),
        "added": sum(copied.added for copied in applications),
        "existing": sum(copied.existing for copied in applications),
        "different": verdicts["differs"],
        "updated": verdicts["differs"] if update else 0,
    }
    if as_json:
        output.print_json(counts | {"notes": notes})
    else:
        _summarize(counts, verdicts["disabled"], dry_run=dry_run)
    masked = (what for copied in applications for what in copied.not_compared)
    updates.print_not_compared(masked, "Svix", written=run.applies_differences)
    problems = []
    if verdicts["refused"]:
        problems.append(f"{verdicts['refused']:,} refused. Mend what is named and run it again.")
    if verdicts["differs"] and not update:
        problems.append(
            f"{verdicts['differs']:,} left different from Svix. Pass --update to apply Svix's."
        )
    if problems:
        raise Failure(" ".join(problems))


def _list_applications(source: SvixApi, apps: list[str] | None) -> list[Application]:
    if not apps:
        err.print("Listing the applications.")
        return list(source.applications())
    # An empty `--app`, as from a shell variable that is not set, must not select every application.
    if not (names := options.split_names(",".join(apps))):
        raise typer.BadParameter("--app needs the id or uid of an application.")
    return list({found.id: found for found in map(source.application, names)}.values())


def _summarize(counts: dict[str, int], disabled: int, *, dry_run: bool) -> None:
    out.print(
        f"{'Would copy' if dry_run else 'Copied'} {counted(counts['eventTypes'], 'event type')}, "
        f"{counted(counts['applications'], 'application')} and "
        f"{counted(counts['added'] + counts['existing'], 'endpoint')} ({counts['added']:,} new)."
    )
    if counts["updated"]:
        out.print(
            f"{'Would update' if dry_run else 'Updated'} {counts['updated']:,} that differed."
        )
    if disabled:
        out.print(f"Disabled, for the reasons above: {counted(disabled, 'endpoint')}.")


def _copy_applications(run: ImportRun, listed: list[Application]) -> Iterator[CopyResult]:
    copy, done = partial(copying.copy_application, run), 0
    with output.progress() as bar:
        task = bar.add_task("", total=len(listed))
        for chunk in chunks(listed, options.CONCURRENT_CALLS):
            try:
                yield from map(_print_notes, map_concurrently(copy, chunk))
            except (Failure, HookpostError) as error:
                raise Failure(
                    f"{error} It stopped after {done:,} of {counted(len(listed), 'application')}. "
                    "Run it again to go on."
                ) from None
            done += len(chunk)
            progress = f"{done:,} of {counted(len(listed), 'application')}"
            bar.update(task, completed=done, description=progress)
            if bar.disable and (done % _APPLICATIONS_PER_PROGRESS_LINE == 0 or done == len(listed)):
                err.print(progress)


def _print_notes(copied: CopyResult) -> CopyResult:
    """Print a result's notes, and return the result."""
    for note in copied.notes:
        err.print(output.one_line(f"{note.subject}: {note.verdict}. {note.reason}"))
    return copied
