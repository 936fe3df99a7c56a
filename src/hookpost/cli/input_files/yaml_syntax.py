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

# The rest of a line from its first tab after the indentation. An escaped tab is left out.
_FROM_INNER_TAB = re.compile(r"(?<=[^ \t\r\n\\]) *\t.*")
_BREAKS_OF_YAML_1_1 = re.compile("[\x85\u2028\u2029]")
_LINE_OF_SPACES = re.compile(r" +(?=[\r\n])")
_TABS_ON_EMPTY_LINE = re.compile(r"\t[ \t]*(?=[#\n\0])")


def events(text: str) -> Iterator[Any]:
    """Raises `MarkedYAMLError` while it is iterated."""
    parser = YAML(typ="base", pure=True)
    parser.Reader, parser.Scanner = _Reader, _Scanner
    yield from parser.parse(text)


class _Reader(Reader):
    """Shows the scanner a stand-in for each character that it would misjudge.

    The scanner finds the structure with `peek` and copies text with `prefix`, so no stand-in ends
    up in a value. A tab within a line acts as a space, and a Unicode line break as a letter.
    """

    @cached_property
    def _stand_ins(self) -> str:
        spaced = _FROM_INNER_TAB.sub(lambda rest: re.sub(r"(?<!\\)\t", " ", rest[0]), self.buffer)
        return _BREAKS_OF_YAML_1_1.sub("_", spaced)

    def peek(self, index: int = 0) -> str:
        return self._stand_ins[self.pointer + index]

    def check_printable(self, data: str) -> None:
        """Control characters are let through, because JSON can hold them."""


class _Scanner(Scanner):
    def scan_to_next_token(self) -> None:
        """Also skips tabs on a line that is empty or holds only a comment."""
        super().scan_to_next_token()
        while tabs := _TABS_ON_EMPTY_LINE.match(self.reader.buffer, self.reader.pointer):
            self.reader.forward(len(tabs[0]))
            super().scan_to_next_token()

    def scan_plain_spaces(self, indent: int, start_mark: Any) -> Any:
        """Also skips tabs after the indentation, where unquoted text goes on to a new line."""
        first_line = self.reader.line
        spaces = super().scan_plain_spaces(indent, start_mark)
        while spaces and self.reader.peek() == "\t" and self.reader.column >= indent:
            self.reader.forward()
            if super().scan_plain_spaces(indent, start_mark) is None:
                return None  # the document ends here
            spaces = ["\n" * (self.reader.line - first_line - 1) or " "]
        return spaces

    def scan_block_scalar_indentation(self) -> Any:
        """Also takes block text whose first line holds only a few spaces, as editors leave it."""
        if spaces := _LINE_OF_SPACES.match(self.reader.buffer, self.reader.pointer):
            self.reader.forward(len(spaces[0]))
            self.reader.column = 0  # so it counts as an empty line
        return super().scan_block_scalar_indentation()

    def scan_flow_scalar(self, style: str) -> Any:
        """Joins an escaped surrogate pair, which is how JSON writers spell an emoji."""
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
        """Every 1.x document is read as YAML 1.2."""
        major, _ = super().scan_yaml_directive_value(start_mark)
        self.yaml_version = (major, 2)
        return self.yaml_version
