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

# The lines of a file, each with its number, counted from 1.
Lines = Iterator[tuple[int, str]]

_DATABASE_NULLS = ("NULL", "null", "\\N")


@dataclass(frozen=True)
class RefusedLine:
    """A record that was rejected, with the line on which it starts and the reason."""

    line: int
    detail: str


@contextmanager
def lines_of(path: Path, progress: Progress, task: TaskID) -> Iterator[Lines]:
    """Open a file, or standard input for `-`, and yield its numbered lines.

    Reading a file advances the progress bar. Bytes that are not UTF-8 become surrogates instead of
    raising an error, so that only the line that holds them has to be rejected.
    """
    source = sys.stdin.buffer if str(path) == "-" else progress.open(path, "rb", task_id=task)
    with io.TextIOWrapper(source, encoding="utf-8-sig", errors="surrogateescape") as text:
        yield enumerate(text, 1)


def peek(lines: Lines) -> tuple[str, Lines]:
    """Return the first line that is not blank, stripped, and the lines from that one on."""
    for number, line in lines:
        if line.strip():
            return line.strip(), chain([(number, line)], lines)
    return "", iter(())


def _has_bad_bytes(text: str) -> bool:
    """Return whether the text holds a NUL, as UTF-16 does, or bytes that were not UTF-8."""
    return re.search("[\0\udc80-\udcff]", text) is not None


_NOT_UTF_8 = "This is not UTF-8 text. Save the file as UTF-8."


def require_utf_8(lines: Iterable[tuple[int, str]]) -> None:
    """Fail if any line is not UTF-8. This is for a file that is parsed as one document."""
    for number, line in lines:
        if _has_bad_bytes(line):
            raise Failure(f"line {number}: {_NOT_UTF_8}")


def json_records(lines: Lines) -> Iterator[tuple[int, Raw] | RefusedLine]:
    """Yield each record of a JSON file as undecoded text, with the number of its first line.

    The file may be JSON Lines, objects that each span several lines, or a list. JSON Lines is read
    as a stream, and a bad line in it does not affect the others.
    """
    first, lines = peek(lines)
    if first.startswith("[") or first.endswith(("{", "[", ",")):
        numbered = list(lines)
        text = "".join(line for _, line in numbered)
        try:
            values = list(_split_values(text, numbered[0][0]))
        except json.JSONDecodeError as error:
            if not _is_json_lines(numbered):
                where = numbered[0][0] + error.lineno - 1
                raise Failure(f"line {where}: This is not JSON: {error.msg}.") from None
            lines = iter(numbered)
        else:
            yield from (record for line, value in values for record in _records_in(line, value))
            return
    for number, line in lines:
        if line.strip():
            yield from _records_in(number, line.strip())


def _is_json_lines(numbered: list[tuple[int, str]]) -> bool:
    """Return whether a file that is not one valid document is JSON Lines with a bad first line."""
    first, *rest = (line.rstrip() for _, line in numbered if line.strip())
    whole = [line.startswith("{") and line.endswith("}") for line in rest]
    return first != "{" and not first.lstrip().startswith("[") and bool(whole) and all(whole)


def _split_values(text: str, line: int) -> Iterator[tuple[int, str]]:
    """Yield the text of each top-level JSON value, with the number of its first line.

    `line` is the number of the line on which `text` starts.
    """
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)
    position = counted_to = 0
    while start := re.compile(r"\S").search(text, position):
        line += text.count("\n", counted_to, counted_to := start.start())
        try:
            _, position = decoder.raw_decode(text, counted_to)
        except RecursionError:
            raise Failure(f"line {line}: This is nested too deeply.") from None
        yield line, text[counted_to:position]


def _records_in(line: int, text: str) -> Iterator[tuple[int, Raw] | RefusedLine]:
    """Yield the records in one JSON value, each with the number of its first line.

    A list or a batch like `{"events": […]}` gives its items. Any other object is one record.
    """
    if _has_bad_bytes(text):
        yield RefusedLine(line, _NOT_UTF_8)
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
        yield RefusedLine(line, "This must be a JSON object.")
        return
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        yield RefusedLine(
            line, f"This is not JSON: {str(error).removeprefix('JSON is malformed: ')}."
        )
        return
    position = counted_to = 0
    for record in found:
        start = data.index(bytes(record), position)
        line += data.count(b"\n", counted_to, start)
        position, counted_to = start + len(record), start
        yield line, record


def normalized_name(name: str) -> str:
    """Return a name in lower case without punctuation, so `Event Types` matches `event_types`."""
    return re.sub(r"[\W_]", "", name).lower()


def csv_records(
    lines: Lines, required: str, known: Sequence[str]
) -> Iterator[tuple[int, dict[str, str | None]] | RefusedLine]:
    """Yield each CSV row's line number and its cells by column name, with None for an empty cell.

    The header is the first line that has the `required` column, and it also decides the delimiter.
    A column that is not among the `known` names fails the whole file.
    """
    for number, line in lines:
        if "\0" in line:
            raise Failure(f"line {number}: {_NOT_UTF_8}")
        for delimiter in ",;\t|":
            names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if required in map(normalized_name, names):
                if unknown := [
                    n for n in names if normalized_name(n) not in ("", *map(normalized_name, known))
                ]:
                    cure = f"Remove it, or use {', '.join(known)}."
                    raise Failure(f"line {number}: {unknown[0][:60]} is not a known column. {cure}")
                yield from _csv_rows((line for _, line in lines), names, delimiter, number)
                return
    raise Failure(f"No line names a column {required}. Start the file with a header line.")


def _csv_rows(
    lines: Iterable[str], names: list[str], delimiter: str, header_line: int
) -> Iterator[tuple[int, dict[str, str | None]] | RefusedLine]:
    """Yield the rows after the header, skipping empty rows and repeats of the header."""
    known = [normalized_name(name) for name in names if name.strip()]
    if len(known) != len(set(known)):
        raise Failure(f"line {header_line}: A column is named twice.")
    # Without `strict`, a quote that is never closed would swallow all later rows into its cell.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for row in reader:
            cells = ["" if cell.strip() in _DATABASE_NULLS else cell.strip() for cell in row]
            unnamed = [
                c for n, c in enumerate(cells) if c and not "".join(names[n : n + 1]).strip()
            ]
            if _has_bad_bytes("".join(cells)):
                yield RefusedLine(line, _NOT_UTF_8)
            elif unnamed:
                yield RefusedLine(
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
