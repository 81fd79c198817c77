"""The picture of a distribution by itself, and of several variables with or without data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from likeliest._data.observations import Columns
from likeliest.errors import unknown
from likeliest.plotting import axis, lines
from likeliest.plotting.bars import draw_shares
from likeliest.plotting.canvas import Canvas, PlotAxes, PlotPath
from likeliest.plotting.planes import draw_plane
from likeliest.plotting.styles import FITTED, Style, styles

# kind: the method that it draws, and its label
_CURVES = {
    "density": ("pdf", "density"),
    "cdf": ("cdf", "cumulative probability"),
    "survival": ("sf", "survival probability"),
    "hazard": ("hazard", "hazard"),
}
_MOST_CURVES = 12
_TAIL = 0.002  # the probability that is left off each end


@np.errstate(all="ignore")
def distribution_figure(it: Any, kind: str, path: PlotPath, ax: PlotAxes) -> Figure:
    """See `Distribution.plot`."""
    canvas = Canvas(path, ax)
    if not is_one_variable(it):
        draw_several(canvas, [(it, FITTED._replace(name=it.name))], kind)
    elif kind in _CURVES:
        _curves(canvas.panels()[0], it._first_marginal(), kind)
    else:
        raise unknown("kind of plot", kind, _CURVES)
    return canvas.finish(it.name)


def is_one_variable(it: Any) -> bool:
    """Whether a distribution is of one number."""
    return getattr(it, "dimension", 1) == 1 and hasattr(it._first_marginal(), "log_tail")


def draw_several(
    canvas: Canvas,
    drawn: Sequence[tuple[Any, Style]],
    kind: str,
    data: Columns | None = None,
    names: Sequence[object] | None = None,
) -> None:
    """Bars for categories, counts or shares, and otherwise the plane of the first two columns."""
    first = drawn[0][0]
    if not hasattr(first, "dimension") and not hasattr(first, "categories"):
        raise ValueError("Only a distribution of numbers or of categories can be plotted.")
    as_bars = first.discrete or getattr(first, "_on_simplex", False)
    kinds = ["density", "diagnostics"] + ["wireframe"] * (not as_bars)
    if kind not in kinds:
        raise ValueError(f"For a {first.name}, the kinds of plot are {', '.join(kinds)}.")
    if hasattr(first, "categories"):
        labels, counts = (first.categories, None) if data is None else (data.lower, data.weights)
        series = [(each.pdf(labels), style) for each, style in drawn]
        draw_shares(canvas, labels, names[0] if names else "category", series, counts)
    elif as_bars:
        counts = None if data is None else np.average(data.lower, 0, data.weights)
        series = [(each.mean / each.mean.sum(), style) for each, style in drawn]
        draw_shares(canvas, names or range(1, first.dimension + 1), "column", series, counts)
    else:
        rows = first.sample(2000, seed=0) if data is None else data.lower
        densities = [(each.pdf, style) for each, style in drawn]
        options = {"wireframe": kind == "wireframe", "show_rows": data is not None}
        draw_plane(canvas, rows, densities, names, **options)


def _curves(panel: Any, it: Any, kind: str) -> None:
    """A curve for each set of parameters, in styles that follow those already on the panel."""
    count = int(np.prod(it.batch_shape))
    if count > _MOST_CURVES:
        raise ValueError(f"There are {count:,} sets of parameters. Plot at most {_MOST_CURVES}.")
    column = (-1, *[1] * len(it.batch_shape))
    values = it.quantile(np.linspace(_TAIL, 1 - _TAIL, 200).reshape(column))
    values = values[np.isfinite(values)]
    earlier = [line.get_xdata() for line in panel.lines]
    log = panel.get_xscale() == "log" if earlier else axis.spans_decades(values) and not it.discrete
    ends = np.concatenate([axis.span(values, log), *earlier])
    least = np.min(it._support_bounds[0]) if it.discrete else None
    grid = axis.grid_around(ends.min(), ends.max(), log, least)
    method, ylabel = _CURVES[kind]
    heights = getattr(it, method)(grid.reshape(column)).reshape(len(grid), count).T
    if kind == "hazard":  # where next to none survive, it would dwarf the other curves
        heights[it.sf(grid.reshape(column)).reshape(len(grid), count).T < _TAIL] = np.nan
    names = [_member(it, number) for number in range(count)] if it.batch_shape else [it]
    series = list(zip(heights, styles(names, 60, skip=len(earlier)), strict=True))
    if kind == "density" and it.discrete:
        lines.stems(panel, grid, series)
        ylabel = "probability"
    else:
        if kind == "density" and log:
            heights *= grid * np.log(10)
            ylabel = "density per decade"
        for height, style in series:
            lines.curve(panel, grid, height, style, it.discrete)
    axis.value_axis(panel, grid, log, it.discrete)
    panel.set(xlabel="value", ylabel=ylabel, ylim=(0, 1.05 * panel.dataLim.y1))
    lines.legend(panel, "best")


def _member(it: Any, number: int) -> str:
    """The parameters that tell one of many distributions from the rest."""
    varied = {name: value for name, value in it.params.items() if np.ndim(value)}
    return ", ".join(
        f"{name} {np.broadcast_to(value, it.batch_shape).flat[number]:.4g}"
        for name, value in varied.items()
    )
