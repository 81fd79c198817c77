"""What the reader of every format gives: batches of raw cells, each row with its line's number."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import polars as pl

from likeliest.files.cells import Say
from likeliest.files.layout import Header
from likeliest.files.totals import Rows, summing_lines
from likeliest.wording import counted

LINE = "\x00line"  # no user's column has this name


class Cells(ABC):
    """`first` is the first batch, as text unless the format has types of its own."""

    unit = "line"
    separator = ""
    names: list[str]
    first: pl.DataFrame

    @abstractmethod
    def rest(self, wanted: Sequence[int], floats: Sequence[int]) -> Iterator[pl.DataFrame]:
        """The other batches. Columns go by position; `floats` may come already parsed."""


def announce(header: Header, say: Say) -> None:
    """Say what was skipped or guessed in finding the header."""
    if header.titles:
        say(f"Skipped {counted(header.titles, 'line')} above the table.")
    if header.doubtful:
        if header.names[0] == "1":
            taken, flag = "data, so the columns are called 1, 2, ...", "--header"
        else:
            taken, flag = "names", "--no-header"
        say(f"The first row is taken as {taken}; {flag} says otherwise.")


def text_batch(rows: Rows, width: int, last: bool, say: Say) -> pl.DataFrame:
    """Records with their line numbers, less the empty ones and a closing total."""
    filled = [(line, row) for line, row in rows if "".join(row).strip()]
    if width == 1 and filled:
        first_line, last_line = rows[0][0], filled[-1][0]
        if blank := last_line - first_line + 1 - len(filled):
            lines = counted(blank, "empty line")
            say(f"Left out {lines}. To keep a row that has no value, write NA.")
    summing = summing_lines(filled) if last and width > 1 else []
    if summing:
        noun = "lines" if len(summing) > 1 else "line"
        say(f"Left out {noun} {', '.join(map(str, summing))}, summing up the others.")
    rows = [(line, row) for line, row in filled if line not in summing]
    for line, row in rows:
        if len(row) != width and (len(row) < width or "".join(row[width:]).strip()):
            raise ValueError(
                f"Line {line} has {counted(len(row), 'cell')}, but the table has "
                f"{counted(width, 'column')}: {','.join(row)[:60]!r}."
            )
    columns = zip(*(row[:width] for _, row in rows), strict=True) if rows else [()] * width
    cells = [pl.Series(str(i), column, pl.String) for i, column in enumerate(columns)]
    return pl.DataFrame([pl.Series(LINE, [line for line, _ in rows], pl.UInt32), *cells])


def by_position(batch: pl.DataFrame, names: list[str], first_line: int) -> pl.DataFrame:
    """A typed frame as a batch: its columns called by their places, and its rows numbered."""
    places = {name: str(names.index(name)) for name in batch.columns}
    return batch.rename(places).with_row_index(LINE, first_line)
