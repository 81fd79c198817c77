"""Rules for a kernel's standard deviation. Weights are frequencies throughout."""

import numpy as np

from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.binned_kde import log_sum_exp
from likeliest._numerics.rows import Rows

SUBSAMPLE_ROWS = {"silverman": 200_000, "plugin": 200_000, "cv": 1500}

_NORMAL_IQR = 1.349  # in standard deviations


def bandwidths(rule: str, sd: Floats, n: float, x: Floats, weights: Floats) -> Floats:
    """One per column, from the spread and weight of all rows, and a subsample `x` of them."""
    size = len(sd)
    scott: Floats = sd * n ** (-1 / (size + 4))
    if rule == "scott":
        return scott
    if rule == "cv":
        width = _cross_validated((x - x.mean(axis=0)) / sd, weights)
        to_all_rows = (n / weights.sum()) ** (-1 / (size + 4))
        return np.asarray(sd * width * to_all_rows)
    lower, upper = Rows(np.ascontiguousarray(x.T), weights[None]).quantiles(0.25, 0.75)
    iqr = (upper - lower)[:, 0]
    spread = np.where(iqr > 0, np.minimum(sd, iqr / _NORMAL_IQR), sd)
    if rule == "silverman":
        return 0.9 * scott * spread / sd
    # Each column's own plug-in value, at the rate of convergence of all columns together.
    single = [_plug_in(column / unit, weights, n) for column, unit in zip(x.T, spread, strict=True)]
    return np.asarray(spread * single * n ** (1 / 5 - 1 / (size + 4)))


def _plug_in(x: Floats, weights: Floats, n: float) -> float:
    """The two-stage direct plug-in of Sheather and Jones (1991), on binned values of spread 1."""
    from scipy import fft

    width, half = 0.002, 1 << 15
    places = (x - np.median(x)) / width + half
    inside = (places > 0) & (places < 2 * half - 1)
    cells = places[inside].astype(np.intp)
    shares = weights[inside] / weights.sum()
    upper = shares * (places[inside] - cells)
    mass = np.bincount(cells, shares - upper, 4 * half) + np.bincount(cells + 1, upper, 4 * half)
    pairs = fft.irfft(np.abs(fft.rfft(mass)) ** 2)[: 2 * half]
    pairs[1:] *= 2

    def roughness(order: int, pilot: float) -> Real:
        z = np.arange(2 * half) * width / pilot
        kernel = np.polynomial.hermite_e.hermeval(z, [0] * order + [1]) * np.exp(-z * z / 2)
        return pairs @ kernel / (np.sqrt(2 * np.pi) * pilot ** (order + 1))

    sixth = roughness(6, (32 * np.sqrt(2) / (7 * n)) ** (1 / 9))  # the pilot that suits a normal
    fourth = roughness(4, (-6 / (np.sqrt(2 * np.pi) * sixth * n)) ** (1 / 7))
    return float((2 * np.sqrt(np.pi) * fourth * n) ** -0.2)


def _cross_validated(x: Floats, weights: Floats) -> float:
    """The width that best predicts each row from the others.

    A row's copies are left out with it, or ties would drive the width to 0.
    """
    from scipy import optimize

    x, codes = np.unique(x, axis=0, return_inverse=True)
    weights = np.bincount(codes.ravel(), weights).astype(float)
    halves: Real = sum((column[:, None] - column) ** 2 for column in x.T) / -2
    np.fill_diagonal(halves, -np.inf)

    def cost(log_width: float) -> Real:
        sums = log_sum_exp(halves * np.exp(-2 * log_width) + np.log(weights))
        return x.shape[1] * log_width - weights @ sums / weights.sum()

    grid = np.linspace(-7, 1.5, 18)
    best = grid[np.argmin([cost(each) for each in grid])]
    return float(np.exp(optimize.minimize_scalar(cost, bounds=(best - 0.5, best + 0.5)).x))
