"""A sample that can be passed over any number of times, held in memory or read again each time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from likeliest.distributions.domains import Domain
from likeliest.numerics.arrays import Floats, Integers, Real
from likeliest.numerics.rows import Rows
from likeliest.samples.blocks import Block, Blocks, Kind, pack, pack_lines
from likeliest.samples.census import Census
from likeliest.samples.observations import Columns, Recipe
from likeliest.samples.screening import Screened, screen, screen_in_parts
from likeliest.tables.columns import Labels
from likeliest.tables.sources import InMemory, Source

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
    _pilots: dict[str, Any] = field(default_factory=dict, repr=False)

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
        bare = data.upper is None and data.weights is None and data.window is None
        if bare and not support.whole and (data.groups is None or data.groups.min(initial=0) >= 0):
            blocks = Blocks(pack(Kind.EXACT, data.lower, None, None, data.groups), size)
            if (census := _census_if_clean(blocks, support)) is not None:
                return cls(census, support, blocks, data, labels=labels)
        screened = screen_in_parts(data, support) if labels is None else screen(data, support, size)
        return cls(Census.of(screened), support, screened.blocks, data, labels=labels)

    @classmethod
    def of_replicates(cls, data: Columns, count: int, support: Domain) -> "Sample":
        """Samples of equal length that lie end to end, as a target each."""
        if (
            data.upper is None
            and data.weights is None
            and data.window is None
            and not support.whole
        ):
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
        return recipe.columns(source.subsample(SUBSAMPLE_ROWS), 0)[0].of_group(target)

    def check_unchanged(self) -> None:
        """A fit keeps no copy of its data, so later work must see that they are still the same."""
        if self.columns is not None:
            now = Sample.of(self.columns, self.labels, self.support).census
            if not np.array_equal(now.sums, self.census.sums):
                raise ValueError("The data have been changed since the fit. Fit them again.")

    def pilot(self) -> "Sample":
        """A thinned copy in memory, whose fit is a close start for that of a large sample."""
        if self.blocks is not None and self.census.rows.max(initial=0) <= 2 * PILOT_ROWS:
            return self
        if "thinned" not in self._pilots:
            census = self.census
            strides = np.maximum(census.rows // PILOT_ROWS, 1).astype(np.intp)
            pieces = self.visit(partial(_thinned, strides))
            # The extremes decide whether parameters that bound the support are possible at all.
            thinned = np.flatnonzero((strides > 1) & (census.exact.weight > 0))
            typical = (census.weight / census.rows)[thinned]
            for extreme in (census.low, census.high):
                pieces.append(_Piece(Kind.EXACT, False, extreme[thinned], None, typical, thinned))
            blocks = []
            for key in sorted({(piece.kind, piece.truncation) for piece in pieces}):
                alike = [piece for piece in pieces if (piece.kind, piece.truncation) == key]
                blocks += pack(key[0], *_joined(alike, self.size), truncation=key[1])
            screened = Screened(Blocks(blocks, self.size), census.missing)
            self._pilots["thinned"] = Sample(Census.of(screened), self.support, screened.blocks)
        pilot: Sample = self._pilots["thinned"]
        return pilot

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
        for piece in _thinned(np.ones(self.size, np.intp), Blocks(observed, self.size)):
            x = piece.x if piece.upper is None else (piece.x + piece.upper) / 2
            if self.support.whole:
                x = np.ceil(x) + (piece.kind is Kind.ABOVE)
            if piece.kind is not Kind.ANYTHING:
                pieces.append(_Piece(Kind.EXACT, False, x, None, piece.weights, piece.targets))
        packed = pack(Kind.EXACT, *_joined(pieces, self.size), longest=1 << 62) if pieces else []
        return Blocks(packed, self.size)


def _census_if_clean(blocks: Blocks, support: Domain) -> Census | None:
    """Most data are clean, and then their range proves it without a look at each row."""
    census = Census.of(Screened(blocks, np.zeros(blocks.size + 1, np.intp)))
    return census if support.spans(census.low, census.high).all() else None


def _screened(recipe: Recipe, support: Domain, chunk: Any, first_row: int) -> Screened:
    data, labels = recipe.columns(chunk, first_row)
    return screen(data, support, 1 if labels is None else len(labels))


@dataclass(frozen=True, eq=False)
class _Piece:
    """Rows of one kind, unpacked."""

    kind: Kind
    truncation: bool
    x: Floats
    upper: Floats | None
    weights: Floats
    targets: Integers


def _thinned(strides: Integers, blocks: Blocks) -> list[_Piece]:
    pieces = []
    for block in blocks.blocks:
        length = block.rows.x.shape[-1]
        # A rare kind of row, such as a few failures among many survivors, is kept whole.
        stride = max(1, min(int(strides[block.targets].min()), length // 64))
        kept = np.s_[..., stride // 2 :: stride]
        x = block.rows.x[kept]
        weights = np.ones(x.shape) if block.rows.weights is None else block.rows.weights[kept]
        real = weights > 0
        targets = np.broadcast_to(block.index, x.shape)
        upper = None if block.upper is None else block.upper[kept][real]
        scaled = weights[real] * (length / x.shape[-1])
        pieces.append(_Piece(block.kind, block.truncation, x[real], upper, scaled, targets[real]))
    return pieces


def _joined(
    pieces: list[_Piece], size: int
) -> tuple[Floats, Floats | None, Floats | None, Integers | None]:
    def join(name: str) -> Any:
        return np.concatenate([getattr(piece, name) for piece in pieces])

    weights = join("weights")
    upper = None if pieces[0].upper is None else join("upper")
    return (
        join("x"),
        upper,
        None if (weights == 1).all() else weights,
        join("targets") if size > 1 else None,
    )
