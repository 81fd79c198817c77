"""The grid on which values were recorded, as the values themselves show it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from likeliest._numerics.arrays import Floats, Integers, Real

_FIRST_LOOK = 2000  # so many values settle that a long sample is on no grid
_MOST_STEPS_IN_A_GAP = 1000
_LONGEST_SPECTRUM = 20_000


@dataclass(frozen=True)
class Rounding:
    """To the nearest `origin + k * step`, or to significant `digits` where that is coarser."""

    step: float
    origin: float = 0.0
    digits: float = np.inf

    @classmethod
    def of(cls, values: Floats) -> "Rounding | None":
        """How these finite values were rounded, if they were."""
        step = rounding_step(values)
        x = np.unique(values[values != 0])
        if not len(x):
            return None
        for digits in range(1, 6):
            figures = cls(step or 0.0, 0.0, digits)
            unit = figures.width(x)
            if np.allclose(figures.nearest(x), x, rtol=2e-7, atol=0):
                # The zeros that end the larger values must be too many for chance.
                if np.log10(unit / (step or unit.min())).sum() >= 2:
                    return figures
                break
        if step is None:
            return None
        middle = x[len(x) // 2]  # a converted reading may be a little off its grid
        off_grid = (x - middle) - step * np.rint((x - middle) / step)
        return cls(step, float(middle + off_grid.mean()))

    def width(self, x: Real) -> Real:
        """The distance between neighbouring readings around x."""
        with np.errstate(divide="ignore"):
            decade = np.floor(np.log10(np.abs(x)))
        return np.fmax(self.step, 10 ** (decade + 1 - self.digits))

    def nearest(self, x: Real) -> Real:
        """The reading that x gives."""
        width = self.width(x)
        return self.origin + width * np.rint((x - self.origin) / width)

    def above(self, x: Real) -> Real:
        """The upper edge of the cell that holds x."""
        reading = self.nearest(x)
        return reading + self.width(reading + 1e-9 * np.abs(reading)) / 2

    def below(self, x: Real) -> Real:
        """The lower edge of the cell that holds x."""
        return -self.mirrored().above(-x)

    def mirrored(self) -> "Rounding":
        """The rounding of the negated values."""
        return replace(self, origin=-self.origin)


def rounding_step(values: ArrayLike) -> float | None:
    """The step of the coarsest even grid that holds the finite values, or None if none does.

    The grid need not pass through 0, so a value x stands for x - step/2 to x + step/2. A grid
    that could be chance is passed over: 1.2, 1.9 and 3.3 have the step 0.1, not 0.7.
    """
    x = np.asarray(values, dtype=float).ravel()
    x = x[np.isfinite(x)]
    if len(x) > 2 * _FIRST_LOOK:
        few = x[:: len(x) // _FIRST_LOOK]
        if len(np.unique(few)) > _FIRST_LOOK / 2 and rounding_step(few) is None:
            return None
    distinct = np.unique(x)
    if not distinct.any():
        return None
    noise = _precision(distinct) * np.abs(distinct).max()
    unit = _last_decimal(distinct, noise)
    if unit is None:
        return _common_step(distinct, noise)
    whole = np.unique(np.rint(distinct / unit).astype(np.int64))
    multiple = int(np.gcd.reduce(np.diff(whole) if len(whole) > 2 else whole))
    # Each row but the two that set the grid falls on it by chance once in `multiple` times.
    if (len(x) - 2) * np.log(multiple) > np.log(20):
        return float(f"{multiple * unit:.15g}")
    # Readings may have been converted and rounded again, as from inches to centimetres.
    return unit * (_period(whole) or _common_step(whole.astype(float), 0.5) or 1)


def _precision(x: Floats) -> float:
    """The relative error of storing the values, which may have passed through float32."""
    with np.errstate(over="ignore"):
        single = np.array_equal(x, x.astype(np.float32)) and (x % 1).any()
    return 2.0**-23 if single else 2.0**-50


def _last_decimal(distinct: Floats, noise: float) -> float | None:
    """The largest power of ten of which every value is a multiple."""
    for power in range(int(np.log10(np.abs(distinct).max())) + 1, -300, -1):
        unit = float(f"1e{min(power, 308)}")
        # Nearly any value is close to a multiple of a unit that is little more than its error.
        if unit < noise * max(4, 2 * 1e4 ** (1 / len(distinct))):
            break
        scaled = distinct / unit
        whole = np.rint(scaled)
        if whole.any() and np.abs(scaled - whole).max() <= noise / unit + 1e-9:
            return unit
    return None


def _common_step(distinct: Floats, error: float) -> float | None:
    """The step of any even grid from which no value is further than `error`."""
    distinct = distinct[np.diff(distinct, prepend=-np.inf) > error]
    gaps = np.diff(distinct)
    if len(gaps) < 3:
        return None
    least = gaps[gaps <= gaps.min() + 2.5 * error].mean()
    steps = least / np.arange(1, _MOST_STEPS_IN_A_GAP + 1)
    steps = steps[steps > 4.5 * error, None]
    small = np.sort(gaps)[:32]
    misses = np.abs(small - steps * np.rint(small / steps))
    for guess in steps[(misses <= 2 * error * (1 + small / least)).all(axis=1), 0][:3]:
        places = np.append(0, np.rint(gaps / guess).cumsum())
        if step := _step_through(distinct, places, error):
            return step
    return None


def _period(whole: Integers) -> float | None:
    """`_common_step` of whole numbers by their spectrum, which long gaps do not mislead."""
    whole = whole - whole[0]
    if len(whole) < 4 or whole[-1] > _LONGEST_SPECTRUM or (gap := np.median(np.diff(whole))) < 2:
        return None
    size = 1 << int(16 * whole[-1]).bit_length()
    spectrum = np.fft.rfft(np.bincount(whole), size)
    first, last = int(size / (gap + 1)), int(size / 2.25)
    peak = first + np.abs(spectrum[first:last]).argmax()
    places = np.rint(whole * (peak / size) + np.angle(spectrum[peak]) / (2 * np.pi))
    return _step_through(whole.astype(float), places, 0.5)


def _step_through(distinct: Floats, places: Floats, error: float) -> float | None:
    """The step of the grid on which values have these places, if they keep too close for chance."""
    places = places - places.mean()
    step = places @ (distinct - distinct[0]) / (places @ places)
    band = 3 * error
    by_chance = (len(places) - 2) * np.log(band / step) + np.log(np.ptp(places))
    close = np.ptp(distinct - step * places) <= band
    return float(step) if close and by_chance < np.log(1e-3) else None
