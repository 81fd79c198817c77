"""The normal family."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import branch
from likeliest._numerics.rows import Rows
from likeliest._numerics.special import LOG_ROOT_2PI
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE, REAL
from likeliest.distributions.family import Params, parameter
from likeliest.distributions.location_scale import LocationScale
from likeliest.distributions.summary import SufficientStatistics


class StandardNormal(LocationScale):
    """The law of z that the normal and the lognormal share."""

    def _standard_density(self, z: Real) -> Real:
        return z**2 * -0.5 - LOG_ROOT_2PI

    def _standard_tail(self, z: Real, upper: bool) -> Real:
        return special.log_ndtr(-z if upper else z)

    def _standard_quantile(self, p: Real) -> Real:
        return special.ndtri(p)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return self._unstandardize(rng.standard_normal(size))


class Normal(StandardNormal):
    """The normal distribution: f(x) = exp(-(x - mean)² / (2 sd²)) / (sd sqrt(2 pi)).

    The law of a sum of many small effects. Fits and priors also accept `variance` for sd².

    Parameters
    ----------
    mean : float or array_like
        The center.
    sd : float or array_like
        The standard deviation, above 0. Its estimate divides by n.

    Examples
    --------
    >>> Normal(mean=10, sd=2).cdf(10).item()
    0.5
    """

    mean: Numbers = parameter(REAL, unit="sd")
    sd: Numbers = parameter(POSITIVE)

    _covariance = "sd"
    _raw_sums = ("sum_of_squares",)
    _aliases: ClassVar = {"variance": ("sd", np.sqrt)}

    @property
    def variance(self) -> Numbers:
        return self.sd * self.sd

    def _loc_scale(self) -> tuple[Real, Real]:
        return self.mean, self.sd

    def moments(self) -> tuple[Real, Real]:
        return self.mean, self.variance

    @classmethod
    def _statistics(cls, rows: Rows, about: SufficientStatistics) -> Sequence[Real]:
        # The mean's own rounding error shows only in values that lie far from 0 for their range.
        far = np.abs(about.mean) > 100 * about.range
        offset = branch(far, lambda: rows.total(rows.x - about.mean) / about.range, lambda: 0.0)
        return offset, rows.squares_about(about.mean, about.range)

    def _mean_log_density(self, data: SufficientStatistics) -> Real:
        squares = _mean_square(data, self.mean) * (data.range / self.sd) ** 2
        return squares * -0.5 - np.log(self.sd) - LOG_ROOT_2PI

    @classmethod
    def estimate(cls, data: SufficientStatistics, fixed: Params) -> Params:
        mean = fixed.get("mean", data.mean + data.range * data.statistics[0])
        return {"mean": mean, "sd": data.range * np.sqrt(_mean_square(data, mean))}

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        return cls.estimate(cls._sufficient_statistics(rows), fixed)

    def _feasible_start(self) -> Params:
        return {"sd": 4 * self.sd}


def _mean_square(data: SufficientStatistics, center: Real) -> Real:
    """The mean of ((x - center) / range)²."""
    offset, square = data.statistics
    return ((data.mean - center) / data.range + offset) ** 2 + (square - offset * offset)
