"""A sample that can be passed over any number of times, held in memory or read again each time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from likeliest._data.columns import Labels
from likeliest._data.observations import Columns, Recipe
from likeliest._data.sources import InMemory, Source
from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.rows import Rows
from likeliest.distributions.domains import Domain
from likeliest.errors import data_changed
from likeliest.fitting.sample.blocks import Block, Blocks, Kind, pack, pack_lines
from likeliest.fitting.sample.counts import Census
from likeliest.fitting.sample.thinning import Piece, packed, thinned
from likeliest.fitting.sample.validation import Screened, screen, screen_in_parts

Result = TypeVar("Result")

PILOT_ROWS = 8192
SUBSAMPLE_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Sample:
    """Screened observations of one variable, for one or more targets."""

    census: Census
    support: Domain
    blocks: Blocks | None = None
    columns: Columns | None = None  # as given, for resampling
    stream: tuple[Recipe, Source] | None = None
    labels: Labels | None = None
    _pilots: dict[str, "Sample"] = field(default_factory=dict, repr=False)

    @classmethod
    def read(cls, recipe: Recipe, source: Source, support: Domain) -> "Sample":
        """Screen the rows of a source, in one pass."""
        if isinstance(source, InMemory):
            return cls.of(*recipe.columns(source.data, 0), support)
        census = source.total(lambda *chunk: Census.of(_screened(recipe, support, *chunk)))
        return cls(census, support, stream=(recipe, source), labels=recipe.labels)

    @classmethod
    def of(cls, data: Columns, labels: Labels | None, support: Domain) -> "Sample":
        """Screen rows that are in memory."""
        size = 1 if labels is None else len(labels)
        grouped = data.groups is None or data.groups.min(initial=0) >= 0
        if data.bare and not support.whole and grouped:
            blocks = Blocks(pack(Kind.EXACT, data.lower, None, None, data.groups), size)
            if (census := _census_if_clean(blocks, support)) is not None:
                return cls(census, support, blocks, data, labels=labels)
        screened = screen_in_parts(data, support) if labels is None else screen(data, support, size)
        return cls(Census.of(screened), support, screened.blocks, data, labels=labels)

    @classmethod
    def of_replicates(cls, data: Columns, count: int, support: Domain) -> "Sample":
        """Samples of equal length that lie end to end, as a target each."""
        if data.bare and not support.whole:
            blocks = Blocks(pack_lines(data.lower.reshape(count, -1)), count)
            if (census := _census_if_clean(blocks, support)) is not None:
                return cls(census, support, blocks, labels=np.arange(count))
        groups = np.repeat(np.arange(count), len(data.lower) // count)
        return cls.of(replace(data, groups=groups), np.arange(count), support)

    @property
    def size(self) -> int:
        """The number of targets."""
        return len(self.census.low)

    def total(
        self, terms: Callable[[Block], Sequence[Real] | None], width: int, targets: Integers
    ) -> Floats:
        """One pass: `Blocks.total` over the rows of these targets, which may repeat."""
        return self.visit(lambda blocks: blocks.take(targets).total(terms, width))

    def visit(self, measure: Callable[[Blocks], Result]) -> Result:
        """The measures of all chunks, added."""
        if self.stream is None:
            assert self.blocks is not None
            return measure(self.blocks)
        (recipe, source), support = self.stream, self.support
        return source.total(lambda *chunk: measure(_screened(recipe, support, *chunk).blocks))

    def rows_of(self, target: int) -> Columns:
        """One target's rows: all of them if they are in memory, and else a subsample."""
        if self.stream is None:
            assert self.columns is not None
            return self.columns.of_group(target)
        recipe, source = self.stream
        pieces = source.pieces_of_subsample(
            lambda *chunk: recipe.columns(*chunk)[0].of_group(target), SUBSAMPLE_ROWS
        )
        return Columns.joined(pieces)

    def check_unchanged(self) -> None:
        """A fit keeps no copy of its data, so later work must see that they are still the same."""
        if self.columns is not None:
            now = Sample.of(self.columns, self.labels, self.support).census
            if not np.array_equal(now.sums, self.census.sums):
                raise data_changed()

    def pilot(self) -> "Sample":
        """A thinned copy in memory, whose fit is a close start for that of a large sample."""
        if self.blocks is not None and self.census.rows.max(initial=0) <= 2 * PILOT_ROWS:
            return self
        if "thinned" not in self._pilots:
            self._pilots["thinned"] = self._thinned()
        return self._pilots["thinned"]

    def stand_ins(self) -> Blocks:
        """A plausible exact value for each row, with every target whole in one block."""
        assert self.blocks is not None
        observed = [block for block in self.blocks.blocks if not block.truncation]
        lines = sum(1 if isinstance(each.targets, int) else len(each.targets) for each in observed)
        if not self.census.censored and lines == np.count_nonzero(self.census.rows):
            return Blocks(observed, self.size)
        if self.size == 1 and not self.census.censored and observed:
            whole = Rows.joined([block.rows for block in observed])
            return Blocks([Block(Kind.EXACT, 0, whole)], 1)
        pieces = []
        for piece in thinned(np.ones(self.size, np.intp), Blocks(observed, self.size)):
            if piece.kind is Kind.ANYTHING:
                continue
            x = piece.x if piece.upper is None else (piece.x + piece.upper) / 2
            if self.support.whole:
                x = np.ceil(x) + (piece.kind is Kind.ABOVE)
            pieces.append(Piece.exact(x, piece.weights, piece.targets))
        return packed(pieces, self.size, longest=1 << 62)

    def _thinned(self) -> "Sample":
        census = self.census
        strides = np.maximum(census.rows // PILOT_ROWS, 1).astype(np.intp)
        pieces = self.visit(partial(thinned, strides))
        # The extremes decide whether parameters that bound the support are possible at all.
        targets = np.flatnonzero((strides > 1) & (census.exact.weight > 0))
        typical = (census.weight / census.rows)[targets]
        for extreme in (census.low, census.high):
            pieces.append(Piece.exact(extreme[targets], typical, targets))
        blocks = packed(pieces, self.size)
        return Sample(Census.of(Screened(blocks, census.missing)), self.support, blocks)


def _census_if_clean(blocks: Blocks, support: Domain) -> Census | None:
    """Most data are clean, and then their range proves it without a look at each row."""
    census = Census.of(Screened(blocks, np.zeros(blocks.size + 1, np.intp)))
    return census if support.spans(census.low, census.high).all() else None


def _screened(recipe: Recipe, support: Domain, chunk: Any, first_row: int) -> Screened:
    data, labels = recipe.columns(chunk, first_row)
    return screen(data, support, 1 if labels is None else len(labels))
