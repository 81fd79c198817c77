"""Invert a rising function by bisection over the doubles themselves, so no scale need be known."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from likeliest._numerics.arrays import Floats, Mask, Real

_MAGNITUDE = np.int64(0x7FFF_FFFF_FFFF_FFFF)


def bisect(reached: Callable[[Floats], Mask], low: Real, high: Real, whole: bool) -> Floats:
    """The smallest x in (low, high] with `reached(x)`, or `high`. If `whole`, x is an integer.

    >>> float(bisect(lambda x: x * x >= 1e-200, np.float64(0), np.inf, whole=False))
    1e-100
    """
    below, above = (_rank(each) for each in np.broadcast_arrays(low, high))
    while True:
        middle = (below >> 1) + (above >> 1) + (below & above & 1)
        settled = middle <= below  # at once, where the range is empty
        if whole:
            settled |= np.floor(_number(above)) - np.floor(_number(below)) <= 1
        if settled.all():
            return np.floor(_number(above)) if whole else _number(above)
        beyond = reached(_number(middle))
        below = np.where(beyond | settled, below, middle)
        above = np.where(beyond & ~settled, middle, above)


def gallop(
    reached: Callable[[Floats], Mask], guess: Floats, low: Real, high: Real, spared: float
) -> Floats:
    """The smallest integer in [low, high] with `reached(x)`, by growing steps from a guess.

    It stops once only the share `spared` of the searches are unfinished, and gives NaN for those.

    >>> float(gallop(lambda k: k * k >= 1000, np.array(3.0), 0, np.inf, 0))
    32.0
    """
    x: Floats = np.clip(np.round(np.nan_to_num(guess, posinf=0, neginf=0)), low, high)
    below, above, step = low - 1.0, high, np.maximum(np.spacing(np.abs(x)), 1)
    while True:
        beyond = reached(x)
        below, above = np.where(beyond, below, x), np.where(beyond, x, above)
        # A bracket that spans orders of magnitude is halved in those.
        geometric = np.sqrt(np.maximum(below, 1)) * np.sqrt(np.abs(above))
        middle = np.floor(np.where(above / 4 > geometric, geometric, below / 2 + above / 2))
        further = np.where(beyond, np.maximum(x - step, middle), np.minimum(x + step, middle))
        unsettled = (below < further) & (further < above)
        if np.count_nonzero(unsettled) <= spared * unsettled.size:
            return np.where(unsettled, np.nan, above)
        x, step = np.where(unsettled, further, x), 4 * step


def find_root(
    drop: Callable[[float], float],
    limit: float,
    inner: tuple[float, float],
    outer: tuple[float, float],
    precision: float = 1e-10,
) -> float:
    """Where a fall that grows about like a square reaches `limit`, between two (place, fall).

    The result is a place at which `drop` was called, or the inner one.
    """

    def excess(fall: float) -> float:
        return float(np.sqrt(np.clip(np.nan_to_num(fall, nan=1e6), 0, 1e6)) - np.sqrt(limit))

    near, below = inner[0], excess(inner[1])
    far, above = outer[0], excess(outer[1])
    tolerance = precision * abs(far - near)
    for attempt in range(200):  # the secant method, falling back on bisection
        halve = above > 100 or attempt % 4 == 3
        middle = (near + far) / 2 if halve else near - below * (far - near) / (above - below)
        here = excess(drop(middle))
        if abs(here) < 1e-7:
            return middle
        if here < 0:
            near, below = middle, here
        else:
            far, above = middle, here
        if abs(far - near) < tolerance:
            break
    return near


def _rank(x: Real) -> NDArray[np.int64]:
    """Each double's place in the order of all doubles. `_number` is the inverse."""
    bits = np.array(x, dtype=np.float64).view(np.int64)
    return np.where(bits < 0, -(bits & _MAGNITUDE), bits)


def _number(rank: NDArray[np.int64]) -> Floats:
    number: Floats = np.copysign(np.asarray(np.abs(rank)).view(np.float64), rank)
    return number
