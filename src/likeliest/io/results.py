"""Tables of results out, as CSV, Parquet or JSON Lines. Users' text stays text."""

import json
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import polars as pl

from likeliest._progress import progress_hidden
from likeliest._writing import atomically
from likeliest.io.spool import Pieces, spooled
from likeliest.wording import printable

_SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl", ".ndjson")
_BYTES_AS_HEX = pl.selectors.binary().bin.encode("hex")


def write_table(batches: Iterable[pl.DataFrame], path: Path | None, as_json: bool = False) -> None:
    """To a file in the format of its suffix, or to standard output."""
    suffix = path.suffix.lower() if path and path.suffix else ".csv"
    if as_json and path and path.suffix.lower() in _SUFFIXES[:3]:
        raise ValueError(f"--json writes JSON Lines, and {path} is named as another format.")
    if as_json:
        suffix = ".jsonl"
    if suffix not in _SUFFIXES:
        raise ValueError(f"Cannot write {path}: use one of {', '.join(_SUFFIXES)}.")
    with ExitStack() as stack:
        stream = stack.enter_context(atomically(path)) if path else sys.stdout.buffer
        if stream.isatty():
            stack.enter_context(progress_hidden())
            batches = (_with_text(batch, _printable) for batch in batches)
        try:
            if suffix == ".parquet":
                _write_parquet(batches, stream)
            elif suffix in (".jsonl", ".ndjson"):
                for batch in batches:
                    stream.write(batch.with_columns(_BYTES_AS_HEX).write_ndjson().encode())
            else:
                _write_delimited(batches, stream, "\t" if suffix == ".tsv" else ",")
        except pl.exceptions.PolarsError as problem:
            cause = str(problem).splitlines()[0]
            raise ValueError(f"Cannot write {path or 'the results'}: {cause}") from None


def _write_delimited(batches: Iterable[pl.DataFrame], stream: BinaryIO, separator: str) -> None:
    for number, batch in enumerate(batches):
        safe = _with_text(
            pl.DataFrame([_as_cells(each) for each in batch.with_columns(_BYTES_AS_HEX)]), _inert
        )
        stream.write(safe.write_csv(include_header=number == 0, separator=separator).encode())


def _as_cells(column: pl.Series) -> pl.Series:
    """What CSV has no type for, as text: durations by ISO 8601, and lists and records as JSON."""
    if column.dtype == pl.Duration:
        return column.dt.to_string()
    if column.dtype.is_nested():
        cells = [None if it is None else json.dumps(it, default=str) for it in column.to_list()]
        return pl.Series(column.name, cells, pl.String)
    return column


def _write_parquet(batches: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    """A column has one type, which any batch may widen, so all are seen before any is written."""
    with spooled(batches) as source:
        if isinstance(source, Pieces):
            pieces = [pl.scan_ipc(file, glob=False) for file, _ in source.files]
            pl.concat(pieces, how="vertical_relaxed").sink_parquet(stream)
        else:
            source.head().write_parquet(stream)


def _with_text(batch: pl.DataFrame, change: Callable[[pl.Series], pl.Series]) -> pl.DataFrame:
    """The batch with a change made to its names, and to its columns of text."""
    names = change(pl.Series(batch.columns))
    texts = (pl.String, pl.Categorical, pl.Enum)
    columns = [change(each.cast(pl.String)) if each.dtype in texts else each for each in batch]
    return pl.DataFrame([each.alias(name) for name, each in zip(names, columns, strict=True)])


def _printable(text: pl.Series) -> pl.Series:
    return text.map_elements(printable, pl.String)


def _inert(text: pl.Series) -> pl.Series:
    """A spreadsheet would run text that starts like a formula; an apostrophe stops that."""
    risky = text.str.contains(r"^\s*[=+\-@]|^[\t\r]")
    if not risky.any():
        return text
    risky &= ~text.str.contains(r"^[-+]?[\d.,]*([eE][-+]?\d+)?$")
    return text.zip_with(~risky.fill_null(False), "'" + text)
