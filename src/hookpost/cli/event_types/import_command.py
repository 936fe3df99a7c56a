"""`hookpost event-types import`: add or replace the event types of a file."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer
from msgspec import UNSET, Struct
from msgspec.structs import replace

from hookpost.cli import output
from hookpost.cli.event_types import files, stored_event_types
from hookpost.cli.input_files import json_documents, records
from hookpost.cli.openapi.webhooks import Entry
from hookpost.cli.options import AsJson
from hookpost.cli.output import Failure, counted, err, out
from hookpost.client import Client
from hookpost_core.model.event import event_types
from hookpost_core.model.event.event_types import MAX_DESCRIPTION_LENGTH, EventType, EventTypeFields
from hookpost_core.model.refusals import Invalid, Refusal

_Outcome = Literal["added", "changed", "unchanged", "repeated", "refused"]


class _Result(Struct, frozen=True):
    where: str  # a line of the file, or the key of a webhook in an OpenAPI document
    name: str | None
    outcome: _Outcome
    notes: list[str]


def import_event_types(
    file: Annotated[
        Path,
        typer.Argument(
            exists=True,
            dir_okay=False,
            allow_dash=True,
            help="JSON Lines, a JSON list, or OpenAPI in JSON or YAML; - is standard input.",
        ),
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check every type and change nothing.")
    ] = False,
    whole_body: Annotated[
        bool,
        typer.Option(
            "--whole-body", help="Take an OpenAPI body as the data even if it is an envelope."
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Add or replace event types from a file.

    A record has `name`, and may have `description`, `schema`, `example` and `deprecated`. From an
    OpenAPI document, `webhooks` and `x-webhooks` are read. A schema or example over the size limit
    is named and left out. The same file can be imported again, and types that it does not name stay
    as they are.
    """
    client = Client()
    results = []
    with output.progress() as bar:
        task = bar.add_task("Reading", total=None)
        with records.lines_of(file, bar, task) as lines:
            entries = files.entries(lines, whole_body=whole_body)
        if not entries:
            raise Failure("The file holds no event types. OpenAPI has them under webhooks.")
        importer = _Importer(client, dry_run=dry_run)
        bar.reset(task, total=len(entries))
        for entry in entries:
            results.append(result := importer.import_entry(entry))
            place = ": ".join(filter(None, dict.fromkeys((result.where, result.name))))
            for note in result.notes:
                err.print(output.one_line(f"{place[:200]}: {note}"))
            bar.update(task, advance=1, description=f"{len(results):,} of {len(entries):,}")

    counts = Counter(result.outcome for result in results)
    unwrapped = len({entry.where for entry in entries if entry.unwrapped})
    if as_json:
        totals = {name: counts[name] for name in ("added", "changed", "unchanged", "refused")}
        output.print_json({**totals, "unwrapped": unwrapped, "eventTypes": results})
    else:
        add, change = ("Would add", "change") if dry_run else ("Added", "changed")
        out.print(
            f"{add} {counted(counts['added'], 'event type')} and {change} {counts['changed']:,}. "
            f"Unchanged: {counts['unchanged']:,}."
        )
    if unwrapped:
        err.print(
            f"The body of {counted(unwrapped, 'webhook')} is an envelope, so only its data is "
            "taken. Pass --whole-body if the stack sends without an envelope."
        )
    if counts["refused"]:
        raise Failure(
            f"{counted(counts['refused'], 'event type')} refused. Mend the file and run it again."
        )


class _Importer:
    def __init__(self, client: Client, *, dry_run: bool) -> None:
        self._client, self._dry_run = client, dry_run
        self._existing = {found.name for found in client.event_types(brief=True)}
        self._imported: dict[str, tuple[EventType, _Result]] = {}

    def import_entry(self, entry: Entry) -> _Result:
        if entry.fields is None:
            return _Result(entry.where, None, "refused", entry.notes)
        try:
            wanted, notes = _fit_to_limits(entry.fields)
        except Refusal as refusal:
            return _Result(entry.where, entry.fields.name, "refused", [refusal.detail])
        notes = entry.notes + notes
        if wanted.name in self._imported:
            return self._repeat_result(entry.where, wanted, notes)
        result = _Result(entry.where, wanted.name, self._store(wanted), notes)
        self._imported[wanted.name] = wanted, result
        return result

    def _repeat_result(self, where: str, wanted: EventType, notes: list[str]) -> _Result:
        """Return the result for a name that the file has already given.

        The first entry is kept. The repeat is rejected only if its content differs from the first.
        """
        earlier, first = self._imported[wanted.name]
        earlier_parts, new_parts = _comparable_parts(earlier), _comparable_parts(wanted)
        if differing := [part for part in earlier_parts if earlier_parts[part] != new_parts[part]]:
            place = "" if first.where == where else f" ({first.where})"
            note = (
                f"name is given twice in the file, with another {', '.join(differing)}. "
                f"The first one{place} counts."
            )
            return _Result(where, wanted.name, "refused", [note])
        already_printed = first.notes if first.where == where else []
        return _Result(
            where, wanted.name, "repeated", [n for n in notes if n not in already_printed]
        )

    def _store(self, wanted: EventType) -> _Outcome:
        known = wanted.name in self._existing
        if known and stored_event_types.get(self._client, wanted.name) == wanted:
            return "unchanged"
        if not self._dry_run:
            stored_event_types.put(self._client, wanted)
        return "changed" if known else "added"


def _comparable_parts(event_type: EventType) -> dict[str, object]:
    """Return an event type's parts, parsed so that white space and key order do not count."""
    return {
        "description": event_type.description,
        "schema": json_documents.from_json((event_type.schema or b"null").decode()),
        # The list around the example keeps an example of `null` distinct from no example.
        "example": event_type.example and [json_documents.from_json(event_type.example.decode())],
        "deprecated flag": event_type.deprecated,
    }


def _fit_to_limits(fields: EventTypeFields) -> tuple[EventType, list[str]]:
    """Return the event type in a form that the API accepts, and a note on each change.

    A long description is cut, and a schema or example that the API would reject is left out.
    """
    if (name := fields.name) is None:
        raise Invalid("name", "is required.")
    notes = []
    description = (fields.description or "").strip().encode(errors="replace").decode()
    if len(description) > MAX_DESCRIPTION_LENGTH:
        description = description[: MAX_DESCRIPTION_LENGTH - 1] + "…"
        notes.append(f"The description is cut to {MAX_DESCRIPTION_LENGTH:,} characters.")
    fields = replace(fields, description=description)
    while True:
        try:
            return event_types.checked(name, fields), notes
        except Refusal as refusal:
            if refusal.field not in ("schema", "example"):
                raise
            notes.append(f"The {refusal.detail} It is left out.")
            fields = replace(fields, **{refusal.field: UNSET})
