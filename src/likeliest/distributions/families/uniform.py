"""The uniform family."""

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import value_of
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import REAL, Domain
from likeliest.distributions.family import Family, Params, parameter
from likeliest.distributions.summary import SufficientStatistics


class Uniform(Family):
    """The uniform distribution: f(x) = 1 / (high - low) for low <= x <= high.

    The estimates are the least and the greatest value seen.

    Parameters
    ----------
    low : float or array_like
        The lower end.
    high : float or array_like
        The upper end, above `low`.

    Examples
    --------
    >>> Uniform(low=2, high=6).pdf(3).item()
    0.25
    """

    low: Numbers = parameter(REAL, kind="end", unit="width")
    high: Numbers = parameter(REAL, kind="end", unit="width")

    takes_jets = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not np.all(self.low < self.high):
            raise ValueError(
                f"The low of uniform ({self.low}) must be below its high ({self.high})."
            )

    @property
    def width(self) -> Numbers:
        """high - low."""
        return self.high - self.low

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        return value_of(self.low), value_of(self.high)

    def log_density(self, x: Real) -> Real:
        return self._within(value_of(x), value_of(x), -np.log(self.width))

    def log_tail(self, x: Real, upper: bool) -> Real:
        return np.log((self.high - x if upper else x - self.low) / self.width)

    def inverse_cdf(self, p: Real) -> Real:
        return self.low + p * self.width

    def moments(self) -> tuple[Real, Real]:
        return (self.low + self.high) / 2, self.width**2 / 12

    @classmethod
    def _support_given(cls, fixed: Params) -> Domain:
        ends = fixed.get("low", -np.inf), fixed.get("high", np.inf)
        return Domain(*ends, closed=("low" in fixed, "high" in fixed))

    def _mean_log_density(self, data: SufficientStatistics) -> Real:
        return self._within(data.low, data.high, -np.log(self.width))

    @classmethod
    def estimate(cls, data: SufficientStatistics, fixed: Params) -> Params:
        return {"low": data.low, "high": data.high}

    def _feasible_start(self) -> Params:
        return {"low": self.low - np.abs(self.width), "high": self.high + np.abs(self.width)}

    def _irregular_se(self, weight: Real) -> Params:
        spread = self.width * np.sqrt(weight / (weight + 2)) / (weight + 1)
        return {"low": spread, "high": spread}
