"""The beta family, for proportions."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Real
from likeliest._numerics.caching import cached
from likeliest._numerics.jets import branch
from likeliest._numerics.rows import Rows
from likeliest._numerics.special import log_beta_kernel
from likeliest._numerics.tails import log_beta_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import FRACTION, POSITIVE
from likeliest.distributions.family import Family, Params, parameter
from likeliest.distributions.reparameterized import Reparameterized
from likeliest.distributions.summary import SufficientStatistics


class Beta(Family):
    """The beta distribution: f(x) = x^(a - 1) (1 - x)^(b - 1) / B(a, b) for 0 < x < 1.

    A model of proportions, and the conjugate prior of a probability. The mean is a / (a + b).
    Covariates act on that mean, at a constant precision a + b.

    Parameters
    ----------
    a : float or array_like
        The shape that governs the end at 0. Above 0.
    b : float or array_like
        The shape that governs the end at 1. Above 0.

    Examples
    --------
    >>> Beta(a=1, b=3).mean.item()
    0.25
    """

    a: Numbers = parameter(POSITIVE)
    b: Numbers = parameter(POSITIVE, per="a")

    support = FRACTION
    takes_jets = True
    _advice = "Give an exact 0 or 1 as censored at the limit of resolution."

    def log_density(self, x: Real) -> Real:
        return log_beta_kernel(x, 1 - x, self.a, self.b) - np.log(x) - np.log1p(-x)

    def _log_density_at_edge(self, x: Real) -> Real:
        powers = special.xlogy(self.a - 1, x) + special.xlog1py(self.b - 1, -x)
        return powers - special.betaln(self.a, self.b)

    def log_tail(self, x: Real, upper: bool) -> Real:
        return log_beta_tail(self.a, self.b, special.logit(x), upper)

    def inverse_cdf(self, p: Real) -> Real:
        return special.betaincinv(self.a, self.b, p)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return rng.beta(self.a, self.b, size)

    def moments(self) -> tuple[Real, Real]:
        both = self.a + self.b
        return self.a / both, self.a / both * self.b / both / (both + 1)

    @classmethod
    def _regression_family(cls) -> type[Family]:
        return BetaByMean

    @classmethod
    def _statistics(cls, rows: Rows, about: SufficientStatistics) -> Sequence[Real]:
        """The means of log(x / mean) and of log((1 - x) / (1 - mean))."""
        deviations = rows.x - about.mean
        rest = branch(
            1 - about.mean < 1e3 * (1 - about.high),
            lambda: np.log1p(deviations / (about.mean - 1)),
            lambda: np.log1p(-rows.x) - np.log1p(-about.mean),
        )
        excess = rows.total(deviations)  # not quite 0, as the mean is rounded
        left = rows.total(about.log_ratio(rows.x)) - excess / about.mean
        return left, rows.total(rest) + excess / (1 - about.mean)

    def _mean_log_density(self, data: SufficientStatistics) -> Real:
        left, right = data.statistics
        return self.log_density(data.mean) + (self.a - 1) * left + (self.b - 1) * right

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        return dict(zip("ab", _rough(cls._sufficient_statistics(rows)), strict=True))


class BetaByMean(Reparameterized):
    """The beta by its mean and its precision, a + b (Ferrari and Cribari-Neto, 2004)."""

    mean: Numbers = parameter(FRACTION)
    precision: Numbers = parameter(POSITIVE)

    name = "beta"
    support = FRACTION
    _advice = Beta._advice

    @cached
    def original(self) -> Beta:
        a, b = self.mean * self.precision, (1 - self.mean) * self.precision
        return Beta._unchecked({"a": a, "b": b})

    @classmethod
    def _from_original(cls, original: Family) -> Self:
        a, b = original.params["a"], original.params["b"]
        return cls._unchecked({"mean": a / (a + b), "precision": a + b})

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        return cls._from_original(Beta._unchecked(Beta.start(rows, {}))).params


def _rough(data: SufficientStatistics) -> tuple[Real, Real]:
    gap = -(data.mean * data.statistics[0] + (1 - data.mean) * data.statistics[1])
    both = 0.5 / gap + 0.5
    return both * data.mean, both * (1 - data.mean)
