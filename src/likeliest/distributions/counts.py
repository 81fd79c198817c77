"""What the families on 0, 1, 2, ... share."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from likeliest._numerics.arrays import Floats, Real
from likeliest.distributions.domains import COUNTS
from likeliest.distributions.family import Family

LARGEST_EXACT_DRAW = 1e18  # NumPy's samplers stop a little above, where int64 does


def poisson_draws(rng: np.random.Generator, rate: Real, size: tuple[int, ...]) -> Real:
    """Poisson counts. Those of a huge rate are floats, and normal to nine digits."""
    huge = np.greater(rate, LARGEST_EXACT_DRAW)
    counts = rng.poisson(np.where(huge, 0, rate), size)
    return np.where(huge, rng.normal(rate, np.sqrt(rate), size), counts) if huge.any() else counts


class CountFamily(Family):
    """A family whose `log_density` is a mass on whole numbers."""

    discrete = True
    support = COUNTS
    _advice = "For measurements, choose a continuous family."

    def _rough_quantile(self, p: Real) -> Real:
        """That of the gamma with the same mean and variance."""
        mean, variance = self.moments()
        return special.gammaincinv(mean * mean / variance, p) * (variance / mean)

    def _map(self, function: Callable[[Real], Real], x: ArrayLike) -> Floats:
        """Many counts take few values, so each value is worked out once."""
        counts = np.asarray(x)
        if counts.size < 2000 or self.batch_shape or counts.dtype.kind not in "iuf":
            return super()._map(function, x)
        least, most = float(counts.min()), float(counts.max())
        if not (0 <= least <= most < min(least + counts.size / 4, 1e15)):
            return super()._map(function, x)
        whole = counts.astype(np.intp, copy=False)
        if counts.dtype.kind == "f" and (whole != counts).any():
            return super()._map(function, x)
        return super()._map(function, np.arange(least, most + 1)).take(whole - int(least))
