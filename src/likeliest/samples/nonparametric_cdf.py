"""Estimates of a cdf that assume no family: empirical, Kaplan-Meier and Turnbull."""

from typing import Literal

import numpy as np

from likeliest.numerics.arrays import Floats, Integers, Mask, ones_unless
from likeliest.samples.observations import Columns


def empirical_cdf(data: Columns) -> tuple[str, Floats, Floats]:
    """The estimate's name, the points at which it is known, and the cdf just after each.

    Under truncation it is the cdf given that a value lies in the union of the windows.
    """
    lower, upper, weights = data.lower, data.upper, data.weights
    upper = lower if upper is None else upper
    weights = ones_unless(weights, len(lower))
    low, high = (np.broadcast_to(end, len(lower)) for end in data.window or (-np.inf, np.inf))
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
    """The self-consistent estimate, by EM over the innermost intervals."""
    lower = np.where(lower == upper, np.nextafter(lower, -np.inf), lower)
    lefts, rights = np.unique(lower), np.unique(upper)
    # Mass can lie only between a lower end and an upper end with no other end between them.
    ends = np.unique(rights[rights.searchsorted(lefts, "right")])
    size = len(ends)
    observed = ends.searchsorted(lower, "right"), ends.searchsorted(upper, "right")
    windows = ends.searchsorted(low), ends.searchsorted(high, "right")

    def pull(below: Floats, first: Integers, last: Integers) -> Floats:
        """At each end, the sum of weight / probability over the ranges that hold it."""
        share = weights / (below[last] - below[first])
        changes = np.bincount(first, share, size + 1) - np.bincount(last, share, size + 1)
        return changes.cumsum()[:-1]

    mass = np.full(size, 1 / size)
    for _ in range(5000):
        below = np.append(0, mass.cumsum())
        before, mass = mass, mass * pull(below, *observed) / pull(below, *windows)
        mass /= mass.sum()
        if np.abs((mass - before).cumsum()).max() < 1e-8:
            break
    return ends[ends < np.inf], mass.cumsum()[ends < np.inf]
