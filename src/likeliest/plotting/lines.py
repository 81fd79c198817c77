"""Curves, bands, stems and legends."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from likeliest._numerics.arrays import Floats
from likeliest.plotting.canvas import Canvas, PlotAxes, PlotPath
from likeliest.plotting.styles import BLUE, Style

_MOST_INSIDE = 6  # entries of a legend, beyond which it stands beside the panel


def curve(panel: Any, x: Floats, y: Floats, style: Style, steps: bool = False) -> None:
    """A line, or the steps of a function of a count."""
    drawstyle = "steps-post" if steps else "default"
    panel.plot(x, y, style.line, color=style.color, label=style.name, drawstyle=drawstyle)


def points(panel: Any, x: Floats, y: Floats, style: Style) -> None:
    """Markers, under any curve."""
    size = 4 if len(x) < 200 else 2.5
    look = {"color": style.color, "markersize": size, "markeredgewidth": 0, "alpha": 0.7}
    panel.plot(x, y, style.marker, label=style.name, zorder=1.5, **look)


def band(panel: Any, x: Floats, ends: Sequence[Floats], style: Style, steps: bool = False) -> None:
    """The area between two curves. An infinite end is drawn far beyond the finite ones."""
    far = 1e3 * np.abs(np.nan_to_num(ends, posinf=0, neginf=0)).max()
    look = {"color": style.color, "alpha": 0.18, "linewidth": 0, "step": "post" if steps else None}
    panel.fill_between(x, *np.clip(ends, -far, far), label=style.name, **look)


def stems(panel: Any, x: Floats, series: Sequence[tuple[Floats, Style]]) -> None:
    """The probabilities of counts under several distributions, side by side."""
    for number, (heights, style) in enumerate(series):
        at = x + 0.5 * (number - (len(series) - 1) / 2) / len(series)
        panel.vlines(at, 0, heights, style.color, style.line)
        panel.plot(at, heights, style.marker, color=style.color, markersize=4, label=style.name)


def legend(panel: Any, where: str, handles: Sequence[Any] | None = None) -> None:
    """A short legend stands at `where`, and a long one beside the panel."""
    handles = panel.get_legend_handles_labels()[0] if handles is None else handles
    look = {"handles": handles, "fontsize": "small", "edgecolor": "none"}
    if len(handles) > _MOST_INSIDE or where == "beside":
        panel.legend(loc="center left", bbox_to_anchor=(1, 0.5), **look)
    elif handles:
        panel.legend(loc=where, **look)


def trace_figure(values: Floats, method: str, path: PlotPath, ax: PlotAxes) -> Figure:
    """See `Trace.plot`."""
    canvas = Canvas(path, ax)
    (panel,) = canvas.panels()
    panel.plot(values, marker=".", color=BLUE)
    panel.set(xlabel="step", ylabel="objective", title=f"Search by {method}")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return canvas.finish()
