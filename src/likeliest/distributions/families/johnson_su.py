"""Johnson's SU distribution: a normal after the skew or the heavy tails have been warped away."""

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.rows import Rows
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import POSITIVE, REAL
from likeliest.distributions.families.normal import Normal
from likeliest.distributions.family import Family, Params, parameter


class JohnsonSU(Family):
    """Johnson's SU distribution: F(x) = Phi((asinh((x - centre) / width) - loc) / scale).

    A model of skewed or heavy-tailed values of either sign (Johnson, 1949). It is like a normal
    near its center, and like a lognormal far from it.

    Parameters
    ----------
    centre : float or array_like
        The point about which x is transformed.
    width : float or array_like
        How far from that point the transform stays nearly linear. Above 0.
    loc : float or array_like
        The mean of the transformed values, which sets the skew.
    scale : float or array_like
        Their standard deviation, which sets the weight of the tails. Above 0.

    Examples
    --------
    >>> JohnsonSU(centre=3, width=2, loc=0, scale=1).cdf(3).item()
    0.5
    """

    centre: Numbers = parameter(REAL, unit="width")
    width: Numbers = parameter(POSITIVE)
    loc: Numbers = parameter(REAL, unit="scale")
    scale: Numbers = parameter(POSITIVE)

    takes_jets = True
    _ranked_from = np.inf
    _failure_hint = "It has no fit where the tails are as light as a normal's or a lognormal's."

    def log_density(self, x: Real) -> Real:
        u = (x - self.centre) / self.width
        return self._normal.log_density(np.arcsinh(u)) - np.log(self.width) - 0.5 * np.log1p(u * u)

    def log_tail(self, x: Real, upper: bool) -> Real:
        return self._normal.log_tail(np.arcsinh((x - self.centre) / self.width), upper)

    def inverse_cdf(self, p: Real) -> Real:
        return self.centre + self.width * np.sinh(self._normal.inverse_cdf(p))

    def moments(self) -> tuple[Real, Real]:
        spread = np.exp(self.scale**2)
        variance = np.expm1(self.scale**2) * (spread * np.cosh(2 * self.loc) + 1) / 2
        mean = self.centre + self.width * np.sqrt(spread) * np.sinh(self.loc)
        return mean, self.width**2 * variance

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        levels = np.array(rows.quantiles(*np.arange(1, 64) / 64))
        lower, middle, upper = levels[15::16]
        spread = np.where(upper > lower, upper - lower, rows.mean(np.abs(rows.x - middle)))
        # Values that span many orders of magnitude crowd at the centre, far from their median.
        gaps = np.where(levels[2:] > levels[:-2], levels[2:] - levels[:-2], np.inf)
        crowded = np.take_along_axis(levels[1:], gaps.argmin(axis=0, keepdims=True), 0)[0]
        usual, merit = cls._warped_at(rows, {"centre": middle, "width": spread / 2} | fixed)
        other, rival = cls._warped_at(rows, {"centre": crowded, "width": gaps.min(0) / 2} | fixed)
        better = np.greater(rival, merit)
        return {name: np.add(np.where(better, other[name], usual[name]), 0.0) for name in usual}

    @classmethod
    def _warped_at(cls, rows: Rows, given: Params) -> tuple[Params, Real]:
        """The best fit with this centre and width, and its mean log density less a constant."""
        centre, width = given["centre"], given["width"]
        warped = np.arcsinh((rows.x - centre) / width)
        loc = rows.mean(warped)
        scale = np.sqrt(rows.mean((warped - loc) ** 2))
        merit = -np.log(scale) - rows.mean(np.log(np.hypot(rows.x - centre, width)))
        return {"centre": centre, "width": width, "loc": loc, "scale": scale}, merit

    def _feasible_start(self) -> Params:
        return {"scale": 2 * self.scale}

    @property
    def _normal(self) -> Normal:
        return Normal._unchecked({"mean": self.loc, "sd": self.scale})
