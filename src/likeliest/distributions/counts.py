"""What the families on 0, 1, 2, ... share."""

import numpy as np

from likeliest.distributions.domains import COUNTS
from likeliest.distributions.family import Family
from likeliest.numerics.arrays import Real


class CountFamily(Family):
    """A family whose `log_density` is a mass on whole numbers."""

    discrete = True
    support = COUNTS
    advice = "For measurements, choose a continuous family."

    def inverse_cdf(self, p: Real) -> Real:
        if np.size(p) > 32 and not self.batch_shape:
            inner = p[(p > 0) & (p < 1)]
            first, last = super().inverse_cdf(
                np.array([inner.min(initial=0.5), inner.max(initial=0.5)])
            )
            if last - first < 30 * np.size(p):  # one table is cheaper than a bisection each
                table = self.log_tail_anywhere(np.arange(first, last + 1), False)
                return first + np.searchsorted(table, np.log(p) * (1 + 1e-12))
        return super().inverse_cdf(p)
