"""Tails and moments from a log density alone, at whatever scale it lives."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.runner import row_blocks
from likeliest._numerics.tails import either_tail

LogDensity = Callable[[Real], Real]
Ends = tuple[Real, Real]

_STEP = 0.2  # in the log of the distance
_FINEST = _STEP / 64
_MOST_TERMS = 1 << 24


def mode(log_density: LogDensity, ends: Ends) -> float:
    """A point of highest density, by zooming in from a grid that spans all magnitudes."""
    low, high = ends
    center = float(np.clip(0.0, low, high))
    grid = np.concatenate([_nodes(np.array(center), end)[0] for end in ends if end != center])
    for _ in range(8):
        grid = np.unique(grid[(grid > low) & (grid < high)])
        best = int(np.nan_to_num(log_density(grid), nan=-np.inf).argmax())
        center = float(grid[best])
        left, right = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
        grid = np.append(np.linspace(left, right, 65), center)
    return center


def outward_tail(log_density: LogDensity, x: Real, above: Real, ends: Ends) -> Floats:
    """log of the integral from each x to the upper end where `above`, and else to the lower."""
    at, tails = np.ravel(x), np.empty(np.size(x))
    for end, side in zip(ends, (~np.ravel(above), np.ravel(above)), strict=True):
        chosen, step = np.flatnonzero(side), _STEP
        while len(chosen):
            settled = np.empty(len(chosen), bool)
            for block in row_blocks(len(chosen), len(_grid(step)[0])):
                nodes, log_weights = _nodes(at[chosen[block], None], end, step)
                tails[chosen[block]], settled[block] = _log_sum(log_density(nodes) + log_weights)
            chosen, step = chosen[~settled & (step > _FINEST)], step / 4
    return np.minimum(tails, 0).reshape(np.shape(x))


def summed_tail(log_mass: LogDensity, x: Real, ends: Ends, upper: bool) -> Real:
    """A log tail of a distribution on whole numbers, by adding up its masses."""
    finite = np.where(np.abs(x) < _MOST_TERMS / 2, x, ends[0])
    counts, masses = _masses(log_mass, ends, float(np.max(finite, initial=0)))
    index = np.clip(np.searchsorted(counts, x), 0, len(counts) - 1)
    below = np.logaddexp.accumulate(masses)[index]
    beyond = np.append(np.logaddexp.accumulate(masses[:0:-1])[::-1], -np.inf)[index]
    return either_tail(np.minimum(below, beyond), beyond < below, upper)


def moments(log_density: LogDensity, center: float, ends: Ends, whole: bool) -> tuple[Real, Real]:
    """The mean and variance. Each is infinite if its terms have not died away by the last node."""
    if whole:
        nodes, log_masses = _masses(log_density, ends, 0)
    else:
        nodes, log_masses = _around(log_density, center, ends, _STEP)
    masses = np.nan_to_num(np.exp(log_masses), posinf=0)

    def expected(values: Floats) -> Real:
        terms = values * masses
        alive = (np.abs(terms[[0, -1]]) > 1e-4 * np.abs(terms).max()) & np.isinf(ends)
        return terms.sum() + (np.sign(terms[[0, -1]][alive]) * np.inf).sum()

    mean = center + expected(nodes - center)
    return mean, expected((nodes - mean) ** 2) if np.isfinite(mean) else np.inf


def _around(log_density: LogDensity, center: float, ends: Ends, step: float) -> tuple[Real, Real]:
    """Nodes on both sides of the center and their log masses, refined until those add up to 1."""
    left, left_weights = _nodes(np.array(center), ends[0], step)
    right, right_weights = _nodes(np.array(center), ends[1], step)
    nodes = np.concatenate([left[::-1], right])
    log_masses = log_density(nodes) + np.concatenate([left_weights[::-1], right_weights])
    if step > _FINEST and abs(_log_sum(log_masses)[0]) > 1e-9:
        return _around(log_density, center, ends, step / 4)
    return nodes, log_masses


def _log_sum(terms: Floats) -> tuple[Real, Real]:
    """The log of a sum, and whether every other term gives the same, as a lesser peak prevents."""
    terms = np.nan_to_num(terms, nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
    even, odd = (special.logsumexp(terms[..., first::2], axis=-1) for first in (0, 1))
    return np.logaddexp(even, odd), ~(np.abs(even - odd) > 1e-3)


@cache
def _grid(step: float) -> tuple[Floats, Floats]:
    """The trapezoid rule in the log of the distance: equally exact at every scale.

    Past the 90th power of e the steps lengthen, since only a power law has anything left there.
    """
    steps = np.arange(-93.5, 93.5 + step / 4, step)
    growth = 2 * np.exp(-88)
    return steps + growth * np.sinh(steps), np.log(step * (1 + growth * np.cosh(steps)))


def _nodes(start: Floats, end: float, step: float = _STEP) -> tuple[Floats, Floats]:
    """Nodes from `start` towards `end`, and the logs of their weights."""
    t, log_spacings = _grid(step)
    if np.isinf(end):
        return start + np.sign(end) * np.exp(t), t + log_spacings
    length = end - start
    nodes = np.where(t < 0, start + length * special.expit(t), end - length * special.expit(-t))
    log_weights = np.log(np.abs(length)) + log_spacings
    return nodes, log_weights + special.log_expit(t) + special.log_expit(-t)


def _masses(log_mass: LogDensity, ends: Ends, reach: float) -> tuple[Floats, Floats]:
    """Masses from the lowest count to well past `reach`, until what is left no longer matters."""
    size = 2 * int(reach - ends[0]) + 64
    while size <= _MOST_TERMS:
        counts = np.arange(ends[0], min(ends[0] + size, ends[1] + 1), dtype=float)
        masses = log_mass(counts)
        faded = masses[-1] <= masses[size // 2 :].max(initial=-np.inf) - 40 or masses[-1] < -750
        heavy = size > _MOST_TERMS / 16
        if counts[-1] >= ends[1] or ((faded or heavy) and special.logsumexp(masses) > -1e-6):
            return counts, masses
        size *= 4
    raise ValueError(
        f"The first {_MOST_TERMS:,} masses do not add up to 1. Check the constant in the family's "
        "log_density, or give the family a log_tail."
    )
