"""The plots by which a threshold for peaks is chosen."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from likeliest._data.kinds import as_measurements
from likeliest._numerics.arrays import Floats
from likeliest.errors import FitError
from likeliest.fitting.dispatch import fit
from likeliest.fitting.inference.interval import Confidence
from likeliest.plotting import lines
from likeliest.plotting.canvas import Canvas, PlotAxes, PlotPath
from likeliest.plotting.styles import FITTED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEWEST_PEAKS = 15
_MOST_PEAKS = 20_000  # above the lowest threshold that is tried unasked


def plot_thresholds(
    x: ArrayLike,
    thresholds: ArrayLike | None = None,
    path: PlotPath = None,
    ax: PlotAxes = None,
    *,
    level: float = 0.95,
) -> "Figure":
    """Show how a generalized Pareto fit changes with its threshold.

    Above a threshold that is high enough, the mean excess is a straight line, and the shape and
    the modified scale, scale - shape * threshold, are constant (Coles, 2001). Choose the lowest
    threshold from which that holds within the bands.

    Parameters
    ----------
    x : array_like
        Independent values, none of them censored. Missing ones are left out.
    thresholds : array_like, optional
        Those to try. By default 25, from the median to the value that 15 others exceed.
    path : str or path, optional
        A .png, .svg or .pdf file to save the figure in.
    ax : sequence of three matplotlib.axes.Axes, optional
        Where to draw.
    level : float, default 0.95
        Of the pointwise Wald bands.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import likeliest as lk
    >>> figure = lk.plot_thresholds(lk.Gamma(2, 1).sample(500, seed=0), [2, 3, 4])
    >>> [panel.get_ylabel() for panel in figure.axes]
    ['mean excess', 'shape', 'modified scale']
    """
    Confidence(level, "both")
    values = np.ravel(as_measurements(x, "the values")[0]).astype(float)
    values = np.sort(values[~np.isnan(values)])
    if len(values) < 2 * FEWEST_PEAKS:
        raise ValueError(
            f"Choosing a threshold takes at least {2 * FEWEST_PEAKS} values, not {len(values)}."
        )
    if thresholds is None:
        first = max(len(values) // 2 - 1, len(values) - _MOST_PEAKS)
        thresholds = np.linspace(values[first], values[-FEWEST_PEAKS - 1], 25)
    tried = np.unique(np.asarray(thresholds, float))
    found = np.array([_estimates(values[values > at], at) for at in tried])
    if np.isnan(found).all():
        raise ValueError(
            f"No threshold is exceeded by enough values; the largest is {values[-1]:g}."
        )
    canvas = Canvas(path, ax)
    z = special.ndtri((1 + level) / 2)
    names = "mean excess", "shape", "modified scale"
    for panel, name, (estimate, se) in zip(
        canvas.panels(3), names, found.transpose(1, 2, 0), strict=True
    ):
        panel.plot(tried, estimate, ".-", color=FITTED.color, label="estimate")
        ends = estimate - z * se, estimate + z * se
        lines.band(panel, tried, ends, FITTED._replace(name=f"{100 * level:g}% band"))
        panel.locator_params("x", nbins=5)
        panel.set(xlabel="threshold", ylabel=name)
        lines.legend(panel, "best")
    return canvas.finish("Stability above a threshold")


def _estimates(peaks: Floats, threshold: float) -> Floats:
    """The mean excess, the shape and the modified scale, each with its error, or else NaN."""
    found = np.full((3, 2), np.nan)
    if len(peaks) < 3:
        return found
    found[0] = peaks.mean() - threshold, peaks.std(ddof=1) / np.sqrt(len(peaks))
    try:
        tail = fit(peaks, "generalized_pareto", fixed={"loc": threshold})
    except FitError:
        return found
    if tail.boundary is None:
        scale, shape = tail.params["scale"], tail.params["shape"]
        slopes = np.array([{"scale": 1, "shape": -threshold}[name] for name in tail.se])
        found[1] = shape, tail.se["shape"]
        found[2] = scale - shape * threshold, np.sqrt(slopes @ tail.covariance @ slopes)
    return found
