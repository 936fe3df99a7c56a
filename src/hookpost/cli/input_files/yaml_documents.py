"""Parsing YAML into the same values that `json_documents.from_json` gives for JSON."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Raw
from ruamel.yaml import events
from ruamel.yaml.error import MarkedYAMLError

from hookpost.cli.input_files import yaml_syntax
from hookpost.cli.output import Failure

_TAG = "tag:yaml.org,2002:"
# These two patterns decide which unquoted scalars are not text. YAML 1.1 would read 2024-01-05 as a
# date, no as false, 0123 as 83 and 12:30 as 750. Here only JSON's spellings count, and a few close
# ones such as `.5`, `True` and `~`.
_NUMBER = r"-?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?"
_PLAIN_SCALAR = re.compile(
    rf"(?P<null>null|Null|NULL|~|)|(?P<bool>true|True|TRUE|false|False|FALSE)|(?P<float>{_NUMBER})"
    r"|(?P<merge><<)"
)
# The limit is needed because a few lines of nested aliases can expand to billions of values.
_MAX_VALUES = 5_000_000


def from_yaml(text: str) -> Any:
    try:
        return _ValueBuilder(yaml_syntax.events(text)).document()
    except MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        cause = ", ".join(filter(None, (error.context, error.problem)))
        raise Failure(f"{line}This is neither JSON nor YAML: {cause}.") from None


class _ValueBuilder:
    """Builds values from the parser's events. An alias shares the value of its anchor."""

    def __init__(self, stream: Iterator[Any]) -> None:
        self._stream = stream
        self._count = 0
        # For each anchor's name: the parser event that starts its value, the value, and how many
        # values an alias of it adds to the count.
        self._anchors: dict[str, tuple[Any, Any, int]] = {}

    def document(self) -> Any:
        """Return the value of the file's one document.

        Empty documents are skipped, because tools leave a `---` at either end of a file.
        """
        found = None
        for event in self._stream:
            if isinstance(event, events.DocumentStartEvent):
                value = self._value(next(self._stream))
                if found is None:
                    found = value
                elif value is not None:
                    raise _failure_at(
                        event, "A second document starts here. Give each its own file."
                    )
        return found

    def _value(self, event: Any) -> Any:
        """Build the value that starts with this event, consuming the rest of its events."""
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise _failure_at(
                    event, f"The alias *{event.anchor[:60]} must come after its whole value."
                )
            _, value, size = self._anchors[event.anchor]
            self._add_to_count(size)
            return value
        if event.tag not in (None, "!") and not event.tag.startswith(_TAG):
            raise _failure_at(
                event, f"The tag {event.tag} has no meaning in JSON. Write out its value."
            )
        count_before = self._count
        self._add_to_count(1)
        if isinstance(event, events.SequenceStartEvent):
            value = [self._value(item) for item in self._members()]
        elif isinstance(event, events.MappingStartEvent):
            value = self._mapping()
        else:
            value = _scalar_value(event)
        if event.anchor:
            self._anchors[event.anchor] = event, value, self._count - count_before
        return value

    def _add_to_count(self, size: int) -> None:
        self._count += size
        if self._count > _MAX_VALUES:
            raise Failure(f"The document holds more than the limit of {_MAX_VALUES:,} values.")

    def _members(self) -> Iterator[Any]:
        """Yield the first event of each item or key, until the current list or mapping ends."""
        while not isinstance(event := next(self._stream), events.CollectionEndEvent):
            yield event

    def _mapping(self) -> dict[str, Any]:
        """Build a mapping. Its own keys win over those that `<<` merges in."""
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for event in self._members():
            if event.anchor:
                self._value(event)  # stores the key's anchor, or checks its alias
            key = self._anchors[event.anchor][0] if event.anchor else event
            if not isinstance(key, events.ScalarEvent):
                raise _failure_at(
                    event, "A key must be text. Put quotes around anything with { or [."
                )
            value = self._value(next(self._stream))
            if key.value == "<<" and _scalar_kind(key) == "merge":
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise _failure_at(event, "<< must be given a mapping.")
                    merged = source | merged
            elif key.value in own:
                raise _failure_at(event, f"{key.value[:60]} is given twice. Remove one.")
            else:
                own[key.value] = value
        return merged | own


def _scalar_kind(scalar: Any) -> str | None:
    """Return a scalar's YAML type, from its tag or else its spelling. Untagged text gives None."""
    if scalar.tag:
        return str(scalar.tag).removeprefix(_TAG)
    spelling = None if scalar.style else _PLAIN_SCALAR.fullmatch(scalar.value)
    return spelling.lastgroup if spelling else None


def _scalar_value(event: Any) -> Any:
    match _scalar_kind(event):
        case "null":
            return None
        case "bool":
            return event.value.lower() == "true"
        case "int" | "float":
            if not re.fullmatch(_NUMBER, event.value):
                raise _failure_at(event, f"{event.value[:60]} is not a number that JSON has.")
            return Raw(re.sub(r"^(-?)\.", r"\g<1>0.", event.value).encode())
    return event.value


def _failure_at(event: Any, detail: str) -> Failure:
    return Failure(f"line {event.start_mark.line + 1}: {detail}")
