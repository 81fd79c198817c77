"""The Gumbel family of maxima."""

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.rows import Rows
from likeliest._numerics.tails import log_extreme_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE, REAL
from likeliest.distributions.family import Params, parameter
from likeliest.distributions.location_scale import LocationScale, fit_minima


class Gumbel(LocationScale):
    """The Gumbel distribution: F(x) = exp(-exp(-(x - loc) / scale)).

    The law of maxima of light-tailed values. The mean is loc + 0.5772 scale and the variance (pi
    scale)² / 6.

    Parameters
    ----------
    loc : float or array_like
        The mode.
    scale : float or array_like
        Above 0.

    Examples
    --------
    >>> Gumbel(loc=3, scale=2).logcdf(3).item()
    -1.0
    """

    loc: Numbers = parameter(REAL, unit="scale")
    scale: Numbers = parameter(POSITIVE)

    def _standard_density(self, z: Real) -> Real:
        mirrored = -z
        return mirrored - np.exp(mirrored)

    def _standard_tail(self, z: Real, upper: bool) -> Real:
        return log_extreme_tail(-z, not upper)

    def _standard_quantile(self, p: Real) -> Real:
        return -np.log(-np.log(p))

    def moments(self) -> tuple[Real, Real]:
        return self.loc + np.euler_gamma * self.scale, (np.pi * self.scale) ** 2 / 6

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        shift, stretch = fit_minima(rows, -rows.x, fixed.get("scale"))
        return {"loc": -shift, "scale": stretch}

    def _total_standard_density(self, rows: Rows) -> Real:
        return -self._total(rows, lambda z: np.exp(-z), times_z=1)  # fewer arrays are made
