"""The Cauchy family."""

from collections.abc import Sequence

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import value_of
from likeliest._numerics.special import log1p_square_over
from likeliest._numerics.tails import either_tail, moved_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE, REAL
from likeliest.distributions.family import parameter
from likeliest.distributions.location_scale import LocationScale


class Cauchy(LocationScale):
    """The Cauchy distribution: f(x) = 1 / (pi scale (1 + z²)), with z = (x - loc) / scale.

    Its tails are so heavy that it has no mean or variance.

    Parameters
    ----------
    loc : float or array_like
        The center, which is the median.
    scale : float or array_like
        Half the distance between the quartiles, above 0.

    Examples
    --------
    >>> round(Cauchy(loc=0, scale=2).cdf(2).item(), 12)
    0.75
    """

    loc: Numbers = parameter(REAL, unit="scale")
    scale: Numbers = parameter(POSITIVE)

    def _standard_density(self, z: Real) -> Real:
        return -np.log(np.pi) - log1p_square_over(z, 1.0)

    def _standard_tail(self, z: Real, upper: bool) -> Real:
        above = value_of(z) > 0
        angle = np.arctan2(1, np.abs(value_of(z)))
        at_rest = either_tail(np.log(angle / np.pi), above, upper)
        return moved_tail(at_rest, z, self._standard_density, upper)

    def _standard_quantile(self, p: Real) -> Real:
        outer = np.sign(p - 0.5) / np.tan(np.pi * np.minimum(p, 1 - p))
        return np.where(np.abs(p - 0.5) < 0.25, np.tan(np.pi * (p - 0.5)), outer)

    def moments(self) -> tuple[Real, Real]:
        return np.nan * self.loc, np.nan * self.scale

    @classmethod
    def _peaks_at_data(cls, free: Sequence[str]) -> bool:
        return "scale" not in free  # with both free, there is a single peak (Copas, 1975)
