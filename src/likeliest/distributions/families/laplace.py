"""The Laplace family."""

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import value_of
from likeliest._numerics.rows import Rows
from likeliest._numerics.special import LOG_2
from likeliest._numerics.tails import either_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE, REAL
from likeliest.distributions.family import Params, parameter
from likeliest.distributions.location_scale import LocationScale


class Laplace(LocationScale):
    """The Laplace distribution: f(x) = exp(-abs(x - loc) / scale) / (2 scale).

    The estimates are the median and the mean distance from it. The variance is 2 scale².

    Parameters
    ----------
    loc : float or array_like
        The center, which is the median.
    scale : float or array_like
        The spread, above 0.

    Examples
    --------
    >>> Laplace(loc=1, scale=0.5).pdf(1).item()
    1.0
    """

    loc: Numbers = parameter(REAL, unit="scale", kind="kink")
    scale: Numbers = parameter(POSITIVE)

    _starts_at_maximum = True

    def _standard_density(self, z: Real) -> Real:
        return -LOG_2 - np.abs(z)

    def _standard_tail(self, z: Real, upper: bool) -> Real:
        above = value_of(z) > 0
        return either_tail(z * np.where(above, -1.0, 1.0) - LOG_2, above, upper)

    def _standard_quantile(self, p: Real) -> Real:
        return np.where(p < 0.5, np.log(2 * p), -np.log(2 - 2 * p))

    def moments(self) -> tuple[Real, Real]:
        return self.loc, 2 * self.scale**2

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        loc = fixed["loc"] if "loc" in fixed else rows.quantiles(0.5)[0]
        return {"loc": loc, "scale": rows.mean(np.abs(rows.x - loc))}

    def _irregular_se(self, weight: Real) -> Params:
        # From the expected information, which for the scale is also the observed.
        return dict.fromkeys(("loc", "scale"), self.scale / np.sqrt(weight))
