"""Sufficient statistics taken straight from the user's array, with no copy of it kept."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from likeliest._numerics.arrays import Floats
from likeliest._numerics.rows import Rows
from likeliest._numerics.runner import BLOCK_CELLS, map_blocks, row_blocks
from likeliest.distributions.domains import Domain
from likeliest.distributions.family import Family
from likeliest.distributions.summary import SufficientStatistics
from likeliest.fitting.sample.counts import SampleCounts

_KEPT_VALUES = 2_000_000  # of a longer array, a block that had to be copied is made again


def summarize(
    family: type[Family], support: Domain, x: NDArray[Any], weights: Floats | None
) -> tuple[SampleCounts, SufficientStatistics] | None:
    """The counts and the family's statistics of exact values. None unless all are valid."""
    uncopied = weights is None and x.dtype == float and x.flags.c_contiguous
    parts = row_blocks(len(x), cells=(4 if uncopied else 1) * BLOCK_CELLS)
    heavy = len(parts) > 2  # for less, waking a second thread costs more than it saves

    def first_pass(part: slice) -> tuple[Rows | None, tuple[float, ...]]:
        rows, missing = _block(x, weights, part)
        if not len(rows.x):
            return None, (0, 0, 0, missing, np.inf, -np.inf)
        for name in family._raw_sums:  # while the block is in cache, to spare the second pass
            getattr(rows, name)
        kept = len(x) <= _KEPT_VALUES or (uncopied and rows.x.base is not None)
        counted = len(rows.x), rows.weight, rows.sum, missing, rows.low, rows.high
        return rows if kept else None, counted

    blocks, counted = zip(*map_blocks(first_pass, parts, heavy), strict=True)
    lengths, *added, lows, highs = zip(*counted, strict=True)
    weight, total, missing = map(sum, added)
    low, high = min(lows), max(highs)
    if not (0 < weight < np.inf and support.spans(low, high) and abs(total) < np.inf):
        return None
    counts = SampleCounts.of_exact(sum(lengths), weight, total, missing, low, high)
    if not family._statistics_count():
        return counts, counts.exact
    about = counts.exact.pick(0)

    def second_pass(place: int) -> Any:
        return family._statistics(blocks[place] or _block(x, weights, parts[place])[0], about)

    filled = [place for place, length in enumerate(lengths) if length]
    totals = map_blocks(second_pass, filled, heavy=not family._raw_sums or len(parts) > 8)
    means = [np.array([sum(each) / weight]) for each in zip(*totals, strict=True)]
    return counts, counts.exact._replace(statistics=means)


def _block(x: NDArray[Any], weights: Floats | None, part: slice) -> tuple[Rows, int]:
    """The rows that count, and how many are missing."""
    values = np.ascontiguousarray(x[part], float)
    own = None if weights is None else np.ascontiguousarray(weights[part])
    rows = Rows(values, own)
    if (own is None or own.min() > 0) and rows.low == rows.low:  # no value is NaN
        return rows, 0
    kept = values == values
    if own is None:
        return Rows(values[kept]), len(kept) - int(np.count_nonzero(kept))
    missing = int(np.count_nonzero(own[~kept]))
    kept &= own > 0
    return Rows(values[kept], own[kept]), missing
