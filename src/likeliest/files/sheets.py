"""A sheet of a workbook, read whole and as text."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from likeliest.errors import unknown
from likeliest.files.cells import Say, name_key
from likeliest.files.layout import HEAD_ROWS, Dialect, find_header
from likeliest.files.raw import Cells, announce, text_batch

if TYPE_CHECKING:
    from fastexcel import ExcelReader


class Sheet(Cells):
    """The sheet that the dialect names, or else the most promising."""

    unit = "row"

    def __init__(
        self, source: Path | bytes, dialect: Dialect, wanted: Sequence[str], say: Say
    ) -> None:
        import fastexcel

        sheet = dialect.sheet
        try:
            book = fastexcel.read_excel(source)
            if sheet is not None and sheet not in book.sheet_names:
                raise unknown("sheet", sheet, book.sheet_names)
            name = sheet or max(book.sheet_names, key=lambda each: _promise(book, each, wanted))
            rows = _with_all_digits(book, name, dialect.decimal or ".")
        except fastexcel.FastExcelError as problem:
            raise ValueError(f"It is not a readable spreadsheet ({problem}).") from None
        if sheet is None and len(book.sheet_names) > 1:
            say(f"Reading sheet {name!r} of {len(book.sheet_names)}; --sheet chooses another.")
        header = find_header(rows[:HEAD_ROWS], wanted, dialect.header)
        announce(header, say)
        self.names = header.names
        body = list(enumerate(rows, 1))[header.skipped :]
        self.first = text_batch(body, len(self.names), last=True, say=say)

    def rest(self, wanted: Sequence[int], floats: Sequence[int]) -> Iterator[pl.DataFrame]:
        return iter(())


def _promise(book: "ExcelReader", sheet: str, wanted: Sequence[str]) -> tuple[int, bool]:
    """How many wanted names a sheet's top holds, and whether it has more than a heading."""
    top = book.load_sheet(sheet, header_row=None, n_rows=30, dtypes="string").to_polars()
    names = {name_key(cell) for row in top.iter_rows() for cell in row if cell}
    return len(names & set(map(name_key, wanted))), len(top) > 1


def _with_all_digits(book: "ExcelReader", sheet: str, mark: str) -> list[list[str]]:
    """A sheet's cells as text. The reader's own text for a fraction is rounded, so it is redone."""
    texts = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
    numbers = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float").to_polars()

    def cell(text: str | None, number: float | None) -> str:
        if text is None or number is None or number.is_integer() or ":" in text:
            return text or ""
        # A fourth decimal keeps 1.234 from ever being read as thousands.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(number)).replace(".", mark)

    rows = zip(texts.iter_rows(), numbers.iter_rows(), strict=True)
    return [list(map(cell, as_texts, as_numbers)) for as_texts, as_numbers in rows]
