"""Ties that rounding does not explain: weights, repeated rows and heaped readings."""

from dataclasses import replace

import numpy as np

from likeliest._data.observations import Columns
from likeliest._numerics.arrays import Floats, Integers, ones_unless, rows_at
from likeliest.fitting.inference.parametric_bootstrap import exact_rows
from likeliest.fitting.sample.rounding import Rounding

_LEAST_CLUSTERS = 30  # heavy ties that leave fewer independent values would let any family pass
_HEAPS = (2, 4, 5, 10, 25, 50, 100)  # round numbers, in steps


def heaped_rounding(data: Columns, rounding: Rounding) -> Rounding:
    """A grid with a cell for each heap, if some readings were rounded further than the others."""
    x, _, counts = _tally(data)
    if rounding.digits < np.inf or not _too_tied(x, counts, rounding):
        return rounding
    commonest = float(rounding.nearest(x[counts.argmax()]))
    places = np.rint((x - commonest) / rounding.step)
    for every in _HEAPS:
        # Repeated rows fall on the round numbers only by chance, and in clumps.
        surplus = counts @ ((places % every == 0) - 1 / every)
        if surplus > 3 * np.sqrt(counts @ counts * (every - 1)) / every:
            off_center = 0 if every % 2 else rounding.step / 2  # so that no reading is on an edge
            wider = Rounding(every * rounding.step, commonest + off_center)
            if np.ptp(x) > 5 * wider.step and not _too_tied(x, counts, wider):
                return wider
    return rounding


def as_clusters(data: Columns, rounding: Rounding | None, coarse: bool) -> Columns | None:
    """The data as independent rows that each carry a weight, or None if every unit is independent.

    No continuous family repeats a value, so a weight of 3 on an unrounded one is one draw that
    counts three times. On rounded values it is three draws, if the neighbouring cells bear it out.
    """
    exact = exact_rows(data)
    if not exact.any():
        return None
    x, codes, counts = _tally(data)
    rows = np.bincount(codes).astype(float)
    is_table = coarse and rows.max() == 1
    if data.weights is not None and not is_table and not _too_tied(x, rows, rounding):
        return data if (data.weights % 1).any() or _too_tied(x, counts, rounding) else None
    if not _too_tied(x, counts, rounding):
        return None
    effective_size = counts.sum() ** 2 / (counts @ counts)  # Kish (1965)
    if effective_size < min(_LEAST_CLUSTERS, counts.sum() / 4):
        most = np.argsort(-counts, kind="stable")[:3]
        listed = ", ".join(f"{x[i]:g} ({counts[i]:g} times)" for i in most)
        raise ValueError(
            f"Cannot test the fit: the values have ties that no one rounding explains, such as "
            f"{listed}. If they were rounded to different steps, give them as bins with "
            "censored(lower, upper); if rows were repeated, give each once."
        )
    merged = np.append(
        np.flatnonzero(exact)[np.unique(codes, return_index=True)[1]], np.flatnonzero(~exact)
    )
    weights = np.append(counts, ones_unless(data.weights, len(exact))[~exact])
    return replace(data.take(merged), weights=weights)


def _tally(data: Columns) -> tuple[Floats, Integers, Floats]:
    """The distinct exact values, the place of each exact row among them, and their weights."""
    exact = exact_rows(data)
    x, codes = np.unique(data.lower[exact], return_inverse=True)
    return x, codes, np.bincount(codes, rows_at(data.weights, exact)).astype(float)


def _too_tied(x: Floats, counts: Floats, rounding: Rounding | None) -> bool:
    """Whether many more pairs share a cell than the pairs one and two cells apart foretell.

    The commonest value is not counted in full: a lone spike is a misfit, for the tests to find.
    """
    if len(x) < 3:
        return False
    if rounding is not None:  # a count for each cell, with long runs of empty ones cut short
        x = rounding.nearest(x)
        cells = np.rint(np.diff(x) / rounding.width((x[1:] + x[:-1]) / 2))
        places = np.append(0, np.minimum(cells, 3).cumsum()).astype(np.intp)
        counts = np.bincount(places, counts, 2).astype(float)
    counts = np.minimum(counts, np.partition(counts, -2)[-2])
    tied = counts @ (counts - 1)
    if rounding is None:
        return bool(tied > max(0.1 * counts.sum(), 4))
    adjacent, apart = counts[1:] @ counts[:-1], counts[2:] @ counts[:-2]
    excess = tied - 2 * adjacent + apart
    noise = np.sqrt(4 * adjacent + 3 * apart + 2)
    return bool(excess > max(3 * noise, 0.15 * tied, 0.1 * counts.sum()))
