"""The generalized gamma family."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from likeliest._numerics import log_gamma
from likeliest._numerics.arrays import Real
from likeliest._numerics.rows import Rows
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE, REAL
from likeliest.distributions.families.exponential import Exponential
from likeliest.distributions.families.gamma import Gamma
from likeliest.distributions.families.inverse_gamma import InverseGamma
from likeliest.distributions.families.lognormal import LogNormal
from likeliest.distributions.families.pareto import Pareto
from likeliest.distributions.families.rayleigh import Rayleigh
from likeliest.distributions.families.weibull import Weibull
from likeliest.distributions.family import Limit, Params, parameter
from likeliest.distributions.limit_families import PowerFunction
from likeliest.distributions.location_scale import LogLocationScale

_STEEP = 2.5  # the |q| beyond which one side of the density is almost an end of the support


def _from_gamma(shape: Real, mean: Real, sign: int) -> Params:
    return {"mu": sign * np.log(mean), "sigma": shape**-0.5, "q": sign * shape**-0.5}


class GeneralizedGamma(LogLocationScale):
    """The generalized gamma distribution: exp(q (log X - mu) / sigma) / q² is Gamma(1 / q², 1).

    In this form, due to Prentice (1974), it is the lognormal at q = 0, the Weibull at q = 1 and the
    gamma at q = sigma, so a fit can tell them apart. Its boundaries are the power function and the
    Pareto.

    Parameters
    ----------
    mu : float or array_like
        The location of log X, which is its mode.
    sigma : float or array_like
        The scale of log X, above 0.
    q : float or array_like
        The shape. Above 0, log X is skewed to the left, and below 0 to the right.

    Examples
    --------
    >>> round(GeneralizedGamma(mu=0, sigma=1, q=1).logsf(2).item(), 12)
    -2.0
    """

    mu: Numbers = parameter(REAL, unit="sigma")
    sigma: Numbers = parameter(POSITIVE)
    q: Numbers = parameter(REAL, floor=-100, ceiling=100)

    special_cases: ClassVar = {
        Exponential: lambda rate: {"mu": -np.log(rate), "sigma": 1, "q": 1},
        Gamma: lambda shape, rate: _from_gamma(shape, shape / rate, 1),
        InverseGamma: lambda shape, scale: _from_gamma(shape, shape / scale, -1),
        LogNormal: lambda meanlog, sdlog: {"mu": meanlog, "sigma": sdlog, "q": 0},
        Rayleigh: lambda scale: {"mu": np.log(scale * 2**0.5), "sigma": 0.5, "q": 1},
        Weibull: lambda shape, scale: {"mu": np.log(scale), "sigma": 1 / shape, "q": 1},
    }
    _other_starts = ({"q": -2.0}, {"q": 2.0})
    _ranked_from = 120

    @property
    def _is_regular(self) -> bool:
        return bool(np.abs(self.q) <= _STEEP)

    def _loc_scale(self) -> tuple[Real, Real]:
        return self.mu, self.sigma

    def _standardize(self, x: Real) -> Real:
        return (np.log(x) - self.mu) / self.sigma

    def _standard_density(self, z: Real) -> Real:
        return log_gamma.log_density(z, self.q)

    def _standard_tail(self, z: Real, upper: bool) -> Real:
        return log_gamma.log_tail(z, self.q, upper)

    def _standard_quantile(self, p: Real) -> Real:
        return log_gamma.quantile(p, self.q)

    def _log_density_at_edge(self, x: Real) -> Real:
        """Near 0 the density is a power of x, by 1 / (sigma q) - 1."""
        product = self.sigma * self.q
        level = self._standard_density(0.0) + 1 / self.q**2 - self.mu - np.log(self.sigma)
        return np.where(product == 1, level, np.where(product > 1, np.inf, -np.inf))

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return self._unstandardize(log_gamma.draw(rng, self.q, size))

    def moments(self) -> tuple[Real, Real]:
        return self._moments_from_logs(*(log_gamma.log_mgf(k * self.sigma, self.q) for k in (1, 2)))

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        # For a small q, the skewness of log X is -q.
        skew = np.clip(rows.skewness(rows.logs), -1.5, 1.5)
        found = cls._match_log_quartiles(rows, {"q": fixed.get("q", -skew)})
        return {"mu": found["loc"], "sigma": found["scale"], "q": found["q"]}

    def _feasible_start(self) -> Params:
        return {"sigma": 4 * self.sigma}

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        def at_end(end: Real, shape: Real, q: float) -> Params:
            return {"mu": np.log(end), "sigma": 1 / (shape * abs(q)), "q": q}

        def power(found: Params) -> Params:
            return at_end(found["end"], found["shape"], 1e5)

        def pareto(found: Params) -> Params:
            return at_end(found["scale"], found["shape"], -1e5)

        def q_at(u: Real) -> Real:
            return (1 - 2 * u) / np.sqrt(u * (1 - u))

        if fixed:
            return []
        return [
            Limit("q -> infinity (power function)", {}, PowerFunction, power, ("q", q_at)),
            Limit("q -> -infinity (Pareto)", {}, Pareto, pareto, ("q", lambda u: -q_at(u))),
        ]

    @classmethod
    def _needs_restart(cls, found: Params) -> Real:
        return np.abs(found["q"]) > _STEEP
