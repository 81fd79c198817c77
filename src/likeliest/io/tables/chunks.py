"""Text in chunks that end where a line does."""

from dataclasses import dataclass
from typing import IO

MOST_CELL_CHARACTERS = 1_000_000
MOST_LINE_CHARACTERS = 1 << 24


@dataclass(frozen=True)
class Chunks:
    """`size` is the usual number of characters in a chunk."""

    stream: IO[str]
    size: int

    def lines(self, size: int | None = None) -> str:
        """About `size` characters, as whole lines that each have their line end."""
        return self.finished(self.stream.read(size or self.size))

    def finished(self, chunk: str) -> str:
        """Text that has just been read, with the rest of its last line."""
        end = self.stream.readline(MOST_LINE_CHARACTERS)
        if len(end) == MOST_LINE_CHARACTERS:
            limit = f"{MOST_LINE_CHARACTERS:,} characters"
            raise ValueError(f"A line is longer than the limit of {limit}.")
        chunk += end
        return chunk + "\n" if chunk and not chunk.endswith("\n") else chunk
