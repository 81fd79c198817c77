"""The sum of Gaussian kernels in two dimensions, from a grid.

Points are spread over the grid by a cubic B-spline, and queries read it by the same spline. The
kernel between them is narrowed by the variance of both, which leaves an error of the fourth order.
"""

from dataclasses import dataclass

import numpy as np

from likeliest._numerics.arrays import Floats
from likeliest._numerics.runner import add_blocks, row_blocks

_CELLS_PER_BANDWIDTH = 10
_MARGIN = 9 * _CELLS_PER_BANDWIDTH  # beyond it, no point is felt
_MOST_CELLS = 1800  # along each axis; of a wider cloud, the grid covers the bulk


@dataclass(frozen=True, eq=False)
class BinnedKDE2D:
    """Sums on a grid, which are NaN where they might err by more than 1e-4 of themselves."""

    corner: Floats
    sums: Floats

    @classmethod
    def of(cls, points: Floats, weights: Floats | None) -> "BinnedKDE2D":
        """From [column, row] points, in bandwidths."""
        from scipy import fft

        places = points * _CELLS_PER_BANDWIDTH
        center = np.median(places[:, :: max(1, places.shape[1] // 1000)], axis=1)
        low, high = places.min(axis=1), places.max(axis=1)
        whole = high - low <= _MOST_CELLS
        low = np.where(whole, low, np.maximum(low, center - _MOST_CELLS / 2))
        high = np.minimum(high, low + _MOST_CELLS)
        corner = low - _MARGIN / 2
        shape = [fft.next_fast_len(int(each) + _MARGIN + 2, real=True) for each in high - low]

        def spread(part: slice) -> Floats:
            some = places[:, part]
            inside = ((some >= low[:, None]) & (some <= high[:, None])).all(axis=0)
            shares = inside if weights is None else inside * weights[part]
            return _spread(np.where(inside, some, low[:, None]) - corner[:, None], shares, shape)

        counts = add_blocks(spread, row_blocks(places.shape[1], cells=80_000)).reshape(shape)
        variance = _CELLS_PER_BANDWIDTH**2 - 2 / 3
        squares = np.add.outer(fft.fftfreq(shape[0]) ** 2, fft.rfftfreq(shape[1]) ** 2)
        squares *= 4 * np.pi**2 * variance
        # The transforms of the kernel, and of the squared distance times it, are known.
        spectrum = fft.rfft2(counts) * (np.exp(squares / -2) * 2 * np.pi * _CELLS_PER_BANDWIDTH**2)
        sums, distances = fft.irfft2([spectrum, spectrum * (2 - squares)], shape)
        sound = (distances < 12 * sums) & (sums > 1e-10 * sums.max())
        for axis, rim in enumerate(np.where(whole, 2, 1.5 * _MARGIN).astype(int)):
            along = np.moveaxis(sound, axis, 0)
            end = int(high[axis] - corner[axis]) + _MARGIN // 2
            along[:rim] = along[end - rim :] = False
        return cls(corner, np.where(sound, sums, np.nan))

    def log_sum(self, queries: Floats) -> Floats:
        """log of the sum of weight times exp(-z² / 2), or NaN where the grid cannot say."""
        from scipy import ndimage

        places = np.nan_to_num(queries * _CELLS_PER_BANDWIDTH - self.corner[:, None], nan=-9)
        places = np.clip(places, -9, 2 * _MOST_CELLS)
        found = ndimage.map_coordinates(self.sums, places, prefilter=False, cval=np.nan)
        return np.asarray(np.log(found))


def _spread(places: Floats, weights: Floats, shape: list[int]) -> Floats:
    cells = places.astype(np.intp)
    t = places - cells
    u = 1 - t
    splines = np.array([u * u * u, 4 + t * t * (3 * t - 6), 4 + u * u * (3 * u - 6), t * t * t]) / 6
    steps = np.add.outer(np.arange(-1, 3) * shape[1], np.arange(-1, 3)).reshape(16, 1)
    shares = (splines[:, None, 0] * weights) * splines[:, 1]
    slots = cells[0] * shape[1] + cells[1] + steps
    return np.asarray(np.bincount(slots.ravel(), shares.ravel(), shape[0] * shape[1]), float)
