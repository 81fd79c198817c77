"""The log-logistic family."""

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.rows import Rows
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE
from likeliest.distributions.families.logistic import Logistic, StandardLogistic
from likeliest.distributions.family import Params, parameter
from likeliest.distributions.location_scale import LogLocationScale


class LogLogistic(LogLocationScale, StandardLogistic):
    """The log-logistic (Fisk) distribution: F(x) = 1 / (1 + (x / scale)^-shape) for x > 0.

    A model of incomes, and of lifetimes whose hazard rises and then falls.

    Parameters
    ----------
    shape : float or array_like
        The power of the upper tail, above 0. The mean is infinite up to 1.
    scale : float or array_like
        The median, above 0.

    Examples
    --------
    >>> LogLogistic(shape=3, scale=7).cdf(7).item()
    0.5
    """

    shape: Numbers = parameter(POSITIVE)
    scale: Numbers = parameter(POSITIVE)

    name = "loglogistic"

    def moments(self) -> tuple[Real, Real]:
        mean = np.where(self.shape > 1, self.scale / np.sinc(1 / self.shape), np.inf)
        variance = self.scale**2 / np.sinc(2 / self.shape) - mean**2
        return mean, np.where(self.shape > 2, variance, np.inf)

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        logs = Logistic.start(Rows(rows.logs, rows.weights), fixed)
        return {"shape": 1 / logs["scale"], "scale": rows.first * np.exp(logs["loc"])}
