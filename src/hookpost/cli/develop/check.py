"""`hookpost check`: send a receiver valid and forged requests, and report how it answers."""

import base64
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import msgspec
import typer
from msgspec.structs import replace
from rich.text import Text

from hookpost.cli import options, output
from hookpost.cli.develop.receiver import Receiver
from hookpost.cli.options import AsJson, Insecure
from hookpost.cli.output import Failure, out
from hookpost_core.model import ids
from hookpost_core.model.attempt.attempts import Outcome, is_success
from hookpost_core.model.delivery import signed_requests, transitions
from hookpost_core.model.delivery.signed_requests import SignedRequest
from hookpost_core.model.endpoint.endpoints import Config, Endpoint, Rotation, SigningKeys
from hookpost_core.model.event import events
from hookpost_core.model.event.events import Event
from hookpost_core.model.refusals import Refusal
from hookpost_core.model.request import ed25519, signatures
from hookpost_core.model.request.signatures import NamedSignature
from hookpost_core.model.times import END_OF_TIME, HOUR, Millis
from hookpost_core.runtime.concurrency import map_concurrently

TIMEOUT_SECONDS = 10
MAX_ANSWER_MS = 3000
_CURE_TOO_SLOW = (
    f"Answer within {MAX_ANSWER_MS // 1000} s: store the event, answer, and work from a queue."
)
_CURE_NOT_ACCEPTED = (
    "Check the URL and the secret, verify the raw bytes of the body, "
    "and answer 2xx, also to types that you ignore."
)
_CURE_WANTS_SVIX = (
    "It wants svix-id, svix-timestamp and svix-signature, and needs no change for that. Give its "
    'endpoint extraSignature "svix", and check it with --extra-signature svix.'
)
_PUBLIC_KEY_CANNOT_SIGN = (
    "An Ed25519 public key cannot sign, and the private key never leaves the stack. Give a test "
    "key instead: whsk_ and 32 random bytes in base64. The check names the public key to trust."
)
_NOT_CHECKED = (
    "From outside it cannot see whether a repeat did its work twice, whether work is stored before "
    "the answer, or how the receiver does under load. The guide for receivers covers those."
)


@dataclass(frozen=True)
class Finding:
    """The result of one check. `saw` is what the receiver did, and `cure` how to fix a failure."""

    name: str
    passed: bool
    saw: str
    cure: str


def check(
    url: Annotated[str, typer.Argument(help="The receiver.")],
    secret: Annotated[
        str,
        typer.Option(
            help="The secret that the receiver verifies with, or a whsk_ key that it trusts."
        ),
    ],
    endpoint_id: Annotated[
        str, typer.Option(help="With a whsk_ key: the endpoint id that the receiver expects.")
    ] = "ep_check",
    brand: Annotated[
        str, typer.Option(help="The stack's Brand, which names some headers.")
    ] = "Hookpost",
    extra_signature: Annotated[
        str | None,
        typer.Option(metavar="svix|stripe", help="The endpoint's extraSignature, if it has one."),
    ] = None,
    insecure: Insecure = False,
    as_json: AsJson = False,
) -> None:
    """Test a receiver before it goes live, and exit with 1 if it fails.

    The command sends a few events of the type `hookpost.test`, straight from this machine.
    """
    scheme = _parse_scheme(extra_signature)
    if signatures.is_public_key(secret):
        raise Failure(_PUBLIC_KEY_CANNOT_SIGN)
    try:
        receiver = Receiver(options.receiver_url(url), insecure)
        checker = _ReceiverChecker(receiver, secret, endpoint_id, brand, scheme)
    except Refusal as refusal:
        raise Failure(f"The {refusal.detail}") from None
    findings = []
    for finding in checker.findings():
        findings.append(finding)
        if not as_json:
            mark = Text("pass", "green") if finding.passed else Text("FAIL", "bold red")
            out.print(Text.assemble(mark, f"  {finding.name} ({output.one_line(finding.saw)})"))
            if not finding.passed:
                out.print(f"      {finding.cure}")
    failed = sum(not finding.passed for finding in findings)
    if as_json:
        output.print_json({"passed": not failed, "checks": findings, "unseen": _NOT_CHECKED})
    else:
        verdict = f"{output.counted(failed, 'check')} failed" if failed else "The receiver passes"
        out.print(f"\n{verdict}. {_NOT_CHECKED}")
    if failed:
        raise typer.Exit(1)


