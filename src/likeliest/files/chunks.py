"""Text in chunks that end where a record does."""

from dataclasses import dataclass
from typing import IO

MOST_CELL_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Chunks:
    """`size` is the usual number of characters in a chunk, and the most in a line."""

    stream: IO[str]
    size: int

    def lines(self, size: int | None = None) -> str:
        """About `size` characters, up to the end of a line."""
        size = size or self.size
        chunk = self.stream.read(size)
        chunk += self.stream.readline(self.size)
        if len(chunk) >= size + self.size:
            raise ValueError(f"A line is longer than the limit of {self.size:,} characters.")
        return chunk

    def records(self) -> str:
        """The same where a cell in quotation marks may span lines."""
        chunk = self.lines()
        return chunk + self.until_unquoted(chunk)

    def until_unquoted(self, chunk: str) -> str:
        """The lines that close an open quotation. A lone mark, as in 5", is given up on."""
        lines = []
        marks = chunk.count('"') if '"' in chunk else 0
        room = MOST_CELL_CHARACTERS
        while marks % 2 and room > 0 and (line := self.stream.readline(self.size)):
            lines.append(line)
            marks += line.count('"')
            room -= len(line)
        return "".join(lines)
