"""Clean batches, kept for as many passes as a fit needs: in memory if small, and else on disk."""

import dataclasses
import itertools
import operator
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import polars as pl

from likeliest._data.sources import InMemory, Result, Source, present, total_on_cluster

MEMORY_BYTES = 200_000_000
_PIECE_BYTES = 30_000_000


@dataclass(frozen=True)
class Pieces(Source):
    """Arrow files, each with the number of its first row."""

    files: Sequence[tuple[Path, int]]
    like: pl.DataFrame
    on_cluster: bool
    change: Callable[[pl.DataFrame], pl.DataFrame] | None = None

    def head(self) -> Any:
        return self.like if self.change is None else self.change(self.like)

    def only(self, names: Sequence[str]) -> "Pieces":
        wanted = present(names, self.head().columns)
        return self if self.change else dataclasses.replace(self, like=self.like[wanted])

    def chunks(self) -> Iterator[pl.DataFrame]:
        """Each piece, read here."""
        return (_read(file, self.like.columns, self.change) for file, _ in self.files)

    def total(self, summarize: Callable[[Any, int], Result]) -> Result:
        arguments = self.like.columns, self.change
        if self.on_cluster:
            import dask

            pieces = [(dask.delayed(_read)(file, *arguments), first) for file, first in self.files]
            return total_on_cluster(summarize, pieces)
        summaries = (summarize(_read(file, *arguments), first) for file, first in self.files)
        return reduce(operator.add, summaries)


def chunks(source: Source) -> Iterator[pl.DataFrame]:
    """The chunks of a spooled table, in order, read here."""
    return source.chunks() if isinstance(source, Pieces) else iter([source.head()])


def changed(source: Source, change: Callable[[pl.DataFrame], pl.DataFrame]) -> Source:
    """A spooled table, with a function applied to each of its chunks."""
    if isinstance(source, Pieces):
        return dataclasses.replace(source, change=change)
    return InMemory(change(source.head()))


@contextmanager
def spooled(batches: Iterable[pl.DataFrame], scheduler: str | None = None) -> Iterator[Source]:
    """The batches as a source. With a Dask scheduler, its workers make the passes."""
    batches = iter(batches)
    held = [] if scheduler else _take(batches, MEMORY_BYTES)
    piece = _take(batches, _PIECE_BYTES)
    if not piece:
        whole = pl.concat(held, how="vertical_relaxed", rechunk=True)
        held.clear()
        yield InMemory(whole)
        return
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="likeliest-")))
        files: list[tuple[Path, int]] = []
        rows = 0
        client = stack.enter_context(_connected(scheduler)) if scheduler else None
        like = piece[0].clear()
        batches = itertools.chain(_drained(held), _drained(piece), batches)
        while piece := _take(batches, _PIECE_BYTES):
            frame = pl.concat(piece, how="vertical_relaxed")
            if len(frame) or not files:
                files.append((folder / f"{len(files)}.arrow", rows))
                frame.write_ipc(files[-1][0])
                rows += len(frame)
        if client is not None and not all(client.run(folder.is_dir).values()):
            raise ValueError(
                f"Some workers cannot see {folder}. Set TMPDIR to a folder that all share."
            )
        yield Pieces(files, like, client is not None)


def _connected(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError(
            "--scheduler needs Dask: install likeliest with the extra [dask]."
        ) from None
    return Client(scheduler)


def _take(batches: Iterator[pl.DataFrame], size: int) -> list[pl.DataFrame]:
    """The next batches, until they fill `size` bytes."""
    taken: list[pl.DataFrame] = []
    while size > 0 and (batch := next(batches, None)) is not None:
        taken.append(batch)
        size -= int(batch.estimated_size())
    return taken


def _drained(held: list[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The batches, each let go of as it is given, so that its memory can be freed."""
    while held:
        yield held.pop(0)


def _read(file: Path, names: list[str], change: Any) -> pl.DataFrame:
    frame = pl.scan_ipc(file, glob=False).select(pl.selectors.by_name(names)).collect()
    return frame if change is None else change(frame)