def _parse_scheme(argument: str | None) -> NamedSignature | None:
    try:
        return None if argument is None else msgspec.convert(argument, NamedSignature)
    except msgspec.ValidationError:
        raise typer.BadParameter("--extra-signature takes svix or stripe.") from None


class _ReceiverChecker:
    """Builds signed requests with the sender's own code, and judges the receiver's answers."""

    def __init__(
        self,
        receiver: Receiver,
        secret: str,
        endpoint_id: str,
        brand: str,
        scheme: NamedSignature | None,
    ) -> None:
        self.receiver, self.brand, self.scheme = receiver, brand, scheme
        self.endpoint_id, self.public_key = endpoint_id, None
        if signatures.is_private_key(secret):
            self.secret, self.public_key = secret, ed25519.given_or_new(secret).public
        else:
            self.secret = signatures.given_or_new(secret)
        self.durations: list[Millis] = []

    def findings(self) -> Iterator[Finding]:
        """Run the checks in order, and yield the result of each."""
        good, wrong_secret = self._request(), signatures.new_secret()
        cure = _CURE_NOT_ACCEPTED
        if self.public_key:
            wrong_secret = signatures.PRIVATE_PREFIX + base64.b64encode(os.urandom(32)).decode()
            cure += f" It must trust {self.public_key} for the endpoint id {self.endpoint_id}."
        first = self._expect_accepted("Accepts a good request", cure, good)
        if not first.passed and first.saw[:3].isdigit() and self.scheme is None:
            # The receiver answered with an error status, perhaps because it reads only the headers
            # of Svix, another webhook sender. Try again with those. `scheme` is never reset: if
            # this works the remaining checks need it, and if not they do not run.
            self.scheme = "svix"
            good = self._request()
            second = self._expect_accepted("Accepts a good request with svix-* headers", "", good)
            if second.passed:
                yield Finding("Reads the webhook-* headers", False, first.saw, _CURE_WANTS_SVIX)
                first = second
        yield first
        if not first.passed:
            # A receiver that refuses everything would wrongly pass the checks below that expect a
            # refusal.
            return
        yield self._expect_accepted(
            "Accepts indented, non-ASCII JSON",
            "Verify the raw bytes of the body. Parsing the JSON and writing it again changes them.",
            self._request('{\n  "z": 1.10,\n  "name": "Жанна 🎉 \\u00e9"\n}'),
        )
        yield self._expect_accepted(
            "Accepts two signatures",
            "webhook-signature can hold several, split by spaces. Accept any that matches.",
            self._request(secrets=(wrong_secret, self.secret)),
            self._request(secrets=(self.secret, wrong_secret)),
        )
        cure_forged = (
            "Anyone can forge your webhooks. Verify them with a Standard Webhooks library first."
        )
        yield self._expect_refused(
            "Refuses a wrong signature", cure_forged, self._request(secrets=(wrong_secret,))
        )
        signed = self._request()
        unsigned = {k: v for k, v in signed.headers.items() if not k.endswith("-signature")}
        yield self._expect_refused(
            "Refuses a missing signature",
            cure_forged,
            SignedRequest(signed.url, unsigned, signed.body),
        )
        signed = self._request()
        changed = SignedRequest(signed.url, signed.headers, signed.body.replace(b":1}", b":2}"))
        yield self._expect_refused("Refuses a changed body", cure_forged, changed)
        yield self._expect_refused(
            "Refuses a stale timestamp",
            "A captured request can be replayed. Refuse a webhook-timestamp over five minutes old.",
            self._request(age=HOUR),
        )
        cure_repeat = (
            "Answer 2xx to an event that you already have, or it will be sent again and again."
        )
        yield self._expect_accepted("Answers 2xx to a repeat", cure_repeat, good)
        yield self._expect_accepted(
            "Answers 2xx to two at once",
            "Let a unique key in your database pick the one that works, and answer 2xx to both.",
            *[self._request()] * 2,
        )
        yield Finding(
            f"Answers well inside the {TIMEOUT_SECONDS} s timeout",
            max(self.durations) <= MAX_ANSWER_MS,
            f"slowest {max(self.durations)} ms",
            _CURE_TOO_SLOW,
        )

    def _request(
        self, data: str = '{"check":1}', *, secrets: tuple[str, ...] = (), age: Millis = 0
    ) -> SignedRequest:
        """Build a request that is signed with each of `secrets`, and is dated `age` ago.

        Each request has a new event id. Otherwise a receiver could answer it as a duplicate, and
        the check would not show whether the signature is verified.
        """
        now, tenant = int(time.time() * 1000) - age, ids.TenantId("check")
        secret, *old = secrets or (self.secret,)
        endpoint = Endpoint(
            id=ids.EndpointId(self.endpoint_id),
            tenant=tenant,
            created_at=now,
            config=Config(url=self.receiver.url),
            keys=SigningKeys(
                secret=secret, rotation=Rotation(old[0], END_OF_TIME) if old else None
            ),
        )
        if self.public_key:
            # Standard Webhooks has two Ed25519 signatures. Every key pair makes `v2a`, and one that
            # is marked as imported also makes the older `v1a`. The mark is set only for a receiver
            # that uses Svix's headers, so that any other has to show that it verifies `v2a`.
            pairs = (ed25519.given_or_new(key) for key in (secret, *old))
            keys = SigningKeys(
                secret=secret,
                key_pairs=tuple(replace(pair, imported=self.scheme == "svix") for pair in pairs),
                old_key_until=END_OF_TIME,
            )
            endpoint = replace(endpoint.with_config(signing="ed25519"), keys=keys)
        event = Event(
            id=ids.event_id(tenant, None), tenant=tenant, type=events.TEST_TYPE, created_at=now
        )
        delivery = transitions.new_test(event, endpoint, now)
        return signed_requests.build(
            endpoint, delivery, events.body(event, data.encode()), self.brand, now, self.scheme
        )

    def _send(self, requests: tuple[SignedRequest, ...]) -> tuple[list[Outcome], str]:
        """Send the requests at the same time. Return their outcomes, and a summary to print."""
        outcomes = map_concurrently(
            lambda message: self.receiver.post(message, TIMEOUT_SECONDS), requests
        )
        self.durations += (outcome.duration_ms for outcome in outcomes)
        return outcomes, ", ".join(
            f"{o.status_code or ''} {o.error_detail or ''}".strip() for o in outcomes
        )

    def _expect_accepted(self, name: str, cure: str, *requests: SignedRequest) -> Finding:
        outcomes, saw = self._send(requests)
        if any(outcome.error == "timeout" for outcome in outcomes):
            cure = _CURE_TOO_SLOW
        elif any(outcome.error == "tls" for outcome in outcomes):
            cure = "A deployed stack needs TLS 1.2 or later and a publicly trusted certificate."
        return Finding(
            name, all(is_success(outcome.status_code) for outcome in outcomes), saw, cure
        )

    def _expect_refused(self, name: str, cure: str, request: SignedRequest) -> Finding:
        (outcome,), saw = self._send((request,))
        if outcome.error:
            return Finding(name, False, saw, "Answer 400 or 401 to a request that you refuse.")
        return Finding(name, not is_success(outcome.status_code), saw, cure)
