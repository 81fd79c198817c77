"""The negative binomial family, for overdispersed counts."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Real
from likeliest._numerics.differences import STEP
from likeliest._numerics.jets import Jet, branch, chain, differenced, value_of
from likeliest._numerics.rows import Rows
from likeliest._numerics.special import log_poisson, nonzero, polynomial, stirling_error, tabulated
from likeliest._numerics.tails import log_beta_tail, log_gamma_tail, moved_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.counts import CountFamily, poisson_draws
from likeliest.distributions.domains import NON_NEGATIVE, UP_TO_INFINITY
from likeliest.distributions.families.geometric import Geometric
from likeliest.distributions.families.poisson import Poisson
from likeliest.distributions.family import Limit, Params, parameter

_GAP = tuple((-1) ** k / (k + 2) for k in range(8))


class NegativeBinomial(CountFamily):
    """The negative binomial distribution: P(k) = C(k + size - 1, k) p^size (1 - p)^k.

    Here p = size / (size + mean). These are Poisson counts whose rate varies as a gamma, so that
    the variance is mean + mean² / size.

    Parameters
    ----------
    mean : float or array_like
        0 or more.
    size : float or array_like
        Above 0, and not necessarily whole. At infinity this is the Poisson.

    Examples
    --------
    >>> NegativeBinomial(mean=2, size=4).variance.item()
    3.0
    """

    mean: Numbers = parameter(NON_NEGATIVE)
    size: Numbers = parameter(UP_TO_INFINITY, limit="Poisson")

    takes_jets = True
    _other_starts = ({"size": 0.1}, {"size": 2.0})
    special_cases: ClassVar = {
        Geometric: lambda p: {"mean": (1 - p) / p, "size": 1},
        Poisson: lambda rate: {"mean": rate, "size": np.inf},
    }

    def log_density(self, x: Real) -> Real:
        return log_negative_binomial(x, self.mean, 1 / self.size)

    def log_tail(self, x: Real, upper: bool) -> Real:
        dispersion = 1 / self.size
        mean = value_of(self.mean)

        def value(spread: Real) -> Real:
            return branch(
                spread == 0,
                lambda: log_gamma_tail(x + 1, mean, not upper),
                lambda: log_beta_tail(x + 1, 1 / spread, np.log(spread * mean), not upper),
            )

        def slope(log_mean: Real) -> Real:  # P(X > x) is a cdf in log(mean), with this density
            growth = np.log1p(dispersion * x) - np.log1p(dispersion * np.exp(log_mean))
            return log_negative_binomial(x, np.exp(log_mean), dispersion) + log_mean + growth

        step = STEP * (value_of(dispersion) + 0.1 / (1 + mean + x))
        at_rest = differenced(value, [dispersion], [step], [(0, np.inf)])
        return moved_tail(at_rest, np.log(self.mean), slope, not upper)

    def _log_size_biased_tail(self, x: Real) -> Real:
        others = {"mean": self.mean * (1 + 1 / self.size), "size": self.size + 1}
        return self._unchecked(others)._log_tail_anywhere(x - 1, True)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        shape = np.minimum(self.size, 1e30)
        return poisson_draws(rng, rng.standard_gamma(shape, size) / shape * self.mean, size)

    def moments(self) -> tuple[Real, Real]:
        return self.mean, self.mean + self.mean**2 / self.size

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        mean = rows.mean(rows.x)
        excess = rows.mean(rows.x - mean, rows.x - mean) - mean
        size = mean**2 / np.maximum(excess, 0)
        if not fixed and np.all(size < 1000) and rows.x.size < 10_000:
            size = _polished_size(rows, mean, size)
        return {"mean": mean, "size": size}

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        return [Limit("mean = 0 (always 0)", {"mean": 0.0, "size": fixed.get("size", np.inf)})]


def _polished_size(rows: Rows, mean: Real, size: Real) -> Real:
    """Newton's steps on the score of the size alone, which leave little to search for."""

    def rise(function: Callable[[Real], Real]) -> Real:
        def shifted(count: Real) -> Real:
            return function(count + size)

        terms = shifted(rows.x) if np.ndim(size) else tabulated(shifted, rows.x)
        return rows.mean(terms) - function(size)

    for _ in range(4):
        slope = rise(special.psi) - np.log1p(mean / size)
        bend = rise(partial(special.zeta, 2)) + mean / (size * (size + mean))
        step = slope / np.abs(size * bend + 2 * slope)  # in 1 / size, relative to it
        size = size / (1 - np.minimum(np.maximum(step, -1), 0.5))
    return size


def log_negative_binomial(count: Real, mean: Real, dispersion: Real) -> Real:
    """A Poisson mass and corrections that vanish with the dispersion, 1 / size. Nothing cancels."""
    mu, alpha = value_of(mean), value_of(dispersion)
    grown, damped = 1 + alpha * count, 1 + alpha * mu
    miss = (count - mu) / damped
    t = alpha * miss
    ratio = grown / damped  # 1 + t
    log_ratio = np.log(ratio)
    # gap is (t - log(1 + t)) / t², and slope is its derivative.
    gap = np.asarray((t - log_ratio) / t / t)
    slope = np.asarray((1 / ratio - 2 * gap) / t)
    if np.count_nonzero(near := np.abs(t) < 0.01):
        series = polynomial(Jet.variable(np.asarray(t)[near], 0), _GAP)
        gap[near], slope[near] = series.value, series.first[0]
    value = log_poisson(count, mu * ratio, value_of(np.log(mean)) + log_ratio) - t * gap * miss
    if isinstance(mean, Jet) or isinstance(dispersion, Jet):
        # By hand, as a regression needs these for every row.
        fall, by_dispersion = mu / -damped, miss * gap * miss
        bends = {
            (0, 0): fall * ratio - miss,
            (0, 1): miss * fall,
            (1, 1): miss * miss * (slope * miss / damped) + 2 * fall * by_dispersion,
        }
        value = chain(value, (mean / nonzero(mu), dispersion), {0: miss, 1: by_dispersion}, bends)

    def without_mean(count: Real) -> Real:
        grown = 1 + dispersion * count
        return stirling_error(dispersion / grown) - stirling_error(dispersion) - 0.5 * np.log(grown)

    return value + (without_mean(count) if np.ndim(alpha) else tabulated(without_mean, count))
