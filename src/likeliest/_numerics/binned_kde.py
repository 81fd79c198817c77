"""Logs of weighted sums of Gaussian kernels, which stay exact in gaps and far tails."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from likeliest._numerics.arrays import Floats, Real, rows_at
from likeliest._numerics.caching import cached
from likeliest._numerics.runner import BLOCK_CELLS, add_blocks, row_blocks

CELLS_PER_BANDWIDTH = 256
_MOST_CELLS = 1 << 19
_REACH = 9  # bandwidths that the grid's kernel covers
_DIRECT_POINTS = 2000  # more than these are put on a grid


def log_sum_exp(terms: Floats) -> Floats:
    """Along the last axis, using `terms` as scratch space."""
    top = np.nan_to_num(terms.max(axis=-1, keepdims=True), nan=np.nan)
    terms -= top
    total: Floats = np.log(np.exp(terms, out=terms).sum(axis=-1)) + top[..., 0]
    return total


def log_kernel_sum(points: Floats, log_weights: Real, queries: Floats) -> Floats:
    """Directly, in any dimension. Both are [column, row], in bandwidths; NaN cells are ignored."""
    sums = np.empty(queries.shape[1])
    known = ~np.isnan(queries)
    queries = np.where(known, queries, 0)
    # The expanded square is one matrix product, and exact enough unless the points lie far out.
    expand = np.abs(points).max() < 1000
    features = np.concatenate([points, points * points / -2])
    for part in row_blocks(len(sums), points.shape[1], 4 * BLOCK_CELLS):
        at, used = queries[:, part], known[:, part]
        if expand:
            terms = np.concatenate([at, used]).T @ features
            own = (at * at).sum(axis=0) / 2
        else:
            own = 0
            terms = sum(
                (q[:, None] - p) ** 2 * (u[:, None] / -2)
                for q, p, u in zip(at, points, used, strict=True)
            )
        terms += log_weights
        sums[part] = log_sum_exp(terms) - own
    return sums


@dataclass(frozen=True, eq=False)
class BinnedMoments:
    """Values gathered into narrow cells, each known by its weight, mean and variance."""

    index: Floats
    sums: Floats  # [power, cell]: the weighted powers 0, 1 and 2 of the place within the cell

    @classmethod
    def of(cls, places: Floats, weights: Floats | None) -> "BinnedMoments":
        """From values in units of a cell."""
        index = np.floor(places)
        powers = (places - index) ** np.arange(3)[:, None]
        return cls(index, powers if weights is None else powers * weights)._merged()

    def __add__(self, other: "BinnedMoments") -> "BinnedMoments":
        index = np.append(self.index, other.index)
        return BinnedMoments(index, np.hstack([self.sums, other.sums]))._merged()

    def pairs(self) -> tuple[Floats, Floats]:
        """Two places per cell, with their weights, that keep those three moments."""
        weight = self.sums[0]
        mean = self.sums[1] / self.sums[0]
        sd = np.sqrt(np.maximum(self.sums[2] / weight - mean * mean, 0))
        return (self.index + mean + sd * np.array([[-1], [1]])).T.ravel(), np.repeat(weight / 2, 2)

    def _merged(self) -> "BinnedMoments":
        index, codes = np.unique(self.index, return_inverse=True)
        return BinnedMoments(index, np.array([np.bincount(codes, each) for each in self.sums]))


@dataclass(frozen=True, eq=False)
class BinnedKDE1D:
    """The sum in one dimension: from a grid where that is exact to 1e-4, and directly elsewhere."""

    points: Floats
    weights: Floats | None
    bandwidth: float

    def prepare(self) -> None:
        """Build the grid now, rather than in each of the threads that will need it."""
        if len(self.points) > _DIRECT_POINTS:
            _ = self._grid

    def log_sum(self, x: Floats) -> Floats:
        """log of the sum of weight times exp(-z² / 2)."""
        if len(self.points) * len(x) <= BLOCK_CELLS and len(self.points) <= _DIRECT_POINTS:
            terms = ((x[:, None] - self.points) / self.bandwidth) ** 2 / -2
            return log_sum_exp(terms if self.weights is None else terms + np.log(self.weights))
        if len(self.points) <= _DIRECT_POINTS:
            return self._ordered._nearby(x)
        start, logs, slopes = self._grid
        places = np.clip((x - start) * (CELLS_PER_BANDWIDTH / self.bandwidth), 0, len(logs) - 1)
        cells = places.astype(np.intp)
        places -= cells
        sums: Floats = logs.take(cells, mode="clip") + places * slopes.take(cells, mode="clip")
        if len(left := np.flatnonzero(np.isnan(sums))):
            sums[left] = self._rim._outlying(x[left])
        return sums

    @cached
    def thinned(self) -> "BinnedKDE1D":
        """At most two points per cell, which is as good up to 30 bandwidths from the data."""
        if len(self.points) <= _DIRECT_POINTS:
            return self._ordered
        width = self.bandwidth / CELLS_PER_BANDWIDTH
        origin = self.points[0]
        places, weights = BinnedMoments.of((self.points - origin) / width, self.weights).pairs()
        return BinnedKDE1D(origin + places * width, weights, self.bandwidth)._ordered

    @cached
    def _ordered(self) -> "BinnedKDE1D":
        if self.weights is None:
            return BinnedKDE1D(np.sort(self.points), None, self.bandwidth)
        order = self.points.argsort()
        return BinnedKDE1D(self.points[order], self.weights[order], self.bandwidth)

    @cached
    def _rim(self) -> "BinnedKDE1D":
        """Without the points deep inside the grid's best stretch, which no other query can feel."""
        start, logs, _ = self._grid
        breaks = np.flatnonzero(np.isnan(logs))
        longest = np.diff(breaks).argmax()
        stretch = breaks[longest : longest + 2] / CELLS_PER_BANDWIDTH
        low, high = start + (stretch + np.array([16, -16])) * self.bandwidth
        kept = np.flatnonzero((self.points < low) | (self.points > high))
        return BinnedKDE1D(self.points[kept], rows_at(self.weights, kept), self.bandwidth)

    def _outlying(self, x: Floats) -> Floats:
        first, last, distance = self._ordered._windows(x)
        if (last - first).sum() < 30 * len(self.points):
            return self._ordered._nearby(x)
        sums, close = np.empty(len(x)), distance < 30
        sums[close] = self.thinned._nearby(x[close])
        sums[~close] = self._ordered._nearby(x[~close])
        return sums

    def _windows(self, x: Floats) -> tuple[Real, Real, Floats]:
        """The stretch of ordered points that matter at each x, and the distance to the nearest."""
        points, weights = self.points, self.weights
        after = points.searchsorted(x)
        sides = np.maximum(after - 1, 0), np.minimum(after, len(points) - 1)
        distance = np.minimum(*(np.abs(x - points[side]) for side in sides)) / self.bandwidth
        crowd = len(points) if weights is None else weights.sum() / weights.min()
        reach = np.sqrt(distance**2 + 2 * (np.log(crowd) + 32)) * self.bandwidth
        first = np.minimum(points.searchsorted(x - reach), sides[0])
        return first, np.maximum(points.searchsorted(x + reach, "right"), sides[1] + 1), distance

    def _nearby(self, x: Floats) -> Floats:
        first, last, _ = self._windows(x)
        sums = np.empty(len(x))
        classes = np.ceil(2 * np.log2(last - first))
        for size in np.unique(classes):
            alike = np.flatnonzero(classes == size)
            width = int((last - first)[alike].max())
            points = sliding_window_view(self.points, width)
            for part in row_blocks(len(alike), width):
                rows = alike[part]
                start = np.minimum(first[rows], len(points) - 1)
                terms = ((x[rows, None] - points[start]) / self.bandwidth) ** 2 / -2
                if self.weights is not None:
                    terms += np.log(sliding_window_view(self.weights, width)[start])
                sums[rows] = log_sum_exp(terms)
        return sums

    @cached
    def _grid(self) -> tuple[float, Floats, Floats]:
        """Where the grid starts, and its logs and slopes, which are NaN where not to be trusted."""
        width = self.bandwidth / CELLS_PER_BANDWIDTH
        margin = _REACH * CELLS_PER_BANDWIDTH
        low, high = self.points.min(), self.points.max()
        partial = (high - low) / width > _MOST_CELLS
        if partial:  # cover the bulk; the rest is sparse
            center = np.median(self.points[:: len(self.points) // 1000])
            low = max(low, center - width * _MOST_CELLS / 2)
            high = low + width * _MOST_CELLS
        start = low - 2 * margin * width
        size = int((high - low) / width) + 4 * margin

        def binned(part: slice) -> Floats:
            places = (self.points[part] - start) / width
            if partial:
                np.clip(places, 0, size - 1, out=places)
            cells = places.astype(np.intp)
            weights = rows_at(self.weights, part)
            places -= cells
            upper = np.bincount(cells, places if weights is None else places * weights, size)
            counts: Floats = np.subtract(np.bincount(cells, weights, size), upper, dtype=float)
            counts[1:] += upper[:-1]
            return counts

        parts = row_blocks(len(self.points), cells=max(2 * BLOCK_CELLS, 2 * size))
        sums, squares = _convolved(add_blocks(binned, parts))
        # Binning and interpolating each err by about z² / (8 cells²), and the FFT by its noise.
        sound = (squares < 24 * sums) & (sums > 1e-10 * sums.max())
        sound[:margin] = sound[-margin:] = False
        logs = np.log(np.where(sound, sums, np.nan))
        return float(start), logs, np.append(np.diff(logs), np.nan)


def _convolved(counts: Floats) -> tuple[Floats, Floats]:
    """Counts convolved with exp(-z² / 2), and with z² times it. Both transforms are known."""
    from scipy import fft

    length = fft.next_fast_len(len(counts), real=True)
    omega = 2 * np.pi * CELLS_PER_BANDWIDTH * fft.rfftfreq(length)
    spectrum = fft.rfft(counts, length)
    spectrum *= np.exp(omega**2 / -2) * np.sqrt(2 * np.pi) * CELLS_PER_BANDWIDTH
    sums, squares = fft.irfft([spectrum, spectrum * (1 - omega**2)], length)[:, : len(counts)]
    return sums, squares
