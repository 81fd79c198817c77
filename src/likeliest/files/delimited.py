"""Text whose cells are set apart by commas, tabs, semicolons, bars or spaces."""

import csv
import itertools
from collections.abc import Iterator, Sequence

import polars as pl

from likeliest.files.cells import Say
from likeliest.files.chunks import MOST_CELL_CHARACTERS, Chunks
from likeliest.files.layout import HEAD_ROWS, Dialect, Header, find_header, find_separator, records
from likeliest.files.raw import LINE, Cells, announce, text_batch
from likeliest.files.totals import Rows, is_called_total

_SMALL_CHUNK = 1 << 16  # characters; up to this, a chunk is always read record by record


class Delimited(Cells):
    """`head` is the start of the text. It reads a chunk ahead, to know which one is the last."""

    def __init__(
        self, head: str, chunks: Chunks, dialect: Dialect, wanted: Sequence[str], say: Say
    ) -> None:
        csv.field_size_limit(MOST_CELL_CHARACTERS)
        self._chunks = chunks
        self._say = say
        self.separator = find_separator(head, dialect.decimal)
        head += chunks.until_unquoted(head)
        reader = records(head, self.separator)
        top = [(reader.line_num, row) for row in itertools.islice(reader, HEAD_ROWS)]
        header = find_header([row for _, row in top], wanted, dialect.header)

        filled = [row for _, row in top if row]
        if not header.skipped and len(filled) == 1 and len(header.names) > 2:
            # A list on one line is one column.
            head, self.separator = "\n".join(filled[0]), ""
            header = Header(["1"], skipped=0, titles=0)
        announce(header, say)
        self.names = header.names

        self._line = top[header.skipped - 1][0] if header.skipped else 0  # the last one read
        self._ahead = chunks.records()
        body = head.split("\n", self._line)[-1] if head.count("\n") >= self._line else ""
        self.first = self._parse(body, range(len(self.names)), ())

    def rest(self, wanted: Sequence[int], floats: Sequence[int]) -> Iterator[pl.DataFrame]:
        with self._chunks.stream:
            while chunk := self._ahead:
                self._ahead = self._chunks.records()
                yield self._parse(chunk, wanted, floats)

    def _parse(self, chunk: str, wanted: Sequence[int], floats: Sequence[int]) -> pl.DataFrame:
        """By Polars where that is provably right, and otherwise record by record."""
        data = chunk.encode()
        lines = data.count(b"\n") + (not data.endswith(b"\n"))
        first_line = self._line + 1
        self._line += lines
        is_last = not self._ahead
        has_total = is_last and self._ends_in_total(chunk)
        if self.separator not in ("", " ") and len(chunk) > _SMALL_CHUNK and not has_total:
            batch = self._quickly(data, lines, wanted, floats)
            if batch is not None:
                return batch.with_row_index(LINE, first_line)
        return text_batch(self._slowly(chunk, first_line), len(self.names), is_last, self._say)

    def _ends_in_total(self, chunk: str) -> bool:
        last_lines = chunk[-100_000:].split("\n")[-8:]
        tail = list(records("\n".join(last_lines), self.separator))
        return any(map(is_called_total, tail))

    def _slowly(self, chunk: str, first_line: int) -> Rows:
        """Each record, with the line on which it ends."""
        reader = records(chunk, self.separator)
        rows = [(first_line - 1 + reader.line_num, row) for row in reader]
        # An open quotation swallows all the lines after it into the last cell.
        last_record = rows[-1][1] if rows else []
        if last_record and last_record[-1].count("\n") > 1 and chunk.count('"') % 2:
            line = rows[-2][0] + 1 if len(rows) > 1 else first_line
            raise ValueError(f"A quotation mark near line {line} is never closed.")
        return rows

    def _quickly(
        self, data: bytes, lines: int, wanted: Sequence[int], floats: Sequence[int]
    ) -> pl.DataFrame | None:
        """The batch by Polars, or None if that might differ from the one read record by record."""
        width, quoted = len(self.names), b'"' in data
        if quoted and b' "' in data:
            return None
        if not quoted and data.count(self.separator.encode()) != lines * (width - 1):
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
            if len(columns) < width:
                return self._quickly(data, lines, range(width), floats)
            if quoted or _has_empty_row(batch):
                return None
        return batch if len(batch) == lines and not _has_overlong_cell(batch) else None


def _has_empty_row(batch: pl.DataFrame) -> bool:
    return bool(batch.select(pl.all_horizontal(pl.all().is_null()).any()).item())


def _has_overlong_cell(batch: pl.DataFrame) -> bool:
    longest = batch.select(pl.selectors.string().str.len_bytes().max()).rows()
    return any((each or 0) > MOST_CELL_CHARACTERS for row in longest for each in row)
