"""The multivariate normal family."""

from typing import Any, Self

import numpy as np

from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.mahalanobis import Distances
from likeliest._numerics.special import LOG_ROOT_2PI
from likeliest.distributions.elliptical import Elliptical
from likeliest.distributions.families.normal import Normal


class MultivariateNormal(Elliptical):
    """The multivariate normal distribution.

        f(x) = exp(-(x - mean)' cov⁻¹ (x - mean) / 2) / sqrt(det(2 pi cov))

    A NaN in a row is a missing cell, and is integrated out.

    Parameters
    ----------
    mean : array_like of shape (d,)
        The mean of each column.
    cov : array_like of shape (d, d)
        The covariance, positive definite. Its estimate divides by n.

    Examples
    --------
    >>> MultivariateNormal(mean=[1, 2], cov=[[4, 1], [1, 9]]).variance.tolist()
    [4.0, 9.0]
    """

    mean: Real
    cov: Real

    _roles = ("mean", "cov")
    _exact_m_step = True
    _covariance = "cov"

    def _radial(self, rows: Distances) -> Real:
        return rows.squared * -0.5 - (rows.half_logdet + rows.dimensions * LOG_ROOT_2PI)

    def _first_marginal(self) -> Normal:
        """The distribution of the first column."""
        return Normal(self.mean[0], np.sqrt(self.cov[0, 0]))

    def _joint_log_density(self, *values: Real) -> Real:
        """The log density as a prior on several parameters, which may be jets."""
        gaps = [value - mean for value, mean in zip(values, self.mean, strict=True)]
        white = [
            sum(gap * w for gap, w in zip(gaps, row, strict=True))
            for row in self._mahalanobis.whitener
        ]
        return self.logpdf(self.mean) - 0.5 * sum(each * each for each in white)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return (
            self.mean + rng.standard_normal((*size, self.dimension)) @ self._mahalanobis.cholesky.T
        )

    def moments(self) -> tuple[Real, Real]:
        return self.mean, self.cov.diagonal()

    @classmethod
    def _start_at(cls, center: Floats, matrix: Floats) -> Self:
        return cls(center, matrix)
