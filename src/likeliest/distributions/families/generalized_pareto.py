"""The generalized Pareto family, for excesses over a threshold."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import value_of, where
from likeliest._numerics.rows import Rows
from likeliest._numerics.special import LOG_2, expm1_over, log1p_over
from likeliest._numerics.tails import either_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE, REAL, Domain
from likeliest.distributions.families.exponential import Exponential
from likeliest.distributions.families.pareto import Pareto
from likeliest.distributions.families.uniform import Uniform
from likeliest.distributions.family import Limit, Params, parameter
from likeliest.distributions.location_scale import LocationScale


class GeneralizedPareto(LocationScale):
    """The generalized Pareto distribution: F(x) = 1 - (1 + shape z)^(-1 / shape) for z >= 0.

    Here z = (x - loc) / scale. It is the limiting law of excesses over a high threshold (Pickands,
    1975). The mean is loc + scale / (1 - shape), and infinite from shape 1.

    Parameters
    ----------
    loc : float or array_like, default 0
        The threshold. A fit takes it from `fixed`, or else as the lower truncation, or else as 0.
    scale : float or array_like, default 1
        Above 0.
    shape : float or array_like, default 0
        Above 0 the tail is heavy, at 0 exponential, and below 0 it has an end. A fit keeps it at -1
        or more, below which the likelihood is unbounded.

    Examples
    --------
    >>> GeneralizedPareto(loc=10, scale=2, shape=0.5).mean.item()
    14.0
    """

    loc: Numbers = parameter(REAL, default=0.0, kind="given", usual=0.0, threshold=True)
    scale: Numbers = parameter(POSITIVE, default=1.0)
    shape: Numbers = parameter(REAL, default=0.0, floor=-1)

    _other_starts = ({"shape": -0.5}, {"shape": 0.0}, {"shape": 1.0}, {"shape": 4.0})
    _advice = "Give the threshold as fixed={'loc': ...}, and keep the values above it."
    special_cases: ClassVar = {
        Exponential: lambda rate: {"loc": 0, "scale": 1 / rate, "shape": 0},
        Pareto: lambda shape, scale: {"loc": scale, "scale": scale / shape, "shape": 1 / shape},
    }
    _objection = (
        "the values start at {low:.6g}, far above the threshold loc, which is 0 unless given. "
        "Give the threshold that they were chosen to exceed, as fixed={{'loc': ...}} or as the "
        "lower truncation."
    )

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        loc, scale, shape = map(value_of, (self.loc, self.scale, self.shape))
        return loc, np.where(shape < 0, loc - scale / shape, np.inf)

    def _standard_density(self, z: Real) -> Real:
        return log_power_density(z, self.shape, log1p_over(z, self.shape))

    def _standard_tail(self, z: Real, upper: bool) -> Real:
        return either_tail(-log1p_over(z, self.shape), True, upper)

    def _standard_quantile(self, p: Real) -> Real:
        return expm1_over(-np.log1p(-p), self.shape)

    def log_density(self, x: Real) -> Real:
        return self._within(value_of(x), -np.inf, super().log_density(x))

    def moments(self) -> tuple[Real, Real]:
        excess = self.scale / np.maximum(1 - self.shape, 0)
        return self.loc + excess, excess**2 / np.maximum(1 - 2 * self.shape, 0)

    @classmethod
    def _support_given(cls, fixed: Params) -> Domain:
        return Domain(fixed.get("loc", 0.0), closed=(True, False))

    @classmethod
    def _objects_to(cls, rows: Rows, stated: Params) -> Real:
        """The density never rises, so a gap above 0 is no likelier than under a uniform.

        A few values prove no gap, so they may not start over half way to their median either.
        """
        if "loc" in stated:
            return False
        (median,) = rows.quantiles(0.5)
        log_chance = np.fmin(
            np.log1p(-rows.low / median) * np.maximum(rows.weight / 2 - 1, 0),
            np.log1p(-rows.low / rows.high) * (rows.weight - 1),
        )
        return rows.low > median / np.where(log_chance < np.log(0.01), 10, 2)

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        data, loc = cls._sufficient_statistics(rows), fixed["loc"]
        middle, upper = (each - loc for each in rows.quantiles(0.5, 0.75))
        guess = np.clip(np.nan_to_num(np.log2(upper / middle - 1)), -0.4, 3)
        shape = fixed.get("shape", guess)
        scale = np.where(middle > 0, middle / expm1_over(LOG_2, shape), data.mean - loc)
        return {"scale": np.maximum(scale, -1.1 * shape * (data.high - loc)), "shape": shape}

    def _feasible_start(self) -> Params:
        return {"scale": 1.5 * self.scale, "shape": self.shape / 1.5}

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        if "scale" in fixed or fixed.get("shape", -1) != -1:
            return []

        def back(flat: Params) -> Params:
            return {"loc": flat["low"], "scale": flat["high"] - flat["low"], "shape": -1.0}

        approach = None if "shape" in fixed else ("shape", lambda u: u - 1)
        return [Limit("shape -> -1 (uniform)", {"low": fixed["loc"]}, Uniform, back, approach)]

    @classmethod
    def _needs_restart(cls, found: Params) -> Real:
        return found["shape"] < -0.5


def log_power_density(z: Real, shape: Real, y: Real) -> Real:
    """log (1 + shape z)^(-1 / shape - 1), given y = log1p_over(z, shape)."""
    density = y * (-1 - shape)
    if np.isfinite(np.sum(value_of(density))):
        return density
    product = value_of(z) * value_of(shape)
    xi = value_of(shape)
    at_end = np.where(xi == -1, 0.0, np.where(xi < -1, np.inf, -np.inf))
    return where(product > -1, density, np.where(product == -1, at_end, -np.inf))
