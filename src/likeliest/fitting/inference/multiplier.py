"""The law of a test of fit in a large sample, with no refits (Kojadinovic and Yan, 2012).

There a refit is one step along the score, so a statistic depends on sums over the rows alone:
those of its own terms, and the score. Normal multipliers of the rows make these sums jointly
normal, so they are drawn as such, with the covariance that one long simulated sample shows.
"""

from collections.abc import Callable
from functools import partial
from itertools import compress

import numpy as np

from likeliest._data.observations import Columns
from likeliest._numerics.arrays import Floats, Mask, ones_unless
from likeliest._numerics.runner import blas_on_one_thread, map_blocks, row_blocks
from likeliest._optimize.problem import Derivatives
from likeliest.distributions.family import Family
from likeliest.fitting.inference.distances import CdfDistances, ChiSquare
from likeliest.fitting.likelihood.objective import Objective, for_all
from likeliest.fitting.likelihood.transform import ParameterTransform
from likeliest.fitting.sample.rounding import exact_rows, tallied

_LEAST_SEEN = 50  # rows with two ends, from which simulations show the right size
_POOL_SEEN = 6000  # so many give the covariance within about 2%
_STEP = 1e-6  # of a coordinate, for a score with six digits


def holds(objective: Objective, data: Columns) -> bool:
    """Whether the estimate is near enough to linear in the score.

    Its bias grows as the number of parameters over sqrt(n), and it sticks to a prior's kink.
    """
    kinks = objective.prior is not None and objective.prior.kinks(objective.family)
    return not kinks and _weights(data)[1] >= max(_LEAST_SEEN, len(objective.free) ** 2)


def pool_size(data: Columns) -> int:
    """How many rows to simulate. Where few have two ends, the pool has at least as many of them."""
    n, seen = _weights(data)
    return int(min(_POOL_SEEN * n / seen, np.clip(n, 100_000, 1_000_000)))


@blas_on_one_thread()  # its threads only hinder each other on matrices this small
def sampler(
    objective: Objective,
    distribution: Family,
    statistics: CdfDistances | ChiSquare,
    data: Columns,
    pool: Columns,
) -> Callable[[np.random.Generator, int], Floats]:
    """A function that draws the statistics of `count` samples like the data."""
    pool = tallied(pool) if pool.design is None else pool
    shares = ones_unless(pool.weights, len(pool))
    shares = shares / shares.sum()
    transform = _regular_coordinates(objective, distribution)
    scores = _scores(transform, pool)
    scores -= (scores @ shares)[:, None]
    size, n = len(scores), _weights(data)[0]
    terms, of_sums = statistics.linearized(distribution, pool, n)

    def products(rows: slice) -> Floats:
        both = np.vstack([scores[:, rows], terms(rows)]) * np.sqrt(shares[rows])
        return np.asarray(both @ both.T)

    covariance = np.sum(map_blocks(products, row_blocks(len(pool), cells=2048)), axis=0)
    slope, bend = _prior_derivatives(objective, transform)
    inverse = np.linalg.pinv(covariance[:size, :size] - bend / n, rtol=1e-11, hermitian=True)
    # By the information identity, a step changes the terms by minus their covariance with scores.
    change = -covariance[size:, :size] @ inverse
    refitted = np.hstack([change, np.eye(len(change))])
    variances, axes = np.linalg.eigh(refitted @ covariance @ refitted.T)
    root, mean = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T, change @ slope / np.sqrt(n)
    return lambda rng, count: of_sums(mean + rng.standard_normal((count, len(mean))) @ root)


def _weights(data: Columns) -> tuple[float, float]:
    """That of all rows, and of those with two ends."""
    weights = ones_unless(data.weights, len(data))
    seen = np.isfinite(data.lower) & (data.upper is None or np.isfinite(data.upper))
    return float(weights.sum()), float(weights @ seen)


def _regular_coordinates(objective: Objective, distribution: Family) -> ParameterTransform:
    """An end of the support is found too closely to matter, and a boundary stays where it is."""
    origin = {name: np.atleast_1d(at) for name, at in distribution.params.items()}
    every = ParameterTransform(objective.family, origin, objective.free, objective.bounds)
    inside = np.all(
        [every.low[0] < 0, every.high[0] > 0, [it.kind != "end" for it in every.specs]], 0
    )
    return ParameterTransform(objective.family, origin, list(compress(every.free, inside)), {})


def _scores(transform: ParameterTransform, pool: Columns) -> Floats:
    """As [coordinate, row], by forward differences."""
    size = len(transform.free)
    points, which = _STEP * np.eye(size + 1, size), np.zeros(size + 1, np.intp)

    def of_rows(chosen: Mask, exact: bool) -> Floats:
        rows = pool.take(chosen)
        fits = (transform.distribution(points, which, i, jets=False) for i in range(size + 1))
        logs = np.array([_loglik(each._given(rows.design), rows, exact) for each in fits])
        return np.asarray(np.nan_to_num((logs[:-1] - logs[-1]) / _STEP, posinf=0, neginf=0))

    scores = np.empty((size, len(pool)))
    for exact in np.unique(kinds := exact_rows(pool)):
        scores[:, kinds == exact] = of_rows(kinds == exact, exact)
    return scores


def _loglik(distribution: Family, rows: Columns, exact: bool) -> Floats:
    low, high = rows.truncation or (-np.inf, np.inf)
    low = distribution._just_below(low)
    if exact:
        logs = distribution._log_density_anywhere(rows.lower)
    else:
        assert rows.upper is not None
        logs = distribution._log_between(np.maximum(rows.lower, low), np.minimum(rows.upper, high))
    if rows.truncation is not None:
        logs = logs - distribution._log_between(*np.atleast_1d(low, high))
    return np.broadcast_to(logs, len(rows))


def _prior_derivatives(
    objective: Objective, transform: ParameterTransform
) -> tuple[Floats, Floats]:
    size = len(transform.free)
    if (prior := objective.prior) is None:
        return np.zeros(size), np.zeros((size, size))
    at = partial(transform.distribution, np.zeros((1, size)), np.arange(1), jets=True)
    found = Derivatives.unpack(for_all(lambda index: prior.log_density(at(index)), 1, size), size)
    return found.gradient[0], found.hessian[0]
