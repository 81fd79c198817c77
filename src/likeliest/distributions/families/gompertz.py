"""The Gompertz family."""

from typing import ClassVar

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import Jet
from likeliest._numerics.rows import Rows
from likeliest._numerics.special import expm1_over, log1p_over
from likeliest._numerics.tails import either_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import NON_NEGATIVE, POSITIVE, REAL
from likeliest.distributions.families.exponential import Exponential
from likeliest.distributions.family import Family, Params, parameter


class Gompertz(Family):
    """The Gompertz distribution: F(x) = 1 - exp(-rate (exp(shape x) - 1) / shape) for x >= 0.

    Its hazard is rate exp(shape x), as is that of adult mortality (Gompertz, 1825).

    Parameters
    ----------
    shape : float or array_like
        How fast the hazard grows. At 0 this is the exponential. Below 0 the hazard dies away, and a
        share exp(rate / shape) never fails.
    rate : float or array_like
        The hazard at 0, above 0.

    Examples
    --------
    >>> round(Gompertz(shape=0.1, rate=0.002).hazard(0).item(), 12)
    0.002
    """

    shape: Numbers = parameter(REAL, unit="_shape_unit")
    rate: Numbers = parameter(POSITIVE)

    support = NON_NEGATIVE
    takes_jets = True
    special_cases: ClassVar = {Exponential: lambda rate: {"shape": 0, "rate": rate}}
    _ranked_from = 80

    @property
    def _shape_unit(self) -> Real:
        """The reciprocal of a typical lifetime."""
        return 1 / log1p_over(1 / self.rate, np.abs(self.shape))

    @property
    def _is_regular(self) -> bool:
        return bool(self.shape >= 0)

    def log_density(self, x: Real) -> Real:
        density = np.log(self.rate) + self.shape * x - self.rate * expm1_over(x, self.shape)
        return density if isinstance(density, Jet) else np.fmax(density, -np.inf)

    def log_tail(self, x: Real, upper: bool) -> Real:
        return either_tail(expm1_over(x, self.shape) * -self.rate, True, upper)

    def inverse_cdf(self, p: Real) -> Real:
        y = -np.log1p(-p) / self.rate
        return np.where(self.shape * y > -1, log1p_over(y, self.shape), np.inf)

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        # For a large shape, the sd is 1.28 / shape. Given the shape, the rate is exact.
        mean = rows.mean(rows.x)
        variation = np.sqrt(rows.mean(rows.x / mean, rows.x / mean) - 1)
        guess = np.clip(1.28 * (1 / variation - 1) / mean, 0, 600 / rows.high)
        shape = fixed.get("shape", guess)
        return {"shape": shape, "rate": 1 / rows.mean(expm1_over(rows.x, shape))}
