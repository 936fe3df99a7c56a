"""`hookpost rejects`: list, resend and delete the intake queue's unpublished messages.

The intake queue is the SQS queue through which events can be published without calling the API.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from hookpost.cli.operations import rejects_queue
from hookpost.cli.operations.aws_access import Region, Stack
from hookpost.cli.operations.rejects_queue import Reject, RejectsQueue
from hookpost.cli.options import AsJson, Limit
from hookpost.cli.output import Failure, counted, err, out, print_json, print_table

app = typer.Typer(
    no_args_is_help=True,
    help="Messages of the intake queue that were not published. Uses your AWS credentials.",
)

Ids = Annotated[list[str] | None, typer.Argument(metavar="[ID]…", help="As `list` shows them.")]
Every = Annotated[bool, typer.Option("--all", help="Every reject.")]
Local = Annotated[
    bool, typer.Option("--local", help="Those of the `hookpost dev` at HOOKPOST_URL.")
]


@app.command("list")
def list_rejects(
    limit: Limit = 100,
    stack: Stack = "hookpost",
    region: Region = None,
    local: Local = False,
    as_json: AsJson = False,
) -> None:
    """List rejected messages with their reasons. `--json` adds their bodies."""
    with rejects_queue.opened(stack, region, local) as queue:
        found = sorted(islice(queue, limit or None), key=lambda reject: reject.sent_at)
    if as_json:
        print_json(found)
    else:
        rows = ((reject.id, reject.sent_at, reject.reason) for reject in found)
        print_table(("Id", "Time", "Reason"), rows, "There are no rejects.")
    if limit and len(found) == limit:
        err.print("There may be more. --limit 0 lists all.")


@app.command()
def resend(
    ids: Ids = None,
    every: Every = False,
    body: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A mended message, in place of one reject."),
    ] = None,
    stack: Stack = "hookpost",
    region: Region = None,
    local: Local = False,
) -> None:
    """Move rejects back to the intake queue, each with its original idempotency key."""
    _require_ids_or_all(ids, every)
    if body and len(ids or ()) != 1:
        raise typer.BadParameter("--body goes with one id.")
    mended = _read_body(body) if body else None
    sent: set[tuple[str, int]] = set()
    with rejects_queue.opened(stack, region, local) as queue:
        for reject in _chosen(queue, ids):
            # A message that is still invalid is rejected again at once, under a new id. So that
            # `--all` does not resend it for ever, it is recognised by its idempotency key and body.
            identity = (reject.default_key, hash(reject.body))
            if ids or identity not in sent:
                queue.resend(reject, mended or reject.body)
                sent.add(identity)
    out.print(f"Sent {counted(len(sent), 'message')} again. What is still bad will return.")


@app.command()
def delete(
    ids: Ids = None,
    every: Every = False,
    stack: Stack = "hookpost",
    region: Region = None,
    local: Local = False,
) -> None:
    """Delete rejects for good. Their events are never published."""
    _require_ids_or_all(ids, every)
    deleted = 0
    with rejects_queue.opened(stack, region, local) as queue:
        for reject in _chosen(queue, ids):
            queue.delete(reject)
            deleted += 1
    out.print(f"Deleted {counted(deleted, 'reject')}.")


def _require_ids_or_all(ids: list[str] | None, every: bool) -> None:
    if bool(ids) == every:
        raise typer.BadParameter("Give either ids or --all.")


def _read_body(file: Path) -> str:
    try:
        text = file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Failure(f"{file} is not UTF-8.") from None
    if not text.strip():
        raise Failure(f"{file} is empty.")
    return text


def _chosen(queue: RejectsQueue, ids: list[str] | None) -> Iterator[Reject]:
    """Return the rejects with these ids, or all rejects if there are no ids.

    Every id is looked up first, so a wrong id stops the command before it has changed anything.
    """
    if not ids:
        return iter(queue)
    wanted = set(ids)
    found = list(islice((reject for reject in queue if reject.id in wanted), len(wanted)))
    if missing := sorted(wanted - {reject.id for reject in found}):
        raise Failure(f"There is no reject {', '.join(missing)}. Nothing was changed.")
    return iter(found)
