"""The lognormal family."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Real
from likeliest._numerics.rows import Rows
from likeliest._numerics.special import LOG_ROOT_2PI
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE, REAL
from likeliest.distributions.families.normal import StandardNormal
from likeliest.distributions.family import Params, parameter
from likeliest.distributions.location_scale import LogLocationScale
from likeliest.distributions.summary import SufficientStatistics


class LogNormal(LogLocationScale, StandardNormal):
    """The lognormal distribution: F(x) = Phi((log x - meanlog) / sdlog) for x > 0.

    The law of a product of many factors. The median is exp(meanlog) and the mean exp(meanlog +
    sdlog² / 2).

    Parameters
    ----------
    meanlog : float or array_like
        The mean of log X.
    sdlog : float or array_like
        The standard deviation of log X, above 0.

    Examples
    --------
    >>> LogNormal(meanlog=0, sdlog=1).quantile(0.5).item()
    1.0
    """

    meanlog: Numbers = parameter(REAL, unit="sdlog")
    sdlog: Numbers = parameter(POSITIVE)

    name = "lognormal"

    def _loc_scale(self) -> tuple[Real, Real]:
        return self.meanlog, self.sdlog

    def _standardize(self, x: Real) -> Real:
        return (np.log(x) - self.meanlog) / self.sdlog

    def _log_density_at_edge(self, x: Real) -> Real:
        return -np.inf

    def _log_size_biased_tail(self, x: Real) -> Real:
        return special.log_ndtr(self.sdlog - self._standardize(x))

    def moments(self) -> tuple[Real, Real]:
        mean = np.exp(self.meanlog + self.sdlog**2 / 2)
        return mean, mean**2 * np.expm1(self.sdlog**2)

    @classmethod
    def _statistics(cls, rows: Rows, about: SufficientStatistics) -> Sequence[Real]:
        logs = about.log_ratio(rows.x)
        return rows.total(logs), rows.total(logs, logs)

    def _mean_log_density(self, data: SufficientStatistics) -> Real:
        mean_log_x = np.log(data.mean) + data.statistics[0]
        squares = _mean_square(data, self.meanlog) / self.sdlog**2
        return squares * -0.5 - np.log(self.sdlog) - (LOG_ROOT_2PI + mean_log_x)

    @classmethod
    def estimate(cls, data: SufficientStatistics, fixed: Params) -> Params:
        meanlog = fixed.get("meanlog", np.log(data.mean) + data.statistics[0])
        return {"meanlog": meanlog, "sdlog": np.sqrt(_mean_square(data, meanlog))}

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        return cls.estimate(cls._sufficient_statistics(rows), fixed)

    def _feasible_start(self) -> Params:
        return {"sdlog": 4 * self.sdlog}


def _mean_square(data: SufficientStatistics, meanlog: Real) -> Real:
    """The mean of (log x - meanlog)²."""
    offset, square = data.statistics
    return (np.log(data.mean) - meanlog + offset) ** 2 + (square - offset * offset)
