"""Sums of rows, as products with a matrix of ones and zeros.

SciPy has that product in C, without the GIL, and its cost does not grow with the number of groups.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likeliest._numerics.arrays import Floats, Integers

_SHARED = 1 << 18
_FEW_CELLS = 20_000  # of a matrix that is quicker made dense than SciPy is to call


def membership(codes: Integers, groups: int, weights: Floats | None) -> Any:
    """A [group, row] matrix of each row's weight in its own group."""
    if groups * len(codes) <= _FEW_CELLS:
        return (codes == np.arange(groups)[:, None]) * (1.0 if weights is None else weights)
    from scipy import sparse

    # Filling an empty matrix skips the constructor's checks, which take as long as a product.
    matrix = sparse.csc_array((groups, len(codes)))
    matrix.data = ones(len(codes)) if weights is None else np.ascontiguousarray(weights)
    matrix.indices = np.ascontiguousarray(codes)
    matrix.indptr = counting(len(codes) + 1)
    return matrix


def summed_rows(table: Floats, chosen: Integers) -> Floats:
    """For each line of `chosen`, the sum of those rows of the table."""
    if chosen.size * table.shape[1] <= _FEW_CELLS:
        return np.asarray(ones(chosen.shape[1]) @ table.take(chosen, axis=0))
    from scipy import sparse

    return np.asarray(_filled(sparse.csr_array((len(chosen), len(table))), chosen) @ table)


def scattered_rows(rows: Floats, chosen: NDArray[np.integer], size: int) -> Floats:
    """A table of `size` rows, to which each of `rows` is added at its line of `chosen`."""
    from scipy import sparse

    return np.asarray(_filled(sparse.csc_array((size, len(rows))), chosen) @ rows)


def _filled(matrix: Any, chosen: NDArray[np.integer]) -> Any:
    """An empty compressed matrix, with ones at each line of `chosen`."""
    matrix.data = ones(chosen.size)
    matrix.indices = chosen.ravel()
    matrix.indptr = np.arange(0, chosen.size + 1, chosen.shape[1], dtype=chosen.dtype)
    return matrix


def ones(count: int) -> Floats:
    """`np.ones`, shared between calls and so read-only."""
    return _shared()[0][:count] if count <= _SHARED else np.ones(count)


def counting(count: int) -> Integers:
    """`np.arange`, likewise."""
    return _shared()[1][:count] if count <= _SHARED else np.arange(count)


@cache
def _shared() -> tuple[Floats, Integers]:
    vectors = np.ones(_SHARED), np.arange(_SHARED)
    for vector in vectors:
        vector.flags.writeable = False
    return vectors
