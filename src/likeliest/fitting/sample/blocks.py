"""Observations packed into blocks, so that one pass serves one group or thousands.

A group is whatever gets its own parameters: a whole sample, the rows with one label of `by`, or a
bootstrap replicate. Its number is its batch index.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from likeliest._data.observations import design_at
from likeliest._numerics.arrays import Floats, Integers, Real, rows_at
from likeliest._numerics.caching import cached
from likeliest._numerics.rows import Rows
from likeliest._numerics.runner import BLOCK_CELLS, map_blocks, row_blocks
from likeliest._numerics.selection import grouped_order

LONGEST = 2 * BLOCK_CELLS  # rows of one group in a block
_DESIGN_ROWS = BLOCK_CELLS  # fewer, as each has a design and many derivatives
_OWN_BLOCKS = 8192  # a group with this many rows is worth blocks of its own
_ALIKE = 0.7  # a group with more than this share of another's rows is worth padding to its length


class Censoring(IntEnum):
    """What is known of a value."""

    EXACT = 0
    LEFT = 1  # at or below x
    RIGHT = 2  # above x
    INTERVAL = 3  # above x, and at or below `upper`
    UNINFORMATIVE = 4


@dataclass(frozen=True, eq=False)
class Block:
    """Rows of one kind: a vector for one group, or a line each for several."""

    kind: Censoring
    batch_indices: int | Integers
    rows: Rows
    upper: Floats | None = None
    truncation: bool = False  # these are the rows' truncation ranges, whose probability divides
    design: Floats | None = None  # of a regression: [line, row] or [line, group, row]

    @property
    def index(self) -> Any:
        """Picks this block's groups from a per-group array, shaped to broadcast on its rows."""
        return (
            self.batch_indices
            if isinstance(self.batch_indices, int)
            else self.batch_indices[:, None]
        )

    def stack(self, values: Sequence[Real] | Floats) -> Floats:
        """Some numbers per group, as a line per group."""
        return values if isinstance(values, np.ndarray) else stack(values, self.batch_indices)

    def _lines(self, batch_indices: int | Integers, lines: Any) -> "Block":
        def cut(array: Any) -> Any:
            return array if array is None or array.ndim == 1 else array[lines]

        rows = Rows(cut(self.rows.x), cut(self.rows.weights))
        design = (
            self.design if self.design is None or self.design.ndim == 2 else self.design[:, lines]
        )
        return Block(self.kind, batch_indices, rows, cut(self.upper), self.truncation, design)


Terms = Callable[[Block], Sequence[Real] | Floats | None]  # some numbers for each of its groups


def stack(values: Sequence[Real], batch_indices: int | Integers) -> Floats:
    """Numbers for one group as a vector, or columns for several as a matrix."""
    if isinstance(batch_indices, int):
        return np.array(values, dtype=float)
    stacked = np.empty((len(batch_indices), len(values)))
    for column, value in enumerate(values):
        stacked[:, column : column + 1] = value
    return stacked


@dataclass(frozen=True, eq=False)
class Blocks:
    """All the blocks of one chunk of data."""

    blocks: Sequence[Block]
    size: int  # the number of groups

    def each(self, measure: Callable[[Block], Any]) -> Iterator[tuple[Block, Any]]:
        """Every block with its measure, taken on all threads if there is enough to share."""
        cells = sum(block.rows.x.size for block in self.blocks)
        return zip(self.blocks, _mapped(measure, self.blocks, cells, self.size), strict=True)

    def total(self, terms: Terms, width: int, chosen: Integers | None = None) -> Floats:
        """The sums, by group, of `width` numbers that each block gives for each of its groups.

        With `chosen` they are those of `take`, whose copies are then made one at a time.
        """

        def measure(cut: _Cut) -> Floats | None:
            values = terms(block := cut.made())
            return None if values is None else block.stack(values)

        cuts, size = self._cuts(chosen), self.size if chosen is None else len(chosen)
        sums = np.zeros((size, width))
        with np.errstate(all="ignore"):
            found = _mapped(measure, cuts, sum(cut.cells for cut in cuts), size)
            for cut, values in zip(cuts, found, strict=True):
                if values is not None:
                    sums[cut.batch_indices] += values
        return sums

    def take(self, chosen: Integers) -> "Blocks":
        """The same data, for new groups: number j has the rows of group `chosen[j]`."""
        return Blocks([cut.made() for cut in self._cuts(chosen)], len(chosen))

    def _cuts(self, chosen: Integers | None) -> "list[_Cut]":
        if chosen is None or (
            len(chosen) == self.size and (self.size == 1 or (np.diff(chosen) == 1).all())
        ):
            return self._uncut
        firsts, places, lines = self._lines_by_group
        counts = firsts[chosen + 1] - firsts[chosen]
        owners = np.arange(len(chosen)).repeat(counts)
        wanted = np.arange(len(owners)) + (firsts[chosen + 1] - counts.cumsum())[owners]
        order = places[wanted].argsort(kind="stable")
        owners, places, lines = owners[order], places[wanted[order]], lines[wanted[order]]
        cuts, first = [], 0
        while first < len(places):
            block, end = self.blocks[places[first]], places.searchsorted(places[first], "right")
            for part in row_blocks(end - first, length := block.rows.x.shape[-1]):
                some, own = owners[first:end][part], lines[first:end][part]
                new: Any = int(some[0]) if len(some) == 1 else some
                shared = own.min() == own.max()  # then one vector serves them all
                cuts.append(_Cut(block, new, own[0] if shared else own, len(some) * length))
            first = int(end)
        return cuts

    @cached
    def _uncut(self) -> "list[_Cut]":
        return [_Cut(it, it.batch_indices, None, it.rows.x.size) for it in self.blocks]

    @cached
    def _lines_by_group(self) -> tuple[Integers, Integers, Integers]:
        """Where each group begins in a list of all lines, and each one's block and place in it."""
        owners = [np.atleast_1d(block.batch_indices) for block in self.blocks]
        groups = np.concatenate([np.empty(0, np.intp), *owners])
        places = np.arange(len(owners)).repeat([len(each) for each in owners])
        lines, order = np.arange(len(places)) - places.searchsorted(places), groups.argsort()
        return groups[order].searchsorted(np.arange(self.size + 1)), places[order], lines[order]


