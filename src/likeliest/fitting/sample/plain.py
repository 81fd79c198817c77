"""The summary of exact, ungrouped values, taken straight from the user's array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from likeliest._numerics.rows import Rows
from likeliest._numerics.runner import BLOCK_CELLS, map_blocks, row_blocks
from likeliest.distributions.domains import Domain
from likeliest.distributions.family import Family
from likeliest.distributions.summary import SufficientStatistics

_KEPT_VALUES = 2_000_000  # of a longer array, a block that had to be copied is made again


def summarize(
    family: type[Family], support: Domain, x: NDArray[Any], weights: NDArray[Any] | None
) -> tuple[SufficientStatistics, int] | None:
    """The family's summary and the number of missing values, or None if anything is amiss."""
    light = weights is None and x.dtype == float and x.flags.c_contiguous
    parts = row_blocks(len(x), cells=(4 if light else 1) * BLOCK_CELLS)
    heavy = len(parts) > 2  # for less, waking a second thread costs more than it saves

    def first_pass(part: slice) -> tuple[Rows | None, SufficientStatistics, int]:
        rows, missing = _block(x, weights, part)
        if rows is None or not len(rows.x):
            return (
                None,
                SufficientStatistics(np.nan if rows is None else 0.0, np.inf, -np.inf, 0.0),
                missing,
            )
        for name in family._raw_sums:  # while the block is in cache, to spare the second pass
            getattr(rows, name)
        kept = len(x) <= _KEPT_VALUES or (light and rows.x.base is not None)
        return (
            rows if kept else None,
            SufficientStatistics(rows.weight, rows.low, rows.high, rows.sum),
            missing,
        )

    blocks, seen, missing = zip(*map_blocks(first_pass, parts, heavy), strict=True)
    weights_seen, lows, highs, sums, _ = zip(*seen, strict=True)
    weight = sum(weights_seen)
    low = min(lows)
    high = max(highs)
    total = sum(sums)
    if not (0 < weight < np.inf and support.spans(low, high) and abs(total) < np.inf):
        return None
    about = SufficientStatistics(weight, low, high, min(max(total / weight, low), high))
    if not family._statistics_count():
        return about, sum(missing)

    def second_pass(place: int) -> Any:
        rows = blocks[place] or _block(x, weights, parts[place])[0]
        assert rows is not None
        return family._statistics(rows, about)

    filled = [place for place, each in enumerate(seen) if each.weight]
    totals = map_blocks(second_pass, filled, heavy=not family._raw_sums or len(parts) > 8)
    statistics = [sum(each) / weight for each in zip(*totals, strict=True)]
    return about._replace(statistics=statistics), sum(missing)


def _block(x: NDArray[Any], weights: NDArray[Any] | None, part: slice) -> tuple[Rows | None, int]:
    """The rows that count, or None if a weight is no frequency, and how many are missing."""
    values = np.ascontiguousarray(x[part], float)
    own = None if weights is None else np.ascontiguousarray(weights[part], float)
    rows = Rows(values, own)
    lightest = 1.0 if own is None else own.min()
    if not lightest >= 0:
        return None, 0
    if lightest > 0 and rows.low == rows.low:  # no value is NaN
        return rows, 0
    kept = values == values
    if own is None:
        return Rows(values[kept]), len(kept) - int(np.count_nonzero(kept))
    if not own.max() < np.inf:
        return None, 0
    missing = int(np.count_nonzero(own[~kept]))
    kept &= own > 0
    return Rows(values[kept], own[kept]), missing
