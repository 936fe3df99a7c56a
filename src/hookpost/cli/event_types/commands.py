"""`hookpost event-types` and its subcommands. `import` has its own module."""

import textwrap
from typing import Annotated

import typer
from msgspec import UNSET

from hookpost.cli import output
from hookpost.cli.event_types import import_command
from hookpost.cli.options import AsJson
from hookpost.cli.output import out
from hookpost.client import Client
from hookpost_core.model.json_text import raw_json
from hookpost_core.model.text import printable

app = typer.Typer(help="List, show, import and delete event types.")

Name = Annotated[str, typer.Argument(help="The type's name, like invoice.paid.")]


@app.callback(invoke_without_command=True)
def list_by_default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_event_types(as_json)


@app.command("list")
def list_event_types(as_json: AsJson = False) -> None:
    """List the event types. This is the default.

    With `--json` they come with their schemas and examples, in a form that `import` reads.
    """
    found = list(Client().event_types(brief=not as_json))
    if as_json:
        output.print_json(found)
    else:
        rows = (
            (t.name, "yes" if t.deprecated else None, textwrap.shorten(t.description or "", 80))
            for t in found
        )
        output.print_table(("NAME", "DEPRECATED", "DESCRIPTION"), rows, "No event types.")


@app.command()
def show(name: Name, as_json: AsJson = False) -> None:
    """Show an event type with its schema and its example."""
    found = Client().event_type(name)
    if as_json:
        output.print_json(found)
        return
    deprecated = "yes" if found.deprecated else "no"
    output.print_fields({"Name": name, "Description": found.description, "Deprecated": deprecated})
    for heading, part in (("Schema", found.schema), ("Example", found.example)):
        if part is not UNSET:
            out.print(f"\n{heading}\n{printable(raw_json.respaced(part).decode())}")


app.command("import")(import_command.import_event_types)


@app.command()
def delete(name: Name) -> None:
    """Delete an event type. Events of that type can still be published."""
    Client().delete_event_type(name)
    out.print(f"Deleted {name}.")
