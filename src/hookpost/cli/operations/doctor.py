"""`hookpost doctor`."""

from collections.abc import Callable, Iterator
from typing import Annotated

import typer
from msgspec import Struct

from hookpost.cli.operations.doctor_checks import CHECKS, CLEANUP, Check, Checkup, Unwell
from hookpost.cli.options import AsJson
from hookpost.cli.output import Failure, counted, out, print_json, text
from hookpost.client import Client
from hookpost.transport import ApiError, HookpostError

_PASSED, _FAILED, _SKIPPED = "ok", "failed", "skipped"


class Finding(Struct, frozen=True, omit_defaults=True):
    check: str
    result: str
    problem: str | None = None
    cure: str | None = None


def doctor(
    # After two minutes the monitor replaces a lost wake-up, which would hide the fault.
    wait: Annotated[
        int, typer.Option(min=1, max=110, help="Seconds to wait for each step of the stack.")
    ] = 60,
    as_json: AsJson = False,
) -> None:
    """Prove that a deployed stack works, and name what does not.

    It needs an admin key. It uses a throwaway tenant, which it erases, and sends to no receiver
    but the stack's own API.
    """
    checkup = Checkup(Client(retries=2), wait)
    findings: list[Finding] = []

    def note(finding: Finding) -> None:
        findings.append(finding)
        if not as_json:
            _show(finding)

    if not as_json:
        out.print(f"Checking {checkup.url} as the tenant {checkup.tenant}.")
    try:
        for finding in _findings(checkup):
            note(finding)
    finally:  # also after Ctrl-C
        if checkup.may_have_stored:
            note(_run(CLEANUP, checkup))
    if as_json:
        print_json({"tenant": checkup.tenant, "checks": findings})
    if failed := sum(finding.result == _FAILED for finding in findings):
        raise Failure(f"{counted(failed, 'check')} failed. The output LogGroup has the errors.")


def _findings(checkup: Checkup) -> Iterator[Finding]:
    passed: set[Callable[[Checkup], None] | None] = {None}
    for check in CHECKS:
        finding = _run(check, checkup) if check.needs in passed else Finding(check.name, _SKIPPED)
        if finding.result == _PASSED:
            passed.add(check.run)
        yield finding


def _run(check: Check, checkup: Checkup) -> Finding:
    try:
        check.run(checkup)
    except (Unwell, HookpostError) as error:
        cure = _special_cure(error) or check.cure.format(tenant=checkup.tenant)
        return Finding(check.name, _FAILED, str(error), cure)
    return Finding(check.name, _PASSED)


def _special_cure(error: Unwell | HookpostError) -> str | None:
    """Where the error says more than which check it struck."""
    if isinstance(error, Unwell):
        return error.cure
    if not isinstance(error, ApiError) or (error.code is None and error.status in (403, 404)):
        return "Set HOOKPOST_URL to the output ApiUrl. A custom domain must point at DomainTarget."
    if error.status in (401, 403):
        return "Set HOOKPOST_API_KEY to an admin key. The output AdminKeyCommand prints one."
    if error.field == "url":
        return "The stack may not send to its own address. See AllowedNetworks and AllowHttp."
    if error.status == 429:
        return "Requests are being throttled. Raise ApiRateLimit, or the account's Lambda quota."
    return None


def _show(finding: Finding) -> None:
    out.print(f"{finding.result:<8} {finding.check}")
    if finding.result == _FAILED:
        out.print(f"{'':<8} {text(finding.problem)}\n{'':<8} Likely cure: {finding.cure}")
