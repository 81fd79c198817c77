"""Grow oblivious decision trees, which ask one question at each level (Kohavi and Li, 1995).

A split is chosen from histograms of gradients, by the second-order gain of Chen and Guestrin
(2016). One question a level makes a tree a small table, so NumPy grows and reads it quickly.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from likeliest._numerics.arrays import Floats, Integers, Mask
from likeliest._numerics.one_hot import scattered_rows

DEPTH = 6
RIDGE = 2.0  # on the value of each leaf
_MOST_COLUMNS = 40  # that one tree may choose from
_OFFERED = 0.7  # the share of those that each level is offered, so that trees differ


@dataclass(frozen=True, eq=False)
class Tree:
    """Bit i of a row's leaf is set if its cell in `columns[i]` is from `low[i]` to `high[i]`."""

    columns: Integers
    low: Integers
    high: Integers

    def leaves(self, bins: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """The leaf of each row, from bins as [column, row]."""
        leaves = np.zeros(bins.shape[1], np.uint8)
        splits = zip(self.columns, self.low.tolist(), self.high.tolist(), strict=True)
        for level, (column, low, high) in enumerate(splits):
            leaves += (bins[column] - low <= high - low).view(np.uint8) * (1 << level)
        return leaves


def newton_values(leaves: Integers, derivatives: Floats) -> Floats:
    """The best value of each leaf as [output, leaf], from gradients and then curvatures by row."""
    sums = np.array([np.bincount(leaves, each, 1 << DEPTH) for each in derivatives])
    gradients, curvatures = sums.reshape(2, -1, 1 << DEPTH)
    return np.asarray(gradients / (curvatures + RIDGE))


class Grower:
    """Grows trees on a table of bins, as [column, row].

    A split takes the lowest bins of an ordered column, or one bin of an `unordered` one. Each
    tree tries about so many `thresholds` of a column, evenly spaced from a random start.
    """

    def __init__(self, bins: NDArray[np.uint8], unordered: Mask, thresholds: int) -> None:
        sizes = bins.max(axis=1).astype(np.intp) + 1
        self.bins, self.sizes, self.unordered = bins, sizes, unordered
        self.strides = np.where(unordered, 1, -(-sizes // thresholds))
        # A slot is one bin of one column.
        starts = sizes.cumsum() - sizes
        self.column_of = np.arange(len(sizes)).repeat(sizes)
        self.bin_of = np.arange(sizes.sum()) - starts[self.column_of]
        self.slots = np.add(bins.T, starts, dtype=np.int32, order="C")

    def grow(self, rows: Integers, derivatives: Floats, rng: np.random.Generator) -> Tree:
        """The splits that suit some rows, each with its gradients and then its curvatures."""
        outputs = derivatives.shape[1] // 2
        slots, columns, low, high, first = self._candidates(rows, rng)

        def sums(some: Integers | slice, leaves: int) -> Floats:
            """Of the rows that each candidate takes, as [derivative, leaf, candidate]."""
            own, size = slots[some], len(columns) + 1
            cells = own + (leaf[some] * size).repeat(own.shape[1]).reshape(own.shape)
            counted = scattered_rows(derivatives[some], cells, leaves * size)
            running = counted.T.reshape(-1, leaves, size).cumsum(axis=2)
            return np.asarray(running[:, :, 1:] - running.take(first, axis=2))

        def worth(summed: Floats) -> Floats:
            each = np.square(summed[:outputs]) / (summed[outputs:] + RIDGE)
            return np.asarray(np.add.reduce(each.reshape(-1, each.shape[2])))

        leaf = np.zeros(len(rows), np.int32)
        inside, total = sums(np.s_[:], 1), derivatives.sum(axis=0)[:, None, None]
        # The small part settles ties, which rounding would settle differently in other units.
        handicaps = 1e-6 * rng.random((DEPTH, len(columns)))
        handicaps += 1e6 * (rng.random((DEPTH, len(self.sizes))) > _OFFERED)[:, columns]
        chosen = []
        for level in range(DEPTH):
            outside = total - inside
            best = (worth(inside) + worth(outside) - handicaps[level]).argmax()
            chosen.append(best)
            if level == DEPTH - 1:
                break
            total = np.concatenate([outside[:, :, best, None], inside[:, :, best, None]], axis=1)
            bins = self.bins[columns[best]].take(rows)
            taken = bins - int(low[best]) <= int(high[best] - low[best])
            # Only the smaller side is counted. The other is what remains of its parent.
            fewer = 2 * np.count_nonzero(taken) < len(rows)
            side = sums(np.flatnonzero(taken if fewer else ~taken), 1 << level)
            inside = np.concatenate([inside - side, side][:: 1 if fewer else -1], axis=1)
            leaf += taken * np.int32(1 << level)
        return Tree(columns[chosen], low[chosen], high[chosen])

    def _candidates(
        self, rows: Integers, rng: np.random.Generator
    ) -> tuple[NDArray[np.int32], Integers, Integers, Integers, Integers]:
        """Each cell's candidate, from 1; and each candidate's column, bins and first candidate."""
        column, bins, slots = self.column_of, self.bin_of, self.slots.take(rows, axis=0)
        phases = rng.integers(self.strides)
        is_end = (bins % self.strides[column] == phases[column]) | (bins + 1 == self.sizes[column])
        if len(self.sizes) > _MOST_COLUMNS:
            offered = rng.permutation(len(self.sizes)) < _MOST_COLUMNS
            is_end &= offered[column]
            slots = slots.compress(offered, axis=1)
        numbers = (is_end.cumsum() - is_end + 1).astype(np.int32)
        columns, high = column[is_end], bins[is_end]
        alone = self.unordered[columns]
        first = np.where(alone, np.arange(len(columns)), columns.searchsorted(columns))
        return numbers.take(slots), columns, high * alone, high, first
