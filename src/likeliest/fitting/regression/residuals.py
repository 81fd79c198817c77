"""Quantile residuals: each row's place in its own distribution, as a normal score."""

import numpy as np
from scipy import special

from likeliest._data.observations import Columns
from likeliest._numerics.arrays import Floats, Real
from likeliest.distributions.family import Family


def quantile_residuals(
    distribution: Family, data: Columns, rng: np.random.Generator, every_row: bool
) -> Columns:
    """The residuals as observations of a standard normal, given each row's truncation.

    An exact count has a range of them, from which one is drawn. So has a censored row, which
    keeps its range unless `every_row` needs one number.
    """
    lower = np.fmax(data.lower, -np.inf)
    upper = lower if data.upper is None else np.fmin(data.upper, np.inf)
    exact = lower == upper
    lower = np.where(exact, distribution._just_below(lower), lower)
    low, high = (end + np.zeros(len(data)) for end in data.truncation or (-np.inf, np.inf))
    low = distribution._just_below(low)
    lower, upper = np.clip(lower, low, high), np.clip(upper, low, high)
    seen = distribution._log_between(low, high)

    def log_share(start: Floats, end: Floats) -> Real:
        """log P(start < X <= end), given the truncation."""
        return np.where(start < end, distribution._log_between(start, end) - seen, -np.inf)

    before, within, after = log_share(low, lower), log_share(lower, upper), log_share(upper, high)

    def score(place: Floats) -> Real:
        """At this share of the way through each range, from whichever tail is the smaller."""
        below = np.logaddexp(before, within + np.log(place))
        above = np.logaddexp(after, within + np.log1p(-place))
        return np.where(below < above, special.ndtri_exp(below), -special.ndtri_exp(above))

    drawn = rng.random(len(data))
    if every_row or exact.all():
        return Columns(score(drawn), None, data.weights)
    return Columns(score(drawn * exact), score(np.where(exact, drawn, 1)), data.weights)
