"""The Burr (type XII) family."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import branch, value_of
from likeliest._numerics.rows import Rows
from likeliest._numerics.special import softplus
from likeliest._numerics.tails import log_extreme_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE
from likeliest.distributions.families.loglogistic import LogLogistic
from likeliest.distributions.families.lomax import Lomax
from likeliest.distributions.families.pareto import Pareto
from likeliest.distributions.families.weibull import Weibull
from likeliest.distributions.family import Limit, Params, parameter
from likeliest.distributions.location_scale import LogLocationScale

_STEEP = 0.1  # the a below which the density rises almost as abruptly as a Pareto's


class Burr(LogLocationScale):
    """The Burr (type XII) distribution: F(x) = 1 - (1 + (x / scale)^c)^-a for x > 0.

    A model of claims and incomes (Burr, 1942). The upper tail falls as x^(-a c), and the mean is
    infinite up to a c = 1. Its boundaries are the Weibull and the Pareto.

    Parameters
    ----------
    a : float or array_like
        Above 0. At 1 this is the log-logistic.
    c : float or array_like
        The power of the lower tail, above 0. At 1 this is the Lomax.
    scale : float or array_like
        Above 0.

    Examples
    --------
    >>> round(Burr(a=2, c=3, scale=10).sf(10).item(), 12)
    0.25
    """

    a: Numbers = parameter(POSITIVE, floor=1e-4, ceiling=1e4)
    c: Numbers = parameter(POSITIVE)
    scale: Numbers = parameter(POSITIVE)

    special_cases: ClassVar = {
        LogLogistic: lambda shape, scale: {"a": 1, "c": shape, "scale": scale},
        Lomax: lambda shape, scale: {"a": shape, "c": 1, "scale": scale},
    }
    _other_starts = ({"a": 0.1}, {"a": 10.0})
    _ranked_from = 120

    @property
    def _is_regular(self) -> bool:
        return bool(self.a >= _STEEP)

    def _loc_scale(self) -> tuple[Real, Real]:
        return np.log(self.scale), 1 / self.c

    def _standardize(self, x: Real) -> Real:
        return np.log(x / self.scale) * self.c

    def _standard_density(self, z: Real) -> Real:
        return np.log(self.a) - softplus(-z) - self.a * softplus(z)

    def _standard_tail(self, z: Real, upper: bool) -> Real:
        if upper:
            return softplus(z) * -self.a
        log_hazard = branch(value_of(z) < -36, lambda: z, lambda: np.log(softplus(z)))
        return log_extreme_tail(log_hazard + np.log(self.a), False)

    def _standard_quantile(self, p: Real) -> Real:
        y = -np.log1p(-p) / self.a
        return y + np.log(-np.expm1(-y))

    def _log_density_at_edge(self, x: Real) -> Real:
        return special.xlogy(self.c - 1, x) + np.log(self.a / self.scale)

    def moments(self) -> tuple[Real, Real]:
        def log_moment(k: int) -> Real:
            finite = np.log(self.a) + special.betaln(self.a - k / self.c, 1 + k / self.c)
            return np.where(self.a * self.c > k, finite, np.inf)

        return self._moments_from_logs(log_moment(1), log_moment(2))

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        found = cls._match_log_quartiles(rows, {"a": fixed.get("a", 1.0)})
        return {"a": found["a"], "c": 1 / found["scale"], "scale": np.exp(found["loc"])}

    def _feasible_start(self) -> Params:
        return {"c": self.c / 4}

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        def weibull(found: Params) -> Params:
            c = found["shape"]
            a = np.minimum(1e12, np.exp(500 * c))  # or the scale would overflow
            return {"a": a, "c": c, "scale": found["scale"] * a ** (1 / c)}

        def pareto(found: Params) -> Params:
            c = 1e11 * found["shape"]  # the density rises within 30 / c below the Pareto's end
            return {"a": 1e-11, "c": c, "scale": found["scale"] * np.exp(-30 / c)}

        if fixed:
            return []
        return [
            Limit("a -> infinity (Weibull)", {}, Weibull, weibull, ("a", lambda u: 1 / u - 1)),
            Limit("a -> 0 (Pareto)", {}, Pareto, pareto, ("a", lambda u: u / (1 - u))),
        ]

    @classmethod
    def _needs_restart(cls, found: Params) -> Real:
        return (found["a"] < _STEEP) | (found["a"] > 1e3)
