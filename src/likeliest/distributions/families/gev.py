"""The generalized extreme value family, for block maxima."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Real
from likeliest._numerics.caching import cached
from likeliest._numerics.jets import Jet, value_of
from likeliest._numerics.rows import Rows
from likeliest._numerics.special import expm1_over, log1p_over, polynomial
from likeliest._numerics.tails import log_extreme_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE, REAL
from likeliest.distributions.families.generalized_pareto import log_power_density
from likeliest.distributions.families.gumbel import Gumbel
from likeliest.distributions.family import Family, Limit, Params, parameter
from likeliest.distributions.limit_families import ReversedExponential
from likeliest.distributions.location_scale import LocationScale
from likeliest.distributions.reparameterized import Reparameterized

# log Gamma(1 - shape) / shape, in powers of the shape.
_LOG_GAMMA = (np.euler_gamma, *(float(special.zeta(k)) / k for k in range(2, 12)))


class GEV(LocationScale):
    """The generalized extreme value distribution: F(x) = exp(-(1 + shape z)^(-1 / shape)).

    Here z = (x - loc) / scale. It is the limiting law of block maxima, such as annual floods.

    Parameters
    ----------
    loc : float or array_like
        The location, at which F = 1 / e.
    scale : float or array_like
        Above 0.
    shape : float or array_like
        Above 0 the upper tail is heavy, at 0 this is the Gumbel, and below 0 it has an end. SciPy's
        `c` has the opposite sign. A fit keeps it at -1 or more, below which the likelihood is
        unbounded.

    Examples
    --------
    >>> GEV(loc=3, scale=1, shape=-0.5).quantile(1).item()
    5.0
    """

    loc: Numbers = parameter(REAL, unit="scale")
    scale: Numbers = parameter(POSITIVE)
    shape: Numbers = parameter(REAL, floor=-1)

    _other_starts = ({"shape": -0.5}, {"shape": 0.0}, {"shape": 0.7}, {"shape": 2.0})
    _restarts_up_to = 10_000
    special_cases: ClassVar = {Gumbel: lambda loc, scale: {"loc": loc, "scale": scale, "shape": 0}}

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        loc, scale, shape = map(value_of, (self.loc, self.scale, self.shape))
        end = loc - scale / shape
        return np.where(shape > 0, end, -np.inf), np.where(shape < 0, end, np.inf)

    def _standard_density(self, z: Real) -> Real:
        y = log1p_over(z, self.shape)
        density = log_power_density(z, self.shape, y) - np.exp(-y)
        return density if isinstance(density, Jet) else np.fmax(density, -np.inf)

    def _standard_tail(self, z: Real, upper: bool) -> Real:
        return log_extreme_tail(-log1p_over(z, self.shape), not upper)

    def _standard_quantile(self, p: Real) -> Real:
        return expm1_over(-np.log(-np.log(p)), self.shape)

    def moments(self) -> tuple[Real, Real]:
        xi = self.shape
        near = np.abs(xi) < 0.01
        first = np.where(near, polynomial(xi, _LOG_GAMMA), special.gammaln(1 - xi) / xi)
        series = polynomial(xi, [c * (2 ** (k + 2) - 2) for k, c in enumerate(_LOG_GAMMA[1:])])
        second = np.where(near, series, (special.gammaln(1 - 2 * xi) - 2 * xi * first) / xi**2)
        variance = (self.scale * np.exp(xi * first)) ** 2 * expm1_over(second, xi**2)
        mean = self._unstandardize(expm1_over(first, xi))
        return np.where(xi < 1, mean, np.inf), np.where(xi < 0.5, variance, np.inf)

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        # -log p falls by one factor twice across these levels, so two gaps give the shape.
        factor = 4.5
        low, middle, high = rows.quantiles(*np.exp([-0.5 * factor, -0.5, -0.5 / factor]))
        guess = np.nan_to_num(np.log((high - middle) / (middle - low)) / np.log(factor))
        shape = fixed.get("shape", np.clip(guess, -0.7, 3))
        found = cls._match_quartiles(rows, rows.quantiles(0.25, 0.5, 0.75), {"shape": shape})
        data, loc = cls._sufficient_statistics(rows), found["loc"]
        for_lowest = (loc - data.low) * np.maximum(1.1 * shape, 0.15)
        for_highest = (loc - data.high) * 1.1 * shape
        room = np.maximum(for_lowest, for_highest)
        return found | {"scale": np.maximum(found["scale"], room)}

    def _feasible_start(self) -> Params:
        loc = self.loc - np.sign(self.shape) * self.scale / 4
        return {"loc": loc, "scale": 1.25 * self.scale, "shape": self.shape / 1.25}

    def _reparameterization(self, center: Real) -> Family:
        z = self._standardize(center)
        local = {"level": log1p_over(z, self.shape), "scale": self.scale * (1 + self.shape * z)}
        return _Anchored._unchecked({"anchor": center, **local, "shape": self.shape})

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        if fixed not in ({}, {"shape": -1}):
            return []

        def back(found: Params) -> Params:
            loc = found["end"] - found["scale"]
            return {"loc": loc, "scale": found["end"] - loc, "shape": -1.0}

        approach = None if fixed else ("shape", lambda u: u - 1)
        return [
            Limit("shape -> -1 (reversed exponential)", {}, ReversedExponential, back, approach)
        ]

    @classmethod
    def _needs_restart(cls, found: Params) -> Real:
        return found["shape"] < -0.5


class _Anchored(Reparameterized):
    """The GEV by its Gumbel variate and local scale at a point, which data in one tail fix well."""

    anchor: Numbers = parameter(REAL, kind="given")
    level: Numbers = parameter(REAL)
    scale: Numbers = parameter(POSITIVE)
    shape: Numbers = parameter(REAL, floor=-1)

    @cached
    def original(self) -> GEV:
        scale = self.scale * np.exp(-self.shape * self.level)
        loc = self.anchor - scale * (np.expm1(self.shape * self.level) / self.shape)
        return GEV._unchecked({"loc": loc, "scale": scale, "shape": self.shape})
