"""`hookpost endpoints export`."""

from typing import Annotated

import typer

from hookpost.cli import options, output
from hookpost.cli.endpoints import rows
from hookpost.cli.output import counted, err
from hookpost.client import Client
from hookpost.resources import ExportedEndpoint
from hookpost_core.runtime.concurrency import chunks, map_concurrently


def export_endpoints(
    tenant: Annotated[
        str | None, typer.Option("--tenant", "-t", help="Only this tenant's.")
    ] = None,
) -> None:
    """Print endpoints with their signing secrets, as JSON Lines that `endpoints import` reads.

    It needs an admin key, and each reading of a secret is recorded. Header values, credentials in
    URLs, OAuth secrets and Ed25519 keys are never given out. Each is named on standard error.
    """
    client = Client()
    # Asking for the tenant first makes a misspelt id an error, and not an empty file.
    tenants = client.tenants() if tenant is None else [client.tenant(tenant)]
    exported = incomplete = 0
    for some in chunks(sorted(found.id for found in tenants), options.AT_ONCE):
        for id, these in zip(some, map_concurrently(client.export_endpoints, some), strict=True):
            for one in these:
                _print(id, one)
            exported += len(these)
            incomplete += sum(bool(one.withheld) for one in these)
    lacking = f", of which {incomplete:,} without what is named above" if incomplete else ""
    err.print(f"Exported {counted(exported, 'endpoint')}{lacking}.")


def _print(tenant: str, exported: ExportedEndpoint) -> None:
    fields = {name: value for name, value in exported.endpoint.items() if name != "kind"}
    fields["bodyTemplate"] = rows.exact_template(fields["bodyTemplate"])
    output.print_json({"tenant": tenant, "url": fields["url"], **fields})
    if exported.withheld:
        err.print(
            output.text(f"{tenant}/{exported.id}: not given: {', '.join(exported.withheld)}.")
        )
