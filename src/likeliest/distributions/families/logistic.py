"""The logistic family."""

import numpy as np
from scipy import special

from likeliest.distributions.domains import POSITIVE, REAL
from likeliest.distributions.family import Params, parameter
from likeliest.distributions.location_scale import LocationScale
from likeliest.numerics.arrays import Real
from likeliest.numerics.rows import Rows
from likeliest.numerics.special import LOG_2, softplus


class StandardLogistic(LocationScale):
    """The law of z that the logistic and the log-logistic share."""

    def standard_density(self, z: Real) -> Real:
        return z - 2 * softplus(z)

    def standard_tail(self, z: Real, upper: bool) -> Real:
        return -softplus(z if upper else -z)

    def standard_quantile(self, p: Real) -> Real:
        return special.logit(p)


class Logistic(StandardLogistic):
    """F(x) = 1 / (1 + exp(-(x - loc) / scale)).

    >>> Logistic(loc=5, scale=2).cdf(5).item()
    0.5
    """

    loc: Real = parameter(REAL, unit="scale")
    scale: Real = parameter(POSITIVE)

    def moments(self) -> tuple[Real, Real]:
        return self.loc, (np.pi * self.scale) ** 2 / 3

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        loc = rows.mean(rows.x)
        return {"loc": loc, "scale": rows.mean(np.abs(rows.x - loc)) / (2 * LOG_2)}
