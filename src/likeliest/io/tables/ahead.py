"""Reading ahead in batches that come only once, with what has been passed kept on disk."""

import io
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from typing import IO

import polars as pl


class Ahead(Iterator[pl.DataFrame]):
    """The file has no name, so no way of ending the program leaves users' rows behind."""

    def __init__(self, batches: Iterable[pl.DataFrame]) -> None:
        self._batches = iter(batches)
        self._file: IO[bytes] | None = None
        self._kept = deque[tuple[int, int]]()  # where each batch starts, and its size

    def __next__(self) -> pl.DataFrame:
        if self._kept:
            return self._load(*self._kept.popleft())
        if self._file is not None:
            self._file.close()
            self._file = None
        return next(self._batches)

    def coming(self) -> Iterator[pl.DataFrame]:
        """The batches that are still to come, without using them up."""
        yield from (self._load(*each) for each in self._kept)
        for batch in self._batches:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            batch.write_ipc(data := io.BytesIO())
            self._kept.append((self._file.seek(0, io.SEEK_END), self._file.write(data.getbuffer())))
            yield batch

    def _load(self, start: int, size: int) -> pl.DataFrame:
        assert self._file is not None
        self._file.seek(start)
        return pl.read_ipc(self._file.read(size))
