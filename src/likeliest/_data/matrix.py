"""Rows of several numbers, with weights, that can be passed over in blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from likeliest._data.binding import Several, names_in, resolve
from likeliest._data.columns import Labels, as_frame
from likeliest._data.kinds import number_matrix
from likeliest._data.observations import DataSpec, as_observed, called
from likeliest._data.sources import InMemory, Source, subsample_rows
from likeliest._numerics.arrays import Floats, Integers, Mask, rows_at
from likeliest._numerics.caching import cached
from likeliest._numerics.moments import Moments, by_columns
from likeliest._numerics.runner import BLOCK_CELLS, add_blocks, map_blocks, row_blocks
from likeliest.errors import FitError

Result = TypeVar("Result")


@dataclass(frozen=True)
class RowCounts:
    """The weight and number of the rows that count, and the number left out as missing."""

    weight: float
    rows: int
    missing: int
    columns: int
    has_missing: bool  # whether any row that counts lacks a cell

    def __add__(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(
            self.weight + other.weight,
            self.rows + other.rows,
            self.missing + other.missing,
            self.columns,
            self.has_missing or other.has_missing,
        )


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows as they were given, each with its weight, its group and its place in the source."""

    x: Floats
    weights: Floats | None
    groups: Integers | None
    places: range | Integers

    @classmethod
    def read(cls, data_spec: DataSpec, chunk: Any, first_row: int) -> tuple["Batch", Labels | None]:
        """The rows of a chunk, and the labels of their groups."""
        x = _values(data_spec.x, chunk, first_row)
        weights = data_spec.read_weights(chunk, first_row, len(x))
        labels, groups = data_spec.read_groups(chunk, first_row, len(x))
        return cls(x, weights, groups, range(first_row, first_row + len(x))), labels

    @classmethod
    def joined(cls, batches: list["Batch"]) -> "Batch":
        """The batches of all the chunks, one under another."""
        x = np.concatenate([each.x for each in batches])
        weights = _joined([each.weights for each in batches])
        return cls(x, weights, _joined([each.groups for each in batches]), range(len(x)))

    def take(self, rows: Any) -> "Batch":
        """Some of the rows."""
        known = self.places
        places = np.arange(known.start, known.stop) if isinstance(known, range) else known
        weights, groups = rows_at(self.weights, rows), rows_at(self.groups, rows)
        return Batch(self.x[rows], weights, groups, places[rows])


@dataclass(frozen=True, eq=False)
class Chunk:
    """The rows of one chunk that count."""

    x: Floats
    weights: Floats | None
    missing: int = 0
    has_missing: bool = False  # whether any kept row lacks a cell

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Integers) -> "Chunk":
        """Some of the rows, as doubles."""
        return Chunk(self.x[rows].astype(float, copy=False), rows_at(self.weights, rows))

    def counts(self) -> RowCounts:
        """This chunk's part of `Matrix.counts`."""
        weight = len(self.x) if self.weights is None else self.weights.sum()
        return RowCounts(
            float(weight), len(self.x), self.missing, self.x.shape[1], self.has_missing
        )

    def weights_of(self, rows: Any) -> Floats:
        """The weights of some rows, as an array even if all are 1."""
        return np.ones(len(self.x[rows])) if self.weights is None else self.weights[rows]


@dataclass(frozen=True, eq=False)
class Reader:
    """How to read and validate a chunk."""

    data_spec: DataSpec
    group: int | None = None
    keep_gaps: bool = False
    possible: Callable[[Floats], Mask] | None = None
    needs: str = "finite"

    def read(self, chunk: Any, first_row: int) -> Chunk:
        """The rows of a chunk that count."""
        return self.validate(Batch.read(self.data_spec, chunk, first_row)[0])

    def validate(self, batch: Batch) -> Chunk:
        """Leave out missing rows and those of weight 0, and refuse impossible ones."""
        x, weights = batch.x, batch.weights
        used: Any = np.True_ if weights is None else weights > 0
        if self.group is not None:
            used = used & (batch.groups == self.group)
        missing = 0
        has_missing = False
        finite = np.isfinite(np.einsum("ij->", x))
        if not finite:
            gaps = np.isnan(x)
            absent = gaps.all(axis=1) if self.keep_gaps else gaps.any(axis=1)
            missing = int((absent & used).sum())
            used = used & ~absent
            has_missing = bool((gaps.any(axis=1) & used).any())
        if not finite or self.possible is not None:
            self._refuse_impossible(batch, used)
        if used.all():
            return Chunk(x, weights, missing, has_missing)
        return Chunk(x[used], rows_at(weights, used), missing, has_missing)

    def _refuse_impossible(self, batch: Batch, used: Mask) -> None:
        x = batch.x

        def possible(part: slice) -> Mask:
            columns = by_columns(x[part])
            if self.possible is not None:
                return self.possible(columns)
            return np.asarray(~np.isinf(columns).any(axis=0))

        bad = used & ~np.concatenate(map_blocks(possible, row_blocks(*x.shape)))
        if bad.any():
            row = int(bad.argmax())
            raise FitError(
                f"row {batch.places[row] + 1} is {x[row].tolist()}, but its values must be "
                f"{self.needs}."
            )


