"""A cubic in place of a log-likelihood of many rows, where it is seen to match.

Within some standard errors of the peak, the terms beyond the third order fall as 1 / n. A few
dozen passes then give the value at any number of points.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np

from likeliest._numerics.arrays import Floats
from likeliest._numerics.runner import row_blocks

Function = Callable[[Floats], Floats]  # of points as rows, in standard errors from the peak

_MOST_TERMS = 1000  # beyond which the fit takes more passes than it saves
_SPREAD, _REACH = 1.1, 6.0  # of the points that are fitted, and of those that the cubic serves
_ERROR = 0.01  # in log-likelihood, and so in a weight: well below the error of sampling


def with_cubic(exact: Function, size: int) -> Function:
    """The same function of `size` variables, by a least-squares cubic near 0 if that fits."""
    if (terms := math.comb(size + 3, 3)) > _MOST_TERMS:
        return exact
    i, j, k = np.transpose(list(itertools.combinations_with_replacement(range(size + 1), 3)))

    def monomials(points: Floats) -> Floats:
        factors = np.c_[np.ones(len(points)), points]
        return np.asarray(factors[:, i] * factors[:, j] * factors[:, k])

    fitted = np.random.default_rng(0).normal(0, _SPREAD, (2 * terms + 16, size))
    design, values = monomials(fitted), exact(fitted)
    if not np.isfinite(values).all():
        return exact
    coefficients = np.linalg.solve(design.T @ design, (values - values[0]) @ design)
    misses = values - values[0] - design @ coefficients
    if not misses @ misses <= _ERROR**2 * (len(values) - terms):
        return exact

    def near_or_far(points: Floats) -> Floats:
        parts = row_blocks(len(points), terms)
        found = np.concatenate([monomials(points[it]) @ coefficients for it in parts]) + values[0]
        if (far := (np.abs(points) > _REACH).any(axis=1)).any():
            found[far] = exact(points[far])
        return np.asarray(found)

    return near_or_far
