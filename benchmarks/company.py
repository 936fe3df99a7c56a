"""The company whose bill `make bench ARGS=bill` works out, and the options that describe it."""

import argparse
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import msgspec
from rich.progress import Progress

from benchmarks import samples
from hookpost.cli.input_files import records
from hookpost.cli.output import Failure
from hookpost.local import template
from hookpost_core.model.event import events
from hookpost_core.model.refusals import Refusal
from hookpost_core.runtime.concurrency import chunks

# About this many payloads are measured, however many a file has.
MEASURED_PAYLOADS = 100


class Payload(NamedTuple):
    data: bytes
    stands_for: int = 1  # how many of the company's samples it represents


_MODEL_PAYLOADS = tuple(
    Payload(data)
    for seed in range(10)
    for data in (samples.order(seed), samples.order(seed, 2765), samples.linked_order(seed, 10_240))
)


@dataclass(frozen=True)
class Company:
    """A month of a company's traffic. The defaults are the model company of the manual."""

    events: float = 20_000_000
    tenants: float = 2000
    fan_out: float = 1.3
    failing: float = 3  # the percentage of deliveries that use all their attempts
    hanging: float = 25  # the percentage of those whose every attempt times out
    retention_days: int = 0
    payloads: tuple[Payload, ...] = _MODEL_PAYLOADS

    @property
    def deliveries(self) -> float:
        return self.events * self.fan_out

    @property
    def payload_shares(self) -> list[tuple[float, bytes]]:
        """Each payload, after the share of all events that it represents."""
        total = sum(payload.stands_for for payload in self.payloads)
        return [(payload.stands_for / total, payload.data) for payload in self.payloads]


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add an option for each field of `Company`."""
    group = parser.add_argument_group("your own company, for the section bill")
    options: dict[str, tuple[Callable[[str], object], str, str]] = {
        "events": (_number(1, 1e12), "N", "events a month, like 20000000 or 20e6"),
        "tenants": (_number(1, 1e9), "N", "tenants that get events"),
        "fan-out": (_number(0, 50), "N", "endpoints that an event goes to, on average"),
        "failing": (_percent, "PERCENT", "deliveries that use all eight attempts"),
        "hanging": (_percent, "PERCENT", "those of the failing whose attempts hang for 10 s"),
        "retention-days": (_retention, "DAYS", "the parameter RetentionDays"),
    }
    for name, (parse, placeholder, meaning) in options.items():
        default = getattr(Company, name.replace("-", "_"))
        group.add_argument(
            f"--{name}", type=parse, metavar=placeholder, help=f"{meaning}; default {default}"
        )
    group.add_argument(
        "--payloads",
        type=read_payloads,
        metavar="FILE",
        help="samples of your events' data, as JSON Lines or a JSON list",
    )


def from_options(options: argparse.Namespace) -> Company:
    given = {field.name: getattr(options, field.name) for field in fields(Company)}
    return Company(**{name: value for name, value in given.items() if value is not None})


def _number(least: float, most: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if least <= (value := float(text)) <= most:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(
            f"{text} is not a number from {least:.0f} to {most:.0f}. Write no comma or unit."
        )

    return parse


def _percent(text: str) -> float:
    return _number(0, 100)(text.removesuffix("%"))


def _retention(text: str) -> int:
    try:
        return int(template.parameters({"RetentionDays": text})["RetentionDays"])
    except template.BadParameter as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def read_payloads(name: str) -> tuple[Payload, ...]:
    """Read a file of payloads, and return some that stand for them all, without whitespace."""
    progress = Progress(disable=True)
    try:
        with records.lines_of(Path(name), progress, progress.add_task("")) as lines:
            payloads = list(map(_payload, records.json_records(lines)))
    except OSError as error:
        raise argparse.ArgumentTypeError(f"{name}: {error.strerror}") from None
    except Failure as error:
        raise argparse.ArgumentTypeError(f"{name}: {error}") from None
    if not payloads:
        raise argparse.ArgumentTypeError(f"{name} has no payload.")
    return tuple(_representatives(payloads))


def _payload(record: tuple[int, msgspec.Raw] | records.RefusedLine) -> bytes:
    if isinstance(record, records.RefusedLine):
        raise Failure(f"line {record.line}: {record.detail}")
    line, text = record
    try:
        return events.draft("t", "t", msgspec.json.format(bytes(text), indent=-1), None).data
    except Refusal as refusal:
        raise Failure(f"line {line}: {refusal.detail}") from None


def _representatives(payloads: Sequence[bytes]) -> Iterator[Payload]:
    """Group the payloads by size, and yield the most average one of each group.

    No group spans a power of two, so a few very large payloads keep their true share.
    """
    group_size = math.ceil(len(payloads) / MEASURED_PAYLOADS)
    by_size = sorted(payloads, key=lambda data: (len(data), data))
    for _, band in groupby(by_size, key=lambda data: len(data).bit_length()):
        yield from map(_most_average, chunks(band, group_size))


def _most_average(group: Sequence[bytes]) -> Payload:
    mean = statistics.mean(map(len, group))
    return Payload(min(group, key=lambda data: abs(len(data) - mean)), len(group))
