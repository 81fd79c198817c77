"""The joint conjugate prior of a multivariate normal's mean and covariance."""

from typing import Any, ClassVar

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.moments import Moments
from likeliest.distributions.base import Distribution
from likeliest.distributions.elliptical import Scatter
from likeliest.distributions.families.multivariate_normal import MultivariateNormal
from likeliest.distributions.families.multivariate_t import MultivariateT


class NormalInverseWishart(Distribution):
    """The conjugate prior of a multivariate normal's mean and covariance.

        cov ~ inverse Wishart(df, scale),  mean | cov ~ MultivariateNormal(mean, cov / count)

    A value of this distribution is a pair (mean, cov).

    Parameters
    ----------
    mean : array_like of shape (d,)
        The prior mean.
    count : float
        The prior sample size behind `mean`, above 0.
    df : float
        The degrees of freedom, above d - 1.
    scale : array_like of shape (d, d)
        The prior sum of squares and products, positive definite.

    Examples
    --------
    >>> prior = NormalInverseWishart(mean=[0, 0], count=1, df=5, scale=[[2, 0], [0, 2]])
    >>> prior.predictive().df.item()
    4.0
    """

    mean: Real
    count: float
    df: float
    scale: Real

    _covers: ClassVar = ("mean", "cov")

    def __post_init__(self) -> None:
        checked = MultivariateNormal(self.mean, self.scale)
        if not (0 < self.count < np.inf and checked.dimension - 1 < self.df < np.inf):
            raise ValueError("A normal-inverse-Wishart needs count above 0, and df above d - 1.")
        vars(self).update(
            mean=checked.mean, scale=checked.cov, count=float(self.count), df=float(self.df)
        )

    def logpdf(self, x: tuple[Floats, Floats]) -> Real:
        mean, cov = (np.asarray(part, dtype=float) for part in x)
        size = len(mean)
        spread = MultivariateNormal(mean, cov)._mahalanobis
        constant = self.df * (np.linalg.slogdet(self.scale)[1] - size * np.log(2)) / 2
        constant -= special.multigammaln(self.df / 2, size)
        trace = (self.scale * spread.precision).sum()
        wishart = -(self.df + size + 1) * spread.half_logdet - trace / 2
        return constant + wishart + MultivariateNormal(self.mean, cov / self.count).logpdf(mean)

    def _as_data(self) -> Scatter:
        """The pseudo-observations whose likelihood this density is."""
        size = len(self.mean)
        moments = Moments(np.full(size, self.count), self.mean, np.zeros(size), self.scale)
        return Scatter(self.df + size + 2, moments)

    def _updated(self, data: Scatter) -> "NormalInverseWishart":
        """The posterior after complete rows."""
        both = (data + self._as_data()).moments
        return NormalInverseWishart(both.mean, both.weight[0], self.df + data.weight, both.scatter)

    def predictive(self) -> MultivariateT:
        """The distribution of the next row."""
        df = self.df - len(self.mean) + 1
        return MultivariateT(df, self.mean, self.scale * (1 + 1 / self.count) / df)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        d = len(self.mean)
        bartlett = np.tril(rng.standard_normal((*size, d, d)), -1)
        diagonal = np.sqrt(rng.chisquare(self.df - np.arange(d), (*size, d)))
        bartlett += diagonal[..., None] * np.eye(d)
        root = np.linalg.cholesky(self.scale) @ np.linalg.inv(bartlett).mT
        noise = rng.standard_normal((*size, d)) / np.sqrt(self.count)
        return self.mean + np.matvec(root, noise), root @ root.mT

    def moments(self) -> tuple[Real, Real]:
        """Those of the mean."""
        spare_df = np.maximum(self.df - len(self.mean) - 1, 0)
        return self.mean, self.scale.diagonal() / (self.count * spare_df)
