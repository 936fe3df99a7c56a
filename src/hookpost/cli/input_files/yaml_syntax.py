"""The parser of ruamel.yaml, corrected where it refuses text that other YAML tools accept.

The classes here override methods that ruamel.yaml does not document, which is why `pyproject.toml`
limits its version.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.reader import Reader
from ruamel.yaml.scanner import Scanner, ScannerError

# Matches from the first tab after a line's indentation to the end of the line. A tab that follows a
# backslash is an escape, and does not start a match.
_FROM_INNER_TAB = re.compile(r"(?<=[^ \t\r\n\\]) *\t.*")
_BREAKS_OF_YAML_1_1 = re.compile("[\x85\u2028\u2029]")
_LINE_OF_SPACES = re.compile(r" +(?=[\r\n])")
_TABS_ON_EMPTY_LINE = re.compile(r"\t[ \t]*(?=[#\n\0])")


def events(text: str) -> Iterator[Any]:
    """Yield the parser's events for a text. A syntax error raises `MarkedYAMLError` on the way."""
    parser = YAML(typ="base", pure=True)
    parser.Reader, parser.Scanner = _Reader, _Scanner
    yield from parser.parse(text)


class _Reader(Reader):
    """A reader that shows the scanner a substitute for each character that it would misread.

    A tab within a line appears as a space, and a Unicode line break as an underscore. The scanner
    finds the structure with `peek` but copies text with `prefix`, so no substitute ends up in a
    value.
    """

    @cached_property
    def _text_for_scanner(self) -> str:
        spaced = _FROM_INNER_TAB.sub(lambda rest: re.sub(r"(?<!\\)\t", " ", rest[0]), self.buffer)
        return _BREAKS_OF_YAML_1_1.sub("_", spaced)

    def peek(self, index: int = 0) -> str:
        return self._text_for_scanner[self.pointer + index]

    def check_printable(self, data: str) -> None:
        """Accept control characters, which ruamel.yaml rejects, because JSON can hold them."""


class _Scanner(Scanner):
    def scan_to_next_token(self) -> None:
        """Skip to the next token, also past tabs on a line that is empty or only a comment."""
        super().scan_to_next_token()
        while tabs := _TABS_ON_EMPTY_LINE.match(self.reader.buffer, self.reader.pointer):
            self.reader.forward(len(tabs[0]))
            super().scan_to_next_token()

    def scan_plain_spaces(self, indent: int, start_mark: Any) -> Any:
        """Scan the white space within unquoted text, including tabs after a line's indentation."""
        first_line = self.reader.line
        spaces = super().scan_plain_spaces(indent, start_mark)
        while spaces and self.reader.peek() == "\t" and self.reader.column >= indent:
            self.reader.forward()
            if super().scan_plain_spaces(indent, start_mark) is None:
                return None  # the document ends here
            spaces = ["\n" * (self.reader.line - first_line - 1) or " "]
        return spaces

    def scan_block_scalar_indentation(self) -> Any:
        """Find a block scalar's indentation, ignoring a first line that holds only spaces.

        Editors often leave such a line behind.
        """
        if spaces := _LINE_OF_SPACES.match(self.reader.buffer, self.reader.pointer):
            self.reader.forward(len(spaces[0]))
            self.reader.column = 0  # makes the scanner treat the line as empty
        return super().scan_block_scalar_indentation()

    def scan_flow_scalar(self, style: str) -> Any:
        """Scan a quoted string, and join each escaped surrogate pair into one character.

        JSON writers spell an emoji as such a pair.
        """
        try:
            token = super().scan_flow_scalar(style)
        except (ValueError, OverflowError):
            mark = self.reader.get_mark()
            raise ScannerError(None, None, "found an escape beyond Unicode", mark) from None
        token.value = token.value.encode("utf-16", "surrogatepass").decode(
            "utf-16", "surrogatepass"
        )
        return token

    def scan_yaml_directive_value(self, start_mark: Any) -> Any:
        """Scan the version of a `%YAML` directive, and treat every 1.x as 1.2."""
        major, _ = super().scan_yaml_directive_value(start_mark)
        self.yaml_version = (major, 2)
        return self.yaml_version