@dataclass(frozen=True, eq=False)
class Matrix:
    """All the rows of a source."""

    reader: Reader
    source: Source
    batch: Batch | None = None  # the rows, if they have been read from the source already

    @classmethod
    def of(cls, x: Floats, weights: Floats | None) -> "Matrix":
        """Rows that are already in memory. They may lack cells."""
        return cls(Reader(DataSpec(x, weights), keep_gaps=True), InMemory(None))

    @cached
    def whole(self) -> Chunk | None:
        """All the rows, if they are in memory."""
        if self.batch is not None:
            return self.reader.validate(self.batch)
        return self.reader.read(self.source.data, 0) if isinstance(self.source, InMemory) else None

    def visit(self, measure: Callable[[Chunk], Result]) -> Result:
        """The measures of all chunks, added."""
        if self.whole is not None:
            return measure(self.whole)
        read = self.reader.read
        return self.source.total(lambda *chunk: measure(read(*chunk)))

    def total(
        self, summarize: Callable[[Floats, Floats], Result], cells: int = BLOCK_CELLS
    ) -> Result:
        """One pass: `summarize(columns, weights)` of every block, added."""

        def of_chunk(chunk: Chunk) -> Result:
            def of_block(part: slice) -> Result:
                return summarize(by_columns(chunk.x[part]), chunk.weights_of(part))

            rows, width = chunk.x.shape
            with np.errstate(all="ignore"):
                return add_blocks(of_block, row_blocks(rows, width, max(cells, 256 * width)))

        return self.visit(of_chunk)

    def moments(self, full: bool) -> Moments:
        """One pass: the moments of the rows, with products of columns if `full`."""
        return self.visit(lambda chunk: Moments.of_all(chunk.x, chunk.weights, full))

    @cached
    def counts(self) -> RowCounts:
        """How many rows there are."""
        counts = self.visit(Chunk.counts)
        if not counts.weight:
            raise FitError("there are no rows, or all are missing or have weight 0.")
        return counts

    @property
    def width(self) -> int:
        """The number of columns."""
        return self.counts.columns

    def subsample(self, size: int, seed: int = 0) -> Chunk:
        """At most `size` of the rows that count, the same ones in every runner."""
        if self.whole is not None:
            return self.whole.take(subsample_rows(self.counts.rows, size, seed))
        pieces = self.source.pieces_of_subsample(self.reader.read, size, seed)
        weights = _joined([piece.weights for piece in pieces])
        return Chunk(np.concatenate([piece.x for piece in pieces]), weights)

    def column_name(self, place: int) -> str:
        """What to call a column in a message."""
        return f"column {place + 1}" if self.names is None else f'column "{self.names[place]}"'

    @property
    def names(self) -> list[Any] | None:
        """The columns' names, if they have any."""
        x = self.reader.data_spec.x
        if isinstance(x, Several):
            return names_in(x)
        frame = as_frame(resolve(x, self.source.head(), 0))
        return None if frame is None else list(frame.columns)


def _values(argument: Any, chunk: Any, first_row: int) -> Floats:
    """All the rows of a chunk, as a matrix."""
    if isinstance(argument, Several):
        x = _side_by_side([resolve(part, chunk, first_row) for part in argument.parts])
    elif (frame := as_frame(given := resolve(argument, chunk, first_row))) is None:
        x = as_observed(given, called(argument, "the data"))
    elif (whole := number_matrix(given)) is None:
        x = _side_by_side([column.to_native() for column in frame.iter_columns()])
    else:
        x = whole
    if x.ndim not in (1, 2) or x.shape[1:] == (0,):
        raise ValueError(f"Expected a row per observation, but got shape {x.shape}.")
    x = x[:, None] if x.ndim == 1 else x
    if x.shape[1] == 1 or x.dtype.kind == "b":  # several columns are converted block by block
        x = x.astype(float, copy=False)
    return x


def _side_by_side(columns: list[Any]) -> Floats:
    numbered = enumerate(columns, 1)
    return np.array([as_observed(it, called(it, f"column {j}")) for j, it in numbered], float).T


def _joined(parts: list[Any]) -> Any:
    return None if parts[0] is None else np.concatenate(parts)