class _Cut(NamedTuple):
    """Some `lines` of a block as other groups, or with None the block as it is."""

    block: Block
    batch_indices: int | Integers
    lines: Any
    cells: int

    def made(self) -> Block:
        uncut = self.lines is None
        return self.block if uncut else self.block._lines(self.batch_indices, self.lines)


def _mapped(measure: Callable[[Any], Any], items: Sequence[Any], cells: int, groups: int) -> Any:
    few = cells < _OWN_BLOCKS and groups < 32
    return map(measure, items) if few else map_blocks(measure, items)


def pack_lines(x: Floats) -> list[Block]:
    """Blocks of exact values that are given as a line per group."""
    if x.shape[1] >= _OWN_BLOCKS or len(x) == 1:
        parts = row_blocks(x.shape[1], cells=LONGEST)
        return [
            Block(Censoring.EXACT, i, Rows(line[part]))
            for i, line in enumerate(x)
            for part in parts
        ]
    batch_indices = np.arange(len(x))
    return [
        Block(Censoring.EXACT, batch_indices[part], Rows(x[part])) for part in row_blocks(*x.shape)
    ]


def pack(
    kind: Censoring,
    x: Floats,
    upper: Floats | None,
    weights: Floats | None,
    groups: Integers | None,
    design: Floats | None = None,
    *,
    truncation: bool = False,
    longest: int = LONGEST,
) -> list[Block]:
    """Blocks of about `longest` rows per group. Small groups of like size share a block."""

    def block(batch_indices: Any, rows: Any, mask: Any = None) -> Block:
        weight = rows_at(weights, rows)
        if mask is not None:
            weight = mask.astype(float) if weight is None else weight * mask
        ends = None if upper is None else upper[rows]
        values = np.ascontiguousarray(x[rows], float)
        return Block(
            kind, batch_indices, Rows(values, weight), ends, truncation, design_at(design, rows)
        )

    if not len(x):
        return []
    if design is not None:
        longest = _DESIGN_ROWS
    if groups is None:
        # Millions of rows come from memory anyway, and fewer blocks save handing over the GIL.
        cells = 2 * longest if len(x) > 32 * longest else longest
        return [block(0, part) for part in row_blocks(len(x), cells=cells)]
    counts = np.bincount(groups)
    order = grouped_order(groups, len(counts))
    starts = counts.cumsum() - counts
    blocks = []
    for batch_indices, length in _sharing_blocks(counts):
        if len(batch_indices) == 1:
            batch_index = int(batch_indices[0])
            own = order[starts[batch_index] :][:length]
            blocks += [block(batch_index, own[part]) for part in row_blocks(length, cells=longest)]
        else:
            # Shorter groups are padded with their own last row, at weight 0.
            place = np.arange(length)
            last = counts[batch_indices, None] - 1
            rows = order[starts[batch_indices, None] + np.minimum(place, last)]
            padded = last[-1, 0] < length - 1
            blocks.append(block(batch_indices, rows, place <= last if padded else None))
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
