"""`hookpost publish`."""

import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from msgspec import Raw
from msgspec.structs import replace

from hookpost import publishing
from hookpost.cli import options, output
from hookpost.cli.events import publish_runs
from hookpost.cli.events.publish_runs import Run
from hookpost.cli.input_files import records
from hookpost.cli.input_files.records import Refused
from hookpost.cli.options import AsJson
from hookpost.cli.output import Failure, counted, err, out
from hookpost.client import Client
from hookpost.resources import NewEvent
from hookpost.transport import ApiError, passing
from hookpost_core.model.json_text import raw_json
from hookpost_core.model.structs import Input

_FIELDS = "tenant, type, data, idempotencyKey, channels and tags"


class _Line(Input, frozen=True):
    data: Raw
    tenant: str | None = None
    type: str | None = None
    idempotency_key: str | None = None
    channels: list[str] | None = None
    tags: list[str] | None = None


@dataclass(frozen=True)
class _Numbered:
    line: int
    event: NewEvent
    has_own_key: bool


def publish(
    file: Annotated[
        Path | None,
        typer.Argument(
            exists=True,
            dir_okay=False,
            allow_dash=True,
            help="JSON or JSON Lines; - is standard input.",
        ),
    ] = None,
    *,
    tenant: Annotated[
        str | None, typer.Option("--tenant", "-t", help="Also for lines that name none.")
    ] = None,
    type: Annotated[
        str | None, typer.Option(help="Like invoice.paid. Also for lines that name none.")
    ] = None,
    data: Annotated[str | None, typer.Option(help="One event's JSON.")] = None,
    idempotency_key: Annotated[str | None, typer.Option(help="For the event of --data.")] = None,
    channels: Annotated[
        str | None, typer.Option(metavar="A,B", help="Also for lines that name none.")
    ] = None,
    tags: Annotated[
        list[str] | None, typer.Option("--tag", help="Repeatable. Also for lines that name none.")
    ] = None,
    run: Annotated[
        str, typer.Option(metavar="NAME", help="Skip what a run of this name has published.")
    ] = "",
    as_json: AsJson = False,
) -> None:
    """Publish one event, or a file of them.

    Each event in a file is `{"tenant": …, "type": …, "data": …}`, with an optional
    `idempotencyKey`, `channels` and `tags`.

    One without a key is skipped only if the same file, untouched, or the same
    `--run` has published it. A run that does not finish prints the `--run` to go on with.
    """
    channel_names = options.channels(channels) or None
    if data is not None:
        if file or not tenant or not type:
            raise typer.BadParameter("--data goes with --tenant and --type, and without a file.")
        event = NewEvent(
            tenant,
            type,
            data.encode(errors="surrogateescape"),
            idempotency_key,
            channel_names,
            tags,
        )
        with publish_runs.unwinding_on_signals():
            _publish_one(event, Run(run or publish_runs.new_name()), as_json=as_json)
        return
    if idempotency_key is not None:
        raise typer.BadParameter(
            "--idempotency-key goes with --data. In a file, give each event its own."
        )
    if file is None and sys.stdin.isatty():
        raise typer.BadParameter("Give a file, or --tenant, --type and --data.")
    path = file or Path("-")
    with publish_runs.unwinding_on_signals():
        _publish_file(
            path,
            _Line(Raw(), tenant, type, None, channel_names, tags),
            Run(run or publish_runs.name_for(path)),
            as_json=as_json,
        )


def _publish_one(event: NewEvent, run: Run, *, as_json: bool) -> None:
    client = Client()
    has_own_key = event.idempotency_key is not None
    if not has_own_key:
        with suppress(msgspec.DecodeError, RecursionError):  # the client says what is wrong with it
            key = run.next_key(event)
            event = replace(event, idempotency_key=key)
    try:
        (result,) = client.publish_batch([event])
        if result.error:
            raise ApiError(result.error)
    except BaseException as error:
        if _may_have_been_stored(error) and not has_own_key:
            run.say_how_to_go_on()
        raise
    assert result.event is not None
    if as_json:
        output.print_json(result.event)
    else:
        verb = "Published" if result.status == 202 else "Already published as"
        out.print(
            f"{verb} {result.event.id} to {counted(len(result.event.deliveries), 'endpoint')}."
        )


