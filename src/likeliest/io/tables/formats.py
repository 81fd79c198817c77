"""Open a table file with the reader of its format."""

import io
import re
import signal
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import webencodings
from polars.exceptions import PolarsError

from likeliest._numerics.runner import keep_temporaries_on_heap
from likeliest.io.tables.chunks import Chunks
from likeliest.io.tables.delimited import Delimited
from likeliest.io.tables.packed import ZIP, as_archive, only_member, unpacked
from likeliest.io.tables.raw import Cells, Request
from likeliest.io.tables.sheets import Sheet
from likeliest.io.tables.typed import Columnar, Json

_BATCH_CHARACTERS = 1 << 22
_FIRST_CHARACTERS = 1 << 21
_MOST_UNPACKED_BYTES = 300_000_000  # of a format that cannot be read as a stream

# The bytes that open each kind of file.
_PARQUET, _FEATHER, _XLS = b"PAR1", b"ARROW1\x00\x00", b"\xd0\xcf\x11\xe0"
_OTHERS = {
    rb"%PDF-": "a PDF document",
    rb"SQLite format 3\x00": "an SQLite database",
    rb"\x89HDF": "an HDF5 file",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"(RDX\d\n)?X\n\x00\x00": "an R data file",
    rb"<stata_dta>": "a Stata file",
    rb"\$FL[23]@": "an SPSS file",
    rb"FEA1\x00": "a Feather file of version 1",
    rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\x00 ]": "an archive",
    rb"(?i)\s*<(\?xml|!doctype html|html)": "an HTML or XML document",
}
# An object, perhaps in an array or below a remark; or else an array of numbers.
_JSON = re.compile(
    r'(\s*(```|//).*\n)?\s*(\[\s*)?\{\s*["}]|\s*\[(\s*(-?\d[\d.eE+-]*|null|NaN)\s*,){2}[^\[]*$'
)


class LateCodeError(ValueError):
    """A column was taken as numbers, and a code such as 00501 lies further down."""

    def __init__(self, message: str, column: str) -> None:
        super().__init__(message)
        self.column = column


def open_cells(path: str, request: Request) -> Cells:
    """Choose a reader by the file's first bytes. "-" is standard input."""
    if path == "-" and hasattr(signal, "siginterrupt"):
        signal.siginterrupt(signal.SIGINT, True)  # Polars has made reads resume after Ctrl-C
    given: Any = sys.stdin.buffer if path == "-" else Path(path).open("rb")  # noqa: SIM115
    stream = unpacked(given)

    def whole() -> Path | bytes:
        with stream:
            if stream is given:
                return Path(path) if path != "-" and Path(path).is_file() else stream.read()
            if len(data := stream.read(_MOST_UNPACKED_BYTES)) < _MOST_UNPACKED_BYTES:
                return data
        raise ValueError(f"It unpacks to over {_MOST_UNPACKED_BYTES:,} bytes. Unpack it first.")

    for inner in (False, True):
        if not stream.peek(4).startswith(ZIP):
            break
        source = whole()
        with as_archive(source) as archive:
            member = only_member(archive)
        if member is None:
            return Sheet(source, request)
        if inner:
            raise ValueError("It is a zip archive inside another. Unpack it first.")
        stream = member
    start = stream.peek(512)[:512]
    if start.startswith(_XLS):
        return Sheet(whole(), request)
    if start.startswith((_PARQUET, _FEATHER)):
        scan = pl.scan_parquet if start.startswith(_PARQUET) else pl.scan_ipc
        return Columnar(scan(whole(), glob=False))
    for pattern, what in _OTHERS.items():
        if re.match(pattern, start):
            raise ValueError(f"It is {what}. Save the table as CSV, xlsx or Parquet.")

    keep_temporaries_on_heap()
    encoding = request.dialect.encoding or webencodings.decode(start, "utf-8")[1].codec_info.name
    chunks = Chunks(io.TextIOWrapper(stream, encoding), _BATCH_CHARACTERS)
    head = chunks.stream.read(_FIRST_CHARACTERS).lstrip("\ufeff")
    if "\x00" in head[:4] or 10 * head.count("\x00") > len(head) + 10:
        raise ValueError("It is not UTF-8 text. Name its encoding, as in --encoding utf-16-le.")
    is_json = _JSON.match(head)
    if is_json and is_json[0].lstrip().startswith("["):
        return Json(head, chunks)
    head = chunks.finished(head) or "\n"
    return Json(head, chunks) if is_json else Delimited(head, chunks, request)


@contextmanager
def explained(path: str) -> Iterator[None]:
    """Put the file's name, and plain words, on whatever goes wrong in reading it."""
    name = "standard input" if path == "-" else path
    try:
        yield
    except LateCodeError:
        raise
    except UnicodeError as problem:
        raise ValueError(
            f"Cannot read {name} as {getattr(problem, 'encoding', 'text')}. Name its encoding, as "
            "in --encoding cp1252."
        ) from None
    except (zipfile.BadZipFile, zlib.error) as problem:
        raise ValueError(
            f"Cannot read {name}. It is not a readable spreadsheet or zip archive ({problem})."
        ) from None
    except (ValueError, LookupError, EOFError, RecursionError, PolarsError) as problem:
        raise ValueError(f"Cannot read {name}. {str(problem).splitlines()[0]}") from None
