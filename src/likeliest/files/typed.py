"""The formats whose columns have names and types of their own: Parquet and JSON Lines."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from likeliest.files.chunks import Chunks
from likeliest.files.raw import Cells, by_position
from likeliest.tables.sources import Batches

_FIRST_CELLS = 200_000


class Parquet(Cells):
    """After the first batch, only the wanted columns are read."""

    unit = "row"

    def __init__(self, source: Path | bytes) -> None:
        self._source = Batches(pl.scan_parquet(source, glob=False))
        self.names = self._source.head().columns
        rows = max(100, _FIRST_CELLS // max(len(self.names), 1))
        self.first = by_position(self._source.frame.head(rows).collect(), self.names, 1)

    def rest(self, wanted: Sequence[int], floats: Sequence[int]) -> Iterator[pl.DataFrame]:
        seen = len(self.first)
        narrowed = Batches(self._source.frame.select(pl.nth(list(wanted))))
        for batch, first_row in narrowed.chunks():
            new = batch.slice(max(seen - first_row, 0))
            if len(new):
                columns = new.select(pl.nth(range(len(wanted))))
                yield by_position(columns, self.names, max(first_row, seen) + 1)


class JsonLines(Cells):
    """`head` is the start of the text, and the keys that occur in it are the columns."""

    unit = "record"

    def __init__(self, head: str, chunks: Chunks) -> None:
        first = _parse(head)
        self._chunks, self.names = chunks, first.columns
        self.first = by_position(first, self.names, 1)

    def rest(self, wanted: Sequence[int], floats: Sequence[int]) -> Iterator[pl.DataFrame]:
        seen = len(self.first)
        with self._chunks.stream:
            while chunk := self._chunks.lines():
                batch = _parse(chunk)
                lacking = [name for name in self.names if name not in batch.columns]
                extra = set(batch.columns) - set(self.names)
                batch = batch.with_columns(pl.lit(None).alias(name) for name in lacking)
                yield by_position(batch.drop(extra), self.names, seen + 1)
                seen += len(batch)


def _parse(chunk: str) -> pl.DataFrame:
    try:
        return pl.read_ndjson(chunk.encode(), infer_schema_length=None)
    except pl.exceptions.PolarsError:  # it knows no NaN, and does not say where it stopped
        records = (_record(line) for line in chunk.split("\n") if line.strip())
        return pl.from_dicts(records, infer_schema_length=None, strict=False)


def _record(line: str) -> dict[str, Any]:
    with suppress(json.JSONDecodeError):
        if isinstance(record := json.loads(line), dict):
            return record
    raise ValueError(f"JSON Lines has one whole object on each line, and {line[:60]!r} is not one.")