def _may_have_been_stored(error: BaseException) -> bool:
    return not isinstance(error, ApiError) or passing(error)


def _publish_file(path: Path, defaults: _Line, run: Run, *, as_json: bool) -> None:
    client = Client()
    tally: Counter[str] = Counter()
    refused: list[Refused] = []
    in_flight: deque[_Numbered] = deque()
    read_to_the_end = False

    def refuse(refusal: Refused) -> None:
        refused.append(refusal)
        err.print(f"line {refusal.line}: {output.text(refusal.detail)}")

    def sendable(lines: records.Lines) -> Iterator[NewEvent]:
        for found in _events(records.json_records(lines), defaults, run):
            if isinstance(found, Refused):
                refuse(found)
            else:
                in_flight.append(found)
                yield found.event

    try:
        with (
            output.progress() as bar,
            records.lines_of(path, bar, task := bar.add_task("", total=None)) as lines,
        ):
            for result in publishing.in_batches(client.transport, sendable(lines)):
                sent = in_flight.popleft()
                # A run's key is made from the content, so only the spacing can be in conflict.
                respaced = result.status == 409 and not sent.has_own_key
                if result.error and not respaced:
                    refuse(Refused(sent.line, result.error.detail))
                else:
                    tally["published" if result.status == 202 else "skipped"] += 1
                bar.update(task, description=counted(tally.total(), "event"))
        read_to_the_end = True
    finally:
        if tally or refused or in_flight:
            unfinished = run if refused or not read_to_the_end else None
            _summarize(tally, refused, unfinished, as_json=as_json)
    if not tally and not refused:
        raise Failure("The input holds no events. Give a file that does, or --data.")
    if refused:
        raise Failure(f"{counted(len(refused), 'event')} refused.")


def _summarize(
    tally: Counter[str], refused: list[Refused], unfinished: Run | None, *, as_json: bool
) -> None:
    if unfinished:  # first, because a closed standard output would keep it from being said
        unfinished.say_how_to_go_on()
    published, skipped = tally["published"], tally["skipped"]
    if as_json:
        in_order = sorted(refused, key=lambda refusal: refusal.line)
        summary = {"published": published, "skipped": skipped, "refused": in_order}
        output.print_json(summary | ({"run": unfinished.name} if unfinished else {}))
    else:
        out.print(f"Published {counted(published, 'event')}, skipped {skipped:,} published before.")


def _events(
    json_records: Iterable[tuple[int, Raw] | Refused], defaults: _Line, run: Run
) -> Iterator[_Numbered | Refused]:
    for record in json_records:
        if isinstance(record, Refused):
            yield record
            continue
        number, raw = record
        try:
            line = raw_json.decode(raw, _Line)
        except (msgspec.ValidationError, UnicodeDecodeError) as error:
            yield Refused(number, f"{error}. An event has {_FIELDS}.")
            continue
        tenant, type = line.tenant or defaults.tenant, line.type or defaults.type
        if not tenant or not type:
            missing = "type" if tenant else "tenant"
            yield Refused(number, f"{missing} is required. Add it, or pass --{missing}.")
            continue
        channels = defaults.channels if line.channels is None else line.channels
        tags = defaults.tags if line.tags is None else line.tags
        event = NewEvent(tenant, type, line.data, line.idempotency_key, channels, tags)
        has_own_key = line.idempotency_key is not None
        if not has_own_key:
            event = replace(event, idempotency_key=run.next_key(event))
        yield _Numbered(number, event, has_own_key)
