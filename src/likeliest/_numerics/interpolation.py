"""A quantile function by interpolation, for when it is wanted at very many levels."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from likeliest._numerics.arrays import Floats

_REACH = 12.0  # in log odds: beyond it lies 1 level in 80,000
_CELLS = 1024
_STEP = 2 * _REACH / _CELLS


class QuantileInterpolant:
    """In each cell of the log odds, the quintic through the six nearest exact quantiles."""

    def __init__(self, quantile: Callable[[Floats], Floats]) -> None:
        odds = np.exp(np.arange(-3, _CELLS + 4) * _STEP - _REACH)
        x = quantile(odds / (1 + odds))
        windows = sliding_window_view(x[1:-1], 6)
        powers = np.linalg.inv(np.vander(np.arange(-2.0, 4)))
        coefficients = powers @ (windows - windows[:, 2:3]).T
        coefficients[-1] = windows[:, 2]
        # The sixth difference gives the error, which must be below 1e-10 in log odds.
        error = 0.005 * np.abs(sliding_window_view(np.diff(x, 6), 2)).max(axis=1)
        allowed = 1e-10 * np.diff(x)[3:-3] / _STEP + np.spacing(np.abs(windows[:, 2]))
        coefficients[:, ~(error <= allowed)] = np.nan
        self.coefficients = np.pad(coefficients, ((0, 0), (1, 1)), constant_values=np.nan)

    def __call__(self, p: Floats) -> Floats:
        """The quantiles, or NaN where interpolation would not be exact."""
        place = np.clip((np.log(p / (1 - p)) + _REACH) / _STEP + 1, 0, _CELLS + 1)
        cell = place.astype(np.intp)
        place -= cell
        x: Floats = self.coefficients[0].take(cell)
        for row in self.coefficients[1:]:
            x *= place
            x += row.take(cell)
        return x
