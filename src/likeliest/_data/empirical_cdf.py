"""Estimates of a cdf that assume no family: empirical, Kaplan-Meier and Turnbull."""

from typing import Literal

import numpy as np

from likeliest._data.observations import Columns
from likeliest._numerics.arrays import Floats, Integers, Mask, ones_unless
from likeliest._optimize.anderson import anderson_accelerate


def empirical_cdf(data: Columns) -> tuple[str, Floats, Floats]:
    """The estimate's name, the points at which it is known, and the cdf just after each.

    Under truncation it is the cdf given that a value lies in the union of the truncation ranges.
    """
    lower, upper, weights = data.lower, data.upper, data.weights
    upper = lower if upper is None else upper
    weights = ones_unless(weights, len(lower))
    low, high = (np.broadcast_to(end, len(lower)) for end in data.truncation or (-np.inf, np.inf))
    exact = lower == upper
    if (exact | (upper == np.inf)).all() and high.min() == high.max():
        name = "empirical" if exact.all() and low.min() == low.max() else "Kaplan-Meier"
        return name, *kaplan_meier(lower, exact, weights, low)
    return "Turnbull", *_turnbull(lower, upper, weights, low, high)


def kaplan_meier(
    time: Floats, event: Mask, weights: Floats, entry: Floats
) -> tuple[Floats, Floats]:
    """The product-limit estimate. A row is at risk from its entry to its time, both included."""
    times, codes = np.unique(time[event], return_inverse=True)

    def weight_at_or_after(starts: Floats, side: Literal["left", "right"]) -> Floats:
        passed = np.bincount(times.searchsorted(starts, side), weights, len(times) + 1)
        return passed[::-1].cumsum()[::-1][1:]

    at_risk = weight_at_or_after(time, "right") - weight_at_or_after(entry, "left")
    return times, 1 - np.cumprod(1 - np.minimum(np.bincount(codes, weights[event]) / at_risk, 1))


def _turnbull(
    lower: Floats, upper: Floats, weights: Floats, low: Floats, high: Floats
) -> tuple[Floats, Floats]:
    """Turnbull's (1976) estimate, on Frydman's (1994) intervals, which allow for truncation."""
    exact = lower == upper
    # All ranges become open below. One that starts on an exact value must go on holding it.
    low = np.where(np.isin(low, lower[exact]), np.nextafter(low, -np.inf), low)
    lower = np.where(exact, np.nextafter(lower, -np.inf), np.maximum(lower, low))
    upper = np.minimum(upper, high)
    # Mass gains by moving into a row's range, or out of its truncation. So it lies between a
    # place where a range starts or a truncation ends, and the next where the opposite happens.
    lefts, rights = np.unique(np.append(lower, high[high < upper.max()])), np.union1d(upper, low)
    ends = np.unique(rights[rights.searchsorted(lefts, "right")])
    size, shares = len(ends), weights / weights.sum()
    ranges = ends.searchsorted(lower, "right"), ends.searchsorted(upper, "right")
    limits = ends.searchsorted(low, "right"), ends.searchsorted(high, "right")

    def log_mass(below: Floats, first: Integers, last: Integers) -> tuple[float, Floats]:
        """The mean log probability of some ranges, and its derivative by each interval's mass."""
        mass = below[last] - below[first]
        slope = shares / mass
        changes = np.bincount(first, slope, size + 1) - np.bincount(last, slope, size + 1)
        return float(shares @ np.log(mass)), changes.cumsum()[:-1]

    # The masses are searched by their square roots, so that no leap makes one negative.
    def em_step(roots: Floats) -> tuple[float, Floats, Floats] | None:
        below = np.append(0, (roots**2).cumsum())
        (seen, gain), (visible, loss) = log_mass(below, *ranges), log_mass(below, *limits)
        moved = roots * np.sqrt(np.where(loss > 0, np.maximum(gain, 0) / loss, 0))
        if not np.isfinite(seen - visible):
            return None
        return seen - visible, moved / np.linalg.norm(moved), np.ones(size)

    with np.errstate(all="ignore"):
        mass = anderson_accelerate(em_step, np.full(size, size**-0.5), tolerance=1e-7).point[0] ** 2
    return ends[ends < np.inf], (mass.cumsum() / mass.sum())[ends < np.inf]
