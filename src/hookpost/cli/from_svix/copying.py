"""Copying Svix's event types, and its applications as tenants.

Every step is safe to repeat, so a second run finishes an interrupted one. What is already in the
stack (the deployment of Hookpost) changes only with `--update`.
"""

from hookpost.cli.endpoints.differences import Difference
from hookpost.cli.event_types import stored_event_types
from hookpost.cli.from_svix.endpoint_copying import EndpointCopier
from hookpost.cli.from_svix.runs import CopyResult, ImportRun, Note
from hookpost.cli.from_svix.svix_api import Application, EventType
from hookpost.transport import ApiError
from hookpost_core.model import ids, labels, text
from hookpost_core.model.event import event_types
from hookpost_core.model.event.event_types import EventTypeFields
from hookpost_core.model.refusals import Refusal
from hookpost_core.svix import schemas


def copy_event_type(run: ImportRun, theirs: EventType, *, exists: bool) -> CopyResult:
    """Add an event type, or compare it with the stack's if it `exists` there.

    A type that Svix hides, by archiving it or behind a feature flag, is not added.
    """
    subject = f"event type {theirs.name}"
    if theirs.archived or theirs.feature_flag or theirs.feature_flags:
        how = "archived" if theirs.archived else "behind a feature flag"
        if not exists:
            return CopyResult(False, notes=[Note(subject, "left out", f"It is {how}.")])
        if run.applies_differences:
            run.client.delete_event_type(theirs.name)
        reason = f"At Svix it is {how}, so --update deletes it here."
        return CopyResult(False, notes=[Note(subject, "differs", reason)])
    schema, example = schemas.latest(theirs.schemas)
    fields = EventTypeFields(None, theirs.description, schema, example, theirs.deprecated)
    try:
        wanted = event_types.checked(theirs.name, fields)
    except Refusal as refusal:
        return CopyResult(False, notes=[Note(subject, "refused", refusal.detail)])
    copied = CopyResult()
    if exists:
        ours = stored_event_types.get(run.client, wanted.name)
        for part in ("description", "schema", "example", "deprecated"):
            if getattr(ours, part) != getattr(wanted, part):
                copied.note(subject, "differs", f"{part} differs.")
    if (copied.notes and run.applies_differences) or not (exists or run.dry_run):
        stored_event_types.put(run.client, wanted)
    return copied


def copy_application(run: ImportRun, app: Application) -> CopyResult:
    """Copy an application as a tenant, and then its endpoints."""
    subject, copied = f"application {run.name(app)}", CopyResult()
    try:
        differences = _copy_tenant(run, app)
    except Refusal as refusal:
        return CopyResult(False, notes=[Note(subject, "refused", refusal.detail)])
    for difference in differences:
        copied.note(subject, "differs", f"{difference.described('Svix')}.")
    if app.rate:
        reason = f"Its throttleRate of {app.rate} is not kept. Give its endpoints a rateLimit."
        copied.note(subject, "left out", reason)
    EndpointCopier(run, app, copied).copy_all()
    return copied


def _copy_tenant(run: ImportRun, app: Application) -> list[Difference]:
    """Add the application's tenant, or return how the existing tenant differs from Svix.

    With `--update`, a tenant that differs is also overwritten.
    """
    tenant = ids.tenant_id(run.name(app), or_operator=False)
    name, metadata = text.optional("name", app.name, 256), labels.metadata(app.metadata)
    try:
        ours = run.client.tenant(tenant)
    except ApiError as error:
        if error.status != 404:
            raise
        ours = None
    differences = []
    writes = not run.dry_run
    # A tenant with no name or metadata, such as one made by its first event or endpoint, has
    # nothing to lose, so it is written even without `--update`.
    if ours and (ours.name or ours.metadata):
        both = (
            Difference("name", ours.name, name),
            Difference("metadata", ours.metadata, metadata),
        )
        differences = [each for each in both if each.current != each.wanted]
        writes = bool(differences) and run.applies_differences
    if writes:
        email = ours.email if ours else None
        run.client.put_tenant(tenant, name=name, email=email, metadata=metadata)
    return differences
