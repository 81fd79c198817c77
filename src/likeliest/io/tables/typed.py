"""The formats whose columns have names and types of their own: Parquet, Feather and JSON."""

import json
import re
from collections.abc import Iterator, Sequence, Set
from typing import Any

import polars as pl

from likeliest._data.features import MOST_COLUMNS
from likeliest._data.sources import Batches
from likeliest.io.tables.ahead import Ahead
from likeliest.io.tables.chunks import MOST_LINE_CHARACTERS, Chunks
from likeliest.io.tables.raw import Cells, by_position, is_nested

_FIRST_CELLS = 200_000
_PIECE = 1 << 20  # characters that are turned into Python's objects at once
_BETWEEN = re.compile(r"[\s,]*")


class Columnar(Cells):
    """After the first batch, only the wanted columns are read."""

    unit = "row"

    def __init__(self, frame: pl.LazyFrame) -> None:
        self._frame = frame
        self.names = frame.collect_schema().names()
        self._rows = max(100, _FIRST_CELLS // max(len(self.names), 1))
        self.first = by_position(frame.head(self._rows).collect(), self.names, 1)

    def rest(self, wanted: Sequence[int], floats: Set[int]) -> Iterator[pl.DataFrame]:
        seen = len(self.first)
        for batch, first_row in Batches(self._frame.select(pl.nth(list(wanted)))).chunks():
            new = batch.slice(max(seen - first_row, 0))
            if len(new):
                yield by_position(new, self.names, max(first_row, seen) + 1)

    def later_values(self, place: int) -> pl.Series | None:
        return self._frame.select(pl.nth(place)).drop_nulls().head(self._rows).collect()[:, 0]


class Json(Cells):
    """JSON Lines, or an array of records. All is parsed first, as any record may bring a key."""

    unit = "record"

    def __init__(self, head: str, chunks: Chunks) -> None:
        batches = Ahead(_parsed(head, chunks))
        first = next(batches, pl.DataFrame())
        self._batches, self._types, self._later = batches, dict(first.schema), {}
        for batch in batches.coming():
            for column in batch:
                before = self._types.get(column.name, pl.Null())
                self._types[column.name] = _common_type(before, column.dtype)
                if before == pl.Null:
                    self._later[column.name] = column
            _limit_keys(len(self._types))
        self.names = list(self._types)
        self.first = self._typed(first, self.names, 1)

    def rest(self, wanted: Sequence[int], floats: Set[int]) -> Iterator[pl.DataFrame]:
        seen = len(self.first)
        for batch in self._batches:
            yield self._typed(batch, [self.names[place] for place in wanted], seen + 1)
            seen += len(batch)

    def later_values(self, place: int) -> pl.Series | None:
        return self._later.get(self.names[place])

    def _typed(self, batch: pl.DataFrame, names: list[str], first_line: int) -> pl.DataFrame:
        def column(name: str) -> pl.Series:
            cells: pl.Series | None = batch.get_column(name, default=None)
            dtype = self._types[name]
            if cells is None:
                return pl.Series(name, dtype=dtype).extend_constant(None, len(batch))
            if is_nested(dtype) and cells.dtype != pl.Null:
                return cells
            return cells.cast(dtype)

        return by_position(pl.DataFrame(map(column, names)), self.names, first_line)


def _common_type(one: pl.DataType, other: pl.DataType) -> pl.DataType:
    if one == other or other == pl.Null or is_nested(one):
        return one
    if one == pl.Null or is_nested(other):
        return other
    if one.is_integer() and other.is_integer():
        return pl.Int128()
    return pl.Float64() if one.is_numeric() and other.is_numeric() else pl.String()


def _parsed(head: str, chunks: Chunks) -> Iterator[pl.DataFrame]:
    with chunks.stream:
        if head.lstrip().startswith("["):
            yield from _from_array(head.lstrip()[1:], chunks)
            return
        line, chunk = 1, head
        while chunk:
            if chunk.strip():
                yield _from_lines(chunk, line)
            line, chunk = line + chunk.count("\n"), chunks.lines()


def _from_lines(chunk: str, first_line: int) -> pl.DataFrame:
    try:
        return pl.read_ndjson(chunk.encode(), infer_schema_length=None)
    except pl.exceptions.PolarsError:  # it knows no NaN, and does not say where it stopped
        lines = enumerate(chunk.split("\n"), first_line)
        return _from_records([_record(line, number) for number, line in lines if line.strip()])


def _record(line: str, number: int) -> dict[str, Any]:
    try:
        if isinstance(record := json.loads(line), dict):
            return record
    except json.JSONDecodeError:
        pass
    raise ValueError(
        f"JSON Lines has one whole object on each line, and line {number}, {line[:60]!r}, is not "
        "one. An array of objects is read too."
    )


def _from_array(text: str, chunks: Chunks) -> Iterator[pl.DataFrame]:
    """The elements after the opening bracket, a piece at a time, as it may all be one line."""
    decode, done = json.JSONDecoder().raw_decode, 0
    while True:
        more = chunks.stream.read(_PIECE)
        text, at, records = text + more, 0, []
        while (at := next(_BETWEEN.finditer(text, at)).end()) < len(text) and text[at] != "]":
            try:
                record, end = decode(text, at)
            except json.JSONDecodeError:
                break
            if more and len(text) - end < 40:  # a number may go on
                break
            records.append(record if isinstance(record, dict) else {"1": record})
            at = end
        if records:
            yield _from_records(records)
        text, done = text[at:], done + len(records)
        if not more and text.strip() == "]":
            return
        if not more or len(text) > MOST_LINE_CHARACTERS:
            raise ValueError(f"The JSON array is broken after record {done}, at {text[:60]!r}.")


def _from_records(records: list[dict[str, Any]]) -> pl.DataFrame:
    keys = dict.fromkeys(key for record in records for key in record)
    _limit_keys(len(keys))
    return pl.DataFrame([_column(key, [record.get(key) for record in records]) for key in keys])


def _column(name: str, cells: list[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) < 2 and kinds <= {str, bool, float}:
        return pl.Series(name, cells)
    if kinds == {int} and (largest := max(abs(each or 0) for each in cells)) < 2**127:
        return pl.Series(name, cells, pl.Int64 if largest < 2**63 else pl.Int128)
    texts = [each if each is None or isinstance(each, str) else json.dumps(each) for each in cells]
    text = pl.Series(name, texts, pl.String)
    if kinds & {list, dict}:
        return text.cast(pl.Binary)
    return text.cast(pl.Float64) if kinds == {int, float} else text


def _limit_keys(count: int) -> None:
    if count > MOST_COLUMNS:
        raise ValueError(f"The file has over {MOST_COLUMNS:,} keys, which is the limit.")
