"""The binomial family."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import branch
from likeliest._numerics.special import log_beta_kernel
from likeliest._numerics.tails import log_beta_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.counts import LARGEST_EXACT_DRAW, CountFamily, poisson_draws
from likeliest.distributions.domains import PROBABILITY, Domain
from likeliest.distributions.family import Limit, Params, parameter
from likeliest.distributions.summary import SufficientStatistics


class Trials(CountFamily):
    """Successes in `n` trials of probability `p`: what the binomial and the Bernoulli share."""

    takes_jets = True

    @abstractmethod
    def _trials(self) -> tuple[Real, Real]:
        """n and p."""

    @property
    def _support_bounds(self) -> tuple[Real, Real]:
        return 0, self._trials()[0]

    def log_density(self, x: Real) -> Real:
        n, p = self._trials()

        def inner() -> Real:
            return log_beta_kernel(p, 1 - p, x, n - x) + np.log(n / (x * (n - x)))

        def outer() -> Real:
            return branch(x == 0, lambda: n * np.log1p(-p), lambda: n * np.log(p))

        return self._within(x, x, branch((x > 0) & (x < n), inner, outer))

    def log_tail(self, x: Real, upper: bool) -> Real:
        n, p = self._trials()
        return log_beta_tail(x + 1, n - x, np.log(p) - np.log1p(-p), not upper)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        n, p = self._trials()
        if np.any(n > LARGEST_EXACT_DRAW):
            # The rarer outcome is then Poisson or normal, to five digits or more.
            rare = np.minimum(p, 1 - p)
            normal = np.round(rng.normal(n * rare, np.sqrt(n * p * (1 - p)), size))
            counts = np.where(rare < 1e-8, poisson_draws(rng, n * rare, size), normal)
            return np.where(p <= 0.5, counts, n - counts)
        return rng.binomial(np.asarray(n, dtype=np.int64), p, size)

    def moments(self) -> tuple[Real, Real]:
        n, p = self._trials()
        return n * p, n * p * (1 - p)

    @classmethod
    def _support_given(cls, fixed: Params) -> Domain:
        return Domain(0, fixed.get("n", 1), closed=(True, True), whole=True)

    @classmethod
    def estimate(cls, data: SufficientStatistics, fixed: Params) -> Params:
        return {"p": data.mean / fixed.get("n", 1)}

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        return [Limit("p = 0 (no successes)", {"p": 0.0}), Limit("p = 1 (no failures)", {"p": 1.0})]


class Binomial(Trials):
    """The binomial distribution: P(k) = C(n, k) p^k (1 - p)^(n - k) for k = 0, ..., n.

    Successes in independent trials. The mean is n p and the variance n p (1 - p).

    Parameters
    ----------
    n : int or array_like
        The number of trials, 1 or more. A fit takes it through `fixed`.
    p : float or array_like
        The probability of success, from 0 to 1.

    Examples
    --------
    >>> Binomial(n=10, p=0.3).mean.item()
    3.0
    """

    n: Numbers = parameter(Domain(1, closed=(True, False), whole=True), kind="given")
    p: Numbers = parameter(PROBABILITY)

    def _trials(self) -> tuple[Real, Real]:
        return self.n, self.p
