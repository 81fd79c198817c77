"""The raw cells of a table file, a batch at a time, each row with the number of its line."""

import csv
import gzip
import io
import itertools
import json
import re
import signal
import sys
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import polars as pl

from likeliest.errors import unknown
from likeliest.files.cells import name_key
from likeliest.files.layout import HEAD_ROWS, Dialect, Header, find_header, find_separator, records
from likeliest.files.totals import is_called_total, summing_lines
from likeliest.tables.sources import Batches
from likeliest.wording import counted

LINE = "\x00line"  # no user's column has this name
MOST_CELL_CHARACTERS = 1_000_000
_BATCH_CHARACTERS = 1 << 24
_FIRST_CHARACTERS = 1 << 21

Say = Callable[[str], None]


class Cells(ABC):
    """`first` is the first batch, as text unless the format has types of its own."""

    unit = "line"
    separator = ""
    names: list[str]
    first: pl.DataFrame

    @abstractmethod
    def rest(self, wanted: Sequence[int], floats: Sequence[int]) -> Iterator[pl.DataFrame]:
        """The other batches. Columns go by position; `floats` may come already parsed."""


def open_cells(path: str, dialect: Dialect, wanted: Sequence[str], say: Say) -> Cells:
    """Choose a reader by the file's first bytes. "-" is standard input."""
    if path == "-" and hasattr(signal, "siginterrupt"):
        signal.siginterrupt(signal.SIGINT, True)  # Polars has made reads resume after Ctrl-C
    stream: Any = sys.stdin.buffer if path == "-" else Path(path).open("rb")  # noqa: SIM115
    packed = stream.peek(2).startswith(b"\x1f\x8b")
    stream = io.BufferedReader(gzip.GzipFile(fileobj=stream)) if packed else stream
    start = stream.peek(64)
    if start.startswith((b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        source = Path(path) if not packed and Path(path).is_file() else stream.read()
        stream.close()
        if start.startswith(b"PAR1"):
            return _Typed(Batches(pl.scan_parquet(source, glob=False)))
        return _Sheet(source, dialect, wanted, say)
    text = io.TextIOWrapper(stream, dialect.encoding or "utf-8-sig")
    head = _more(text, _FIRST_CHARACTERS, quoted=False).lstrip("\ufeff")
    if "\x00" in head:
        raise ValueError("It is not UTF-8 text. Name its encoding, as in --encoding utf-16.")
    if re.match(r"[\s\[]*{", head):
        return _JsonLines(head, text)
    return _Delimited(head, text, dialect, wanted, say)


@contextmanager
def explained(path: str) -> Iterator[None]:
    """Put the file's name, and plain words, on whatever goes wrong in reading it."""
    name = "standard input" if path == "-" else path
    try:
        yield
    except UnicodeError as problem:
        raise ValueError(
            f"Cannot read {name} as {getattr(problem, 'encoding', 'text')}. Name its encoding, as "
            "in --encoding cp1252 or --encoding utf-16."
        ) from None
    except (
        ValueError,
        LookupError,
        EOFError,
        csv.Error,
        zlib.error,
        gzip.BadGzipFile,
        pl.exceptions.PolarsError,
    ) as problem:
        raise ValueError(f"Cannot read {name}. {str(problem).splitlines()[0]}") from None


class _Delimited(Cells):
    def __init__(
        self, head: str, text: IO[str], dialect: Dialect, wanted: Sequence[str], say: Say
    ) -> None:
        csv.field_size_limit(MOST_CELL_CHARACTERS)
        self._text = text
        self._say = say
        self.separator = find_separator(head, dialect.decimal)
        head += _until_unquoted(text, head)
        reader = records(head, self.separator)
        top = [(reader.line_num, row) for row in itertools.islice(reader, HEAD_ROWS)]
        header = find_header([row for _, row in top], wanted, dialect.header)
        if not header.skipped and sum(bool(row) for _, row in top) == 1 and len(header.names) > 2:
            head, self.separator = "\n".join(max(row for _, row in top)), ""  # a list on one line
            header = Header(["1"], 0, 0)
        self.names = _noted(header, say)
        self._line = top[header.skipped - 1][0] if header.skipped else 0
        self._ahead = _more(text, _BATCH_CHARACTERS)
        self.first = self._parse(
            head.split("\n", self._line)[-1] if head.count("\n") >= self._line else "",
            range(len(self.names)),
            (),
        )

    def rest(self, wanted: Sequence[int], floats: Sequence[int]) -> Iterator[pl.DataFrame]:
        with self._text:
            while chunk := self._ahead:
                self._ahead = _more(self._text, _BATCH_CHARACTERS)
                yield self._parse(chunk, wanted, floats)

    def _parse(self, chunk: str, wanted: Sequence[int], floats: Sequence[int]) -> pl.DataFrame:
        """By Polars where that is provably right, and otherwise record by record."""
        first_line, data = self._line + 1, chunk.encode()
        self._line += (lines := data.count(b"\n") + (not data.endswith(b"\n")))
        tail = (
            []
            if self._ahead
            else list(records("\n".join(chunk[-100_000:].split("\n")[-8:]), self.separator))
        )
        regular = (
            self.separator.strip(" ")
            and len(chunk) > 1 << 16
            and not any(map(is_called_total, tail))
        )
        if regular and (batch := self._quickly(data, lines, wanted, floats)) is not None:
            return batch.with_row_index(LINE, first_line)
        reader = records(chunk, self.separator)
        rows = [(first_line - 1 + reader.line_num, row) for row in reader]
        if rows and chunk.count('"') % 2 and rows[-1][1] and rows[-1][1][-1].count("\n") > 1:
            raise ValueError(
                f"A quotation mark near line {rows[-2][0] + 1 if len(rows) > 1 else first_line} is "
                "never closed."
            )
        return _frame(rows, len(self.names), not self._ahead, self._say)

    def _quickly(
        self, data: bytes, lines: int, wanted: Sequence[int], floats: Sequence[int]
    ) -> pl.DataFrame | None:
        width, quoted = len(self.names), b'"' in data
        if (quoted and b' "' in data) or (
            not quoted and data.count(self.separator.encode()) != lines * (width - 1)
        ):
            return None
        columns = range(width) if quoted else sorted({*wanted, width - 1})
        try:
            batch = pl.read_csv(
                data,
                has_header=False,
                schema={str(i): pl.Float64 if i in floats else pl.String for i in range(width)},
                columns=list(columns),
                separator=self.separator,
                null_values={str(i): "NA" for i in floats},
            )
        except pl.exceptions.PolarsError:
            return self._quickly(data, lines, wanted, ()) if floats else None
        # Polars pads a short row with nulls, and minds a long one only if it reads every column.
        if batch[:, -1].has_nulls():
            if quoted or (
                batch.select(pl.all_horizontal(pl.all().is_null()).any()).item()
                and len(columns) == width
            ):
                return None
            if len(columns) < width:
                return self._quickly(data, lines, range(width), floats)
        longest = batch.select(pl.selectors.string().str.len_bytes().max()).rows()
        return (
            batch
            if len(batch) == lines
            and all((each or 0) <= MOST_CELL_CHARACTERS for row in longest for each in row)
            else None
        )


class _Sheet(Cells):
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
            grids = (
                book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)
                for kind in ("string", "float")
            )
            rows = _with_all_digits(dialect.decimal or ".", *(grid.to_polars() for grid in grids))
        except fastexcel.FastExcelError as problem:
            raise ValueError(f"It is not a readable spreadsheet ({problem}).") from None
        if sheet is None and len(book.sheet_names) > 1:
            say(f"Reading sheet {name!r} of {len(book.sheet_names)}; --sheet chooses another.")
        header = find_header(rows[:HEAD_ROWS], wanted, dialect.header)
        self.names = _noted(header, say)
        self.first = _frame(list(enumerate(rows, 1))[header.skipped :], len(self.names), True, say)

    def rest(self, wanted: Sequence[int], floats: Sequence[int]) -> Iterator[pl.DataFrame]:
        return iter(())


class _Typed(Cells):
    unit = "row"

    def __init__(self, source: Batches) -> None:
        self._source, self.names = source, source.head().columns
        self._head = source.frame.head(max(100, 200_000 // max(len(self.names), 1))).collect()
        self.first = _by_position(self._head, self.names, 1)

    def rest(self, wanted: Sequence[int], floats: Sequence[int]) -> Iterator[pl.DataFrame]:
        names = [self.names[i] for i in wanted]
        seen = len(self._head)
        for batch, first_row in Batches(self._source.frame.select(pl.nth(list(wanted)))).chunks():
            if len(new := batch.slice(max(seen - first_row, 0))):
                yield _by_position(
                    new.select(pl.nth(range(len(names)))), self.names, max(first_row, seen) + 1
                )


class _JsonLines(Cells):
    unit = "record"

    def __init__(self, head: str, text: IO[str]) -> None:
        first = self._parse(head)
        self._text, self.names = text, first.columns
        self.first = _by_position(first, self.names, 1)

    def rest(self, wanted: Sequence[int], floats: Sequence[int]) -> Iterator[pl.DataFrame]:
        seen = len(self.first)
        with self._text:
            while chunk := _more(self._text, _BATCH_CHARACTERS, quoted=False):
                batch = self._parse(chunk)
                batch = batch.with_columns(
                    pl.lit(None).alias(name) for name in self.names if name not in batch.columns
                )
                yield _by_position(
                    batch.drop(set(batch.columns) - set(self.names)), self.names, seen + 1
                )
                seen += len(batch)

    @staticmethod
    def _parse(chunk: str) -> pl.DataFrame:
        try:
            return pl.read_ndjson(chunk.encode(), infer_schema_length=None)
        except pl.exceptions.PolarsError:  # it knows no NaN, and does not say where it stopped
            return pl.from_dicts(
                map(_record, filter(str.strip, chunk.split("\n"))),
                infer_schema_length=None,
                strict=False,
            )


def _record(line: str) -> dict[str, Any]:
    with suppress(json.JSONDecodeError):
        if isinstance(record := json.loads(line), dict):
            return record
    raise ValueError(f"JSON Lines has one whole object on each line, and {line[:60]!r} is not one.")


def _more(text: IO[str], size: int, quoted: bool = True) -> str:
    """About `size` characters, up to the end of a record."""
    chunk = text.read(size)
    chunk += text.readline(_BATCH_CHARACTERS)
    if len(chunk) >= size + _BATCH_CHARACTERS:
        raise ValueError(f"A line is longer than the limit of {_BATCH_CHARACTERS:,} characters.")
    return chunk + _until_unquoted(text, chunk) if quoted else chunk


def _until_unquoted(text: IO[str], chunk: str) -> str:
    """The lines that close an open quotation. A lone mark, as in 5", is given up on."""
    lines = []
    marks = chunk.count('"') if '"' in chunk else 0
    room = MOST_CELL_CHARACTERS
    while marks % 2 and room > 0 and (line := text.readline(_BATCH_CHARACTERS)):
        lines.append(line)
        marks, room = marks + line.count('"'), room - len(line)
    return "".join(lines)


def _noted(header: Header, say: Say) -> list[str]:
    if header.titles:
        say(f"Skipped {counted(header.titles, 'line')} above the table.")
    if header.doubtful:
        taken = (
            "names; --no-header"
            if header.names[0] != "1"
            else "data, so the columns are called 1, 2, ...; --header"
        )
        say(f"The first row is taken as {taken} says otherwise.")
    return header.names


def _frame(rows: list[tuple[int, Any]], width: int, last: bool, say: Say) -> pl.DataFrame:
    """Records with their line numbers, less the empty ones and a closing total."""
    filled = [(line, row) for line, row in rows if "".join(row).strip()]
    if width == 1 and filled and (blank := filled[-1][0] - rows[0][0] + 1 - len(filled)):
        say(f"Left out {counted(blank, 'empty line')}. To keep a row that has no value, write NA.")
    summing = summing_lines(filled) if last and width > 1 else []
    if summing:
        say(
            f"Left out line{'s' * (len(summing) > 1)} {', '.join(map(str, summing))}, summing up "
            "the others."
        )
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


def _by_position(batch: pl.DataFrame, names: list[str], first: int) -> pl.DataFrame:
    return batch.rename({name: str(names.index(name)) for name in batch.columns}).with_row_index(
        LINE, first
    )


def _promise(book: Any, sheet: str, wanted: Sequence[str]) -> tuple[int, bool]:
    """How many wanted names a sheet's top holds, and whether it has more than a heading."""
    top = book.load_sheet(sheet, header_row=None, n_rows=30, dtypes="string").to_polars()
    names = {name_key(cell) for row in top.iter_rows() for cell in row if cell}
    return len(names & set(map(name_key, wanted))), len(top) > 1


def _with_all_digits(mark: str, texts: pl.DataFrame, numbers: pl.DataFrame) -> list[list[str]]:
    """A sheet's cells as text. The reader's own text for a fraction is rounded, so it is redone."""

    def cell(text: str | None, number: float | None) -> str:
        if text is None or number is None or number.is_integer() or ":" in text:
            return text or ""
        # A fourth decimal keeps 1.234 from ever being read as thousands.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(number)).replace(".", mark)

    return [
        list(map(cell, *both)) for both in zip(texts.iter_rows(), numbers.iter_rows(), strict=True)
    ]
