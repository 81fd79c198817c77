"""The exponential family of waiting times."""

from typing import Any

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.tails import either_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import NON_NEGATIVE, POSITIVE
from likeliest.distributions.family import Family, Params, parameter
from likeliest.distributions.summary import SufficientStatistics


class Exponential(Family):
    """The exponential distribution: F(x) = 1 - exp(-rate x) for x >= 0.

    The wait for an event whose hazard is constant. The mean is 1 / rate.

    Parameters
    ----------
    rate : float or array_like
        Events per unit of x, above 0.

    Examples
    --------
    >>> Exponential(rate=0.5).mean.item()
    2.0
    """

    rate: Numbers = parameter(POSITIVE)

    support = NON_NEGATIVE
    takes_jets = True

    def log_density(self, x: Real) -> Real:
        return np.log(self.rate) - self.rate * x

    def log_tail(self, x: Real, upper: bool) -> Real:
        return either_tail(self.rate * -x, True, upper)

    def inverse_cdf(self, p: Real) -> Real:
        return -np.log1p(-p) / self.rate

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return rng.exponential(1 / self.rate, size)

    def moments(self) -> tuple[Real, Real]:
        return 1 / self.rate, 1 / self.rate**2

    def _mean_log_density(self, data: SufficientStatistics) -> Real:
        return self.log_density(data.mean)

    @classmethod
    def estimate(cls, data: SufficientStatistics, fixed: Params) -> Params:
        return {"rate": 1 / data.mean}
