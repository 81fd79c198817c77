"""The gamma family."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import branch
from likeliest._numerics.rows import Rows
from likeliest._numerics.special import log_gamma_kernel, log_gap
from likeliest._numerics.tails import log_gamma_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE
from likeliest.distributions.families.exponential import Exponential
from likeliest.distributions.family import Family, Params, parameter
from likeliest.distributions.location_scale import LogLocationScale
from likeliest.distributions.summary import SufficientStatistics


class Gamma(Family):
    """The gamma distribution: f(x) = rate^shape x^(shape - 1) exp(-rate x) / Gamma(shape).

    A model of skewed amounts above 0, and the conjugate prior of a rate. The mean is shape / rate
    and the variance shape / rate².

    Parameters
    ----------
    shape : float or array_like
        Above 0. At 1 this is the exponential.
    rate : float or array_like
        The reciprocal of the scale, above 0.

    Examples
    --------
    >>> Gamma(shape=2, rate=0.5).mean.item()
    4.0
    """

    shape: Numbers = parameter(POSITIVE)
    rate: Numbers = parameter(POSITIVE, per="shape")

    support = POSITIVE
    takes_jets = True
    _raw_sums = ("sum_of_logs",)
    _advice = LogLocationScale._advice
    special_cases: ClassVar = {Exponential: lambda rate: {"shape": 1, "rate": rate}}

    def log_density(self, x: Real) -> Real:
        return log_gamma_kernel(self.shape, log_gap(self.rate * x, self.shape)) - np.log(x)

    def _log_density_at_edge(self, x: Real) -> Real:
        return special.xlogy(self.shape - 1, x) + np.log(self.rate)

    def log_tail(self, x: Real, upper: bool) -> Real:
        return log_gamma_tail(self.shape, self.rate * x, upper)

    def _log_size_biased_tail(self, x: Real) -> Real:
        return log_gamma_tail(self.shape + 1, self.rate * x, True)

    def inverse_cdf(self, p: Real) -> Real:
        return special.gammaincinv(self.shape, p) / self.rate

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return rng.standard_gamma(self.shape, size) / self.rate

    def moments(self) -> tuple[Real, Real]:
        return self.shape / self.rate, self.shape / self.rate**2

    @classmethod
    def _statistics(cls, rows: Rows, about: SufficientStatistics) -> Sequence[Real]:
        """log(mean) - mean(log x), the gap that sets the shape."""
        gap = branch(
            about.narrow,
            lambda: rows.total(log_gap(rows.x, about.mean)),
            lambda: np.log(about.mean) * rows.weight - rows.sum_of_logs,
        )
        return (gap,)

    def _mean_log_density(self, data: SufficientStatistics) -> Real:
        (gap,) = data.statistics
        kernel = log_gamma_kernel(self.shape, log_gap(self.rate * data.mean, self.shape) + gap)
        return kernel - (np.log(data.mean) - gap)

    @classmethod
    def estimate(cls, data: SufficientStatistics, fixed: Params) -> Params | None:
        if "rate" in fixed:
            return None
        shape = fixed["shape"] if fixed else shape_from_gap(data.statistics[0])
        return {"shape": shape, "rate": shape / data.mean}


def shape_from_gap(gap: Real) -> Real:
    """The root of log(shape) - digamma(shape) = gap, by the start and iteration of Minka (2002)."""
    shape = guess = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    for _ in range(3):
        miss = np.log(shape) - special.psi(shape) - gap
        shape = 1 / (1 / shape + miss / (shape - shape * shape * special.zeta(2, shape)))
    # For a tiny gap the start is already exact, and the iteration would only add rounding error.
    return branch(gap < 1e-5, lambda: guess, lambda: shape)
