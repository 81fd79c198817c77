"""The von Mises family, for angles in radians."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import Jet, branch, value_of
from likeliest._numerics.rows import Rows
from likeliest._numerics.runner import row_blocks
from likeliest._numerics.special import LOG_ROOT_2PI, log_i0e
from likeliest._numerics.tails import either_tail, moved_tail
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import ANGLE, NON_NEGATIVE
from likeliest.distributions.family import Family, Limit, Params, parameter
from likeliest.distributions.summary import SufficientStatistics

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)


class VonMises(Family):
    """The von Mises distribution: f(x) = exp(kappa cos(x - loc)) / (2 pi I0(kappa)).

    The counterpart of the normal for angles, which are radians in any turn. The cdf runs from loc -
    pi to loc + pi, and `variance` is the circular variance.

    Parameters
    ----------
    loc : float or array_like
        The mean direction.
    kappa : float or array_like
        The concentration, 0 or more. At 0 all directions are equally likely.

    Examples
    --------
    >>> round(VonMises(loc=1, kappa=2).cdf(1).item(), 12)
    0.5
    """

    loc: Numbers = parameter(ANGLE)
    kappa: Numbers = parameter(NON_NEGATIVE)

    takes_jets = True
    _circular = True
    _ranked_from = np.inf
    _objection = (
        "the values run from {low:.6g} to {high:.6g}, which looks like degrees or hours, and it "
        "needs radians. Convert degrees with np.radians(x). If they are radians, give "
        "x % (2 * np.pi)."
    )

    def log_density(self, x: Real) -> Real:
        return self._from_center(x - self.loc)

    def log_tail(self, x: Real, upper: bool) -> Real:
        angle = x - self.loc
        near = np.minimum(np.abs(value_of(angle)), np.pi)
        # Gauss-Legendre, outwards to where the density has fallen by exp(-40). The variable is
        # t = tan(angle / 4), in which the sine of half the angle is 2 t / (1 + t²).
        start = np.tan(near / 4)
        level = (2 * start / (1 + start * start)) ** 2
        fallen = np.minimum(level + 20 / value_of(self.kappa), 1)
        half = np.maximum(np.sqrt(fallen) / (1 + np.sqrt(1 - fallen)) - start, 0) / 2

        def area(nodes: slice) -> Real:
            t = start + np.multiply.outer(1 + _NODES[nodes], half)
            shrink = 2 / (1 + t * t)
            heights = np.exp((level - (t * shrink) ** 2) * (2 * self.kappa)) * shrink
            weighted = partial(np.tensordot, 2 * _WEIGHTS[nodes], axes=1)
            return heights.each(weighted) if isinstance(heights, Jet) else weighted(heights)

        total = sum(map(area, row_blocks(len(_NODES), np.size(half))))
        known = self._from_center(near) + np.log(total * half)
        at_rest = either_tail(known, value_of(angle) > 0, upper)
        return moved_tail(at_rest, angle, self._from_center, upper)

    def _turns(self, x: Real) -> Real:
        """How many whole turns lie between x and the one that the cdf runs over."""
        angle = x - value_of(self.loc)
        return np.where(np.abs(angle) <= np.pi + 1e-14, 0, np.round(angle / (2 * np.pi)))

    def _log_tail_anywhere(self, x: Real, upper: bool) -> Real:
        turns = np.nan_to_num(self._turns(x), posinf=0, neginf=0)
        return super()._log_tail_anywhere(x - 2 * np.pi * turns, upper)

    def _log_between(self, lower: Real, upper: Real) -> Real:
        tail = self._log_tail_anywhere
        return branch(
            (self._turns(lower) == self._turns(upper)) | np.isinf(upper - lower),
            lambda: Family._log_between(self, lower, upper),
            lambda: np.logaddexp(tail(lower, True), tail(upper, False)),
        )

    def _overlap(self, low: Real, high: Real) -> tuple[Real, Real]:
        """An arc of at most one turn. An open end is where the cdf starts or stops."""
        known = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high, self.loc))
        start = self.loc + 2 * np.pi * self._turns(known) - np.pi
        low = np.where(np.isfinite(low), low, start)
        return low, np.minimum(high, np.where(np.isfinite(high), low, start) + 2 * np.pi)

    def inverse_cdf(self, p: Real) -> Real:
        # sqrt(kappa) 2 sin(angle / 2) is nearly normal, and at kappa = 0 the angle is uniform.
        sine = np.clip(special.ndtri(p) / (2 * np.sqrt(self.kappa)), -0.99, 0.99)
        flat = np.pi * (2 * p - 1)
        guess = np.sign(flat) * np.minimum(np.abs(flat), np.nan_to_num(2 * np.arcsin(np.abs(sine))))
        centered = self._unchecked({"loc": 0.0, "kappa": self.kappa})
        angle = centered._polished_quantile(p + 0 * guess, guess)
        return np.add(self.loc, np.where(np.abs(angle) > np.pi, ANGLE.tidy(angle), angle))

    def _quantile_ends(self) -> tuple[Real, Real]:
        return self.loc - np.pi, self.loc + np.pi

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return self.loc + rng.vonmises(0, self.kappa, size)

    def moments(self) -> tuple[Real, Real]:
        return self.loc, 1 - special.i1e(self.kappa) / special.i0e(self.kappa)

    def _integrated_moments(self) -> tuple[Real, Real]:
        """The circular ones, for a subclass. On a circle, the trapezoid rule converges fast."""
        angles = np.linspace(-np.pi, np.pi, 4097)[1:].reshape(-1, *[1] * len(self.batch_shape))
        mean = 2 * np.pi * (self.pdf(self.loc + angles) * np.exp(1j * angles)).mean(axis=0)
        return self.loc + np.angle(mean), 1 - np.abs(mean)

    @classmethod
    def _objects_to(cls, rows: Rows, stated: Params) -> Real:
        """Values as large as degrees pass only if they bunch at one angle over several turns."""
        data = cls._sufficient_statistics(rows)
        length = 1 - _resultant(data)[1]
        bunched = (length > 0.4) & (data.weight * length**2 > 5)  # Rayleigh's test, at 1%
        round_numbers = rows.mean(np.abs(rows.x % 0.25)) == 0
        radians = bunched & (data.high - data.low > 4 * np.pi) & ~round_numbers
        return _as_large_as_degrees(data) & ~radians

    @classmethod
    def _statistics(cls, rows: Rows, about: SufficientStatistics) -> Sequence[Real]:
        """sin and 1 - cos of the angle from one of the data, so that neither cancels."""
        tangent = np.tan((rows.x - about.low) / 2)
        sine = 2 * tangent / (1 + tangent * tangent)
        return rows.total(sine), rows.total(sine, tangent)

    def _mean_log_density(self, data: SufficientStatistics) -> Real:
        direction, spread = _resultant(data)
        gap = np.sin((self.loc - direction) / 2) ** 2 * (2 - 2 * spread) + spread
        return -(self.kappa * gap + log_i0e(self.kappa) + 2 * LOG_ROOT_2PI)

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        direction, spread = _resultant(cls._sufficient_statistics(rows))
        return {"loc": direction, "kappa": _rough_kappa(spread)}

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        held = {"loc": fixed.get("loc", 0.0), "kappa": 0.0}
        return [Limit("kappa = 0 (uniform on the circle)", held)]

    def _from_center(self, angle: Real) -> Real:
        return self.kappa * np.sin(angle / 2) ** 2 * -2 - log_i0e(self.kappa) - 2 * LOG_ROOT_2PI


def _as_large_as_degrees(data: SufficientStatistics) -> Real:
    largest = np.maximum(-data.low, data.high)
    return (largest > 4 * np.pi) & (largest <= 720)


def _resultant(data: SufficientStatistics) -> tuple[Real, Real]:
    """The mean direction, and 1 minus the length of the mean vector."""
    sine, versine = data.statistics
    spread = (versine * (2 - versine) - sine * sine) / (1 + np.hypot(sine, 1 - versine))
    return data.low + np.arctan2(sine, 1 - versine), spread


def _rough_kappa(spread: Real) -> Real:
    length = np.maximum(1 - spread, 1e-8)
    return length * (2 - length**2) / (spread * (1 + length))
