"""Distributions that only occur as the limits of other families, and are fitted in their place."""

from typing import ClassVar

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import value_of
from likeliest._numerics.rows import Rows
from likeliest._numerics.tails import either_tail, log_extreme_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE, REAL
from likeliest.distributions.family import Family, Params, parameter
from likeliest.distributions.location_scale import fit_minima
from likeliest.distributions.summary import SufficientStatistics


class ShiftedExponential(Family):
    """An exponential distance from `end`, upwards."""

    end: Numbers = parameter(REAL, kind="end", unit="scale")
    scale: Numbers = parameter(POSITIVE)

    takes_jets = True
    _direction: ClassVar[int] = 1

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        end = value_of(self.end)
        return (end, np.inf) if self._direction > 0 else (-np.inf, end)

    def log_density(self, x: Real) -> Real:
        return self._within(x, x, self.log_tail(x, self._direction > 0) - np.log(self.scale))

    def log_tail(self, x: Real, upper: bool) -> Real:
        outer = (self.end - x) / self.scale * self._direction
        return either_tail(outer, self._direction > 0, upper)

    @classmethod
    def estimate(cls, data: SufficientStatistics, fixed: Params) -> Params:
        end = data.low if cls._direction > 0 else data.high
        return {"end": end, "scale": np.abs(data.mean - end)}

    def _feasible_start(self) -> Params:
        return {"end": self.end - self._direction * self.scale, "scale": 2 * self.scale}


class ReversedExponential(ShiftedExponential):
    """The same downwards: F(x) = exp((x - end) / scale) up to `end`."""

    _direction = -1


class PowerFunction(Family):
    """F(x) = (x / end)^shape up to `end`."""

    shape: Numbers = parameter(POSITIVE)
    end: Numbers = parameter(POSITIVE, kind="end")

    support = POSITIVE
    takes_jets = True

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        return 0.0, value_of(self.end)

    def log_density(self, x: Real) -> Real:
        return self._within(x, x, self.log_tail(x, False) + np.log(self.shape / x))

    def log_tail(self, x: Real, upper: bool) -> Real:
        return either_tail(np.log(x / self.end) * self.shape, False, upper)

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        return {"shape": 1 / rows.mean(np.log(rows.high / rows.x)), "end": rows.high}

    def _feasible_start(self) -> Params:
        return {"end": 2 * self.end}


class GumbelOfMinima(Family):
    """F(x) = 1 - exp(-exp((x - loc) / scale))."""

    loc: Numbers = parameter(REAL, unit="scale")
    scale: Numbers = parameter(POSITIVE)

    takes_jets = True

    def log_density(self, x: Real) -> Real:
        z = (x - self.loc) / self.scale
        return z - np.exp(z) - np.log(self.scale)

    def log_tail(self, x: Real, upper: bool) -> Real:
        return log_extreme_tail((x - self.loc) / self.scale, upper)

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        return dict(zip(("loc", "scale"), fit_minima(rows, rows.x, None), strict=True))
