"""The von Mises family, for angles in radians."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from likeliest.distributions.domains import ANGLE, NON_NEGATIVE
from likeliest.distributions.family import Family, Limit, Params, parameter
from likeliest.distributions.summary import Summary
from likeliest.numerics.arrays import Real
from likeliest.numerics.inversion import first_reaching
from likeliest.numerics.jets import branch, value_of
from likeliest.numerics.rows import Rows
from likeliest.numerics.special import LOG_ROOT_2PI, log_i0e
from likeliest.numerics.tails import either_tail, moved_tail

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)


class VonMises(Family):
    """f(x) = exp(kappa cos(x - loc)) / (2 pi I0(kappa)).

    Any angle may be given, in any turn. The cdf runs from loc - pi to loc + pi, and `variance`
    is the circular variance.

    >>> round(VonMises(loc=1, kappa=2).cdf(1).item(), 12)
    0.5
    """

    loc: Real = parameter(ANGLE)
    kappa: Real = parameter(NON_NEGATIVE)

    takes_jets = True

    def log_density(self, x: Real) -> Real:
        return self._from_centre(x - self.loc)

    def log_tail(self, x: Real, upper: bool) -> Real:
        angle = x - self.loc
        turns = np.where(
            np.abs(value_of(angle)) <= np.pi + 1e-14, 0, np.round(value_of(angle) / (2 * np.pi))
        )
        angle = angle - 2 * np.pi * turns
        near = np.minimum(np.abs(value_of(angle)), np.pi)
        # Gauss-Legendre, outwards to where the density has fallen by exp(-40).
        fall = np.sin(near / 2) ** 2 + 20 / value_of(self.kappa)
        half = (2 * np.arcsin(np.sqrt(np.minimum(fall, 1))) - near) / 2
        level = np.sin(near / 2) ** 2
        area = sum(
            weight
            * np.exp(self.kappa * (2 * (level - np.sin((near + half * (1 + node)) / 2) ** 2)))
            for node, weight in zip(_NODES, _WEIGHTS, strict=True)
        )
        known = self._from_centre(near) + np.log(area * np.maximum(half, 0))
        at_rest = either_tail(known, value_of(angle) > 0, upper)
        return moved_tail(at_rest, angle, self._from_centre, upper)

    def log_between(self, lower: Real, upper: Real) -> Real:
        start, end = (
            np.round((each - value_of(self.loc)) / (2 * np.pi)) for each in (lower, upper)
        )
        return branch(
            start == end,
            lambda: Family.log_between(self, lower, upper),
            lambda: np.logaddexp(self.log_tail(lower, True), self.log_tail(upper, False)),
        )

    def inverse_cdf(self, p: Real) -> Real:
        edge = np.pi + 0 * (p + self.loc + self.kappa)
        centred = self.unchecked({"loc": 0.0, "kappa": self.kappa})
        return self.loc + first_reaching(
            lambda x: centred.log_tail(x, False) >= np.log(p), -edge, edge, False
        )

    def quantile(self, p: Any) -> Real:
        return np.clip(super().quantile(p), self.loc - np.pi, self.loc + np.pi)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        return self.loc + rng.vonmises(0, self.kappa, size)

    def moments(self) -> tuple[Real, Real]:
        return self.loc, 1 - special.i1e(self.kappa) / special.i0e(self.kappa)

    @classmethod
    def statistics(cls, rows: Rows, about: Summary) -> Sequence[Real]:
        """sin and 1 - cos of the angle from one of the data, so that neither cancels."""
        tangent = np.tan((rows.x - about.low) / 2)
        sine = 2 * tangent / (1 + tangent * tangent)
        return rows.total(sine), rows.total(sine, tangent)

    def mean_log_density(self, data: Summary) -> Real:
        direction, spread = _resultant(data)
        gap = np.sin((self.loc - direction) / 2) ** 2 * (2 - 2 * spread) + spread
        return -(self.kappa * gap + log_i0e(self.kappa) + 2 * LOG_ROOT_2PI)

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        direction, spread = _resultant(cls.summary_of(rows))
        return {"loc": direction, "kappa": _rough_kappa(spread)}

    @classmethod
    def solve(cls, data: Summary) -> Params | None:
        """I1(kappa) / I0(kappa) is the length of the mean vector."""
        direction, spread = _resultant(data)
        kappa = _rough_kappa(spread)
        for _ in range(8 if 1e-4 < spread < 0.999 else 0):
            length = special.i1e(kappa) / special.i0e(kappa)
            kappa += (step := (1 - spread - length) / (1 - length / kappa - length * length))
            if abs(step) < 1e-7 * kappa:  # that step squared the error
                return {"loc": ANGLE.tidy(direction), "kappa": kappa}
        return None

    @classmethod
    def limits(cls, fixed: Params) -> Sequence[Limit]:
        return [
            Limit("kappa = 0 (uniform on the circle)", {"loc": fixed.get("loc", 0.0), "kappa": 0.0})
        ]

    def _from_centre(self, angle: Real) -> Real:
        return self.kappa * np.sin(angle / 2) ** 2 * -2 - log_i0e(self.kappa) - 2 * LOG_ROOT_2PI


def _resultant(data: Summary) -> tuple[Real, Real]:
    """The mean direction, and 1 minus the length of the mean vector."""
    sine, versine = data.statistics
    spread = (versine * (2 - versine) - sine * sine) / (1 + np.hypot(sine, 1 - versine))
    return data.low + np.arctan2(sine, 1 - versine), spread


def _rough_kappa(spread: Real) -> Real:
    length = np.maximum(1 - spread, 1e-8)
    return length * (2 - length**2) / (spread * (1 + length))
