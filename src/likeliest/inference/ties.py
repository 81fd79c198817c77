"""Ties that rounding does not explain: weights, repeated rows and heaped readings."""

from dataclasses import replace

import numpy as np

from likeliest.inference.imitation import exact_rows
from likeliest.numerics.arrays import Floats, ones_unless
from likeliest.samples.observations import Columns
from likeliest.samples.rounding import Rounding

_MOST_REPEATS = 4  # of a typical row, beyond which too few distinct values are left to test


def as_clusters(data: Columns, rounding: Rounding | None, coarse: bool) -> Columns | None:
    """The data as independent rows that each carry a weight, or None if every unit is independent.

    No continuous family repeats a value, so a weight of 3 on an unrounded one is one draw that
    counts three times. On rounded values it is three draws, if the neighbouring cells bear it out.
    """
    exact = exact_rows(data)
    if not exact.any():
        return None
    x, codes = np.unique(data.lower[exact], return_inverse=True)
    rows = np.bincount(codes).astype(float)
    counts = np.bincount(codes, ones_unless(data.weights, len(exact))[exact])
    is_table = coarse and rows.max() == 1
    if data.weights is not None and not is_table and not _too_tied(x, rows, rounding):
        return data if (data.weights % 1).any() or _too_tied(x, counts, rounding) else None
    if not _too_tied(x, counts, rounding):
        return None
    if counts @ counts > _MOST_REPEATS * counts.sum():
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


def _too_tied(x: Floats, counts: Floats, rounding: Rounding | None) -> bool:
    """Whether many more pairs share a cell than the pairs one and two cells apart foretell.

    The commonest value is not counted in full: a lone spike is a misfit, for the tests to find.
    """
    if len(x) < 3:
        return False
    counts = np.minimum(counts, np.partition(counts, -2)[-2])
    tied = counts @ (counts - 1)
    if rounding is None:
        return bool(tied > max(0.1 * counts.sum(), 4))
    cells = np.rint(np.diff(x) / rounding.width((x[1:] + x[:-1]) / 2))
    places = np.append(0, np.minimum(cells, 3).cumsum()).astype(np.intp)
    full = np.bincount(places, counts)
    adjacent, apart = full[1:] @ full[:-1], full[2:] @ full[:-2]
    excess = tied - 2 * adjacent + apart
    noise = np.sqrt(4 * adjacent + 3 * apart + 2)
    return bool(excess > max(4 * noise, 0.25 * tied, 0.1 * counts.sum()))
