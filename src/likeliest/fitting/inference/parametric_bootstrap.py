"""Draw data from a fit, and censor and truncate them as the real data were."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from likeliest._data.empirical_cdf import kaplan_meier
from likeliest._data.observations import Columns
from likeliest._numerics.arrays import Floats, Integers, Mask, Real, ones_unless
from likeliest.distributions.domains import Domain
from likeliest.distributions.family import Family

Sampler = Callable[[np.random.Generator, int, int], Columns]

# Scaled by n, the statistics have nearly the same law at any larger n.
MOST_SIMULATED_ROWS = 2000


def widest_truncation(data: Columns) -> tuple[Real, Real] | None:
    """The least range that holds every row's truncation range."""
    if data.truncation is None:
        return None
    low, high = data.truncation
    return np.min(low), np.max(high)


def simulated_size(data: Columns) -> int:
    """How many rows to draw: as many as the data have, or enough to stand for more."""
    total = ones_unless(data.weights, len(data.lower)).sum()
    most = (
        MOST_SIMULATED_ROWS
        if data.upper is None and data.design is None
        else 10 * MOST_SIMULATED_ROWS
    )
    return int(np.clip(round(total), 1, most))


def parametric_bootstrap_sampler(data: Columns, distribution: Family, support: Domain) -> Sampler:
    """A function that draws `count` samples of `size` rows each, end to end.

    A row of weight 3 is drawn three times.
    """
    weights = ones_unless(data.weights, len(data.lower))
    upper = data.lower if data.upper is None else data.upper
    unbounded = (data.lower <= support.low - support.whole) & (data.lower != upper)
    lower = np.where(unbounded, -np.inf, data.lower)
    above = upper == np.inf
    below = (lower == -np.inf) & (upper < np.inf)
    between = (lower < upper) & ~above & ~below
    inspected = between.any()
    if inspected:
        edges = np.unique(np.concatenate([lower, upper, [-np.inf, np.inf]]))
        cells_spanned = edges.searchsorted(upper) - edges.searchsorted(lower)
        if (cells_spanned[~above] != 1).any():
            raise ValueError(
                "This test must imitate the censoring, and overlapping intervals do not show "
                "when each unit was inspected. Judge the fit by plot(kind='diagnostics') or "
                "compare()."
            )

    def simulate(rng: np.random.Generator, count: int, size: int) -> Columns:
        one_range = data.truncation is None or not np.ndim(data.truncation[0])
        if data.upper is None and one_range and data.design is None:
            return Columns(
                _draw(distribution, rng, count * size, data.truncation), truncation=data.truncation
            )
        # Rows as evenly as their weights allow, since their limits are part of the design.
        marks = (np.arange(size) + rng.random((count, 1))) / size * weights.sum()
        rows = np.minimum(weights.cumsum().searchsorted(marks.ravel()), len(weights) - 1)
        chosen = replace(data.take(rows), weights=None)
        x = _draw(distribution._given(chosen.design), rng, len(rows), chosen.truncation)
        if data.upper is None:
            return replace(chosen, lower=x)
        low = high = x
        if inspected:
            place = edges.searchsorted(x)
            low, high = edges[place - 1], edges[place]
        top = _censoring_limits(lower, above, weights, rows, rng)
        bottom = -np.inf if inspected else -_censoring_limits(-upper, below, weights, rows, rng)
        over, under = x > top, (x <= bottom) & (x <= top)
        low = np.where(over, top, np.where(under, -np.inf, low))
        high = np.where(over, np.inf, np.where(under, bottom, high))
        return replace(chosen, lower=low, upper=high)

    return simulate


def _draw(
    distribution: Family,
    rng: np.random.Generator,
    size: int,
    truncation: tuple[Floats, Floats] | None,
) -> Floats:
    x = np.asarray(distribution.draw(rng, (size,)), dtype=float)
    if truncation is None:
        return x
    low, high = (np.broadcast_to(end, size) for end in truncation)
    left = np.flatnonzero((x < low) | (x > high) | bool(distribution.batch_shape))
    start = distribution.cdf(distribution._just_below(low[left]))
    levels = start + (distribution.cdf(high[left]) - start) * rng.random(len(left))
    x[left] = np.clip(distribution.quantile(levels), low[left], high[left])
    return x


def _censoring_limits(
    seen: Floats, censored: Mask, weights: Floats, rows: Integers, rng: np.random.Generator
) -> Floats:
    """Where each row would be cut off: its own limit, or one drawn from those beyond its value."""
    if not censored.any():
        return np.full(len(rows), np.inf)
    limits, cdf = kaplan_meier(seen, censored, weights, np.full(len(seen), -np.inf))
    passed = np.append(0, cdf)[limits.searchsorted(seen[rows])]
    levels = passed + (1 - passed) * rng.random(len(rows))
    drawn = np.append(limits, np.inf)[cdf.searchsorted(levels, "right")]
    return np.where(censored[rows], seen[rows], drawn)
