"""A density of several variables, in the plane of its first two: contours or a wireframe."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats
from likeliest.plotting.canvas import Canvas
from likeliest.plotting.lines import legend
from likeliest.plotting.styles import GRAY, Style, label

Surface = tuple[Floats, Floats, Floats]  # x, y and the density, on a grid

_MASSES = (0.95, 0.8, 0.5, 0.2)  # inside each contour
_MOST_POINTS = 3000


def draw_plane(
    canvas: Canvas,
    rows: Floats,
    densities: Sequence[tuple[Callable[[Floats], Floats], Style]],
    names: Sequence[object] | None,
    *,
    wireframe: bool,
    show_rows: bool,
) -> None:
    """The densities where the rows lie. They integrate out the further variables, given as NaN."""
    axes = [
        np.linspace(low - 0.15 * (high - low), high + 0.15 * (high - low), 90)
        for low, high in zip(*np.nanquantile(rows[:, :2], [0.001, 0.999], axis=0), strict=True)
    ]
    x, y = np.meshgrid(*axes)
    points = np.full((x.size, rows.shape[1]), np.nan)
    points[:, 0], points[:, 1] = x.ravel(), y.ravel()
    (panel,) = canvas.panels(projection="3d" if wireframe else None)
    if show_rows and not wireframe:
        some = rows[:: math.ceil(len(rows) / _MOST_POINTS), :2]
        panel.plot(*some.T, ".", color=GRAY, markersize=3, label="data", zorder=1)
    for density, style in densities:
        surface = x, y, density(points).reshape(x.shape)
        (_wireframe if wireframe else _contours)(panel, surface, style)
    names = names or ["column 1", "column 2"]
    panel.set(xlabel=label(names[0]), ylabel=label(names[1]))
    legend(panel, "best")


def _wireframe(panel: Any, surface: Surface, style: Style) -> None:
    look = {"color": style.color, "linestyle": style.line, "linewidth": 0.7, "label": style.name}
    panel.plot_wireframe(*surface, rcount=22, ccount=22, **look)
    panel.set_zlabel("density")


def _contours(panel: Any, surface: Surface, style: Style) -> None:
    x, y, height = surface
    ordered = np.sort(height.ravel())[::-1]
    places = ordered.cumsum().searchsorted(np.multiply(_MASSES, ordered.sum()))
    levels = np.unique(ordered[places])
    panel.contour(x, y, height, levels, colors=style.color, linestyles=style.line)
    words = f"{style.name}: 20, 50, 80 and 95% regions"
    panel.plot([], [], style.line, color=style.color, label=words)
