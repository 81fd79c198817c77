"""The Pareto (type I) family."""

from collections.abc import Sequence

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import branch, value_of
from likeliest._numerics.rows import Rows
from likeliest._numerics.tails import either_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE, Domain
from likeliest.distributions.family import Family, Params, parameter
from likeliest.distributions.summary import SufficientStatistics


class Pareto(Family):
    """The Pareto (type I) distribution: F(x) = 1 - (scale / x)^shape for x >= scale.

    A pure power law. The mean is scale shape / (shape - 1), and infinite up to shape 1.

    Parameters
    ----------
    shape : float or array_like
        The power of the tail, above 0.
    scale : float or array_like
        The least possible value, above 0. Its estimate is the least value seen.

    Examples
    --------
    >>> Pareto(shape=3, scale=2).mean.item()
    3.0
    """

    shape: Numbers = parameter(POSITIVE)
    scale: Numbers = parameter(POSITIVE, kind="end")

    support = POSITIVE
    takes_jets = True

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        return value_of(self.scale), np.inf

    def log_density(self, x: Real) -> Real:
        density = np.log(self.shape) - np.log(x) + Pareto.log_tail(self, x, upper=True)
        return self._within(value_of(x), value_of(x), density)

    def log_tail(self, x: Real, upper: bool) -> Real:
        return either_tail(np.log1p((x - self.scale) / self.scale) * -self.shape, True, upper)

    def inverse_cdf(self, p: Real) -> Real:
        return self.scale * np.exp(-np.log1p(-p) / self.shape)

    def moments(self) -> tuple[Real, Real]:
        mean = self.scale * self.shape / np.maximum(self.shape - 1, 0)
        return mean, mean**2 / (self.shape * np.maximum(self.shape - 2, 0))

    @classmethod
    def _support_given(cls, fixed: Params) -> Domain:
        return Domain(fixed["scale"], closed=(True, False)) if "scale" in fixed else POSITIVE

    @classmethod
    def _statistics(cls, rows: Rows, about: SufficientStatistics) -> Sequence[Real]:
        """The sum of log(x / low). Where the values are near the least, their logs cancel."""
        excess = branch(
            about.mean < 1.1 * about.low,
            lambda: rows.total(np.log1p((rows.x - about.low) / about.low)),
            lambda: rows.sum_of_logs - rows.weight * np.log(about.low),
        )
        return (excess,)

    def _mean_log_density(self, data: SufficientStatistics) -> Real:
        mean_log_x = data.statistics[0] + np.log(data.low)
        density = np.log(self.shape) - mean_log_x - self.shape * _mean_log_excess(data, self.scale)
        return self._within(data.low, data.high, density)

    @classmethod
    def estimate(cls, data: SufficientStatistics, fixed: Params) -> Params:
        scale = fixed.get("scale", data.low)
        return {"shape": 1 / _mean_log_excess(data, scale), "scale": scale}

    def _feasible_start(self) -> Params:
        return {"scale": self.scale / 2}

    def _irregular_se(self, weight: Real) -> Params:
        # The least of n values is itself Pareto, with n times the shape.
        least = self._unchecked({"shape": weight * self.shape, "scale": 1.0})
        return {"scale": self.scale * np.sqrt(least.moments()[1])}


def _mean_log_excess(data: SufficientStatistics, scale: Real) -> Real:
    """The mean of log(x / scale)."""
    return np.log1p((data.low - scale) / scale) + data.statistics[0]
