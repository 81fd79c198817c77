"""Rows of several numbers, with weights, that can be passed over in blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from likeliest.errors import FitError
from likeliest.numerics.arrays import Floats, Integers, Mask, rows_at
from likeliest.numerics.caching import cached
from likeliest.numerics.moments import Moments, by_columns
from likeliest.numerics.runner import BLOCK_CELLS, add_blocks, map_blocks, row_blocks
from likeliest.samples.observations import Recipe, is_list_of_names
from likeliest.tables.columns import as_floats, as_frame, as_numbers, column_named
from likeliest.tables.sources import InMemory, Source, subsample_rows

Result = TypeVar("Result")


@dataclass(frozen=True)
class RowCounts:
    """The weight and number of the rows that count, and the number left out as missing."""

    weight: float
    rows: int
    missing: int
    columns: int
    gappy: bool  # whether any row that counts lacks a cell

    def __add__(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(
            self.weight + other.weight,
            self.rows + other.rows,
            self.missing + other.missing,
            self.columns,
            self.gappy or other.gappy,
        )


@dataclass(frozen=True, eq=False)
class Chunk:
    """The rows of one chunk that count."""

    x: Floats
    weights: Floats | None
    missing: int = 0
    gappy: bool = False  # whether any kept row lacks a cell

    def counts(self) -> RowCounts:
        """This chunk's part of `Matrix.counts`."""
        weight = len(self.x) if self.weights is None else self.weights.sum()
        return RowCounts(float(weight), len(self.x), self.missing, self.x.shape[1], self.gappy)

    def weights_of(self, rows: Any) -> Floats:
        """The weights of some rows, as an array even if all are 1."""
        return np.ones(len(self.x[rows])) if self.weights is None else self.weights[rows]


@dataclass(frozen=True, eq=False)
class Reader:
    """How to read and screen a chunk."""

    recipe: Recipe
    group: int | None = None
    keep_gaps: bool = False
    possible: Callable[[Floats], Mask] | None = None
    needs: str = "finite"

    def read(self, chunk: Any, first_row: int) -> Chunk:
        """Leave out missing rows and those of weight 0, and refuse impossible ones."""
        recipe = self.recipe
        x = self._values(chunk, first_row)
        weights = recipe.read_weights(chunk, first_row, len(x))
        used: Any = np.True_ if weights is None else weights > 0
        if self.group is not None:
            used = used & (recipe.read_groups(chunk, first_row, len(x))[1] == self.group)
        missing = 0
        gappy = False
        finite = np.isfinite(np.einsum("ij->", x))
        if not finite:
            gaps = np.isnan(x)
            absent = gaps.all(axis=1) if self.keep_gaps else gaps.any(axis=1)
            missing = int((absent & used).sum())
            used = used & ~absent
            gappy = bool((gaps.any(axis=1) & used).any())
        if not finite or self.possible is not None:
            self._refuse_impossible(x, used, first_row)
        if used.all():
            return Chunk(x, weights, missing, gappy)
        return Chunk(x[used], rows_at(weights, used), missing, gappy)

    def _values(self, chunk: Any, first_row: int) -> Floats:
        """All the rows of a chunk, as a matrix."""
        recipe = self.recipe
        if chunk is not None and is_list_of_names(recipe.x):
            x = np.array([_named_column(chunk, name) for name in recipe.x]).T
        else:
            x = as_numbers(recipe.resolve(recipe.x, chunk, first_row), recipe.subject)
        if x.ndim not in (1, 2) or x.shape[1:] == (0,):
            raise ValueError(f"Expected a row per observation, but got shape {x.shape}.")
        x = x[:, None] if x.ndim == 1 else x
        if x.shape[1] == 1 or x.dtype.kind == "b":  # several columns are converted block by block
            x = x.astype(float, copy=False)
        return x

    def _refuse_impossible(self, x: Floats, used: Mask, first_row: int) -> None:
        def possible(part: slice) -> Mask:
            columns = by_columns(x[part])
            if self.possible is not None:
                return self.possible(columns)
            return np.asarray(~np.isinf(columns).any(axis=0))

        bad = used & ~np.concatenate(map_blocks(possible, row_blocks(*x.shape)))
        if bad.any():
            row = int(bad.argmax())
            raise FitError(
                f"row {first_row + row + 1} is {x[row].tolist()}, but its values must be "
                f"{self.needs}."
            )


@dataclass(frozen=True, eq=False)
class Matrix:
    """All the rows of a source."""

    reader: Reader
    source: Source

    @classmethod
    def of(cls, x: Floats, weights: Floats | None) -> "Matrix":
        """Rows that are already in memory. They may lack cells."""
        return cls(Reader(Recipe(x, weights), keep_gaps=True), InMemory(None))

    @cached
    def whole(self) -> Chunk | None:
        """All the rows, if they are in memory."""
        return self.reader.read(self.source.data, 0) if isinstance(self.source, InMemory) else None

    def visit(self, measure: Callable[[Chunk], Result]) -> Result:
        """The measures of all chunks, added."""
        if self.whole is not None:
            return measure(self.whole)
        read = self.reader.read
        return self.source.total(lambda *chunk: measure(read(*chunk)))

    def total(
        self, summarise: Callable[[Floats, Floats], Result], cells: int = BLOCK_CELLS
    ) -> Result:
        """One pass: `summarise(columns, weights)` of every block, added."""

        def of_chunk(chunk: Chunk) -> Result:
            def of_block(part: slice) -> Result:
                return summarise(by_columns(chunk.x[part]), chunk.weights_of(part))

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
        wanted = subsample_rows(self.counts.rows, size, seed)
        if self.whole is not None:
            return _some(self.whole, wanted)
        read = self.reader.read
        lengths = self.source.total(lambda chunk, first: [(first, len(read(chunk, first).x))])
        starts, kept_so_far = {}, 0
        for first_row, length in lengths:
            starts[first_row] = kept_so_far
            kept_so_far += length

        def gather(chunk: Any, first_row: int) -> list[Chunk]:
            rows = read(chunk, first_row)
            places = wanted - starts[first_row]
            return [_some(rows, places[(places >= 0) & (places < len(rows.x))])]

        pieces = self.source.total(gather)
        weights = None
        if pieces[0].weights is not None:
            weights = np.concatenate([piece.weights_of(np.s_[:]) for piece in pieces])
        return Chunk(np.concatenate([piece.x for piece in pieces]), weights)

    def column_name(self, place: int) -> str:
        """What to call a column in a message."""
        return f"column {place + 1}" if self.names is None else f'column "{self.names[place]}"'

    @property
    def names(self) -> list[Any] | None:
        """The columns' names, if they have any."""
        x = self.reader.recipe.x
        frame = as_frame(x)
        if frame is not None:
            return list(frame.columns)
        return x if isinstance(x, list) and x and isinstance(x[0], str) else None


def _named_column(chunk: Any, name: str) -> Floats:
    return as_floats(column_named(chunk, name), f'column "{name}"')


def _some(chunk: Chunk, rows: Integers) -> Chunk:
    return Chunk(chunk.x[rows].astype(float, copy=False), rows_at(chunk.weights, rows))
