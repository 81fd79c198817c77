"""Tables of results out, as CSV, Parquet or JSON Lines. Users' text stays text."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

import polars as pl

from likeliest.files.writing import atomically
from likeliest.wording import printable

_SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl", ".ndjson")


def write_table(batches: Iterable[pl.DataFrame], path: Path | None, as_json: bool = False) -> None:
    """To a file in the format of its suffix, or to standard output."""
    suffix = path.suffix.lower() if path and path.suffix else ".csv"
    if as_json:
        suffix = ".jsonl"
    if suffix not in _SUFFIXES:
        raise ValueError(f"Cannot write {path}: use one of {', '.join(_SUFFIXES)}.")
    with atomically(path) if path else nullcontext(sys.stdout.buffer) as stream:
        if suffix == ".parquet":
            _write_parquet(batches, stream)
        elif suffix in (".jsonl", ".ndjson"):
            for batch in batches:
                stream.write(batch.write_ndjson().encode())
        else:
            _write_delimited(batches, stream, "\t" if suffix == ".tsv" else ",")


def _write_delimited(batches: Iterable[pl.DataFrame], stream: BinaryIO, separator: str) -> None:
    for number, batch in enumerate(batches):
        safe = _inert(batch, stream.isatty())
        stream.write(safe.write_csv(include_header=number == 0, separator=separator).encode())


def _write_parquet(batches: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    """Polars writes a file in one go, so it is handed the batches as a source of its own."""
    from polars.io.plugins import register_io_source

    batches = iter(batches)
    first, problems = next(batches), []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        try:
            yield first
            yield from (batch.cast(first.schema) for batch in batches)
        except (ValueError, OSError) as problem:
            problems.append(problem)

    register_io_source(source, schema=first.schema).sink_parquet(stream)
    if problems:
        raise problems[0]


def _inert(batch: pl.DataFrame, on_terminal: bool) -> pl.DataFrame:
    """A spreadsheet would run text that starts like a formula; an apostrophe stops that."""

    def inert(text: pl.Series) -> pl.Series:
        if on_terminal:
            text = text.map_elements(printable, pl.String)
        risky = text.str.contains(r"^\s*[=+\-@]|^[\t\r]")
        if not risky.any():
            return text
        risky &= ~text.str.contains(r"^[-+]?[\d.,]*([eE][-+]?\d+)?$")
        return text.zip_with(~risky.fill_null(False), "'" + text)

    names = inert(pl.Series(batch.columns))
    texts = (pl.String, pl.Categorical, pl.Enum)
    columns = [inert(each.cast(pl.String)) if each.dtype in texts else each for each in batch]
    return pl.DataFrame([each.alias(name) for name, each in zip(names, columns, strict=True)])
