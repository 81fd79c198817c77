"""The Weibull family."""

from typing import ClassVar

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Real
from likeliest._numerics.rows import Rows
from likeliest._numerics.tails import log_extreme_tail, log_gamma_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE
from likeliest.distributions.families.exponential import Exponential
from likeliest.distributions.families.rayleigh import Rayleigh
from likeliest.distributions.family import Params, parameter
from likeliest.distributions.location_scale import LogLocationScale, fit_minima


class Weibull(LogLocationScale):
    """The Weibull distribution: F(x) = 1 - exp(-(x / scale)^shape) for x > 0.

    The usual model of lifetimes and strengths. The mean is scale Gamma(1 + 1 / shape).

    Parameters
    ----------
    shape : float or array_like
        Above 0. The hazard falls with x below 1, is constant at 1, and rises above 1.
    scale : float or array_like
        The characteristic life, by which 63.2% have failed. Above 0.

    Examples
    --------
    >>> Weibull(shape=2, scale=10).logsf(10).item()
    -1.0
    """

    shape: Numbers = parameter(POSITIVE)
    scale: Numbers = parameter(POSITIVE)

    special_cases: ClassVar = {
        Exponential: lambda rate: {"shape": 1, "scale": 1 / rate},
        Rayleigh: lambda scale: {"shape": 2, "scale": scale * 2**0.5},
    }

    def _standard_density(self, z: Real) -> Real:
        return z - np.exp(z)

    def _standard_tail(self, z: Real, upper: bool) -> Real:
        return log_extreme_tail(z, upper)

    def _standard_quantile(self, p: Real) -> Real:
        return np.log(-np.log1p(-p))

    def _log_size_biased_tail(self, x: Real) -> Real:
        return log_gamma_tail(1 + 1 / self.shape, (x / self.scale) ** self.shape, True)

    def moments(self) -> tuple[Real, Real]:
        first = special.gammaln(1 + 1 / self.shape)
        second = special.gammaln(1 + 2 / self.shape)
        mean = self.scale * np.exp(first)
        return mean, mean**2 * np.expm1(second - 2 * first)

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        given = 1 / fixed["shape"] if "shape" in fixed else None
        shift, stretch = fit_minima(rows, rows.logs, given)
        return {"shape": 1 / stretch, "scale": rows.first * np.exp(shift)}

    def _total_standard_density(self, rows: Rows) -> Real:
        return -self._total(rows, np.exp, times_z=-1)  # this way, half as many arrays are made
