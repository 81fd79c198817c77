"""The runners of a pass: data in memory, the batches of a Polars `LazyFrame`, Dask partitions.

A computation sees only chunks, each a native array or frame with the number of its first row,
and so is written once for all three.
"""

import operator
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from likeliest._data.alignment import in_order_of
from likeliest._numerics.arrays import Integers
from likeliest._numerics.caching import cached
from likeliest._progress import tracked
from likeliest.errors import unknown

Result = TypeVar("Result")

BATCH_CELLS = 2_000_000
_MERGED_AT_ONCE = 16  # summaries, by one task on a cluster
# The steps of a Polars plan that may give other rows, or another order, in each run. All need
# their whole input at once. A join streams, and only its order varies, unless it is then cut short.
_UNREPEATABLE = re.compile(
    r"^\s*(AGGREGATE|UNIQUE|SORT BY)\b(?!.*maintain_order: true)|\.(unique|shuffle|sample)"
    r"|(?s:\bSLICE\b.*\bJOIN\b)",
    re.MULTILINE,
)


class Source(ABC):
    """Rows that can be read any number of times, a chunk at a time."""

    @abstractmethod
    def total(self, summarize: Callable[[Any, int], Result]) -> Result:
        """One pass: `summarize(chunk, first_row)` of every chunk, merged in order with `+`.

        Empty chunks are skipped, unless there are no rows at all. `summarize` may run in another
        process, and more than once, so it must not change anything outside itself.
        """

    def map(self, function: Callable[[Any, int], Any]) -> Any:
        """`function(chunk, first_row)`, which gives an array with an entry per row, of all rows."""
        return joined(self.total(lambda *chunk: [function(*chunk)]))

    @abstractmethod
    def head(self) -> Any:
        """A chunk that shows the columns and their types. It may have no rows."""

    @cached
    def rows(self) -> int:
        """The number of rows."""
        return self.total(lambda chunk, _: int(chunk.shape[0]))

    @property
    def keeps_order(self) -> bool:
        """Whether the rows come in an order that the user can know, and can pair others with."""
        return True

    @property
    def keeps_index(self) -> bool:
        """Whether the chunks have the labels of a pandas index that they were given."""
        return False

    def only(self, names: Sequence[str]) -> "Source":
        """The same rows, sparing a stream the reading of any other columns."""
        return self

    def collected(self) -> Any:
        """All the rows as one chunk in memory."""
        return joined(self.total(lambda chunk, _: [chunk]))

    def subsample(self, size: int, seed: int = 0) -> Any:
        """At most `size` rows as one chunk, in order. Every runner gives the same rows."""
        return joined(self.pieces_of_subsample(lambda chunk, _: chunk, size, seed))

    def pieces_of_subsample(
        self, read: Callable[[Any, int], Any], size: int, seed: int = 0
    ) -> list[Any]:
        """The same among the rows that `read` makes of each chunk, as a piece for each chunk."""
        lengths = self.total(lambda chunk, first: [(first, len(read(chunk, first)))])
        ends = np.cumsum([length for _, length in lengths])
        wanted = subsample_rows(int(ends[-1]), size, seed)
        shares = np.split(wanted, np.searchsorted(wanted, ends[:-1]))
        places = {
            first: share - (end - length)
            for (first, length), end, share in zip(lengths, ends, shares, strict=True)
        }
        return self.total(lambda chunk, first: [_taken(read(chunk, first), places[first])])


@dataclass(frozen=True)
class InMemory(Source):
    """An array or an eager frame: one chunk, which its user cuts into blocks for the threads."""

    data: Any

    def total(self, summarize: Callable[[Any, int], Result]) -> Result:
        return summarize(self.data, 0)

    def head(self) -> Any:
        return self.data


@dataclass(frozen=True)
class Mapped(Source):
    """Another source, with `read(chunk, first_row)` in place of each chunk."""

    source: Source
    read: Callable[[Any, int], Any]

    @classmethod
    def of(cls, source: Source, read: Callable[[Any, int], Any]) -> Source:
        """Data in memory are read just once."""
        return InMemory(read(source.data, 0)) if isinstance(source, InMemory) else cls(source, read)

    def total(self, summarize: Callable[[Any, int], Result]) -> Result:
        read = self.read  # so that the source itself is not sent to any worker
        return self.source.total(lambda chunk, first: summarize(read(chunk, first), first))

    def head(self) -> Any:
        return self.read(self.source.head(), 0)


