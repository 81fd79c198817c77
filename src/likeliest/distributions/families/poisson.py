"""The Poisson family."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.special import log_poisson
from likeliest._numerics.tails import log_gamma_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.counts import CountFamily, poisson_draws
from likeliest.distributions.domains import NON_NEGATIVE
from likeliest.distributions.family import Limit, Params, parameter
from likeliest.distributions.summary import SufficientStatistics


class Poisson(CountFamily):
    """The Poisson distribution: P(k) = rate^k exp(-rate) / k! for k = 0, 1, 2, ...

    Counts of independent events.

    Parameters
    ----------
    rate : float or array_like
        The mean, which is also the variance. 0 or more.

    Examples
    --------
    >>> Poisson(rate=2.0).mean.item()
    2.0
    """

    rate: Numbers = parameter(NON_NEGATIVE)

    takes_jets = True

    def log_density(self, x: Real) -> Real:
        return log_poisson(x, self.rate)

    def log_tail(self, x: Real, upper: bool) -> Real:
        return log_gamma_tail(x + 1, self.rate, not upper)

    def _log_size_biased_tail(self, x: Real) -> Real:
        return self._log_tail_anywhere(x - 1, True)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return poisson_draws(rng, self.rate, size)

    def moments(self) -> tuple[Real, Real]:
        return self.rate, self.rate

    @classmethod
    def estimate(cls, data: SufficientStatistics, fixed: Params) -> Params:
        return {"rate": data.mean}

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        return [Limit("rate = 0 (always 0)", {"rate": 0.0})]
