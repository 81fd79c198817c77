"""Lines of text as records of cells, by RFC 4180.

A quotation mark that does not enclose a whole cell is part of the text, as in 5" pipe.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from likeliest._numerics.caching import cached


@dataclass(frozen=True)
class Splitter:
    """A separator of "" means one column, and " " any run of spaces."""

    separator: str
    quotes: bool = True

    def records(self, text: str, start: int, stop: int) -> Iterator[tuple[list[str], int]]:
        """Each record that begins in a stretch of text, and where it ends."""
        while start < stop:
            end = text.index("\n", start)
            line = text[start:end]
            if self.quotes and '"' in line:
                row, start = self._quoted(text, start)
            else:
                row, start = self._plain(line), end + 1
            yield row, start

    def cells(self, line: str) -> list[str]:
        """The cells of one line, taken by itself."""
        return next(self.records(line + "\n", 0, 1))[0]

    def could_be_rows(self, record: str, row: list[str]) -> bool:
        """Whether a record of several lines is as well a row on each, with two stray marks."""
        lines = [line for line in record.split("\n") if line.strip()]
        if len(row) == 1 or any(len(self.cells(line)) != len(row) for line in lines):
            return False
        # In an address or a short message, commas have a space after them.
        bare = re.compile(re.escape(self.separator) + r"(?![ \n])")
        return len(lines) > 5 or any("\n" in cell and bare.search(cell) for cell in row)

    def _plain(self, line: str) -> list[str]:
        if self.separator == " ":
            return line.split() or [""]
        return line.split(self.separator) if self.separator else [line]

    def _quoted(self, text: str, start: int) -> tuple[list[str], int]:
        row = []
        while found := self._cell.match(text, start):
            quoted, plain, last = found.groups()
            row.append(plain if quoted is None else quoted.replace('""', '"'))
            start = found.end()
            if last:
                break
        return row, start

    @cached
    def _cell(self) -> re.Pattern[str]:
        quoted, mark = r'"((?:[^"]++|"")*+)"', re.escape(self.separator or "\n")
        if self.separator == " ":
            return re.compile(rf"[ \t]*+(?:{quoted}|([^ \t\n]*+))(?:[ \t]*(\n)|[ \t])")
        return re.compile(rf"(?: *+{quoted} *+|([^{mark}\n]*+))(?:(\n)|{mark})")
