"""What the reader of every format gives: batches of raw cells, each row with its line's number."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

import polars as pl

from likeliest.io.tables.cells import Warn
from likeliest.io.tables.layout import Dialect, Header
from likeliest.wording import counted

LINE = "\x00line"  # no user's column has this name


@dataclass(frozen=True)
class Request:
    """How a file is to be read. With `every_row`, totals and empty rows are rows like any other."""

    dialect: Dialect
    wanted: Sequence[str]
    say: Warn
    every_row: bool


class Cells(ABC):
    """`first` is the first batch, as text unless the format has types of its own."""

    unit = "line"
    separator = ""
    typed_as_text: Set[int] = frozenset()  # the columns of a sheet that have no number cell
    names: list[str]
    first: pl.DataFrame

    @abstractmethod
    def rest(self, wanted: Sequence[int], floats: Set[int]) -> Iterator[pl.DataFrame]:
        """The other batches. Columns go by position; `floats`, which may grow, may come parsed."""

    def later_values(self, place: int) -> pl.Series | None:
        """The first values of a column that has none in the first batch, if it has any."""
        return None


def report_header(header: Header, say: Warn) -> None:
    """Say what was skipped or guessed in finding the header."""
    if header.titles:
        say(f"Skipped {counted(header.titles, 'line')} above the table.")
    if header.doubtful:
        if header.present:
            taken, flag = "names", "--no-header"
        else:
            taken, flag = "data, so the columns are called 1, 2, ...", "--header"
        say(f"The first row is taken as {taken}; {flag} says otherwise.")


def by_position(batch: pl.DataFrame, names: list[str], first_line: int) -> pl.DataFrame:
    """A typed frame as a batch: its columns called by their places, and its rows numbered."""
    places = {name: str(place) for place, name in enumerate(names)}
    cells = pl.DataFrame([column.alias(places[column.name]) for column in batch])
    return cells.with_row_index(LINE, first_line)


def is_nested(dtype: pl.DataType) -> bool:
    """Whether cells of this type are lists, records or bytes, rather than single values."""
    return dtype.is_nested() or dtype == pl.Binary
