"""The Rayleigh family."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.rows import Rows
from likeliest._numerics.special import LOG_2
from likeliest._numerics.tails import log_extreme_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE
from likeliest.distributions.family import Family, Params, parameter
from likeliest.distributions.location_scale import LogLocationScale
from likeliest.distributions.summary import SufficientStatistics


def _scale_from(theta: Real) -> Real:
    return 1 / np.sqrt(2 * theta)


class Rayleigh(Family):
    """The Rayleigh distribution: F(x) = 1 - exp(-x² / (2 scale²)) for x > 0.

    The length of a vector of two independent normals with mean 0. Give either parameter.

    Parameters
    ----------
    scale : float or array_like, optional
        The mode, above 0.
    theta : float or array_like, optional
        1 / (2 scale²), so that f(x) = 2 theta x exp(-theta x²).

    Examples
    --------
    >>> Rayleigh(theta=0.125).scale.item()
    2.0
    """

    scale: Numbers = parameter(POSITIVE)

    support = POSITIVE
    takes_jets = True
    _raw_sums = ("sum_of_squares", "sum_of_logs")
    _aliases: ClassVar = {"theta": ("scale", _scale_from)}
    _reported_aliases = ("theta",)
    _advice = LogLocationScale._advice

    def __init__(self, scale: Numbers | None = None, *, theta: Numbers | None = None) -> None:
        if (scale is None) == (theta is None):
            raise ValueError("Give rayleigh one of scale and theta = 1 / (2 scale²).")
        if scale is None:
            if not np.all(POSITIVE.contains(np.asarray(theta, dtype=float))):
                raise ValueError(f"The theta of rayleigh must be {POSITIVE}, not {theta}.")
            scale = _scale_from(np.asarray(theta, dtype=float))
        object.__setattr__(self, "scale", scale)
        self.__post_init__()

    @property
    def theta(self) -> Numbers:
        """1 / (2 scale²), whose estimate is n / sum(x²)."""
        return 0.5 * (1 / self.scale) ** 2

    def log_density(self, x: Real) -> Real:
        z = x / self.scale
        return np.log(z) - np.log(self.scale) - 0.5 * z**2

    def log_tail(self, x: Real, upper: bool) -> Real:
        return log_extreme_tail(2 * np.log(x / self.scale) - LOG_2, upper)

    def inverse_cdf(self, p: Real) -> Real:
        return self.scale * np.sqrt(-2 * np.log1p(-p))

    def moments(self) -> tuple[Real, Real]:
        return self.scale * np.sqrt(np.pi / 2), self.scale**2 * (2 - np.pi / 2)

    @classmethod
    def _statistics(cls, rows: Rows, about: SufficientStatistics) -> Sequence[Real]:
        return rows.squares_about(0.0, about.high), rows.sum_of_logs

    def _mean_log_density(self, data: SufficientStatistics) -> Real:
        square, mean_log_x = data.statistics
        return mean_log_x - 2 * np.log(self.scale) - (data.high / self.scale) ** 2 * (square / 2)

    @classmethod
    def estimate(cls, data: SufficientStatistics, fixed: Params) -> Params:
        return {"scale": data.high * np.sqrt(data.statistics[0] / 2)}
