"""Measures of scores for one class against the rest, on weighted rows."""

from typing import NamedTuple

import numpy as np

from likeliest._numerics.arrays import Floats, Mask, Real, ones_unless

_BINS = 10


class Reliability(NamedTuple):
    """Predicted against observed shares, in bins of rising probability.

    Attributes
    ----------
    n : ndarray
        The weight of each bin's rows.
    predicted, observed : ndarray
        Their mean probability, and the share in which the event happened.
    low, high : ndarray
        The 95% interval of the observed share (Wilson 1927).
    """

    n: Floats
    predicted: Floats
    observed: Floats
    low: Floats
    high: Floats


def roc_counts(scores: Floats, positive: Mask, weights: Floats | None) -> tuple[Floats, Floats]:
    """The weights of true and of false positives, from 0, as the threshold falls."""
    order = np.argsort(-scores)
    ordered, each = scores[order], ones_unless(weights, len(scores))[order]
    last = np.append(ordered[1:] != ordered[:-1], True)
    hits = each * positive[order]
    return np.append(0, hits.cumsum()[last]), np.append(0, (each - hits).cumsum()[last])


def auc(scores: Floats, positive: Mask, weights: Floats | None = None) -> float:
    """The chance that a positive row outscores a negative one. It is NaN unless both occur."""
    hits, alarms = roc_counts(scores, positive, weights)
    return ratio(np.trapezoid(hits, alarms), hits[-1] * alarms[-1])


def average_precision(scores: Floats, positive: Mask, weights: Floats | None = None) -> float:
    """The mean over the positive rows of the precision at each one's score."""
    hits, alarms = roc_counts(scores, positive, weights)
    return ratio(np.diff(hits) @ (hits / np.maximum(hits + alarms, 1e-300))[1:], hits[-1])


def reliability(said: Floats, happened: Mask, weights: Floats, importance: Floats) -> Reliability:
    """Bins that suit any base rate. A row counts `weights` times, each with some `importance`.

    Bins of equal width would put every row of a rare event in the first, and bins of equal counts
    every event in the last. These share out the rows and the variance p (1 - p) together.
    """
    order = np.argsort(said)
    scaled = weights * importance
    masses = scaled[order].cumsum(), (scaled * said * (1 - said))[order].cumsum()
    shares = sum(mass / max(mass[-1], 1e-300) for mass in masses)
    edges = said[order][np.searchsorted(shares, np.arange(1, _BINS) / _BINS * np.max(shares))]
    bins = np.searchsorted(edges, said)
    totals = np.array([np.bincount(bins, scaled * it) for it in (1, said, happened, importance)])
    n, predicted, observed, squares = totals[:, totals[0] > 0]
    predicted, observed = predicted / n, observed / n

    spread = 1.959964**2 * squares / n**2  # z squared, over the effective number of rows
    center = (observed + spread / 2) / (1 + spread)
    half = np.sqrt(spread * observed * (1 - observed).clip(0) + spread**2 / 4) / (1 + spread)
    low, high = (center - half).clip(0, observed), (center + half).clip(observed, 1)
    return Reliability(n, predicted, observed, low, high)


def ratio(part: Real, whole: Real) -> float:
    """A share, or NaN if it is of nothing."""
    return float(part / whole) if whole else np.nan
