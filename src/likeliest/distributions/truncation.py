"""A distribution restricted to a range."""

import numpy as np

from likeliest._numerics.arrays import Floats, Mask
from likeliest._numerics.roots import bisect
from likeliest.distributions.univariate import Univariate


def truncated_quantile(distribution: Univariate, p: float, low: float, high: float) -> float:
    """The quantile of X given that low <= X <= high.

    >>> from likeliest import Exponential
    >>> round(truncated_quantile(Exponential(rate=1), 1 - np.exp(-2), 100, np.inf), 9)
    102.0
    """
    below = distribution._just_below(np.float64(low))
    with np.errstate(all="ignore"):
        log_seen = distribution._log_between(below, np.float64(high))
        seen = np.exp(log_seen)
        if min(p, 1 - p) * seen > 1e-6:
            return float(distribution.quantile(distribution.cdf(below) + p * seen))

        # Far out in a tail, that sum would round to the same level for every p.
        def reached(x: Floats) -> Mask:
            return np.asarray(distribution._log_between(below, x) >= np.log(p) + log_seen)

        return float(bisect(reached, below, high, distribution.discrete))
