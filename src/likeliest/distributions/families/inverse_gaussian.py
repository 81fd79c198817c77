"""The inverse Gaussian (Wald) family."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import branch, value_of
from likeliest._numerics.rows import Rows
from likeliest._numerics.special import LOG_2, LOG_ROOT_2PI, polynomial
from likeliest._numerics.tails import either_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE, POSITIVE_OR_INFINITE
from likeliest.distributions.family import Family, Limit, Params, parameter
from likeliest.distributions.location_scale import LogLocationScale
from likeliest.distributions.summary import SufficientStatistics


class InverseGaussian(Family):
    """The inverse Gaussian (Wald) distribution, for x > 0.

        f(x) = sqrt(shape / (2 pi x³)) exp(-shape (x - mean)² / (2 mean² x))

    The time at which a Brownian motion with drift first reaches a level. The variance is mean³ /
    shape.

    Parameters
    ----------
    mean : float or array_like
        Above 0. At infinity this is the Lévy distribution.
    shape : float or array_like
        Above 0, in the units of x.

    Examples
    --------
    >>> InverseGaussian(mean=2, shape=4).variance.item()
    2.0
    """

    mean: Numbers = parameter(POSITIVE_OR_INFINITE)
    shape: Numbers = parameter(POSITIVE)

    support = POSITIVE
    takes_jets = True
    _advice = LogLocationScale._advice

    def log_density(self, x: Real) -> Real:
        deviance = self.shape / x * (x / self.mean - 1) ** 2
        return 0.5 * (np.log(self.shape) - deviance) - 1.5 * np.log(x) - LOG_ROOT_2PI

    def log_tail(self, x: Real, upper: bool) -> Real:
        # F = Phi(a) + exp(2 shape / mean) Phi(-b), with the exponents cancelled by hand.
        root, ratio = np.sqrt(self.shape / x), x / self.mean
        a, b = root * (ratio - 1), root * (ratio + 1)
        past_bulk = value_of(a) > -0.3
        side = (2.0 * past_bulk - 1) * 0.5**0.5

        def direct() -> Real:
            return special.erfcx(a * side) - special.erfcx(b * 0.5**0.5) * np.sign(side)

        # Where a and b are close, that difference cancels, so it is the integral of the slope.
        close = past_bulk & (value_of(root) < 1e-3 * np.maximum(value_of(a), 1))
        both = branch(close, lambda: _erfcx_fall(root * ratio * 0.5**0.5, root * 0.5**0.5), direct)
        return either_tail(np.log(np.abs(both)) - 0.5 * a**2 - LOG_2, past_bulk, upper)

    def _rough_quantile(self, p: Real) -> Real:
        # The guess solves Phi(a + shift) = p, where the shift stands for the second term.
        root = np.sqrt(self.shape / self.mean)
        a = special.ndtri(p) - 1 / (2 * root + 1.2)
        levy = special.ndtri(p / 2) ** -2  # the limit as the mean grows, which lies above
        return self.shape * np.minimum((2 / (np.hypot(a, 2 * root) - a)) ** 2, levy)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        # Michael, Schucany and Haas (1976), with the root that does not cancel.
        half = rng.standard_normal(size) ** 2 / (2 * self.shape)
        x = 1 / (1 / self.mean + half + np.sqrt(half) * np.sqrt(half + 2 / self.mean))
        return np.where(rng.random(size) * (1 + x / self.mean) <= 1, x, self.mean / x * self.mean)

    def moments(self) -> tuple[Real, Real]:
        return self.mean, self.mean**3 / self.shape

    @classmethod
    def _statistics(cls, rows: Rows, about: SufficientStatistics) -> Sequence[Real]:
        deviation = rows.x - about.mean
        deviance = rows.total(deviation, deviation / rows.x) / about.mean
        return deviance, rows.sum_of_logs

    def _mean_log_density(self, data: SufficientStatistics) -> Real:
        deviance = self.shape / data.mean * _deviance(data, self.mean)
        return 0.5 * (np.log(self.shape) - deviance) - (1.5 * data.statistics[1] + LOG_ROOT_2PI)

    @classmethod
    def estimate(cls, data: SufficientStatistics, fixed: Params) -> Params:
        mean = fixed.get("mean", data.mean)
        return {"mean": mean, "shape": data.mean / _deviance(data, mean)}

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        return [Limit("mean -> infinity (Lévy)", {"mean": np.inf})]


def _erfcx_fall(center: Real, half: Real) -> Real:
    """erfcx(center - half) - erfcx(center + half), by two-point Gauss-Legendre."""

    def slope(u: Real) -> Real:  # times -sqrt(pi) / 2
        return branch(
            value_of(u) < 20,
            lambda: 1 - np.sqrt(np.pi) * u * special.erfcx(u),
            lambda: polynomial(0.5 / u**2, (0, 1, -3, 15, -105, 945, -10395, 135135)),
        )

    offset = half / np.sqrt(3)
    return (slope(center - offset) + slope(center + offset)) * half * (2 / np.sqrt(np.pi))


def _deviance(data: SufficientStatistics, mean: Real) -> Real:
    """The mean of (x - mean)² / (mean² x), times the mean of x."""
    return (data.mean / mean - 1) ** 2 + data.statistics[0]
