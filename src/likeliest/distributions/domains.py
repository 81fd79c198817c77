"""Where a value or a parameter may lie, and how a search moves a parameter within that."""

from dataclasses import dataclass

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.jets import Jet, value_of


@dataclass(frozen=True)
class Domain:
    """An interval in which a value or a parameter may lie.

    The common ones are `REAL`, `POSITIVE`, `NON_NEGATIVE`, `FRACTION` and `COUNTS`.

    Parameters
    ----------
    low, high : float
        The ends, which are infinite by default.
    closed : (bool, bool), default (False, False)
        Whether each end belongs to the interval.
    whole : bool, default False
        Whether only whole numbers belong to it.

    Examples
    --------
    >>> str(Domain(0, 1)), str(COUNTS)
    ('above 0 and below 1', 'whole and 0 or more')
    """

    low: Real = -np.inf
    high: Real = np.inf
    closed: tuple[bool, bool] = (False, False)
    whole: bool = False

    def contains(self, x: Real) -> Real:
        """Whether each value lies inside.

        Parameters
        ----------
        x : float or array_like
            The values.
        """
        inside = self.spans(x, x)
        return inside & (x == np.floor(x)) if self.whole else inside

    def spans(self, least: Real, most: Real) -> Real:
        """Whether both ends of a range lie inside, whole or not.

        Parameters
        ----------
        least, most : float or array_like
            The ends of the range.
        """
        above = least >= self.low if self.closed[0] else least > self.low
        return above & (most <= self.high if self.closed[1] else most < self.high)

    @property
    def middle(self) -> Real:
        """Some value well inside."""
        if self.low == -np.inf:
            return np.float64(0 if self.high == np.inf else self.high - 1)
        return np.float64(self.low + 1 if self.high == np.inf else (self.low + self.high) / 2)

    def move(self, origin: Real, step: Real) -> Real:
        """A step in a coordinate that puts the ends infinitely far, as a search takes it.

        Parameters
        ----------
        origin : float or array_like
            Where to start, inside the domain.
        step : float or array_like
            The change in `coordinate`.
        """
        if self.high == np.inf:
            if self.low == -np.inf:
                return step + origin
            grown = np.exp(step)
            return grown * origin if self.low == 0 else grown * (origin - self.low) + self.low
        if self.low == -np.inf:
            return self.high - np.exp(-step) * (self.high - origin)
        odds = np.exp(step) * ((origin - self.low) / (self.high - origin))
        return odds / (odds + 1) * (self.high - self.low) + self.low

    def coordinate(self, value: Real) -> Real:
        """The coordinate in which `move` takes its steps.

        Parameters
        ----------
        value : float or array_like
            Values inside the domain.
        """
        return self.link(value)

    def link(self, value: Real) -> Real:
        """log(value - low) - log(high - value), without the term of an infinite end.

        Parameters
        ----------
        value : float or array_like
            Values inside the domain.
        """
        if self.low == -np.inf and self.high == np.inf:
            return value
        rise = np.log(value - self.low) if self.low > -np.inf else 0
        return rise - (np.log(self.high - value) if self.high < np.inf else 0)

    def inverse_link(self, link: Real) -> Real:
        """The value that has this `link`.

        Parameters
        ----------
        link : float or array_like
            Any numbers.
        """
        return Domain.move(self, self.middle, link)

    def log_link_slope(self, value: Real) -> Real:
        """The log of the derivative of `link`.

        Parameters
        ----------
        value : float or array_like
            Values inside the domain.
        """
        slopes = [1 / (value - self.low)] if self.low > -np.inf else []
        slopes += [1 / (self.high - value)] if self.high < np.inf else []
        return np.log(sum(slopes)) if slopes else 0.0

    def tidy(self, value: Real) -> Real:
        """The usual way to write a value, such as an angle between -pi and pi.

        Parameters
        ----------
        value : float or array_like
            Values inside the domain.
        """
        return value

    def __str__(self) -> str:
        words = ["whole"] if self.whole else []
        if np.ndim(self.low) == 0 and self.low > -np.inf:
            words.append(f"{self.low:g} or more" if self.closed[0] else f"above {self.low:g}")
        if np.ndim(self.high) == 0 and self.high < np.inf:
            words.append(f"{self.high:g} or less" if self.closed[1] else f"below {self.high:g}")
        return " and ".join(words) or "finite"


class _ReachesInfinity(Domain):
    """Searched through the reciprocal, in which infinity is an ordinary point: 0."""

    def move(self, origin: Real, step: Real) -> Real:
        reciprocal = np.expm1(np.log1p(1 / origin) - step)
        if isinstance(reciprocal, Jet):
            return 1 / reciprocal
        return 1 / np.maximum(reciprocal, 0.0)

    def coordinate(self, value: Real) -> Real:
        return -np.log1p(1 / np.asarray(value, dtype=float))


class _ReachesZero(Domain):
    """A probability whose search may arrive at 0, though never at 1."""

    def move(self, origin: Real, step: Real) -> Real:
        return 0.0 - np.expm1(np.log1p(-origin) - step)

    def coordinate(self, value: Real) -> Real:
        return -np.log1p(-value)


class _Angle(Domain):
    def tidy(self, value: Real) -> Real:
        turns = np.ceil((value_of(value) - np.pi) / (2 * np.pi))
        return value - 2 * np.pi * turns


REAL = Domain()
ANGLE = _Angle()
POSITIVE = Domain(0)
NON_NEGATIVE = Domain(0, closed=(True, False))
POSITIVE_OR_INFINITE = Domain(0, closed=(False, True))
UP_TO_INFINITY = _ReachesInfinity(0, closed=(False, True))
FRACTION = Domain(0, 1)
PROBABILITY = Domain(0, 1, closed=(True, True))
SHARE = _ReachesZero(0, 1, closed=(True, False))
COUNTS = Domain(0, closed=(True, False), whole=True)
