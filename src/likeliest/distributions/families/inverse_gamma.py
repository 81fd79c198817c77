"""The inverse gamma family."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Real
from likeliest._numerics.rows import Rows
from likeliest._numerics.special import log_gamma_kernel, log_gap
from likeliest._numerics.tails import log_gamma_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE
from likeliest.distributions.families.gamma import shape_from_gap
from likeliest.distributions.family import Family, Params, parameter
from likeliest.distributions.location_scale import LogLocationScale
from likeliest.distributions.summary import SufficientStatistics


class InverseGamma(Family):
    """The inverse gamma distribution: f(x) = y^shape exp(-y) / (x Gamma(shape)), y = scale / x.

    The reciprocal of a gamma variable, and the conjugate prior of a variance. The mean is scale /
    (shape - 1), and infinite up to shape 1.

    Parameters
    ----------
    shape : float or array_like
        The power of the upper tail, above 0.
    scale : float or array_like
        Above 0.

    Examples
    --------
    >>> InverseGamma(shape=3, scale=4).mean.item()
    2.0
    """

    shape: Numbers = parameter(POSITIVE)
    scale: Numbers = parameter(POSITIVE, per="shape")

    support = POSITIVE
    takes_jets = True
    _advice = LogLocationScale._advice

    def log_density(self, x: Real) -> Real:
        return log_gamma_kernel(self.shape, log_gap(self.scale / x, self.shape)) - np.log(x)

    def log_tail(self, x: Real, upper: bool) -> Real:
        return log_gamma_tail(self.shape, self.scale / x, not upper)

    def inverse_cdf(self, p: Real) -> Real:
        return self.scale / special.gammainccinv(self.shape, p)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return self.scale / rng.standard_gamma(self.shape, size)

    def moments(self) -> tuple[Real, Real]:
        mean = self.scale / np.maximum(self.shape - 1, 0)
        return mean, mean**2 / np.maximum(self.shape - 2, 0)

    @classmethod
    def _statistics(cls, rows: Rows, about: SufficientStatistics) -> Sequence[Real]:
        return rows.total((about.mean - rows.x) / rows.x), rows.total(about.log_ratio(rows.x))

    def _mean_log_density(self, data: SufficientStatistics) -> Real:
        harmonic_mean, gap = _reciprocals(data)
        kernel = log_gamma_kernel(self.shape, log_gap(self.scale / harmonic_mean, self.shape) + gap)
        return kernel - (np.log(data.mean) + data.statistics[1])

    @classmethod
    def estimate(cls, data: SufficientStatistics, fixed: Params) -> Params | None:
        if "scale" in fixed:
            return None
        harmonic_mean, gap = _reciprocals(data)
        shape = fixed["shape"] if fixed else shape_from_gap(gap)
        return {"shape": shape, "scale": shape * harmonic_mean}


def _reciprocals(data: SufficientStatistics) -> tuple[Real, Real]:
    """1 / mean(1 / x), and log(mean(1 / x)) - mean(log(1 / x))."""
    excess, log_ratio = data.statistics
    return data.mean / (1 + excess), np.log1p(excess) + log_ratio
