"""A density of several variables, in the plane of its first two: contours or a wireframe."""

import math
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats
from likeliest.fitting.plots.fitted import Fitted
from likeliest.plotting.canvas import DATA, Canvas, curves, label

Surface = tuple[Floats, Floats, Floats]  # x, y and the density, on a grid

_MASSES = (0.95, 0.8, 0.5, 0.2)  # inside each contour
_MOST_POINTS = 3000


def plane_figure(fit: Fitted, truth: Any, kind: str, canvas: Canvas) -> None:
    """Any further variables are integrated out."""
    rows = fit.observations().lower
    size = getattr(fit.distribution, "dimension", 1)
    if kind not in ("density", "wireframe", "diagnostics") or size < 2 or fit.distribution.discrete:
        raise ValueError("A wireframe needs two variables; their other plot is kind='density'.")
    axes = [
        np.linspace(low - 0.15 * (high - low), high + 0.15 * (high - low), 90)
        for low, high in zip(*np.nanquantile(rows[:, :2], [0.001, 0.999], axis=0), strict=True)
    ]
    x, y = np.meshgrid(*axes)
    points = np.full((x.size, size), np.nan)
    points[:, 0], points[:, 1] = x.ravel(), y.ravel()
    if kind == "wireframe":
        (panel,) = canvas.panels(projection="3d")
        draw = _wireframe
    else:
        (panel,) = canvas.panels()
        some = rows[:: math.ceil(len(rows) / _MOST_POINTS), :2]
        panel.plot(*some.T, ".", color=DATA, markersize=3, label="data", zorder=1)
        draw = _contours
    for distribution, name, color, style in curves(fit.distribution, truth):
        height = distribution.pdf(points).reshape(x.shape)
        draw(panel, (x, y, height), name, color, style)
    names = getattr(fit, "columns", None) or ["column 1", "column 2"]
    panel.set(xlabel=label(names[0]), ylabel=label(names[1]))
    panel.legend(frameon=False)


def _wireframe(panel: Any, surface: Surface, name: str, color: str, style: str) -> None:
    panel.plot_wireframe(
        *surface, rcount=22, ccount=22, color=color, linestyle=style, linewidth=0.7, label=name
    )
    panel.set_zlabel("density")


def _contours(panel: Any, surface: Surface, name: str, color: str, style: str) -> None:
    x, y, height = surface
    ordered = np.sort(height.ravel())[::-1]
    places = ordered.cumsum().searchsorted(np.multiply(_MASSES, ordered.sum()))
    panel.contour(x, y, height, np.unique(ordered[places]), colors=color, linestyles=style)
    panel.plot([], [], style, color=color, label=f"{name}: 20, 50, 80 and 95% regions")
