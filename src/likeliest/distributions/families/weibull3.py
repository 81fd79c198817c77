"""The three-parameter Weibull family."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.caching import cached
from likeliest._numerics.jets import value_of
from likeliest._numerics.rows import Rows
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE, REAL, Domain
from likeliest.distributions.families.weibull import Weibull
from likeliest.distributions.family import Family, Limit, Params, parameter
from likeliest.distributions.limit_families import GumbelOfMinima, ShiftedExponential
from likeliest.distributions.reparameterized import Reparameterized

_FLAT = 300  # the shape beyond which the Hessian is singular to working precision


class Weibull3(Family):
    """The three-parameter Weibull: F(x) = 1 - exp(-((x - loc) / scale)^shape) for x > loc.

    Lifetimes with a period free of failures. A fit gives the regular maximum, or names the
    boundary. Standard errors follow the usual theory only above shape 2 (Smith, 1985).

    Parameters
    ----------
    shape : float or array_like
        Above 0. Unless `loc` is fixed, a fit keeps it at 1 or more, below which the likelihood is
        unbounded.
    scale : float or array_like
        Above 0. Covariates act on it.
    loc : float or array_like
        The threshold, below which there are no values.

    Examples
    --------
    >>> Weibull3(shape=2, scale=10, loc=5).logsf(15).item()
    -1.0
    """

    shape: Numbers = parameter(POSITIVE, floor=1, ceiling=_FLAT, floor_while_free="loc")
    scale: Numbers = parameter(POSITIVE)
    loc: Numbers = parameter(REAL, unit="scale")

    takes_jets = True
    special_cases: ClassVar = {
        Weibull: lambda shape, scale: {"shape": shape, "scale": scale, "loc": 0}
    }
    _other_starts = ({"shape": 1.3}, {"shape": 3.0}, {"shape": 10.0})
    _ranked_from = np.inf  # up to shape 2, the usual theory fails

    @cached
    def _excess(self) -> Weibull:
        return Weibull._unchecked({"shape": self.shape, "scale": self.scale})

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        return value_of(self.loc), np.inf

    def log_density(self, x: Real) -> Real:
        return self._excess._log_density_anywhere(x - self.loc)

    def log_tail(self, x: Real, upper: bool) -> Real:
        return self._excess.log_tail(x - self.loc, upper)

    def _mean_above(self, x: Real) -> Real:
        return self.loc + self._excess._mean_above(x - self.loc)

    def inverse_cdf(self, p: Real) -> Real:
        return self.loc + self._excess.inverse_cdf(p)

    def moments(self) -> tuple[Real, Real]:
        mean, variance = self._excess.moments()
        return self.loc + mean, variance

    @classmethod
    def _main_parameter(cls) -> str:
        return "scale"

    @classmethod
    def _support_given(cls, fixed: Params) -> Domain:
        return Domain(fixed["loc"]) if "loc" in fixed else REAL

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        # The best two-parameter fit among thresholds at several distances below the data.

        def above(loc: Real) -> tuple[Real, Params]:
            excess = Rows(rows.x - loc, rows.weights)
            found = Weibull.start(excess, fixed)
            shape = found["shape"] if "loc" in fixed else np.maximum(found["shape"], 1.05)
            found |= {"shape": fixed.get("shape", shape), "loc": loc}
            return np.fmax(Weibull._unchecked(found)._total_log_density(excess), -np.inf), found

        if "loc" in fixed:
            return above(fixed["loc"])[1]
        spread = rows.mean(rows.x - rows.low)
        top, best = above(rows.low - spread / 100)
        for gap in 0.05, 0.2, 0.6, 2, 6:
            value, found = above(rows.low - spread * gap)
            best = {name: np.where(value > top, found[name], best[name]) for name in best}
            top = np.maximum(top, value)
        return best

    def _feasible_start(self) -> Params:
        return {"loc": self.loc - self.scale / 8, "scale": 1.125 * self.scale}

    def _reparameterization(self, center: Real) -> Family:
        shape, scale = self.shape, self.scale
        return _ByBulk._unchecked({"shape": shape, "at": self.loc + scale, "width": scale / shape})

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        def exponential(found: Params) -> Params:
            return {"shape": 1.0, "scale": found["scale"], "loc": found["end"]}

        def gumbel(found: Params) -> Params:
            bulk = {"shape": 1e8, "at": found["loc"], "width": found["scale"]}
            return _ByBulk._unchecked(bulk).original.params

        limits = [
            Limit(
                "shape -> 1 (shifted exponential)",
                {},
                ShiftedExponential,
                exponential,
                None if fixed else ("shape", lambda u: 1 / (1 - u)),
            ),
            Limit(
                "shape -> infinity (Gumbel of minima)",
                {},
                GumbelOfMinima,
                gumbel,
                ("shape", lambda u: 1 / u),
            ),
        ]
        return limits[:1] if fixed == {"shape": 1} else [] if fixed else limits

    @classmethod
    def _needs_restart(cls, found: Params) -> Real:
        return (found["shape"] < 1.3) | (found["shape"] >= _FLAT)


class _ByBulk(Reparameterized):
    """By the place and width of the bulk, which the data fix however far away the threshold is."""

    shape: Numbers = parameter(POSITIVE, floor=1, ceiling=_FLAT)
    at: Numbers = parameter(REAL, unit="width")
    width: Numbers = parameter(POSITIVE)

    @cached
    def original(self) -> Weibull3:
        scale = self.width * self.shape
        return Weibull3._unchecked({"shape": self.shape, "scale": scale, "loc": self.at - scale})
