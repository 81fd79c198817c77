"""The beta-binomial family, for overdispersed successes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Real
from likeliest._numerics.caching import cached
from likeliest._numerics.jets import Jet, value_of
from likeliest._numerics.rows import Rows
from likeliest.distributions.base import Numbers
from likeliest.distributions.counts import CountFamily
from likeliest.distributions.domains import (
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    REAL,
    UP_TO_INFINITY,
    Domain,
)
from likeliest.distributions.families.binomial import Binomial
from likeliest.distributions.families.negative_binomial import log_negative_binomial
from likeliest.distributions.family import Family, Limit, Params, parameter
from likeliest.distributions.reparameterized import Reparameterized

_TRIALS = Binomial.parameters()["n"].domain
_MOST_TRIALS, _MOST_MASSES = 2000, 1 << 20  # for which a sum is quicker than quadrature
_BINOMIAL = 1e15  # a + b, at which no double can tell the masses from the binomial's


class BetaBinomial(CountFamily):
    """The beta-binomial distribution: P(k) = C(n, k) B(k + a, n - k + b) / B(a, b).

    Successes in n trials whose probability is drawn from Beta(a, b). The mean is n a / (a + b).
    Covariates act on a / (a + b), at a constant precision a + b. Data with no extra variation give
    the binomial, as a boundary.

    Parameters
    ----------
    n : int or array_like
        The number of trials, 1 or more. A fit takes it through `fixed`.
    a, b : float or array_like
        The shapes of the beta, above 0.

    Examples
    --------
    >>> round(BetaBinomial(n=4, a=1, b=1).pdf(2).item(), 12)
    0.2
    """

    n: Numbers = parameter(_TRIALS, kind="given")
    a: Numbers = parameter(POSITIVE, floor=1e-8, ceiling=1e9)
    b: Numbers = parameter(POSITIVE, floor=1e-8, ceiling=1e9)

    takes_jets = True

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        return 0, self.n

    @cached
    def _dispersed(self) -> "_ByDispersion":
        return _ByDispersion.of(self.n, self.a / self.b, self.a + self.b)

    def log_density(self, x: Real) -> Real:
        return self._dispersed.log_density(x)

    def log_tail(self, x: Real, upper: bool) -> Real:
        return self._dispersed.log_tail(x, upper)

    @property
    def _has_tails(self) -> bool:
        return False

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return Binomial._unchecked({"n": self.n, "p": rng.beta(self.a, self.b, size)}).draw(
            rng, size
        )

    def moments(self) -> tuple[Real, Real]:
        both = self.a + self.b
        mean = self.n * self.a / both
        return mean, mean * self.b / both * (both + self.n) / (both + 1)

    @classmethod
    def _regression_family(cls) -> type[Family]:
        return BetaBinomialByMean

    @classmethod
    def _support_given(cls, fixed: Params) -> Domain:
        return Binomial._support_given(fixed)

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        found = BetaBinomialByMean._unchecked(BetaBinomialByMean.start(rows, fixed)).original
        factor = fixed.get("a", found.a) / found.a * fixed.get("b", found.b) / found.b
        return {"n": found.n, "a": found.a * factor, "b": found.b * factor}

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        def back(found: Params) -> Params:
            a, b = (np.maximum(p * _BINOMIAL, 1 / _BINOMIAL) for p in (found["p"], 1 - found["p"]))
            return {"n": found["n"], "a": a, "b": b}

        limit = Limit(
            "a, b -> infinity (binomial)", fixed, Binomial, back, ("a", lambda u: (1 / u - 1) ** 2)
        )
        return [limit] if fixed.keys() == {"n"} else []

    @classmethod
    def _needs_restart(cls, found: Params) -> Real:
        a, b = found["a"], found["b"]
        return (np.maximum(a, b) > 1e8) | (np.minimum(a, b) < 1e-7)


class BetaBinomialByMean(Reparameterized):
    """The beta-binomial by the mean of its beta, and the precision a + b."""

    n: Numbers = parameter(_TRIALS, kind="given")
    mean: Numbers = parameter(FRACTION)
    precision: Numbers = parameter(UP_TO_INFINITY, limit="binomial")

    name = "beta_binomial"
    discrete = True
    support = BetaBinomial.support
    _advice = BetaBinomial._advice

    @cached
    def original(self) -> BetaBinomial:
        both = np.minimum(self.precision, _BINOMIAL)
        exact = _ByDispersion.of(self.n, self.mean / (1 - self.mean), self.precision)
        shapes = {"a": self.mean * both, "b": (1 - self.mean) * both}
        return BetaBinomial._unchecked({"n": self.n, **shapes, "_dispersed": exact})

    @classmethod
    def _from_original(cls, original: Family) -> Self:
        n, a, b = original.params.values()
        return cls._unchecked({"n": n, "mean": a / (a + b), "precision": a + b})

    @classmethod
    def _support_given(cls, fixed: Params) -> Domain:
        return Binomial._support_given(fixed)

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        # By the moments, through the correlation between two trials.
        n = fixed["n"]
        p = np.clip(rows.mean(rows.x / n), 1e-6, 1 - 1e-6)
        excess = rows.mean((rows.x - n * p) ** 2 / n) / (p * (1 - p)) - 1
        correlation = np.clip(np.nan_to_num(excess / np.mean(n - 1)), 0.01 / np.mean(n), 0.9)
        return {"n": n, "mean": p, "precision": 1 / correlation - 1}


class _ByDispersion(Family):
    """By log(a / b) and 1 / (a + b), in which the binomial is an ordinary point."""

    n: Numbers = parameter(_TRIALS, kind="given")
    log_odds: Numbers = parameter(REAL)
    dispersion: Numbers = parameter(NON_NEGATIVE)

    discrete = True
    support = BetaBinomial.support

    @classmethod
    def of(cls, n: Real, odds: Real, precision: Real) -> Self:
        return cls._unchecked({"n": n, "log_odds": np.log(odds), "dispersion": 1 / precision})

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        return 0, self.n

    def log_density(self, x: Real) -> Real:
        # The law of one negative binomial count, given its sum with another.

        def part(count: Real, share: Real) -> Real:
            return log_negative_binomial(count, self.n * share, self.dispersion / share)

        p, rest = special.expit(self.log_odds), special.expit(-self.log_odds)
        return self._within(x, x, part(x, p) + part(self.n - x, rest) - part(self.n, 1.0))

    def log_tail(self, x: Real, upper: bool) -> Real:
        """By adding up all the masses, if they are few enough and no tail underflows."""
        plain = self._without_jets
        shape = np.broadcast_shapes(np.shape(x), plain.batch_shape)
        if np.max(self.n) > _MOST_TRIALS or np.max(self.n) * plain._batch_size > _MOST_MASSES:
            return super().log_tail(x, upper)
        k = np.arange(np.max(self.n) + 1).reshape(-1, *(1,) * len(shape))
        # Each mass is the one before times a ratio of linear terms.
        before, left = np.clip(k - 1, 0, self.n - 1), np.maximum(self.n - k, 0)
        p, rest = special.expit(self.log_odds), special.expit(-self.log_odds)
        ratios = np.log(self.dispersion * before + p) - np.log(self.dispersion * left + rest)
        ratios = (ratios + np.log((left + 1) / (before + 1))) * ((k > 0) & (k <= self.n))
        logs = _mapped(ratios, partial(np.cumsum, axis=0))
        masses = np.exp(logs - value_of(logs).max(axis=0)) * (k <= self.n)
        place = np.broadcast_to(np.clip(np.nan_to_num(x), 0, self.n - 1), shape).astype(np.intp)

        def through(index: Real, terms: Real) -> Real:
            return np.take_along_axis(terms.cumsum(axis=0), index[None], axis=0)[0]

        below = _mapped(masses, partial(through, place))
        above = _mapped(masses, lambda terms: through(len(k) - 2 - place, terms[::-1]))
        if not np.all(np.minimum(value_of(below), value_of(above)) > 1e-140):
            return super().log_tail(x, upper)
        odds = below / above if upper else above / below
        return np.where(np.isnan(x), np.nan, 0) - np.log1p(odds)


def _mapped(terms: Real, linear: Callable[[Real], Real]) -> Real:
    """A linear map of an array, and of its derivatives if it has some."""
    if not isinstance(terms, Jet):
        return linear(terms)
    return terms.each(lambda entry: linear(np.broadcast_to(entry, terms.value.shape)))
