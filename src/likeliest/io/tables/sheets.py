"""A sheet of a workbook, read whole and as text."""

import functools
import io
import posixpath
import re
import zipfile
from collections.abc import Iterator, Sequence, Set
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np
import polars as pl

from likeliest.errors import unknown
from likeliest.io.tables.footers import FOOTER_ROWS, footer_size
from likeliest.io.tables.layout import HEAD_ROWS, find_header, named_in
from likeliest.io.tables.packed import as_archive
from likeliest.io.tables.raw import LINE, Cells, Request, report_header
from likeliest.io.tables.totals import Totals

if TYPE_CHECKING:
    from fastexcel import DType, ExcelReader

# A sheet takes memory for every cell up to its last, filled or not.
_MOST_SPARSE_CELLS, _MOST_PER_VALUE = 3_000_000, 20
_FILLED = r"""<(?:\w+:)?c\s(?:[^>]*\s)?r=["'][A-Za-z]+\d+["'](?:[^>]*[^/>])?>"""
_MERGED = re.compile(r"""mergeCell\s[^>]*ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)""")

Merged = list[tuple[int, int, int]]  # a column, its first row and its last, all from 0


class Sheet(Cells):
    """The sheet that the dialect names, or else the most promising of the visible ones."""

    unit = "row"

    def __init__(self, source: Path | bytes, request: Request) -> None:
        import fastexcel

        dialect, say = request.dialect, request.say
        try:
            book = fastexcel.read_excel(source)
            if dialect.sheet is not None and dialect.sheet not in book.sheet_names:
                raise unknown("sheet", dialect.sheet, book.sheet_names)
            names = book.sheet_names if dialect.sheet is None else [dialect.sheet]
            merged = _merged_cells(source, names)
            name = names[0]
            if len(names) > 1:
                name = max(names, key=lambda each: _sheet_rank(book, each, request.wanted))
                say(f"Reading sheet {name!r} of {len(names)}; --sheet chooses another.")
            cells, self.typed_as_text = _as_text(book, name, dialect.decimal or ".")
        except (fastexcel.FastExcelError, ElementTree.ParseError) as problem:
            raise ValueError(f"It is not a readable spreadsheet ({problem}).") from None
        cells = _unmerged(cells, merged.get(name, []))

        header = find_header(_rows(cells.head(HEAD_ROWS)), request.wanted, dialect.header)
        report_header(header, say)
        self.names = header.names
        body = cells.slice(header.skipped)
        notes = footer_size(_rows(body.tail(FOOTER_ROWS)), cells.width, say)
        body = body.head(len(body) - notes).with_row_index(LINE, header.skipped + 1)
        if not request.every_row:
            body = body.filter(pl.any_horizontal(pl.exclude(LINE).str.contains(r"\S")))
        self.first = Totals(body, request).left_out(body, last=True)

    def rest(self, wanted: Sequence[int], floats: Set[int]) -> Iterator[pl.DataFrame]:
        return iter(())


def _rows(cells: pl.DataFrame) -> list[tuple[str, ...]]:
    return cells.fill_null("").rows()


def _sheet_rank(book: "ExcelReader", name: str, wanted: Sequence[str]) -> tuple[bool, int, bool]:
    """Whether a sheet is visible, how many wanted names it holds, and whether it has rows."""
    sheet = book.load_sheet(name, header_row=None, n_rows=30, dtypes="string")
    top = _rows(sheet.to_polars())
    named = named_in([cell for row in top for cell in row], wanted)
    return sheet.visible == "visible", named, len(top) > 1


