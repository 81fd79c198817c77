"""The geometric family."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import branch
from likeliest._numerics.special import log1mexp
from likeliest._numerics.tails import either_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.counts import CountFamily
from likeliest.distributions.domains import Domain
from likeliest.distributions.family import Limit, Params, parameter
from likeliest.distributions.summary import SufficientStatistics


class Geometric(CountFamily):
    """The geometric distribution: P(k) = p (1 - p)^k for k = 0, 1, 2, ...

    The failures before the first success. The mean is (1 - p) / p.

    Parameters
    ----------
    p : float or array_like
        The probability of success, above 0 and up to 1.

    Examples
    --------
    >>> Geometric(p=0.25).mean.item()
    3.0
    """

    p: Numbers = parameter(Domain(0, 1, closed=(False, True)))

    takes_jets = True

    def log_density(self, x: Real) -> Real:
        return np.log(self.p) + branch(x == 0, lambda: 0.0, lambda: np.log1p(-self.p) * x)

    def log_tail(self, x: Real, upper: bool) -> Real:
        return either_tail(np.log1p(-self.p) * (x + 1), True, upper)

    def inverse_cdf(self, p: Real) -> Real:
        return np.ceil(log1mexp(self._log_level(p)) / np.log1p(-self.p)).clip(min=1) - 1

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        if np.min(self.p) < 1e-17:  # NumPy would stop at the largest integer
            return super().draw(rng, size)
        return rng.geometric(self.p, size) - 1

    def moments(self) -> tuple[Real, Real]:
        return (1 - self.p) / self.p, (1 - self.p) / self.p**2

    @classmethod
    def estimate(cls, data: SufficientStatistics, fixed: Params) -> Params:
        return {"p": 1 / (1 + data.mean)}

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        return [Limit("p = 1 (always 0)", {"p": 1.0})]
