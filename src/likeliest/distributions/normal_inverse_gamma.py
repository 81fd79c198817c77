"""The joint conjugate prior of a normal's mean and variance."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from likeliest._numerics.arrays import Floats, Real
from likeliest.distributions.base import Distribution, frozen
from likeliest.distributions.families.inverse_gamma import InverseGamma
from likeliest.distributions.families.normal import Normal
from likeliest.distributions.families.student_t import StudentT


class NormalInverseGamma(Distribution):
    """The conjugate prior of a normal's mean and variance.

        variance ~ InverseGamma(shape, scale),  mean | variance ~ Normal(mean, variance / count)

    A value of this distribution is a row (mean, variance).

    Parameters
    ----------
    mean : float
        The prior mean.
    count : float
        The prior sample size behind `mean`, above 0.
    shape : float
        Half the prior sample size behind the variance, above 0.
    scale : float
        Half the prior sum of squares, above 0.

    Examples
    --------
    >>> NormalInverseGamma(mean=10, count=1, shape=3, scale=6).predictive()
    StudentT(df=6, loc=10, scale=2)
    """

    mean: Real
    count: Real
    shape: Real
    scale: Real

    _covers: ClassVar = ("mean", "variance")

    def __post_init__(self) -> None:
        for name, value in self.params.items():
            object.__setattr__(self, name, frozen(value))
        if not (np.isfinite(self.mean) and 0 < self.count < np.inf):
            raise ValueError("A normal-inverse-gamma needs a finite mean and a count above 0.")
        InverseGamma(self.shape, self.scale)  # which checks those two

    def _joint_log_density(self, mean: Real, variance: Real) -> Real:
        """The log density at a mean and a variance, which may be jets."""
        given = Normal._unchecked({"mean": self.mean, "sd": np.sqrt(variance / self.count)})
        return self._variances._log_density_anywhere(variance) + given.log_density(mean)

    def logpdf(self, x: ArrayLike) -> Floats:
        """The log of the density.

        Parameters
        ----------
        x : array_like of shape (..., 2)
            Rows of (mean, variance).
        """
        mean, variance = np.moveaxis(np.asarray(x, dtype=float), -1, 0)
        with np.errstate(all="ignore"):
            return np.where(variance > 0, self._joint_log_density(mean, variance), -np.inf)[()]

    def predictive(self) -> StudentT:
        """The distribution of the next observation."""
        scale = np.sqrt(self.scale / self.shape * (1 + 1 / self.count))
        return StudentT(2 * self.shape, self.mean, scale)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        variance = self._variances.draw(rng, size)
        return np.stack([rng.normal(self.mean, np.sqrt(variance / self.count)), variance], axis=-1)

    def moments(self) -> tuple[Real, Real]:
        expected, spread = self._variances.moments()
        return [self.mean, expected], [expected / self.count, spread]

    @property
    def _variances(self) -> InverseGamma:
        return InverseGamma._unchecked({"shape": self.shape, "scale": self.scale})