def _as_text(book: "ExcelReader", sheet: str, mark: str) -> tuple[pl.DataFrame, set[int]]:
    """A sheet's cells, and the columns that have no number cell.

    The library's own text for a number is rounded, so it is redone.
    """

    @functools.cache
    def load(dtype: "DType") -> pl.DataFrame:
        return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    columns, typed_as_text = [], set()
    for place, text in enumerate(load("string")):
        # A text cell such as 250.10 has a float too, but no boolean.
        number = load("float")[:, place].set(load("boolean")[:, place].is_null(), None)
        if not number.count():
            typed_as_text.add(place)
        inexact = (number != number.floor()) | (number.abs() >= 1e15)
        # A fourth decimal keeps 1.234 from ever being read as thousands.
        digits = number.cast(pl.String).str.replace(r"(\.\d{3})$", "${1}0")
        text = digits.str.replace(".", mark, literal=True).zip_with(inexact.fill_null(False), text)
        # Excel keeps a duration as a date, counted from the end of 1899.
        year = text.str.extract(r"^(\d{4})-\d\d-\d\d \d\d:").cast(pl.Int32).drop_nulls()
        if len(year) and year.is_between(1899, 1902).all():
            text = _clock(load("duration")[:, place]).fill_null(text)
        columns.append(text.alias(str(place)))
    return pl.DataFrame(columns), typed_as_text


def _clock(spans: pl.Series) -> pl.Series:
    """Durations, written like 26:30:00."""
    milliseconds = spans.dt.total_milliseconds()
    rest = (milliseconds % 3_600_000).cast(pl.Datetime("ms")).dt.to_string(":%M:%S%.f")
    return (milliseconds // 3_600_000).cast(pl.String) + rest


def _unmerged(cells: pl.DataFrame, merged: Merged) -> pl.DataFrame:
    """A cell that is merged down a column stands in each of its rows."""
    sources: dict[int, np.ndarray] = {}
    for place, first, last in merged:
        if 0 <= place < cells.width:
            if place not in sources:
                sources[place] = np.arange(len(cells))
            sources[place][first : last + 1] = first
    return cells.with_columns(cells[:, place].gather(rows) for place, rows in sources.items())


def _merged_cells(source: Path | bytes, names: list[str]) -> dict[str, Merged]:
    """The merged cells of some sheets of an xlsx file, which must not be vast and empty."""
    try:
        archive = as_archive(source)
    except zipfile.BadZipFile:  # an xls file, whose sheets are small
        return {}
    with archive:
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        found = {}
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        for sheet in book.iterfind(".//{*}sheet"):
            if (name := sheet.get("name", "")) in names:
                link = next((it for key, it in sheet.items() if key.endswith("}id")), "")
                part = posixpath.normpath(posixpath.join("/xl", targets.get(link, "")))
                with io.TextIOWrapper(archive.open(part[1:]), "utf-8") as xml:
                    found[name] = _scan_sheet(xml, name)
        return found


def _scan_sheet(xml: io.TextIOBase, name: str) -> Merged:
    values, rows, columns, merged, rest = 0, 0, set[int](), [], ""
    while block := xml.read(1 << 22):
        block, end, rest = (rest + block).rpartition(">")
        tags = pl.Series([block + end]).str.extract_all(_FILLED).explode().drop_nulls()
        letters, digits = tags.str.extract_groups(r"""\sr=["'](\D+)(\d+)""").struct.unnest()
        values += len(tags)
        rows = max([rows, *digits.cast(pl.Int64).top_k(1)])
        columns.update(map(_column_number, letters.unique()))
        merged += _MERGED.findall(block) if "mergeCell" in block else []
    first, last = min(columns, default=1), max(columns, default=1)
    if rows * (last - first + 1) > max(_MOST_SPARSE_CELLS, _MOST_PER_VALUE * values):
        raise ValueError(
            f"Sheet {name!r} reaches to row {rows:,} and column {last:,}, but has only {values:,} "
            f"cells. The limit for so empty a sheet is {_MOST_SPARSE_CELLS:,} places. Delete the "
            "stray cell that Ctrl+End leads to, or choose another sheet with --sheet."
        )
    # Empty columns on the left are not loaded, though empty rows on top are.
    return [(_column_number(it) - first, int(top) - 1, int(end) - 1) for it, top, end in merged]


def _column_number(letters: str) -> int:
    return sum((ord(each) - 64) * 26**power for power, each in enumerate(letters.upper()[::-1]))
