"""The grid on which values were recorded, as the values themselves show it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from likeliest._data.observations import Columns
from likeliest._numerics.arrays import Floats, Integers, Mask, Real, ones_unless

_FIRST_LOOK = 2000  # so many values settle that a long sample is on no grid
_MOST_STEPS_IN_A_GAP = 1000
_LONGEST_SPECTRUM = 20_000
_HEAPS = (2, 4, 5, 10, 25, 50, 100)  # round numbers, in steps


class Grid(ABC):
    """The readings that could be recorded. Each stands for the cell of values that give it."""

    @abstractmethod
    def nearest(self, x: Real) -> Real:
        """The reading that x gives."""

    @abstractmethod
    def above(self, x: Real) -> Real:
        """The upper edge of the cell that holds x."""

    @abstractmethod
    def width(self, x: Real) -> Real:
        """The distance between neighboring readings around x."""

    @abstractmethod
    def mirrored(self) -> "Grid":
        """The grid of the negated values."""

    def below(self, x: Real) -> Real:
        """The lower edge of the cell that holds x."""
        return -self.mirrored().above(-x)


@dataclass(frozen=True)
class Rounding(Grid):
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
            readings = figures.nearest(x)
            # Values with a large offset all lie close to one reading, and yet were not rounded.
            if np.allclose(readings, x, 2e-7, 0) and 2 * len(np.unique(readings)) >= len(x):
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
        with np.errstate(divide="ignore"):
            decade = np.floor(np.log10(np.abs(x)))
        return np.fmax(self.step, 10 ** (decade + 1 - self.digits))

    def nearest(self, x: Real) -> Real:
        width = self.width(x)
        return self.origin + width * np.rint((x - self.origin) / width)

    def above(self, x: Real) -> Real:
        reading = self.nearest(x)
        return reading + self.width(reading + 1e-9 * np.abs(reading)) / 2

    def mirrored(self) -> "Rounding":
        return replace(self, origin=-self.origin)


@dataclass(frozen=True, eq=False)
class ObservedGrid(Grid):
    """Cells between the midpoints of the values seen. Past them, the outermost gap repeats."""

    readings: Floats  # in order

    def width(self, x: Real) -> Real:
        return self._at(self._index(x) + 0.5) - self._at(self._index(x) - 0.5)

    def nearest(self, x: Real) -> Real:
        return self._at(self._index(x))

    def above(self, x: Real) -> Real:
        return self._at(self._index(x) + 0.5)

    def mirrored(self) -> "ObservedGrid":
        return ObservedGrid(-self.readings[::-1])

    def _index(self, x: Real) -> Real:
        return np.rint(_on_polyline(x, self.readings, np.arange(len(self.readings), dtype=float)))

    def _at(self, index: Real) -> Real:
        return _on_polyline(index, np.arange(len(self.readings), dtype=float), self.readings)


def _on_polyline(x: Real, xs: Floats, ys: Floats) -> Real:
    """Linear interpolation that carries on past both ends."""
    i = xs[1:-1].searchsorted(x)
    return ys[i] + (x - xs[i]) * (ys[i + 1] - ys[i]) / (xs[i + 1] - xs[i])


def exact_rows(data: Columns) -> Mask:
    """Which rows are neither censored nor missing."""
    return np.asarray(np.isfinite(data.lower) & (data.upper is None or data.lower == data.upper))


def value_counts(data: Columns) -> tuple[Floats, Floats]:
    """The distinct exact values in order, and their weights."""
    exact = exact_rows(data)
    values, codes = np.unique(data.lower[exact], return_inverse=True)
    return values, np.bincount(codes, ones_unless(data.weights, len(exact))[exact]).astype(float)


def tallied(data: Columns) -> Columns:
    """Each distinct row of each group once, with the sum of its weights."""
    columns = [data.lower, data.upper, *(data.truncation or ()), data.groups]
    keys = [each for each in columns if each is not None and np.ndim(each)]
    order = np.lexsort(keys) if keys[1:] else data.lower.argsort()
    starts = np.arange(len(order)) == 0
    for key in keys:
        ordered = key[order]
        starts[1:] |= ordered[1:] != ordered[:-1]
    firsts = order[starts]
    weights = np.bincount(starts.cumsum() - 1, ones_unless(data.weights, len(order))[order])
    groups = None if data.groups is None else data.groups[firsts]
    return replace(data.take(firsts), weights=weights.astype(float), groups=groups)


def as_rows(values: Floats, counts: Floats) -> Floats:
    """A few repeats of each value: enough to show that a coarse grid is no accident."""
    return np.repeat(values, np.clip(counts, 1, 8).astype(int))


def grid_of(data: Columns) -> Grid | None:
    """The grid that accounts for the ties among the exact values, if there is need of one."""
    values, counts = value_counts(data)
    rounding = Rounding.of(as_rows(values, counts)) if len(values) > 1 else None
    if not _too_tied(values, counts, rounding):
        return rounding
    return (rounding and _heaped(values, counts, rounding)) or ObservedGrid(values)


def _heaped(values: Floats, counts: Floats, rounding: Rounding) -> Rounding | None:
    """A grid with a cell for each heap, if some readings were rounded further than the others."""
    if rounding.digits < np.inf:
        return None
    commonest = float(rounding.nearest(values[counts.argmax()]))
    places = np.rint((values - commonest) / rounding.step)
    for every in _HEAPS:
        surplus = counts @ ((places % every == 0) - 1 / every)
        if surplus > 3 * np.sqrt(counts @ counts * (every - 1)) / every:
            off_center = 0 if every % 2 else rounding.step / 2  # so that no reading is on an edge
            wider = Rounding(every * rounding.step, commonest + off_center)
            if np.ptp(values) > 5 * wider.step and not _too_tied(values, counts, wider):
                return wider
    return None


def _too_tied(values: Floats, counts: Floats, rounding: Rounding | None) -> bool:
    """Whether many more pairs share a cell than the pairs one and two cells apart predict.

    The commonest value is not counted in full: a lone spike is a misfit, for the tests to find.
    """
    if len(values) < 3:
        return False
    if rounding is not None:  # a count for each cell, with long runs of empty ones cut short
        x = rounding.nearest(values)
        cells = np.rint(np.diff(x) / rounding.width((x[1:] + x[:-1]) / 2))
        places = np.append(0, np.minimum(cells, 3).cumsum()).astype(np.intp)
        counts = np.bincount(places, counts, 2).astype(float)
    counts = np.minimum(counts, np.partition(counts, -2)[-2])
    tied = counts @ (counts - 1)
    if rounding is None:
        return bool(tied > max(0.1 * counts.sum(), 4))
    adjacent, apart = counts[1:] @ counts[:-1], counts[2:] @ counts[:-2]
    excess = tied - 2 * adjacent + apart
    noise = np.sqrt(4 * adjacent + 3 * apart + 2)
    return bool(excess > max(3 * noise, 0.15 * tied, 0.1 * counts.sum()))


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
