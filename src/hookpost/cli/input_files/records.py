"""Reading records from JSON, JSON Lines and CSV files, each with the number of its line."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import msgspec
from msgspec import Raw
from rich.progress import Progress, TaskID

from hookpost.cli.output import Failure
from hookpost_core.model.json_text import raw_json

Lines = Iterator[tuple[int, str]]

_DATABASE_NULLS = ("NULL", "null", "\\N")


@dataclass(frozen=True)
class Refused:
    line: int
    detail: str


@contextmanager
def lines_of(path: Path, progress: Progress, task: TaskID) -> Iterator[Lines]:
    """`-` is standard input. Bytes that are not UTF-8 spoil their own line alone."""
    source = sys.stdin.buffer if str(path) == "-" else progress.open(path, "rb", task_id=task)
    with io.TextIOWrapper(source, encoding="utf-8-sig", errors="surrogateescape") as text:
        yield enumerate(text, 1)


def peek(lines: Lines) -> tuple[str, Lines]:
    """The first line that is not blank, and the lines from there on."""
    for number, line in lines:
        if line.strip():
            return line.strip(), chain([(number, line)], lines)
    return "", iter(())


def _unreadable(text: str) -> bool:
    return re.search("[\0\udc80-\udcff]", text) is not None


_NOT_UTF_8 = "This is not UTF-8 text. Save the file as UTF-8."


def require_utf_8(lines: Iterable[tuple[int, str]]) -> None:
    """For a document, which one bad line spoils as a whole."""
    for number, line in lines:
        if _unreadable(line):
            raise Failure(f"line {number}: {_NOT_UTF_8}")


def json_records(lines: Lines) -> Iterator[tuple[int, Raw] | Refused]:
    """One value to a line, or values spread over lines, or a list of them. None is decoded."""
    first, lines = peek(lines)
    if first.startswith("[") or first.endswith(("{", "[", ",")):
        numbered = list(lines)
        text = "".join(line for _, line in numbered)
        try:
            values = list(_spread_values(text, numbered[0][0]))
        except json.JSONDecodeError as error:
            if not _line_by_line(numbered):
                where = numbered[0][0] + error.lineno - 1
                raise Failure(f"line {where}: This is not JSON: {error.msg}.") from None
            lines = iter(numbered)
        else:
            yield from (record for line, value in values for record in _records(line, value))
            return
    for number, line in lines:
        if line.strip():
            yield from _records(number, line.strip())


def _line_by_line(numbered: list[tuple[int, str]]) -> bool:
    """Whether a file that is no JSON document is JSON Lines whose first line is broken."""
    first, *rest = (line.rstrip() for _, line in numbered if line.strip())
    whole = [line.startswith("{") and line.endswith("}") for line in rest]
    return first != "{" and not first.lstrip().startswith("[") and bool(whole) and all(whole)


def _spread_values(text: str, line: int) -> Iterator[tuple[int, str]]:
    finder = json.JSONDecoder(parse_int=str, parse_float=str)
    position = counted = 0
    while start := re.compile(r"\S").search(text, position):
        line += text.count("\n", counted, counted := start.start())
        try:
            _, position = finder.raw_decode(text, counted)
        except RecursionError:
            raise Failure(f"line {line}: This is nested too deeply.") from None
        yield line, text[counted:position]


def _records(line: int, text: str) -> Iterator[tuple[int, Raw] | Refused]:
    """The value, or what is in it if it is a list or a batch like `{"events": […]}`."""
    if _unreadable(text):
        yield Refused(line, _NOT_UTF_8)
        return
    data = text.encode()
    try:
        if text.startswith("["):
            found = raw_json.decode(data, list[Raw])
        elif list(fields := raw_json.decode(data, dict[str, Raw])) == ["events"]:
            found = raw_json.decode(fields["events"], list[Raw])
        else:
            found = [Raw(data)]
    except msgspec.ValidationError:
        yield Refused(line, "This must be a JSON object.")
        return
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        yield Refused(line, f"This is not JSON: {str(error).removeprefix('JSON is malformed: ')}.")
        return
    position = counted = 0
    for record in found:
        start = data.index(bytes(record), position)
        line += data.count(b"\n", counted, start)
        position, counted = start + len(record), start
        yield line, record


def plain(name: str) -> str:
    """A column or field name without the case, spaces and underscores in which people differ."""
    return re.sub(r"[\W_]", "", name).lower()


def csv_records(
    lines: Lines, required: str, known: Sequence[str]
) -> Iterator[tuple[int, dict[str, str | None]] | Refused]:
    """Rows by column name, with None for an empty cell.

    The header is the first line that has the required column.
    """
    for number, line in lines:
        if "\0" in line:
            raise Failure(f"line {number}: {_NOT_UTF_8}")
        for delimiter in ",;\t|":
            names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if required in map(plain, names):
                if unknown := [n for n in names if plain(n) not in ("", *map(plain, known))]:
                    cure = f"Remove it, or use {', '.join(known)}."
                    raise Failure(f"line {number}: {unknown[0][:60]} is not a known column. {cure}")
                yield from _rows((line for _, line in lines), names, delimiter, number)
                return
    raise Failure(f"No line names a column {required}. Start the file with a header line.")


def _rows(
    lines: Iterable[str], names: list[str], delimiter: str, header_line: int
) -> Iterator[tuple[int, dict[str, str | None]] | Refused]:
    known = [plain(name) for name in names if name.strip()]
    if len(known) != len(set(known)):
        raise Failure(f"line {header_line}: A column is named twice.")
    # Strict, or a quote that is never closed would take the rows after it into its cell.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for row in reader:
            cells = ["" if cell.strip() in _DATABASE_NULLS else cell.strip() for cell in row]
            unnamed = [
                c for n, c in enumerate(cells) if c and not "".join(names[n : n + 1]).strip()
            ]
            if _unreadable("".join(cells)):
                yield Refused(line, _NOT_UTF_8)
            elif unnamed:
                yield Refused(
                    line, f"A cell has no column. Put quotes around text with {delimiter!r}."
                )
            elif any(cells) and cells != [name.strip() for name in names]:
                named = zip(map(str.strip, names), cells, strict=False)
                yield line, {name: cell or None for name, cell in named if name}
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise Failure(
            f"line {line}: A quote is out of place ({error}). Write a quote in a cell as two."
        ) from None
