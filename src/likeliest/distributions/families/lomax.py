"""The Lomax family."""

from collections.abc import Sequence

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.rows import Rows
from likeliest._numerics.tails import either_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import NON_NEGATIVE, POSITIVE
from likeliest.distributions.families.exponential import Exponential
from likeliest.distributions.families.generalized_pareto import GeneralizedPareto
from likeliest.distributions.family import Family, Limit, Params, parameter


class Lomax(Family):
    """The Lomax (Pareto type II) distribution: F(x) = 1 - (1 + x / scale)^-shape for x >= 0.

    An exponential whose rate varies as a gamma, and a model of claims. The mean is scale / (shape -
    1), and infinite up to shape 1. Data with a lighter tail give the exponential, as a boundary.

    Parameters
    ----------
    shape : float or array_like
        The power of the tail, above 0.
    scale : float or array_like
        Above 0.

    Examples
    --------
    >>> Lomax(shape=3, scale=4).mean.item()
    2.0
    """

    shape: Numbers = parameter(POSITIVE, ceiling=1e6)
    scale: Numbers = parameter(POSITIVE, per="shape")

    support = NON_NEGATIVE
    takes_jets = True
    _other_starts = ({"shape": 0.25}, {"shape": 1.0}, {"shape": 20.0})
    _ranked_from = np.inf  # the generalized Pareto gives the same fit

    def log_density(self, x: Real) -> Real:
        return np.log(self.shape / self.scale) - (self.shape + 1) * np.log1p(x / self.scale)

    def log_tail(self, x: Real, upper: bool) -> Real:
        return either_tail(np.log1p(x / self.scale) * -self.shape, True, upper)

    def inverse_cdf(self, p: Real) -> Real:
        return self.scale * np.expm1(-np.log1p(-p) / self.shape)

    def moments(self) -> tuple[Real, Real]:
        mean = self.scale / np.maximum(self.shape - 1, 0)
        return mean, mean**2 * self.shape / np.maximum(self.shape - 2, 0)

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        held = {"shape": 1 / fixed["shape"]} if "shape" in fixed else {}
        found = GeneralizedPareto.start(rows, {"loc": 0.0} | held)
        shape = fixed.get("shape", 1 / np.maximum(found["shape"], 0.1))
        return {"shape": shape, "scale": found["scale"] * shape}

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        def back(found: Params) -> Params:
            return {"shape": 1e15, "scale": 1e15 / found["rate"]}

        approach = "shape", lambda u: 1 / u - 1
        limit = Limit("shape -> infinity (exponential)", {}, Exponential, back, approach)
        return [] if fixed else [limit]

    @classmethod
    def _needs_restart(cls, found: Params) -> Real:
        return found["shape"] > 1e5
