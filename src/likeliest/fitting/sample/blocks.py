"""Observations packed into blocks, so that one pass serves one target or thousands.

A target is whatever gets its own parameters: a whole sample, a group or a bootstrap replicate.
"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Real, rows_at
from likeliest._numerics.rows import Rows
from likeliest._numerics.runner import BLOCK_CELLS, map_blocks, row_blocks
from likeliest._numerics.selection import grouped_order

LONGEST = 2 * BLOCK_CELLS  # rows of one target in a block
_OWN_BLOCKS = 8192  # a target with this many rows is worth blocks of its own
_ALIKE = 0.7  # a group with more than this share of another's rows is worth padding to its length


class Kind(IntEnum):
    """What is known of a value."""

    EXACT = 0
    BELOW = 1  # at or below x
    ABOVE = 2  # above x
    BETWEEN = 3  # above x, and at or below `upper`
    ANYTHING = 4


@dataclass(frozen=True, eq=False)
class Block:
    """Rows of one kind: a vector for one target, or a line each for several."""

    kind: Kind
    targets: int | Integers
    rows: Rows
    upper: Floats | None = None
    truncation: bool = False  # these are the rows' windows, whose probability divides

    @property
    def index(self) -> Any:
        """Picks this block's targets from a per-target array, shaped to broadcast on its rows."""
        return self.targets if isinstance(self.targets, int) else self.targets[:, None]

    def stack(self, values: Sequence[Real]) -> Floats:
        """Some numbers per target, as a line per target."""
        return stack(values, self.targets)

    def _lines(self, targets: int | Integers, lines: Any) -> "Block":
        def cut(array: Any) -> Any:
            return array if array is None or array.ndim == 1 else array[lines]

        rows = Rows(cut(self.rows.x), cut(self.rows.weights))
        return dataclasses.replace(self, targets=targets, rows=rows, upper=cut(self.upper))


def stack(values: Sequence[Real], targets: int | Integers) -> Floats:
    """Numbers for one target as a vector, or columns for several as a matrix."""
    if isinstance(targets, int):
        return np.array(values, dtype=float)
    stacked = np.empty((len(targets), len(values)))
    for column, value in enumerate(values):
        stacked[:, column : column + 1] = value
    return stacked


@dataclass(frozen=True, eq=False)
class Blocks:
    """All the blocks of one chunk of data."""

    blocks: Sequence[Block]
    size: int  # the number of targets

    def each(self, measure: Callable[[Block], Any]) -> Iterator[tuple[Block, Any]]:
        """Every block with its measure, taken on all threads if there is enough to share."""
        if sum(block.rows.x.size for block in self.blocks) < _OWN_BLOCKS and self.size < 32:
            return ((block, measure(block)) for block in self.blocks)
        return zip(self.blocks, map_blocks(measure, self.blocks), strict=True)

    def total(self, terms: Callable[[Block], Sequence[Real] | None], width: int) -> Floats:
        """The sums, by target, of `width` numbers that each block gives for each of its targets."""

        def measure(block: Block) -> Floats | None:
            values = terms(block)
            return None if values is None else block.stack(values)

        sums = np.zeros((self.size, width))
        with np.errstate(all="ignore"):
            for block, values in self.each(measure):
                if values is not None:
                    sums[block.targets] += values
        return sums

    def take(self, chosen: Integers) -> "Blocks":
        """The same data, for new targets: number j has the rows of target `chosen[j]`."""
        if len(chosen) == self.size and (self.size == 1 or (np.diff(chosen) == 1).all()):
            return self
        taken = []
        for block in self.blocks:
            line_of = np.full(self.size, -1)
            line_of[np.atleast_1d(block.targets)] = np.arange(np.size(block.targets))
            lines = line_of[chosen]
            targets = np.flatnonzero(lines >= 0)
            if not len(targets):
                continue
            for part in row_blocks(len(targets), block.rows.x.shape[-1]):
                some = targets[part]
                new: Any = int(some[0]) if len(some) == 1 else some
                taken.append(block._lines(new, lines[new]))
        return Blocks(taken, len(chosen))


def pack_lines(x: Floats) -> list[Block]:
    """Blocks of exact values that are given as a line per target."""
    if x.shape[1] >= _OWN_BLOCKS or len(x) == 1:
        parts = row_blocks(x.shape[1], cells=LONGEST)
        return [
            Block(Kind.EXACT, i, Rows(line[part])) for i, line in enumerate(x) for part in parts
        ]
    targets = np.arange(len(x))
    return [Block(Kind.EXACT, targets[part], Rows(x[part])) for part in row_blocks(*x.shape)]


def pack(
    kind: Kind,
    x: Floats,
    upper: Floats | None,
    weights: Floats | None,
    groups: Integers | None,
    *,
    truncation: bool = False,
    longest: int = LONGEST,
) -> list[Block]:
    """Blocks of about `longest` rows per target. Small groups of like size share a block."""

    def block(targets: Any, rows: Any, mask: Any = None) -> Block:
        weight = rows_at(weights, rows)
        if mask is not None:
            weight = mask.astype(float) if weight is None else weight * mask
        ends = None if upper is None else upper[rows]
        values = np.ascontiguousarray(x[rows], float)
        return Block(kind, targets, Rows(values, weight), ends, truncation)

    if not len(x):
        return []
    if groups is None:
        # Millions of rows come from memory anyway, and fewer blocks save handing over the GIL.
        cells = 2 * longest if len(x) > 32 * longest else longest
        return [block(0, part) for part in row_blocks(len(x), cells=cells)]
    counts = np.bincount(groups)
    order = grouped_order(groups, len(counts))
    starts = counts.cumsum() - counts
    blocks = []
    for targets, length in _sharing_blocks(counts):
        if len(targets) == 1:
            target = int(targets[0])
            own = order[starts[target] :][:length]
            blocks += [block(target, own[part]) for part in row_blocks(length, cells=longest)]
        else:
            # Shorter groups are padded with their own last row, at weight 0.
            place = np.arange(length)
            last = counts[targets, None] - 1
            rows = order[starts[targets, None] + np.minimum(place, last)]
            padded = last[-1, 0] < length - 1
            blocks.append(block(targets, rows, place <= last if padded else None))
    return blocks


def _sharing_blocks(counts: Integers) -> Iterator[tuple[Integers, int]]:
    """The groups that are packed together, largest first, with the length of their longest."""
    by_size = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    sizes = counts[by_size]
    at = 0
    while at < len(by_size):
        length = int(sizes[at])
        if length >= _OWN_BLOCKS:
            many = 1
        else:
            alike = int(np.searchsorted(-sizes, -_ALIKE * length)) - at
            many = min(max(alike, _OWN_BLOCKS // length), BLOCK_CELLS // length)
        yield by_size[at : at + many], length
        at += many
