"""The logistic family."""

from typing import Any

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import branch
from likeliest._numerics.rows import Rows
from likeliest._numerics.special import LOG_2, softplus
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE, REAL
from likeliest.distributions.family import Params, parameter
from likeliest.distributions.hooks import uniform_levels
from likeliest.distributions.location_scale import LocationScale


class StandardLogistic(LocationScale):
    """The law of z that the logistic and the log-logistic share."""

    def _standard_density(self, z: Real) -> Real:
        return z - 2 * softplus(z)

    def _standard_tail(self, z: Real, upper: bool) -> Real:
        return -softplus(z if upper else -z)

    def _standard_quantile(self, p: Real) -> Real:
        return special.logit(p)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        p = uniform_levels(rng, size)
        return self._unstandardize(np.log(p / (1 - p)))


class Logistic(StandardLogistic):
    """The logistic distribution: F(x) = 1 / (1 + exp(-(x - loc) / scale)).

    Like a normal with exponential tails. The variance is (pi scale)² / 3.

    Parameters
    ----------
    loc : float or array_like
        The center, which is the median.
    scale : float or array_like
        The spread, above 0.

    Examples
    --------
    >>> Logistic(loc=5, scale=2).cdf(5).item()
    0.5
    """

    loc: Numbers = parameter(REAL, unit="scale")
    scale: Numbers = parameter(POSITIVE)

    def moments(self) -> tuple[Real, Real]:
        return self.loc, (np.pi * self.scale) ** 2 / 3

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        # From the mean deviation, and then by Newton's steps, which leave little to search for.
        center = rows.sum / rows.weight
        unit = rows.mean(np.abs(rows.x - center)) / LOG_2
        y = (rows.x - center) / unit
        shift, slope = 0.0, 1.0  # z / 2 = slope y - shift, in which the likelihood is concave
        for _ in range(0 if fixed else 3):
            pull = np.tanh(slope * y - shift)
            flat = 1 - pull * pull
            a = rows.mean(flat)
            b = rows.mean(flat, y)
            c = rows.mean(flat * y, y) + 0.5 / slope**2
            by_shift = rows.mean(pull)
            by_slope = 0.5 / slope - rows.mean(pull, y)
            shift = shift + (c * by_shift + b * by_slope) / (a * c - b * b)
            slope = slope + (b * by_shift + a * by_slope) / (a * c - b * b)
        sound = (np.abs(shift) < 1) & (slope > 0.3)  # outliers can throw those steps
        shift = branch(sound, lambda: shift, lambda: 0.0)
        slope = branch(sound, lambda: slope, lambda: 1.0)
        return {"loc": center + unit * shift / slope, "scale": unit / (2 * slope)}
