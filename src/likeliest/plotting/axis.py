"""The axis of a variable: linear or logarithmic, how far it reaches, and where to draw along it."""

from typing import Any, Literal

import numpy as np
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter, NullLocator

from likeliest._numerics.arrays import Floats

_CURVE_POINTS = 400
_MOST_COUNTS = 90


def spans_decades(values: Floats) -> bool:
    """Whether they are positive, and legible only on a log axis."""
    low, middle, high = np.quantile(values, [0, 0.5, 1])
    return bool(low > 0 and high > max(300 * low, 20 * middle))


def span(values: Floats, log: bool) -> tuple[float, float]:
    """The range to show. On a linear axis, wild outliers would leave no room for the rest."""
    low, inner_low, inner_high, high = np.quantile(values, [0, 0.05, 0.95, 1])
    reach = np.inf if log else 2 * (inner_high - inner_low) or np.inf
    return max(low, inner_low - reach), min(high, inner_high + reach)


def spaced(low: float, high: float, log: bool, count: int = _CURVE_POINTS) -> Floats:
    """Evenly spaced values, on a linear or a log axis."""
    high = high if high > low else low + 1
    return np.geomspace(low, high, count) if log else np.linspace(low, high, count)


def grid_around(low: float, high: float, log: bool, least_count: float | None) -> Floats:
    """Where to draw, a little beyond a range: at whole numbers, if there is a least count."""
    if least_count is not None:
        step = np.ceil((high - low + 5) / _MOST_COUNTS)
        return np.arange(max(low - 2, least_count), high + 3, step)
    margin = 0 if log else (0.08 * (high - low) or 1)
    return spaced(low - margin, high + margin, log)


def value_axis(panel: Any, grid: Floats, log: bool, discrete: bool = False) -> None:
    """Make the x axis show a grid."""
    if log:
        log_axis(panel, "x", grid[0], grid[-1])
    else:
        panel.set_xlim(grid[0] - 0.6 * discrete, grid[-1] + 0.6 * discrete)
        panel.locator_params("x", nbins=7, integer=discrete)


def log_axis(panel: Any, which: Literal["x", "y"], low: float, high: float) -> None:
    """A log scale between these limits, labeled with plain numbers."""
    panel.set(**{f"{which}scale": "log", f"{which}lim": (low, high)})
    axis, decades = getattr(panel, f"{which}axis"), np.log10(high / low)
    if decades < 3.5:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if decades > 1 else MaxNLocator(6))
    if decades <= 1:
        axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda at, _: f"{at:,.10g}"))
    axis.set_minor_formatter(NullFormatter())
