"""Text whose cells are set apart by commas, tabs, semicolons, bars or spaces."""

import copy
import itertools
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

import numpy as np
import polars as pl

from likeliest.io.tables.cells import as_text
from likeliest.io.tables.chunks import MOST_CELL_CHARACTERS, Chunks
from likeliest.io.tables.footers import footer_size
from likeliest.io.tables.layout import (
    HEAD_ROWS,
    Header,
    column_names,
    find_header,
    find_separator,
    named_in,
    opening_end,
)
from likeliest.io.tables.raw import LINE, Cells, Request, report_header
from likeliest.io.tables.records import Splitter
from likeliest.io.tables.totals import Totals
from likeliest.wording import counted

# In characters: the most that is read record by record at once, and the end, which always is.
_PIECE, _TAIL = 1 << 18, 1 << 13
_COMMENTS = re.compile(r"(?:(?:#(?!N/A).*|```.*| *)\n)*+")

Rows = list[tuple[int, list[str]]]  # each with its line


class Delimited(Cells):
    """`head` is the start of the text. Enough is read ahead to finish any cell."""

    def __init__(self, head: str, chunks: Chunks, request: Request) -> None:
        self._chunks, self._request = chunks, request
        self._text, self._at, self._ended = head, 0, False
        self._fill(len(head))
        header = self._find_table()
        report_header(header, request.say)
        self.names = header.names
        # Each column of a batch costs some calls, so the batches of a wide table are longer.
        self._chunks = replace(chunks, size=chunks.size * min(1 + len(self.names) // 200, 4))
        self._line = self._text.count("\n", 0, self._at) + 1  # the one at `_at`
        self._later: dict[int, pl.Series] | None = None

        everything = range(len(self.names))
        first = self._batch(len(head), everything, set())
        while first.is_empty() and not self._done:
            first = self._batch(len(head), everything, set())
        self._totals = Totals(first, request)
        self.first = self._totals.left_out(first, self._done)

    def rest(self, wanted: Sequence[int], floats: Set[int]) -> Iterator[pl.DataFrame]:
        with self._chunks.stream:
            while not self._done:
                self._fill(self._chunks.size)
                places = self._totals.places(wanted, self._text, self._ended)
                unwanted = self._totals.floats.intersection(places).difference(wanted)
                batch = self._batch(self._chunks.size, places, {*floats, *unwanted})
                yield self._totals.left_out(batch, self._done)

    def later_values(self, place: int) -> pl.Series | None:
        if self._later is None:
            self._later = {} if self._done else self._look_ahead()
        return self._later.get(place)

    def _look_ahead(self) -> dict[int, pl.Series]:
        """The first values of all the empty columns. The text waits on disk meanwhile."""
        rest = tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n")  # noqa: SIM115
        with self._chunks.stream as stream:
            shutil.copyfileobj(stream, rest, _PIECE)
        rest.seek(0)
        self._chunks = Chunks(rest, self._chunks.size)
        reader, found = copy.copy(self), dict[int, pl.Series]()
        empty = {i for i in range(len(self.names)) if not as_text(self.first[str(i)]).count()}
        while empty and not reader._done:
            batch = reader._batch(self._chunks.size, sorted(empty), set())
            found |= {i: batch[str(i)] for i in empty if as_text(batch[str(i)]).count()}
            empty -= found.keys()
        rest.seek(0)
        return found

    @property
    def _done(self) -> bool:
        return self._ended and self._at >= len(self._text)

    def _fill(self, size: int) -> None:
        lacking = size + MOST_CELL_CHARACTERS + _TAIL - (len(self._text) - self._at)
        if lacking > 0 and not self._ended:
            more = self._chunks.lines(lacking)
            self._text, self._at = self._text[self._at :] + more, 0
            self._ended = len(more) < lacking

    def _find_table(self) -> Header:
        """Settle the separator and the header, and move on to the first row of data."""
        dialect, wanted, text = self._request.dialect, self._request.wanted, self._text
        separator = dialect.separator
        if stated := re.match(r'"?sep=(.)"?\n', text):  # as Excel takes it
            self._at, separator = stated.end(), stated[1] if separator is None else separator
        block = next(_COMMENTS.finditer(text, self._at))
        if separator is None:
            start = block.start() if re.fullmatch("#[^ #].*\n", block[0]) else block.end()
            separator = find_separator(text[start:] or text, dialect, wanted)
        self.separator = separator
        self._splitter = splitter = Splitter(separator, dialect.quotes is not False)

        # Lines such as #1,red that lead straight into the table are rows, and not comments.
        comments, self._at = block[0].split("\n")[:-1], block.end()
        width = len(next(splitter.records(text, self._at % len(text), len(text)))[0])
        while comments and re.match("#[^ #]", comments[-1]):
            if len(splitter.cells(comments[-1])) != width:
                break
            self._at -= len(comments.pop()) + 1
        comments = list(filter(str.strip, comments))

        opening = splitter.records(text, self._at, opening_end(text, self._at))
        top = list(itertools.islice(opening, HEAD_ROWS))
        header = find_header([row for row, _ in top], wanted, dialect.header)
        # NumPy writes its header as a comment.
        names = splitter.cells(comments[-1].lstrip("# ")) if comments else []
        if len(names) == len(header.names) and dialect.header is not False and all(names):
            terse = not header.present and (len(names) > 1 or " " not in names[0])
            if terse or named_in(names, wanted) > named_in(header.names, wanted):
                return Header(column_names(names), 0, len(comments) - 1)
        filled = [row for row, _ in top if "".join(row).strip()]
        if not header.present and len(filled) == 1 and len(header.names) > 2 and self._ended:
            # A list on one line is one column.
            self._text, self._at, self.separator = "\n".join([*filled[0], ""]), 0, ""
            self._splitter = Splitter("")
            return Header(["1"], 0, 0, present=False)
        if header.skipped:
            self._at = top[header.skipped - 1][1]
        return replace(header, titles=header.titles + len(comments))

    def _batch(self, size: int, places: Sequence[int], floats: Set[int]) -> pl.DataFrame:
        """About `size` characters: by Polars where that is provably right, else by records."""
        self._fill(size)
        end = len(self._text) - _TAIL if self._ended else self._at + size
        parts = []
        if (
            end - self._at > _PIECE
            and (whole := self._parsed_by_polars(end, places, floats)) is not None
        ):
            parts.append(whole)
        while self._at < end:
            stop = min(self._at + _PIECE, end)
            piece = self._parsed_by_polars(stop, places, set())
            parts.append(self._as_batch(self._records(stop), places) if piece is None else piece)
        if self._ended:
            rows = self._records(len(self._text))
            notes = footer_size([row for _, row in rows], len(self.names), self._request.say)
            parts.append(self._as_batch(rows[: len(rows) - notes], places))
        if len({tuple(part.dtypes) for part in parts}) > 1:  # the end, as text, below floats
            try:
                parts = [part.cast(parts[0].schema) for part in parts]
            except pl.exceptions.InvalidOperationError:
                parts = [part.cast(parts[-1].schema) for part in parts]
        return pl.concat(parts, rechunk=True)

    def _records(self, stop: int) -> Rows:
        rows, text = [], self._text
        for row, end in self._splitter.records(text, self._at, stop):
            lines = text.count("\n", self._at, end)
            if end - self._at > MOST_CELL_CHARACTERS and max(map(len, row)) > MOST_CELL_CHARACTERS:
                limit = f"{MOST_CELL_CHARACTERS:,} characters"
                raise ValueError(f"A cell in line {self._line} is over the limit of {limit}.")
            unsettled = lines > 1 and self._request.dialect.quotes is None
            if unsettled and self._splitter.could_be_rows(text[self._at : end], row):
                raise ValueError(
                    f"A quotation mark in line {self._line} would join the lines up to "
                    f"{self._line + lines - 1} in one cell, though each looks like a row. Give "
                    "--no-quotes if they are rows, or --quotes if they are one cell."
                )
            rows.append((self._line, row))
            self._line, self._at = self._line + lines, end
        return rows

    def _as_batch(self, rows: Rows, places: Sequence[int]) -> pl.DataFrame:
        """The records that are rows of the table, as a batch."""
        width, say, kept = len(self.names), self._request.say, []
        for line, row in rows:
            if not "".join(row).strip():
                if width == 1 and not self._request.every_row and line < rows[-1][0]:
                    say("Left out empty lines. To keep a row that has no value, write NA.")
                if not self._request.every_row or len(row) < width:
                    continue
            elif len(row) != width and (len(row) < width or "".join(row[width:]).strip()):
                if re.match("#( |$)", row[0]):
                    say("Skipped comments inside the table.")
                    continue
                shown = (self.separator or ",").join(row)[:60]
                raise ValueError(
                    f"Line {line} has {counted(len(row), 'cell')}, but the table has "
                    f"{counted(width, 'column')}: {shown!r}. Correct it, or give --separator."
                )
            kept.append((line, row))
        cells = [pl.Series(str(i), [row[i] or None for _, row in kept], pl.String) for i in places]
        return pl.DataFrame([pl.Series(LINE, [line for line, _ in kept], pl.UInt32), *cells])

    def _parsed_by_polars(
        self, stop: int, places: Sequence[int], floats: Set[int]
    ) -> pl.DataFrame | None:
        """The lines up to `stop` by Polars, or None if that might differ from their records."""
        end = self._text.index("\n", stop - 1) + 1
        chunk, separator = self._text[self._at : end], self.separator or "\x1f"
        if separator == " " and '"' not in chunk:
            spaced = pl.Series([chunk]).str.replace_all(r"(?m)^[ \t]+|[ \t]+$", "")
            chunk = spaced.str.replace_all(r"[ \t]{2,}|\t", " ")[0]
        quoted = self._splitter.quotes and '"' in chunk
        if not separator.isascii() or chunk.startswith("\ufeff"):
            return None
        if quoted and (separator == " " or not _quoted_properly(chunk, separator)):
            return None
        batch = _read_csv(chunk.encode(), separator, quoted, len(self.names), places, floats)
        if batch is None:
            return None
        line = self._line
        self._line, self._at = line + len(batch), end
        return batch.with_row_index(LINE, line)


def _quoted_properly(chunk: str, separator: str) -> bool:
    """Whether every quotation mark encloses a cell within one line."""
    mark = rf"\x{ord(separator):02x}"
    pattern = rf'\A(?:(?:"(?:[^"\n]|"")*"|[^"{mark}\n]*)[{mark}\n])*\z'
    return bool(pl.Series([chunk]).str.contains(pattern)[0])


def _read_csv(
    data: bytes, separator: str, quoted: bool, width: int, places: Sequence[int], floats: Set[int]
) -> pl.DataFrame | None:
    """Some columns of lines that each hold `width` cells, not all empty. Otherwise None."""
    codes = np.frombuffer(data, np.uint8)  # NumPy counts ten times as fast as `bytes` does
    lines, separators = (np.count_nonzero(codes == ord(it)) for it in ("\n", separator))
    inside = separators - lines * (width - 1)  # quotations, if rows are full
    if inside < 0 or (inside and not quoted):
        return None
    columns = range(width) if inside else sorted({*places, width - 1})
    try:
        batch = pl.read_csv(
            data,
            has_header=False,
            schema={str(i): pl.Float64 if i in floats else pl.String for i in range(width)},
            columns=list(columns),
            separator=separator,
            quote_char='"' if quoted else None,
            null_values={str(i): "NA" for i in floats},
        ).rechunk()
    except pl.exceptions.PolarsError:
        return _read_csv(data, separator, quoted, width, places, set()) if floats else None
    last, texts = batch[:, -1], [each for each in batch if each.dtype == pl.String]
    # Polars pads a short row with nulls, and minds a long one only if it reads every column.
    if last.has_nulls() or (last.dtype == pl.String and (last.str.strip_chars() == "").any()):
        if len(columns) < width:
            whole = _read_csv(data, separator, quoted, width, range(width), floats)
            return None if whole is None else whole[list(map(str, places))]
        blank = rf'(?m)^[\x{ord(separator):02x}"\s&&[^\n]]*\n'
        if pl.Series([data]).cast(pl.String).str.contains(blank)[0]:
            return None
    cells = pl.concat(texts) if texts else pl.Series([""])
    if quoted and inside != cells.str.count_matches(separator, literal=True).sum():
        return None
    if len(batch) != lines or (cells.str.len_bytes() > MOST_CELL_CHARACTERS).any():
        return None
    batch = batch[list(map(str, places))]
    return batch.with_columns(pl.col(pl.String).replace("", None)) if quoted else batch
