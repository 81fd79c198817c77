"""A density of several variables, in the plane of its first two: contours or a wireframe."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from likeliest.fitting.result import Fit
from likeliest.report.canvas import DATA, FITTED, TRUE, canvas, label

_MASSES = (0.95, 0.8, 0.5, 0.2)  # inside each contour


def plane_figure(fit: Fit, truth: Any, kind: str, path: Any) -> Figure:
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
    wires = kind == "wireframe"
    figure, (panel,) = canvas(path, projection="3d") if wires else canvas(path)
    if not wires:
        panel.plot(
            *rows[:: -(-len(rows) // 3000), :2].T,
            ".",
            color=DATA,
            markersize=3,
            label="data",
            zorder=1,
        )
    for member, name, colour, style in [
        (fit.distribution, "fitted", FITTED, "-"),
        (truth, "true", TRUE, "--"),
    ][: 1 + (truth is not None)]:
        height = member.pdf(points).reshape(x.shape)
        if wires:
            panel.plot_wireframe(
                x,
                y,
                height,
                rcount=22,
                ccount=22,
                color=colour,
                linestyle=style,
                linewidth=0.7,
                label=name,
            )
            panel.set_zlabel("density")
        else:
            ordered = np.sort(height.ravel())[::-1]
            levels = np.unique(
                ordered[ordered.cumsum().searchsorted(np.multiply(_MASSES, ordered.sum()))]
            )
            panel.contour(x, y, height, levels, colors=colour, linestyles=style)
            panel.plot([], [], style, color=colour, label=f"{name}: 20, 50, 80 and 95% regions")
    names = getattr(fit, "columns", None) or ["column 1", "column 2"]
    panel.set(xlabel=label(names[0]), ylabel=label(names[1]))
    panel.legend(frameon=False)
    return figure
