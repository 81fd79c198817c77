"""Open a table file with the reader of its format."""

import csv
import gzip
import io
import re
import signal
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from likeliest.files.cells import Say
from likeliest.files.chunks import Chunks
from likeliest.files.delimited import Delimited
from likeliest.files.layout import Dialect
from likeliest.files.raw import Cells
from likeliest.files.sheets import Sheet
from likeliest.files.typed import JsonLines, Parquet

_BATCH_CHARACTERS = 1 << 24
_FIRST_CHARACTERS = 1 << 21

# The bytes that open each kind of file.
_GZIP, _PARQUET, _XLSX, _XLS = b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def open_cells(path: str, dialect: Dialect, wanted: Sequence[str], say: Say) -> Cells:
    """Choose a reader by the file's first bytes. "-" is standard input."""
    if path == "-" and hasattr(signal, "siginterrupt"):
        signal.siginterrupt(signal.SIGINT, True)  # Polars has made reads resume after Ctrl-C
    stream: Any = sys.stdin.buffer if path == "-" else Path(path).open("rb")  # noqa: SIM115
    packed = stream.peek(2).startswith(_GZIP)
    if packed:
        stream = io.BufferedReader(gzip.GzipFile(fileobj=stream))
    start = stream.peek(64)
    if start.startswith((_PARQUET, _XLSX, _XLS)):
        source = Path(path) if not packed and Path(path).is_file() else stream.read()
        stream.close()
        if start.startswith(_PARQUET):
            return Parquet(source)
        return Sheet(source, dialect, wanted, say)

    chunks = Chunks(io.TextIOWrapper(stream, dialect.encoding or "utf-8-sig"), _BATCH_CHARACTERS)
    head = chunks.lines(_FIRST_CHARACTERS).lstrip("\ufeff")
    if "\x00" in head:
        raise ValueError("It is not UTF-8 text. Name its encoding, as in --encoding utf-16.")
    if re.match(r"[\s\[]*{", head):
        return JsonLines(head, chunks)
    return Delimited(head, chunks, dialect, wanted, say)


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
