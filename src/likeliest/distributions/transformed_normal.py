"""Normal distributions of the log or logit of bounded values, as approximate posteriors."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.jets import branch, value_of
from likeliest.distributions.base import Distribution
from likeliest.distributions.domains import Domain
from likeliest.distributions.families.multivariate_normal import MultivariateNormal
from likeliest.distributions.families.normal import Normal
from likeliest.distributions.univariate import Univariate


class TransformedNormal(Univariate):
    """log(X - low) - log(high - X), without the term of an infinite end, is normal.

    >>> TransformedNormal(loc=0, scale=1, low=2, high=6).quantile(0.5).item()
    4.0
    """

    loc: float
    scale: float
    low: float
    high: float

    takes_jets = True

    @property
    def support(self) -> Domain:  # type: ignore[override]
        return Domain(self.low, self.high)

    @property
    def sd(self) -> Real:
        """The standard deviation."""
        return np.sqrt(self.variance)

    def log_density(self, x: Real) -> Real:
        return self._normal.log_density(self.support.link(x)) + self.support.log_link_slope(x)

    def log_tail(self, x: Real, upper: bool) -> Real:
        return self._normal.log_tail(self.support.link(x), upper)

    def inverse_cdf(self, p: Real) -> Real:
        return self.support.inverse_link(self.loc + self.scale * special.ndtri(p))

    def moments(self) -> tuple[Real, Real]:
        nodes, weights = _normal_nodes()
        values = self.support.inverse_link(self.loc + self.scale * nodes)
        mean = weights @ values
        return mean, weights @ (values - mean) ** 2

    @cached
    def _normal(self) -> Normal:
        return Normal(self.loc, self.scale)


class TransformedMultivariateNormal(Distribution):
    """Several `TransformedNormal` values, whose transforms are jointly normal."""

    normal: MultivariateNormal
    low: Floats
    high: Floats

    @cached
    def marginals(self) -> list[TransformedNormal]:
        """The distribution of each value alone."""
        normal = self.normal
        settings = normal.mean, np.sqrt(normal.variance), self.low, self.high
        return [TransformedNormal(*map(float, each)) for each in zip(*settings, strict=True)]

    @cached
    def cov(self) -> Floats:
        """The covariance of the values, by Gauss-Hermite quadrature over each pair."""
        nodes, weights = _normal_nodes()
        scales = np.sqrt(self.normal.variance)
        correlation = np.clip(self.normal.cov / np.outer(scales, scales), -1, 1)
        cov = np.empty(correlation.shape)
        for (i, j), r in np.ndenumerate(correlation):
            scores = nodes, r * nodes + np.sqrt(1 - r * r) * nodes[:, None]
            first, second = (
                it.support.inverse_link(it.loc + it.scale * z) - it.mean
                for it, z in zip((self.marginals[i], self.marginals[j]), scores, strict=True)
            )
            cov[i, j] = weights @ (first * second) @ weights
        return cov

    def _joint_log_density(self, *values: Real) -> Real:
        """The log density as a prior on several parameters, which may be jets."""
        pairs = [(it.support, x) for it, x in zip(self.marginals, values, strict=True)]
        total = self.normal._joint_log_density(*(domain.link(x) for domain, x in pairs))
        total = total + sum(domain.log_link_slope(x) for domain, x in pairs)
        return branch(np.isnan(value_of(total)), partial(np.float64, -np.inf), lambda: total)

    def logpdf(self, x: ArrayLike) -> Real:
        with np.errstate(all="ignore"):
            return self._joint_log_density(*np.moveaxis(np.asarray(x, dtype=float), -1, 0))

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        links = np.moveaxis(self.normal.draw(rng, size), -1, 0)
        pairs = zip(self.marginals, links, strict=True)
        return np.stack([it.support.inverse_link(link) for it, link in pairs], axis=-1)

    def moments(self) -> tuple[Real, Real]:
        return [it.mean for it in self.marginals], [it.variance for it in self.marginals]


def _normal_nodes() -> tuple[Floats, Floats]:
    nodes, weights = special.roots_hermitenorm(80)
    return nodes, weights / weights.sum()
