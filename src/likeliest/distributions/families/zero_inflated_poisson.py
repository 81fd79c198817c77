"""The zero-inflated Poisson family."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import branch, value_of
from likeliest._numerics.rows import Rows
from likeliest.distributions.base import Numbers
from likeliest.distributions.counts import CountFamily
from likeliest.distributions.domains import NON_NEGATIVE, SHARE
from likeliest.distributions.families.poisson import Poisson
from likeliest.distributions.family import Limit, Params, parameter


class ZeroInflatedPoisson(CountFamily):
    """The zero-inflated Poisson distribution: P(k) = zero_prob [k = 0] + (1 - zero_prob) Q(k).

    Here Q is the Poisson mass, which gives zeros of its own (Lambert, 1992). The mean is (1 -
    zero_prob) rate.

    Parameters
    ----------
    zero_prob : float or array_like
        The share of extra zeros, from 0 up to but not including 1.
    rate : float or array_like
        The mean of the Poisson part, 0 or more.

    Examples
    --------
    >>> ZeroInflatedPoisson(zero_prob=0.25, rate=4).mean.item()
    3.0
    """

    zero_prob: Numbers = parameter(SHARE, limit="Poisson")
    rate: Numbers = parameter(NON_NEGATIVE)

    takes_jets = True
    special_cases: ClassVar = {Poisson: lambda rate: {"zero_prob": 0, "rate": rate}}

    @property
    def counts(self) -> Poisson:
        """The part that is not inflated."""
        return Poisson._unchecked({"rate": self.rate})

    def log_density(self, x: Real) -> Real:
        mass = self.counts.log_density(x)
        return branch(
            x == 0, lambda: self._inflated(-self.rate), lambda: np.log1p(-self.zero_prob) + mass
        )

    def log_tail(self, x: Real, upper: bool) -> Real:
        tail = self.counts.log_tail(x, upper)
        return np.log1p(-self.zero_prob) + tail if upper else self._inflated(tail)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return self.counts.draw(rng, size) * (rng.random(size) >= self.zero_prob)

    def moments(self) -> tuple[Real, Real]:
        mean = (1 - self.zero_prob) * self.rate
        return mean, mean * (1 + self.zero_prob * self.rate)

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        seen = rows.mean((rows.x > 0).astype(float))
        rate = among_seen = rows.mean(rows.x) / seen
        for _ in range(3):
            rate = -among_seen * np.expm1(-rate)
        return {"zero_prob": np.maximum(1 + seen / np.expm1(-rate), 0), "rate": rate}

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        held = {"zero_prob": fixed.get("zero_prob", 0.0), "rate": 0.0}
        return [Limit("rate = 0 (always 0)", held)]

    def _inflated(self, log_p: Real) -> Real:
        """log(zero_prob + (1 - zero_prob) p), in a form that has derivatives at zero_prob = 0."""
        return branch(
            value_of(log_p) > -30,
            lambda: log_p + np.log1p(self.zero_prob * np.expm1(-log_p)),
            lambda: np.logaddexp(np.log(self.zero_prob), np.log1p(-self.zero_prob) + log_p),
        )