@dataclass(frozen=True)
class Batches(Source):
    """A Polars `LazyFrame`, run again for each pass."""

    frame: Any
    ordered: bool = True
    _lengths: set[int] = field(default_factory=set)  # that the passes have found

    @classmethod
    def of(cls, frame: Any) -> "Batches":
        """A user's query. One that would differ from pass to pass is run once, and held."""
        plan = frame.explain(optimized=False)
        if _UNREPEATABLE.search(plan):
            return cls(frame.collect().lazy(), ordered=False)
        return cls(frame, ordered=not re.search(r"\bJOIN\b", plan))

    @property
    def keeps_order(self) -> bool:
        return self.ordered

    def only(self, names: Sequence[str]) -> "Batches":
        wanted = present(names, self.frame.collect_schema().names())
        return replace(self, frame=self.frame.select(wanted))

    def head(self) -> Any:
        return self.frame.clear().collect()

    def chunks(self) -> Iterator[tuple[Any, int]]:
        """Each batch, with the number of its first row."""
        batch_rows = max(1000, BATCH_CELLS // max(4, len(self.frame.collect_schema())))
        first_row = 0
        for batch in tracked(self.frame.collect_batches(chunk_size=batch_rows), "batches"):
            if len(batch):
                yield batch, first_row
                first_row += len(batch)
        self._lengths.add(first_row)
        if len(self._lengths) > 1:
            raise ValueError(
                "The LazyFrame gave another number of rows when it was run again. Collect it, or "
                "write it to a file that does not change."
            )
        if not first_row:
            yield self.head(), 0

    def total(self, summarize: Callable[[Any, int], Result]) -> Result:
        return reduce(operator.add, (summarize(*chunk) for chunk in self.chunks()))


@dataclass(frozen=True)
class Partitions(Source):
    """A Dask array, series or data frame. Only summaries leave the workers."""

    collection: Any

    @classmethod
    def beside(cls, columns: Mapping[str, Any], table: Any = None) -> "Partitions":
        """Dask vectors, partitioned alike, as the columns of one frame, after those of `table`."""
        given = [*([] if table is None else [table]), *columns.values()]
        if not all(hasattr(type(each), "__dask_graph__") for each in given):
            raise ValueError("With streamed data, give every per-row argument as a column.")
        if len(set(map(_is_dask_array, given))) > 1:
            raise ValueError(
                "A Dask frame or series may have reordered its rows, so a Dask array cannot be "
                "paired with it. Give arrays alone, or columns of one frame."
            )
        import dask.dataframe as dd

        frames = [dd.from_dask_array(each) if _is_dask_array(each) else each for each in given]
        if len({each.npartitions for each in frames}) > 1:
            raise ValueError(
                "The Dask arguments are partitioned differently. Give them as columns."
            )
        join = partial(_side_by_side, list(columns))
        meta = join(*(each._meta for each in frames))
        return cls(dd.map_partitions(join, *frames, meta=meta, align_dataframes=False))

    def map(self, function: Callable[[Any, int], Any]) -> Any:
        """A Dask array with the same partitions. Nothing is computed until that is."""
        collection = self.collection
        like = function(self.head(), 0)
        if not _is_dask_array(collection):
            return collection.map_partitions(function, 0, meta=like, enforce_metadata=False)
        rows = collection.rechunk({1: -1})
        chunks = (rows.chunks[0], *((size,) for size in like.shape[1:]))
        dropped = [1] if like.ndim == 1 else []
        return rows.map_blocks(function, 0, chunks=chunks, meta=like, drop_axis=dropped)

    def head(self) -> Any:
        collection = self.collection
        if _is_dask_array(collection):
            return np.empty((0, *collection.shape[1:]), collection.dtype)
        return collection._meta

    @property
    def keeps_order(self) -> bool:
        return _is_dask_array(self.collection)  # even `from_pandas` sorts the rows of a frame

    @property
    def keeps_index(self) -> bool:
        # A merge, a shuffle or a file leaves the divisions unknown, and may number rows anew.
        return bool(getattr(self.collection, "known_divisions", False))

    def only(self, names: Sequence[str]) -> "Partitions":
        return Partitions(self.collection[present(names, list(self.collection.columns))])

    @cached
    def _parts(self) -> list[tuple[Any, int]]:
        import dask

        collection = self.collection
        if _is_dask_array(collection):
            whole_rows = dict.fromkeys(range(1, collection.ndim), -1)
            parts = list(collection.rechunk(whole_rows).to_delayed().ravel())
        else:
            parts = collection.to_delayed()
        lengths = dask.compute(*[dask.delayed(len)(part) for part in parts])
        starts = np.cumsum([0, *lengths]).tolist()
        filled = [(parts[i], starts[i]) for i, length in enumerate(lengths) if length]
        return filled or [(parts[0], 0)]

    def total(self, summarize: Callable[[Any, int], Result]) -> Result:
        return total_on_cluster(summarize, self._parts)


def total_on_cluster(
    summarize: Callable[[Any, int], Result], parts: list[tuple[Any, int]]
) -> Result:
    """A pass over delayed chunks, each given with its first row, merged in order on the workers."""
    import dask

    work = dask.delayed(summarize, pure=False)
    merge = dask.delayed(partial(reduce, operator.add), pure=False)
    level = [work(part, first_row) for part, first_row in parts]
    while len(level) > 1:
        firsts = range(0, len(level), _MERGED_AT_ONCE)
        level = [merge(level[at : at + _MERGED_AT_ONCE]) for at in firsts]
    summary: Result = level[0].compute()
    return summary


def as_source(data: Any) -> Source:
    """The runner that suits `data`. Neither Polars nor Dask is imported to find out."""
    if isinstance(data, Source):
        return data
    if not is_lazy(data):
        return InMemory(data)
    return Partitions(data) if hasattr(type(data), "__dask_graph__") else Batches.of(data)


def is_lazy(data: Any) -> bool:
    """Whether this is a Dask collection or a Polars `LazyFrame`."""
    if "polars" in sys.modules and isinstance(data, sys.modules["polars"].LazyFrame):
        return True
    return hasattr(type(data), "__dask_graph__")


def subsample_rows(rows: int, size: int, seed: int = 0) -> Integers:
    """Ascending row numbers: all of them, or one at random from each of `size` equal stretches."""
    if rows <= size:
        return np.arange(rows)
    edges = np.arange(size + 1) * rows // size
    within = np.random.default_rng(seed).random(size) * np.diff(edges)
    return edges[:-1] + within.astype(np.intp)


def joined(chunks: Sequence[Any]) -> Any:
    """Arrays, series or frames of one kind, one after another."""
    if len(chunks) == 1:
        return chunks[0]
    library = sys.modules[type(chunks[0]).__module__.partition(".")[0]]
    return library.concat(chunks)


def present(names: Sequence[str], available: list[str]) -> list[str]:
    """The distinct names, if all are available."""
    for name in names:
        if name not in available:
            raise unknown("column", name, available)
    return list(dict.fromkeys(names))


def _is_dask_array(collection: Any) -> bool:
    return hasattr(collection, "rechunk")


def _side_by_side(names: list[str], *parts: Any) -> Any:
    import pandas as pd

    table = parts[0] if len(parts) > len(names) else pd.DataFrame(index=parts[0].index)
    columns = zip(names, parts[-len(names) :], strict=True)
    return table.assign(**{name: _by_label(table, part, name[2:]).array for name, part in columns})


def _by_label(table: Any, part: Any, what: str) -> Any:
    """A partition of a series, in the order of the same partition of a table."""
    ordered = in_order_of(table, part, what, strict=False)
    if not ordered.index.equals(table.index):
        raise ValueError(
            f"The {what} have other index labels than the rows in the same Dask partition. Make "
            "them a column of the table, and give its name."
        )
    return ordered


def _taken(rows: Any, places: Integers) -> Any:
    places = places[places < len(rows)]  # after a join, a chunk may hold other rows than before
    by_index = isinstance(rows, np.ndarray) or not hasattr(rows, "take")
    return rows[places] if by_index else rows.take(places)
